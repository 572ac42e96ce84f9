"""Passes that avoid a known fault of some driver."""
