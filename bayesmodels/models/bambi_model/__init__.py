"""A model that Bambi built from a formula."""
