"""Passes that make a kernel simpler, whatever its schedule."""
