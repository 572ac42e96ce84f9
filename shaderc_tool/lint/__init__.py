"""Finds bugs in a kernel without running it."""
