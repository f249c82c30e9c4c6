"""A user's own PyMC model, under the same table, diagnostics and studies."""
