"""Saved files: netCDF with a JSON description, and no pickle."""
