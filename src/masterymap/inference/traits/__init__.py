"""Inference for continuous skills: the posterior of the parameters, and of the traits of each student."""
