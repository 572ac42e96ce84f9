"""Rules for make, as gcc's -MD writes them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path, PurePath

from shaderc_tool.diagnostics.errors import Error


def escaped(path: PurePath, *, is_target: bool = False) -> str:
    text = path.as_posix()
    if re.search(r"[\n\r;=|]", text):
        raise Error(f"make cannot name the file {text!r}", fix="rename it, or leave out -MD")
    # A % is special only in a target, and there alone is its backslash removed.
    special = r"(\\*)([ \t#:%])" if is_target else r"(\\*)([ \t#:])"
    # On Windows, make and ninja read the colon of `C:` as part of the name.
    start = len(path.drive) if path.drive.endswith(":") else 0
    return text[:start] + re.sub(special, r"\1\1\\\2", text[start:]).replace("$", "$$")


def rule(
    targets: Sequence[str], sources: Sequence[Path], others: Sequence[Path], phony: bool
) -> str:
    """With `phony`, each of the other files is a target too, so that deleting it breaks nothing."""
    needed = " \\\n  ".join(escaped(path) for path in dict.fromkeys([*sources, *others]))
    extra = (f"\n{escaped(path, is_target=True)}:\n" for path in dict.fromkeys(others) if phony)
    return f"{' '.join(targets)}: {needed}\n{''.join(extra)}"
