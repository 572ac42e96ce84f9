"""Passes that bring what can be spelled in many ways to one form."""
