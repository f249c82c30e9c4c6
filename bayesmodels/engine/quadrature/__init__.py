"""Deterministic integration of posteriors with few parameters. It never imports PyTensor."""
