"""The front end's type rules: that they are glslang's, and that no conversion stays implicit."""

import glsl_generator
import pytest

import shaderc_tool as gs
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import FUNCTIONS, GLSL_FUNCTIONS
from shaderc_tool.ir.printer import show
from shaderc_tool.ir.types import UNKNOWN, VOID, Numeric, base_of
from shaderc_tool.ir.walk import walk
from shaderc_tool.targets.glsl import glslang

CASES = [glsl_generator.Generator(seed).case() for seed in range(600)]


def test_glslang_gives_the_same_verdicts():
    found = list(glsl_generator.verdicts(CASES))
    assert not glsl_generator.disagreements(found)
    valid = sum(not log for *_, log in found)
    assert 0.3 < valid / len(found) < 0.7


def test_glslang_has_every_overload():
    lines = ["#version 450", "shared int shared_int;", "shared uint shared_uint;"]
    for name, row in GLSL_FUNCTIONS.items():
        for result, parameters, modes, _ in row.overloads.values():
            names = [f"p{position}" for position in range(len(parameters))]
            declared = ", ".join(map("{} {}".format, parameters, names))
            if "atomic" in modes:
                names[0] = f"shared_{result}"
            call = f"{name}({', '.join(names)})"
            statement = call if result == VOID else f"return {call}"
            lines.append(f"{result} f{len(lines)}({declared}) {{ {statement}; }}")
    assert glslang.logs_of([glslang.Text.of("\n".join(lines), gs.profile())]) == [""]


def pairs_of_types(node):
    """Types that must hold the same base type."""
    match node:
        case n.Binary(op, left, right) | n.Assign(left, right, op) if op not in ("<<", ">>"):
            yield left.type, right.type
        case n.Select(_, then, otherwise):
            yield then.type, otherwise.type
        case n.Declare(symbol, value) if value:
            yield symbol.type, value.type
        case n.Function(symbol, _, body):
            jumps = [jump for jump in walk(*body) if isinstance(jump, n.Jump) and jump.value]
            yield from ((symbol.type, jump.value.type) for jump in jumps)
        case n.Switch(selector, body):
            labels = [label for label in body if isinstance(label, n.Case) and label.value]
            yield from ((selector.type, label.value.type) for label in labels)
        case n.Call(name, arguments, modes, ()) if "out" not in modes:
            assert tuple(argument.type for argument in arguments) in FUNCTIONS[name].overloads


def test_no_conversion_stays_implicit():
    pairs = []
    for case in CASES:
        try:
            module = gs.loads(case.as_kernel_file()).module({})
        except gs.CompileError:
            continue
        nodes = walk(*module.globals, *module.functions, *module.kernels)
        pairs += [pair for node in nodes for pair in pairs_of_types(node)]
    assert len(pairs) > 500
    assert all(base_of(first) == base_of(second) for first, second in pairs)


@pytest.mark.parametrize(
    ("written", "explicit"),
    [
        ("2 * f - -3", "2.0 * f - -3.0"),
        ("f * -0", "f * float(-0)"),
        ("f + -1u", "f + float(-1u)"),
        ("i / 2 + f", "float(i / 2) + f"),
        ("clamp(vec2(f), 0, i).x", "clamp(vec2(f), 0.0, float(i)).x"),
        ("min(i, 3u)", "float(min(uint(i), 3u))"),
        ("float[](i, 1)[i]", "float[2](float(i), 1.0)[i]"),
    ],
)
def test_conversions_are_spelled_out(written, explicit):
    text = f"param int i; param float f; kernel k[1] {{ float x = {written}; }}"
    (declaration,) = gs.loads(text).module({}).kernels[0].body
    assert show(declaration.value) == explicit


@pytest.mark.parametrize("optimize", [0, 1])
def test_desktop_glsl_converts_and_chooses_the_best_overload(gl, optimize):
    text = """out float o[5]; param int n = 7;
    float which(float x) { return 1; }
    float which(double x) { return 2; }
    float halved(float x) { return x / 2; }
    void set(out int x) { x = n; }
    kernel k[1] {
      float x; set(x);
      $o[0] = which(n)$; $o[1] = which(1.0lf)$; $o[2] = halved(n)$; $o[3] = n / 2$; $o[4] = x / 2$;
    }"""
    result = gl.run(gs.loads(text), target="gl", optimize=optimize)
    assert result["o"].tolist() == [1, 2, 3.5, 3, 3.5]


@pytest.mark.parametrize(
    "text",
    [
        "param float gain = 2 * 1.5; kernel k[4u / 2] { $o[0] = gain$; }",
        "kernel k[1] { vec2 v = {1, 2}; $o[0] = v[v.length() - 1]$; }",
        "kernel k[1] { switch (uint(gid.x)) { case 0: $o[0] = 1.0$; } }",
        "kernel k[1] { precise float x = fma(float(gid.x), 2.0, 3.0); $o[0] = x$; }",
        "\n#extension GL_OES_gpu_shader5 : enable\nkernel k[1] { $o[0] = fma(1.0, 2.0, 3.0)$; }",
        "\n#extension GL_EXT_shader_implicit_conversions : enable\nkernel k[1] { $o[0] = 1$; }",
        "const int MOST = gl_MaxImageUnits; const int MORE = MOST + 1; kernel k[1] { $o[0] = float(MORE)$; }",
        "shared int s[gl_WorkGroupSize.x]; void f(int a[4]) {}"
        "kernel k[4] workgroup(4) { const int n = s.length() / 2; f(s); $o[0] = float(n)$; }",
    ],
)
def test_what_glsl_es_targets_still_take(text):
    assert gs.compile(gs.loads("out float o[1]; " + text), target="gles", validate=False)


def test_opencl_needs_no_glslang(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert gs.compile(gs.loads("out int o[1]; kernel k[1] { $o[0] = 1$; }"), target="opencl")


def test_calls_that_passes_build_are_typed():
    vector, foreign = build.local("v", Numeric("uint", 3)), build.local("x", UNKNOWN)
    assert build.builtin("min", vector, 1).type == vector.type
    assert build.builtin("uaddCarry", vector, vector, vector).modes == ("in", "in", "out")
    assert build.builtin("sqrt", foreign).type == UNKNOWN
    assert build.builtin("packHalf2x16", foreign).type == Numeric("uint")
