"""Groups that learn from each other."""
