"""`mediump_bits` and `--against-fp32`, against NumPy's float16."""

import json

import numpy as np
import pytest

import shaderc_tool as gs
from shaderc_tool.runtime.accuracy import loss

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, of overflow


def half(x):
    rounded = np.asarray(x).astype(np.float16)
    return np.where(abs(rounded) < 2**-14, np.copysign(0, rounded), rounded).astype(np.float16)


def test_rounding_is_that_of_numpy(run, rng):
    """At every fp16 value, at the ties between them and next to those, and at random bits."""
    values = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = np.append((values[:-1] + values[1:]) / 2, np.float32(65520))
    noise = rng.integers(2**32, size=9999, dtype=np.uint32).view(np.float32)
    a = np.concatenate([values, -ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), noise])
    text = """param int N; in float a[N]; out float o[N];
    kernel k[N] { mediump float x = $a[gid.x]$; $o[gid.x] = x$; }"""
    np.testing.assert_array_equal(run(text, {"a": a}, mediump_bits=16)["o"], half(a))
    np.testing.assert_array_equal(run(text, {"a": a}, mediump_bits=32)["o"], a)


def dot(u, v):
    return half(half(u[0] * v[0]) + half(u[1] * v[1]))


TENTH = np.float16(0.1)
# x and y are mediump. `big` is x in full.
OPERATIONS = {
    "x * y + 0.1": lambda x, y, _: half(half(x * y) + TENTH),
    "(x + y) - x": lambda x, y, _: half(half(x + y) - x),
    "x / y": lambda x, y, _: half(x / y),
    "big * y": lambda _, y, big: big * y.astype(np.float32),
    "(x > y ? 0.1 : 0.7) * y": lambda x, y, _: half(np.where(x > y, TENTH, np.float16(0.7)) * y),
    "scale * x": lambda x, *_: half(half(1.001) * x),
    "tenth(big)": lambda x, *_: half(x * TENTH),
    "pow(-x, two)": lambda x, *_: half(x * x),
    "length(vec2(x, y))": lambda x, y, _: half(np.sqrt(dot((x, y), (x, y)))),
    "(mat2(x, 0, y, 0) * vec2(y, x)).x": lambda x, y, _: dot((x, y), (y, x)),
    "mix(x, y, 0.1)": lambda x, y, _: half(half(x * half(1 - TENTH)) + half(y * TENTH)),
    "Pair(big, big).low": lambda x, *_: x,
    "Pair(big, big).high": lambda *given: given[2],
    "total": lambda x, y, _: half(half(half(x + y) + y) + y),
}


def test_each_operation_rounds(run, rng):
    stores = "".join(f"$o[gid.x, {row}] = {text}$;" for row, text in enumerate(OPERATIONS))
    text = f"""param float scale = 1.001; in float a[512, 2]; out float o[512, {len(OPERATIONS)}];
    struct Pair {{ float low; highp float high; }};
    float tenth(float v) {{ return v * 0.1; }}
    kernel k[512] {{ highp float big = $a[gid.x, 0]$; float x = big, y = $a[gid.x, 1]$, two = 2.0;
      float total = x; for (int i = 0; i < 3; ++i) total += y;
      {stores} }}"""
    a = (10 ** rng.uniform(-3.5, 3, (2, 512))).astype(np.float32)
    result = run(text, {"a": a}, mediump=True, mediump_bits=16)["o"]
    for row, (name, reference) in zip(result, OPERATIONS.items(), strict=True):
        np.testing.assert_array_equal(row, reference(*half(a), a[0]), name)


def test_integers_wrap_at_16_bits(run):
    text = """in int a[3]; out ivec3 o[3];
    kernel k[3] { mediump int i = $a[gid.x]$; lowp uint u = uint(i); u *= 300u;
      $o[gid.x] = ivec3(i * i / 2, u, i * gid.x)$; }"""
    a = np.array([100, -300, 40000])
    i = a.astype(np.int16)
    expected = np.stack([(i * i) // 2, i.astype(np.uint16) * np.uint16(300), i * np.arange(3)], 1)
    np.testing.assert_array_equal(run(text, {"a": a}, mediump_bits=16)["o"], expected)


def test_the_checks_see_16_bit_values(run):
    text = """in float a[1]; out float o[1];
    kernel k[1] { mediump float x = $a[0]$; $o[0] = inversesqrt(x * x + 1e-5)$; }"""
    run(text, {"a": [0]}, check=True, mediump_bits=32)
    with pytest.raises(gs.CheckError, match=r"inversesqrt\(0.0\) is undefined"):
        run(text, {"a": [0]}, check=True, mediump_bits=16)


@pytest.mark.parametrize("selector", ["gl", "cl"])
@pytest.mark.parametrize(("qualifier", "flags"), [("", ["--mediump"]), ("mediump", [])])
def test_against_fp32_tells_what_this_driver_hides(cli, folder, selector, qualifier, flags):
    (folder / "k.tmpl").write_text(
        f"out float d[4000]; kernel k[4000] {{ {qualifier} float x = float(gid.x) + 0.5; $d[gid.x] = x$; }}"
    )
    command = "run", "--device", selector, "--against-fp32", *flags
    report = json.loads(cli(*command, "--json").stdout)
    exact = np.arange(4000) + 0.5
    assert report["against_fp32"]["d"]["largest"] == abs(half(exact) - exact).max()
    assert cli(*command).stdout.startswith("d: largest error 0.5 at [1024]")


def test_a_loop_too_long_for_the_driver_is_emulated_as_scheduled(cli, folder):
    (folder / "k.tmpl").write_text("""in float a[200000]; out float o[1];
    kernel k[1] { float s = 0.0;
      for (int i = 0; i < 200000; ++i) { mediump float x = $a[i]$; s += x * x; } $o[0] = s$; }""")
    np.save(folder / "a.npy", np.full(200000, 2.0**-8, np.float32))  # its square is subnormal
    report = json.loads(cli("run", "-i", "a=a.npy", "--against-fp32", "--json").stdout)
    assert report["against_fp32"]["o"]["largest"] == 200000 * 2.0**-16


def test_the_loss_of_a_large_result_is_that_of_all_its_parts(rng):
    exact = rng.normal(size=(700, 800)).astype(np.float32)
    exact[600, 7], exact[5, 5], exact[6, 6] = 3001, 1e5, np.nan
    with np.errstate(over="ignore"):
        rounded = exact.astype(np.float16)
    kept = np.isfinite(rounded)
    relative = np.linalg.norm(rounded[kept] - exact[kept].astype(float)) / np.linalg.norm(
        exact[kept]
    )
    assert loss(rounded, exact) == (1, [600, 7], pytest.approx(relative, rel=1e-3), 1)
