"""How this system starts processes."""

import os
import sys

# Windows has no fork, and macOS's own frameworks, Metal among them, do not survive one.
FORKS = sys.platform == "linux" and hasattr(os, "fork")
_LARGEST_POOL_ON_WINDOWS = 61


def pool_size() -> int:
    """How many processes can work at once."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, _LARGEST_POOL_ON_WINDOWS)
