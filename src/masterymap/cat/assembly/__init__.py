"""Test assembly: a blueprint's constraints, and the solvers that find shadow tests under them."""
