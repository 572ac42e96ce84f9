"""A short, seeded run of the fuzzer, and one case for each kind of crash that it has found."""

from collections import Counter

import fuzzer
import pytest

import shaderc_tool as gs

TARGETS = ("gles", "gl", "vulkan", "opencl", "wgsl")


def test_mutants_compile_or_are_refused():
    outcomes, findings = Counter(), {}
    fuzzer.fuzz(1, 80, outcomes, findings)
    assert not findings
    assert outcomes["compiled"] > 10, "too few mutants get as far as the passes"


@pytest.mark.parametrize("target", TARGETS)
def test_the_fuzzers_own_kernel_is_valid(target):
    gs.compile(gs.loads(fuzzer.LANGUAGE), target=target)


FOUND = [
    ("x = int();", "the type int cannot be made from ()"),
    ("x = int(1, 2, x);", "the type int cannot be made from (int, int, int)"),
    ("x = int(1.0[1]);", "the type float takes no index"),
    ("x = gid.w;", "the type ivec3 has no field 'w'"),
    ("x = min();", "'min' does not take ()"),
    ("x = int(determinant(vec2(x)));", "'determinant' does not take (vec2)"),
    ("x = int(ivec3(1) && ivec3(2));", "'&&' does not take (ivec3, ivec3)"),
    ("const int K[2][2] = {{true, 2}, {3, 4}};", "the type int[2] cannot be made from (bool, int)"),
    ("const vec2 K = 1; int b[int(K.x)];", "'K' has the type vec2, but its value has the type int"),
]


def with_statements(text):
    return f"out int o[8]; kernel k[8] {{ int x = gid.x; {text} $o[gid.x] = x$; }}"


@pytest.mark.parametrize(("text", "message"), FOUND)
def test_what_once_crashed_is_refused(text, message):
    for target in TARGETS:
        with pytest.raises(gs.CompileError) as refusal:
            gs.compile(gs.loads(with_statements(text)), target=target, validate=False)
        assert refusal.value.diagnostics[0].message == message


def test_a_value_of_unknown_type_in_a_constructor_for_opencl():
    text = with_statements("x = int(vec2(gl_MaxDrawBuffers).x);")
    with pytest.raises(gs.CompileError, match="OpenCL C cannot express"):
        gs.compile(gs.loads(text), target="opencl", validate=False)
