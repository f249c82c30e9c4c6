"""A user's own PyMC model."""
