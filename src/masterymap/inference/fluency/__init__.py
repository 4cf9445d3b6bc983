"""One collapsed Gibbs sampler for the eight fluency models."""
