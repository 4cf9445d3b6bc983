"""The sampler for more skills than can be enumerated: it updates each student one skill at a time."""
