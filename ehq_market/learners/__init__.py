"""Learners that are not markets: the baselines and HEXQ."""
