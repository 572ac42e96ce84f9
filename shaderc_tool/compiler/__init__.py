"""Drives the stages: from a loaded file, options and a device profile to a plan."""
