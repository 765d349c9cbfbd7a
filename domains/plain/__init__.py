"""A plain Markov decision process, given as arrays."""
