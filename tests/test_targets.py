"""A target is one folder: code outside targets/ reads its table, and never asks which it is."""

import ast
import re
from pathlib import Path

import pytest

import shaderc_tool
from shaderc_tool.devices.limits import ALL_TARGETS
from shaderc_tool.resources import TEMPLATES
from shaderc_tool.targets.registry import TARGETS

PACKAGE = Path(shaderc_tool.__file__).parent
NAMES = {*TARGETS, *(target.api for target in TARGETS.values())}
CONSTANTS = {name.upper() for name in TARGETS}
EXEMPT = {
    "devices/saved.py",  # what early saved profiles mean depends on the target that they name
}


def lines_that_ask(source):
    """Those that compare something with a target's or an API's name, or use a target's constant."""
    lines = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare | ast.MatchValue):
            constants = (part for part in ast.walk(node) if isinstance(part, ast.Constant))
            lines |= {part.lineno for part in constants if part.value in NAMES}
        elif CONSTANTS & {getattr(node, "id", None), getattr(node, "attr", None)}:
            lines.add(node.lineno)
    return sorted(lines)


@pytest.mark.parametrize(
    "source",
    [
        "target is VULKAN",
        "target not in (targets.GL, other)",
        "options.target != 'opencl'",
        "name in ('gles', 'gl')",
        "profile.api == 'cl'",
        "match name:\n case 'vulkan': pass",
    ],
)
def test_the_search_finds_each_way_to_ask(source):
    assert lines_that_ask(source)


def test_no_code_outside_targets_asks_which_target_it_has():
    files = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    found = [
        f"{name}:{line}"
        for name, path in files.items()
        if not name.startswith("targets/") and name not in EXEMPT
        for line in lines_that_ask(path.read_text(encoding="utf-8"))
    ]
    assert found == []


def test_no_template_of_the_header_asks():
    quoted_name = re.compile(rf"""["']({"|".join(NAMES)})["']""")
    templates = list((TEMPLATES / "c").rglob("*.j2"))
    assert templates
    assert [path.name for path in templates if quoted_name.search(path.read_text("utf-8"))] == []


def test_devices_know_the_limits_of_every_target():
    assert tuple(TARGETS) == ALL_TARGETS
