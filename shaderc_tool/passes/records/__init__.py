"""Turns accesses to structs and matrices in memory into accesses to words.

Until then a record is a value like any other, which the optimiser may hold, move and stage.
`parts.py` finds where a field lies, and `words.py` loads and stores it. `buffers.py` and
`parameters.py` apply that to objects and to uniforms. `holding.py` and `copies.py` save accesses.
"""
