"""The default classifier on discrete columns: a weighted pool of class-conditional models."""
