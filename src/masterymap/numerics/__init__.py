"""Compile options, array types and special functions."""
