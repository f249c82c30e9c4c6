"""Checks on draws and tables, each of which ends in plain advice."""
