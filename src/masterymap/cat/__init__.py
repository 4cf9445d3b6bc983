"""Adaptive tests that measure ability and skills together: item selection, replay and simulation."""
