"""Bayes' rule and Bayes decisions, on arrays and tables of any classifier."""
