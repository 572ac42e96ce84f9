"""Passes that rewrite what a target's language cannot say, or would give another meaning."""
