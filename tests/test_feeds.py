"""Producers that are computed inside the reduction, histogram or product that loads their temp."""

import numpy as np
import pytest
from test_sharing import H100, explained, plain, run_as_gpu  # noqa: F401

import shaderc_tool as gs

FED, STORED = "is computed where it is loaded", "is computed where it is loaded, and stored"
HEAD = """param int W = 300; param int H = 70; param int M = 24;
in float a[W, H]; in float b[W, H]; in float bank[W, M]; temp float t[W, H];
"""
SHAPED = "kernel p[W, H] { float d = $a[gid.xy]$ - $b[gid.xy]$; $t[gid.xy] = d * d$; }\n"
FLAT = "kernel p[W * H] { float d = $a[gid.x]$ - $b[gid.x]$; $t[gid.x] = d * d$; }\n"
ROWS = """out float o[H];
kernel q[H] { float s = 0.0; for (int x = 0; x < W; ++x) s += $t[x, gid.x]$; $o[gid.x] = s$; }
"""
COLUMNS = """out float o[W];
kernel q[W] { float s = 0.0; for (int y = 0; y < H; ++y) s += $t[gid.x, y]$; $o[gid.x] = s$; }
"""
WHOLE = """out float o[1];
kernel q[1] { float s = 0.0; for (int i = 0; i < W * H; ++i) s += $t[i]$; $o[0] = s$; }
"""
HISTOGRAM = """out int o[65] = 0;
kernel q[W / 2, H * 2] { atomicAdd($o[int($t[gid.y * (W / 2) + gid.x]$)]$, 1); }
"""
PRODUCT = """out float o[M, H];
kernel q[M, H] {
  float s = 0.0;
  for (int k = 0; k < W; ++k) s += $bank[k, gid.x]$ * $t[k, gid.y]$;
  $o[gid.xy] = s$;
}
"""
LATER = "out float z[W, H];\nkernel r[W, H] { $z[gid.xy] = $t[gid.xy]$ + $o[0]$$; }\n"
CONSUMERS = {
    "rows": (ROWS, lambda t, _: t.sum(1), "a team of"),
    "columns": (COLUMNS, lambda t, _: t.sum(0), "a team of"),
    "whole": (WHOLE, lambda t, _: t.sum(), "a team of"),
    "histogram": (HISTOGRAM, lambda t, _: np.bincount(t.ravel(), minlength=65), "go to a copy"),
    "product": (PRODUCT, lambda t, bank: t @ bank.T, "staged"),
}
LARGE = {"W": 2048, "H": 4096}


@pytest.fixture
def inputs(rng):
    shapes = {"a": (70, 300), "b": (70, 300), "bank": (24, 300)}
    return {name: rng.integers(-4, 5, shape) for name, shape in shapes.items()}


def squares(inputs):
    return (inputs["a"] - inputs["b"]) ** 2


@pytest.mark.parametrize(("producer", "inline"), [(SHAPED, False), (FLAT, True)], ids=["2d", "1d"])
@pytest.mark.parametrize("name", CONSUMERS)
def test_the_consumer_computes_the_temp(run_as_gpu, inputs, name, producer, inline):  # noqa: F811
    consumer, expected, sharing = CONSUMERS[name]
    outputs, account = run_as_gpu(HEAD + producer + consumer, inputs, inline=inline)
    np.testing.assert_array_equal(outputs["o"], expected(squares(inputs), inputs["bank"]))
    assert FED in account
    assert STORED not in account
    assert sharing in account


@pytest.mark.parametrize(("name", "inline"), [("rows", False), ("columns", True), ("whole", False)])
def test_a_reduction_stores_what_a_later_kernel_needs(run_as_gpu, inputs, name, inline):  # noqa: F811
    consumer, expected, _ = CONSUMERS[name]
    outputs, account = run_as_gpu(HEAD + FLAT + consumer + LATER, inputs, inline=inline)
    t = squares(inputs)
    np.testing.assert_array_equal(outputs["z"], t + np.ravel(expected(t, None))[0])
    assert STORED in account


