"""The Bayes classifier: class-conditional families, joined by Bayes' rule."""
