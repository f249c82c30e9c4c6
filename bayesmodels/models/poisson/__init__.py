"""Counts of events."""
