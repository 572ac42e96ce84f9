"""The `gpushade` command. Each subcommand is a thin file, imported only when it is called."""

from __future__ import annotations

import gc
import signal
import sys


def main() -> None:
    # Starting is most of a small compile, and nothing that is imported becomes garbage.
    gc.set_threshold(200_000)
    # A build that is killed still removes its temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    from shaderc_tool.cli.group import gpushade

    try:
        gpushade.main(prog_name="gpushade")
    finally:
        gc.freeze()  # spares the collection at exit
