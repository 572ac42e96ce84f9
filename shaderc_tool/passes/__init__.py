"""Transformations from typed tree to typed tree, one to a file."""


class DeclinedError(Exception):
    """A pass cannot prove itself safe here. The text says why, for `compile --explain`."""
