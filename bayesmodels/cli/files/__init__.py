"""Data files as tables. A cell that the file has typed keeps its type, and only text is parsed."""
