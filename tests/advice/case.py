"""In a case, `«bad→good»` marks the edit that follows the advice. `«a→b→c»` offers two ways."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from click.testing import CliRunner

import shaderc_tool as gs
from shaderc_tool.cli.group import gpushade

VALIDATES = bool(os.environ.get("VALIDATE_ADVICE"))  # glslang takes longer than all the rest
EDIT = re.compile("«([^«»]*)»")
COPY = "in float a[8]; out float o[8]; kernel k[8] { $o[gid.x] = $a[gid.x]$$; }"
SIZED = "param int N = 8;" + COPY.replace("[8]", "[N]")


class Case(NamedTuple):
    help: str  # a part of the help line
    ways: int  # of following it
    attempt: Callable  # given 0 for the bad input, or a way; returns all that was complained of


def chosen(text, way):
    return EDIT.sub(lambda edit: (parts := edit[1].split("→"))[min(way, len(parts) - 1)], text)


def command(help_, line, files=None, **by_suffix):
    """A command line, with the files that it finds. `tmpl=…` is short for the file k.tmpl."""
    files = {f"k.{suffix}": content for suffix, content in by_suffix.items()} | (files or {})
    files.setdefault("k.tmpl", COPY)
    texts = [line, *(content for content in files.values() if isinstance(content, str))]

    def attempt(way):
        for name, content in files.items():
            (path := Path(name)).parent.mkdir(exist_ok=True)
            if isinstance(content, str):
                path.write_text(chosen(content, way))
            elif isinstance(content, np.ndarray):
                np.save(path, content)
            else:
                content(path)
        name, *arguments = shlex.split(chosen(line, way))
        if name in ("check", "compile", "run", "tune") and not (way and VALIDATES):
            arguments.insert(0, "--no-validate")
        result = CliRunner().invoke(gpushade, [name, *arguments], catch_exceptions=False)
        is_clean = not result.exit_code and not re.search("warning: |help: ", result.stderr)
        return "" if is_clean else f"exit {result.exit_code}\n{result.stderr}"

    ways = max(edit.count("→") for text in texts for edit in ["→", *EDIT.findall(text)])
    return Case(help_, ways, attempt)


def file(help_, text, flags=""):
    return command(help_, f"check k.tmpl {flags}", tmpl=text)


def code(help_, body, top="", flags=""):
    """Statements in a kernel that has the object `d`."""
    kernel = f"kernel k[8] workgroup(8) {{ $d[gid.x] += 1.0$;\n{body}\n}}"
    return file(help_, f"{top}\ninout float d[8];\n{kernel}", flags)


def top(help_, text, flags=""):
    return code(help_, "", text, flags)


def call(help_, function):
    """A use of the API. The function is given `pick`, which chooses from (bad, good)."""

    def attempt(way):
        try:
            function(lambda *choices: choices[way])
        except gs.Error as error:
            return str(error)
        return ""

    return Case(help_, 1, attempt)
