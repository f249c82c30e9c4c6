"""Discrete networks: graphs, tables, exact inference and BIF. Learning is in ``families``."""
