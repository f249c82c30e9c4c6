"""Gaussian mixtures: the Gaussian family, with responsibilities as the weights of its groups."""
