"""Bayesian networks with known or learned tables."""
