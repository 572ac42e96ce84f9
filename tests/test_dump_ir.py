"""`compile --dump-ir` writes to standard error, and changes nothing else."""

import json
import re

import pytest

from shaderc_tool import pipeline

ROW_SUM = """param int N = 100; in float a[N, 8]; out float o[8];
kernel %s[8] {
  float sum = 0.0;
  int k = 0;
  while (k < N) { sum = sum + $a[k, gid.x]$; k++; }
  $o[gid.x] = sum$;
}"""


@pytest.fixture(autouse=True)
def files(folder):
    for name in "first", "second":
        (folder / f"{name}.tmpl").write_text(ROW_SUM % name)


def titles(dump):
    return re.findall(r"^// (\w+), after (\w+)", dump, re.MULTILINE)


def test_it_shows_each_pass_with_strides_and_reductions(cli):
    result = cli("compile", "first.tmpl", "--dump-ir")
    assert result.stdout == cli("compile", "first.tmpl").stdout
    passes = [name for _, name in titles(result.stderr)]
    steps = pipeline.NORMALISE + pipeline.INTERPOLATE + pipeline.OPTIMISE
    expected = [step.run.__name__ for step in steps]
    assert passes[: len(expected)] == expected
    assert "add_entry" in passes
    assert "// first, after saturate_tanh: unchanged\n" in result.stderr
    loop = """
  // reduces sum by +
  for k in 0 .. N {
    // a: 1 along k, N along gid.x
    reduce sum += $a[k, gid.x]$;
  }"""
    assert loop in result.stderr


def test_passes_that_do_not_run_are_left_out(cli):
    dump = cli("compile", "first.tmpl", "--dump-ir", "-O0").stderr
    assert "after count_loops" in dump
    assert "after simplify:" not in dump


@pytest.mark.parametrize("flags", [("-o", "out/"), ("--json",)])
def test_several_files_come_in_order(cli, flags):
    dump = cli("compile", "second.tmpl", "first.tmpl", "--dump-ir", *flags).stderr
    kernels = [kernel for kernel, _ in titles(dump)]
    half = len(kernels) // 2
    assert half and kernels == ["second"] * half + ["first"] * half


@pytest.mark.parametrize("names", [("first.tmpl",), ("first.tmpl", "second.tmpl")])
def test_json_stays_json(cli, names):
    result = cli("compile", *names, "--json", "--dump-ir")
    assert json.loads(result.stdout) == json.loads(cli("compile", *names, "--json").stdout)
    assert titles(result.stderr)
