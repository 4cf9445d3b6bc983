"""Scoring by belief propagation at each node of the common factor and residual ability."""
