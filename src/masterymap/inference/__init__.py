"""Samplers, diagnostics and the convergence gate, and the engines that apply them to a model."""
