"""Positions in the user's files, and the errors that point to them."""
