"""Labels, and rows of counts."""
