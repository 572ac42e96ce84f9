"""Kernels that have one shader for uniform sizes in multiples of four, and one for all others."""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.compiler import ragged_sizes
from shaderc_tool.plan.commands import Barrier, Dispatch
from shaderc_tool.plan.plan import compute
from shaderc_tool.runtime.prepared import Prepared
from shaderc_tool.tuning.sizes import resized

H100 = "NVIDIA H100"
PLAIN = Path(__file__).parent.parent / "benchmarks" / "plain"
ADDS_A_PRODUCT = """param int N = 8; param int K = 8;
in float a[K, 6]; in float b[N, K]; inout float c[N, 6];
kernel k[N, 6] {
  float s = 0.0;
  for (int i = 0; i < K; ++i) s += $a[i, gid.y]$ * $b[gid.x, i]$;
  $c[gid.xy] += s$;
}"""


def plan_of(name, device=H100, **options):
    return gs.compile(gs.load(PLAIN / f"{name}.tmpl"), device=device, validate=False, **options)


@pytest.mark.parametrize(("n", "k"), [(8, 8), (12, 4), (7, 8), (8, 9), (3, 1), (6, 6)])
def test_one_of_the_two_runs_at_any_size(gl, rng, n, k):
    blocks = gs.KernelSchedule(gs.Tile((4, 1, 1)), (2, 2, 1), 1, gs.Sharing.BLOCKS, 4)
    compilation = api.compilation(gs.loads(ADDS_A_PRODUCT), gl, None, validate=False)
    with mock.patch.object(ragged_sizes, "_gains", return_value=True):
        plan = compilation.plan(gs.Schedule(kernels={"k": blocks}))
    assert "kernel k: 'a' is accessed four cells at a time" in plan.explanation
    a, b, c = (rng.integers(-4, 5, shape) for shape in [(6, k), (k, n), (6, n)])
    with Prepared(gl.stream, resized(plan, {"N": n, "K": k})) as prepared:
        np.testing.assert_array_equal(prepared.run({"a": a, "b": b, "c": c})["c"], c + a @ b)


def test_a_stencil_keeps_its_wide_loads(assert_valid):
    plan = plan_of("harris")
    assert ["vec4 src[]" in shader.source for shader in plan] == [True, False]
    assert "is for W in multiples of 4; else gradient-respond_ragged runs" in str(plan.explanation)
    for width, expected in (4096, [True, False]), (4095, [False, True]):
        values = resized(plan, {"W": width}).values
        assert [compute(shader.groups, values)[0] > 0 for shader in plan] == expected
    assert [type(command) for command in plan.commands] == [Dispatch, Dispatch, Barrier]
    assert_valid([plan])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("harris", {"device": "Mali-G76"}),
        ("harris", {"params": {"W": 4096}}),
        ("harris", {"may_split": False}),
        ("matmul", {}),
    ],
)
def test_one_shader_where_a_second_would_not_pay_or_fit(name, options):
    assert not any("ragged" in shader.kernel for shader in plan_of(name, **options))
