"""Few skills: students are summed out over cells, and the rest is sampled by Hamiltonian Monte Carlo."""
