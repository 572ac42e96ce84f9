"""The parser's grouping of operators, and what it keeps between runs."""

import itertools
import subprocess
import sys

from shaderc_tool.diagnostics.source import SourceFile
from shaderc_tool.front.lexer import tokenize
from shaderc_tool.front.parse import Tree, parse

# As section 5.1 of the GLSL specification lists them, from the tightest.
LEVELS = ["* / %", "+ -", "<< >>", "< > <= >=", "== !=", "&", "^", "|", "&&", "^^", "||"]


def shape(tree):
    return (tree.data, *map(shape, tree.children)) if isinstance(tree, Tree) else str(tree)


def parsed(expression):
    file = SourceFile("k.tmpl", f"int x = {expression};")
    return shape(parse(list(tokenize(file)), file))


def test_operators_group_by_precedence_and_from_the_left():
    level = {operator: at for at, text in enumerate(LEVELS) for operator in text.split()}
    for first, second in itertools.product(level, repeat=2):
        text = f"a {first} b {second} c"
        left, right = f"(a {first} b) {second} c", f"a {first} (b {second} c)"
        assert parsed(text) == parsed(left if level[first] <= level[second] else right), text
        assert parsed(left) != parsed(right)
    assert parsed("a || b + c * d < e ? f : g") == parsed("(a || ((b + (c * d)) < e)) ? f : g")


def test_a_second_compile_rebuilds_no_cache(folder, examples, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))

    def times_after_compiling():
        command = [sys.executable, "-m", "shaderc_tool", "compile", examples / "add.tmpl"]
        subprocess.run(command, check=True, capture_output=True)
        return {path.name: path.stat().st_mtime_ns for path in (folder / "gpushade").iterdir()}

    first = times_after_compiling()
    assert len(first) > 2
    assert times_after_compiling() == first
