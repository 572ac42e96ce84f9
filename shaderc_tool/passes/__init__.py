"""Transformations from IR to IR, one to a file. `shaderc_tool/pipeline.py` has them in order.

A pass is a function of a kernel and a `Context`. It gives the very same kernel if it has nothing
to do, so that what analyses found out about that is kept.
"""


class DeclinedError(Exception):
    """A pass cannot prove itself safe here. The text says why, for `compile --explain`."""
