"""Student's t."""
