"""What the text of `--device` may be."""

from __future__ import annotations

import os
import re

LIVE = re.compile(r"auto|(gl|cl)(:.*)?")


def is_profile_path(selector: str | os.PathLike[str]) -> bool:
    """Renderer strings may hold slashes, so a path is told by its ending, or by existing."""
    if not isinstance(selector, str):
        return True
    return selector.lower().endswith(".json") or os.path.isfile(selector)  # noqa: PTH113
