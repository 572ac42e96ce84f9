"""Transformations from typed tree to typed tree, one to a file."""
