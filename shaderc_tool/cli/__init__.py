"""The `gpushade` command. Each subcommand is a thin file, imported only when it is called."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys

_OPEN_A_DRIVER = ("run", "tune", "bench", "devices", "profile")


def main() -> None:
    # Starting is most of a small compile, and nothing that is imported becomes garbage.
    # Nor do the tokens of a long file, which the next generation would take 0.5 s to go through.
    gc.set_threshold(200_000, 30)
    # NumPy would start a thread for each core, which doubles the time of its import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A build that is killed still removes its temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # On Windows, a pipe would get CRLF, and a code page that lacks most characters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = sys.getfilesystemencoding()
            stream.reconfigure(encoding=encoding, errors=stream.errors, newline="\n")
    if (command := "".join(sys.argv[1:2])) in _OPEN_A_DRIVER:
        from shaderc_tool.cli.supervisor import supervise

        supervise(keeps_results=command == "tune")
    try:
        from shaderc_tool.cli.group import gpushade

        gpushade.main(prog_name="gpushade")
    except KeyboardInterrupt:  # before click is there to say the same
        sys.exit("Aborted!")
    except OSError as error:  # from --help or --version, which no subcommand prints
        sys.exit(f"gpushade: error: writing the result: {error.strerror}")
    finally:
        gc.freeze()  # spares the collection at exit
