"""What users build. Each model only says how rows join groups."""
