"""Passes that apply a schedule: they decide which invocation computes what, and when."""