def test_a_narrow_temp_keeps_its_rounding(run_as_gpu, inputs):  # noqa: F811
    text = HEAD.replace("temp float", "temp float16_t") + FLAT.replace("d * d", "2048.0 + d * d")
    outputs, account = run_as_gpu(
        text + ROWS, inputs | {"a": 2 * inputs["a"], "b": 0 * inputs["b"] + 1}
    )
    odd = 2048 + (2 * inputs["a"] - 1) ** 2
    np.testing.assert_array_equal(outputs["o"], odd.astype(np.float16).astype(float).sum(1))
    assert FED in account


def test_a_position_is_not_taken_apart_to_be_put_together_again():
    plan = gs.compile(gs.loads(HEAD + SHAPED + WHOLE), device=H100, validate=False)
    assert FED in "".join(plan.explanation)
    assert not any("remainder" in shader.source for shader in plan.shaders)


def test_the_producer_keeps_its_coordinates(run_as_gpu, inputs):  # noqa: F811
    producer = SHAPED.replace("d * d", "d * float(gid.x % 7 - gid.y) + $bank[gid.x, 2]$")
    outputs, account = run_as_gpu(HEAD + producer + WHOLE, inputs, inline=False)
    y, x = np.indices((70, 300))
    assert outputs["o"] == ((inputs["a"] - inputs["b"]) * (x % 7 - y) + inputs["bank"][2]).sum()
    assert FED in account


def test_it_is_silent_on_a_producer_with_long_loops():
    assert "does not recompute" not in explained(plain("attention"))


def test_a_cpu_does_not_walk_down_several_inputs():
    assert FED in explained(HEAD + SHAPED + ROWS, "llvmpipe", params=LARGE)
    assert "no loop goes along the rows of 't'" in explained(HEAD + SHAPED + COLUMNS, "llvmpipe")


def test_the_temp_and_a_dispatch_disappear():
    plan = gs.compile(gs.loads(HEAD + FLAT + ROWS), device=H100, params=LARGE, validate=False)
    assert [shader.kernel for shader in plan.shaders] == ["p-q"]
    assert "t" not in [resource.object.name for resource in plan.resources]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (FLAT.replace("d * d", "tanh(exp(d))") + PRODUCT.replace("M", "W"), "would cost more"),
        (SHAPED.replace("$a[gid.xy]$", "$a[gid.x * H + gid.y]$") + ROWS, "'a' is not read in"),
        (FLAT.replace("float d", "precise float d") + ROWS, "`precise`"),
        (FLAT + WHOLE.replace("s += ", "s = 0.5 * s + "), "would cost more"),
        (FLAT + ROWS.replace("x < W", "x < W - 1") + LATER, "no loop visits each cell once"),
        (
            FLAT + ROWS.replace("s += ", "if (x != 9) s += ") + LATER,
            "no loop visits each cell once",
        ),
        (FLAT + ROWS.replace("x, gid.x", "x, 0") + LATER, "no loop visits each cell once"),
        (FLAT.replace("$t[", "if (d < 0.0) return; $t[") + ROWS + LATER, "from another kernel"),
        (FLAT.replace("$t[", "if (d > 0.0) $t[") + ROWS + LATER, "a value from another kernel"),
    ],
)
def test_says_why_it_keeps_them_apart(text, reason):
    account = explained(HEAD.replace("W, M", "W, W") + text, params=LARGE)
    assert reason in account.partition("does not recompute p: ")[2].partition("\n")[0]


@pytest.mark.parametrize("device", ["Mali-G76", "llvmpipe"])
def test_a_product_that_is_not_staged_keeps_its_temp(device):
    assert FED not in explained(HEAD + FLAT + PRODUCT, device, params={"W": 1024, "H": 1024})


@pytest.mark.parametrize("name", ["p", "q"])
def test_a_schedule_for_either_keeps_them_apart(gl, inputs, name):
    program = gs.loads(HEAD + FLAT + ROWS)
    schedule = gs.Schedule(kernels={name: gs.KernelSchedule(workgroup=(16, 1, 1))})
    with gl.prepare(program, inputs, schedule=schedule) as prepared:
        groups = {shader.kernel: shader.workgroup for shader in prepared.plan.shaders}
        assert groups.keys() == {"p", "q"}
        assert groups[name] == (16, 1, 1)
        np.testing.assert_array_equal(prepared.run(inputs)["o"], squares(inputs).sum(1))
