"""Compiles shaders on a driver, and prints what it says of each.

This folder is a program by itself. It may run under another Python, on an emulated processor, so
it uses the standard library alone.

It reads one JSON job, with `target`, `driver` and `shaders`, and writes lines of JSON: first
`renderer` and `version`, then for each shader `report` (text), `statistics` or `refusal`.
"""

import json
import os
import sys
from importlib import import_module


def main() -> None:
    job = json.load(sys.stdin)
    # What a driver prints must not get among the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    compiler = import_module(f"on_{job['target']}").Compiler(job["driver"])
    print(json.dumps(compiler.identify()), file=answers)
    for shader in job["shaders"]:
        print(json.dumps(compiler.compile(shader)), file=answers)
    os._exit(0)  # drivers need not shut down well without a GPU


if __name__ == "__main__":
    main()
