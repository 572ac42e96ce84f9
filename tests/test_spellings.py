"""However a loop and its accumulation are typed, a kernel gets one schedule, and right results."""

import random
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from spellings import ACCUMULATIONS, FORMS, LOOPS, Accumulator, Loop

import shaderc_tool as gs
from shaderc_tool import api, pipeline
from shaderc_tool.analysis.loops import reductions_of
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import statements
from shaderc_tool.passes.schedule import Schedule

SUM = Accumulator("sum", "float", "{} + {}", "+=")
MAX = Accumulator("max", "float", "max({}, {})")
PROFILES = ("NVIDIA H100", "llvmpipe (LLVM 15.0.6, 256 bits)")


class Kernel(NamedTuple):
    """Its outer loop has K rounds, which is a size, or R, which is any parameter up to K."""

    objects: str
    inner_loops: tuple[str, ...]  # of three rounds each
    accumulator: Accumulator
    term: str
    reference: Callable


def convolved(a, b, rounds):
    windows = sliding_window_view(a[:rounds], (3, 3), axis=(1, 2))
    return np.einsum("kyxji,kji->yx", windows, b[:rounds])


KERNELS = {
    "matmul": Kernel(
        "in float a[K, H]; in float b[W, K];",
        (),
        SUM,
        "$a[k, gid.y]$ * $b[gid.x, k]$",
        lambda a, b, rounds: a[:, :rounds] @ b[:rounds],
    ),
    "convolution": Kernel(
        "in float a[W + 2, H + 2, K]; in float b[3, 3, K];",
        ("j", "i"),
        SUM,
        "$a[gid.x + i, gid.y + j, k]$ * $b[i, j, k]$",
        convolved,
    ),
    "row sum": Kernel(
        "in float a[K, W, H];",
        (),
        SUM,
        "$a[k, gid.x, gid.y]$",
        lambda a, rounds: a[..., :rounds].sum(axis=2),
    ),
    "max": Kernel(
        "in float a[W, H, K];",
        (),
        MAX,
        "$a[gid.x, gid.y, k]$",
        lambda a, rounds: a[:rounds].max(axis=0, initial=0),
    ),
}
LARGE, SMALL = {"W": 1024, "H": 1024, "K": 64, "R": 64}, {"W": 9, "H": 6, "K": 19, "R": 19}


def text_of(name, loop, accumulation, rounds, sizes):
    kernel = KERNELS[name]
    body = kernel.accumulator.text(accumulation, "s", kernel.term)
    for index in reversed(kernel.inner_loops):
        body = loop.text(index, "3", body)
    return f"""{" ".join(f"param int {name} = {size};" for name, size in sizes.items())}
    {kernel.objects} out float o[W, H]; {kernel.accumulator.helpers()}
    kernel main_[W, H] {{ float s = 0.0; {loop.text("k", rounds, body)} $o[gid.xy] = s$; }}"""


@cache
def outcome(name, loop, accumulation, rounds, is_baked, profile):
    """The schedule, what the passes say that they did, and what each loop reduces."""
    program = gs.loads(text_of(name, loop, accumulation, rounds, LARGE))
    variant = api.compilation(program, profile, None, inline=is_baked).variant(Schedule())
    flattened = pipeline.run(pipeline.FLATTEN, variant.kernels["main_"], variant.context)
    loops = [
        list(reductions_of(node).values()) if isinstance(node, n.For) else "not counted"
        for node in statements(flattened)
        if isinstance(node, n.For | n.Loop)
    ]
    _, schedule, notes = variant.scheduler("main_").scheduled(None)
    # Four cells are loaded at once only where the counter is seen to rise from a multiple of four.
    return schedule, [note for note in notes if "four cells" not in note], loops


def samples(seed, count):
    """Seeded, and each accumulation and each form comes up in turn."""
    pick = random.Random(seed).choice
    for at in range(count):
        form = list(FORMS)[at % len(FORMS)]
        loop = pick([loop for loop in LOOPS if loop.form == form])
        yield loop, list(ACCUMULATIONS)[at % len(ACCUMULATIONS)], pick("KR")


def assert_same_schedule(name, loop, accumulation, rounds, is_baked, profile):
    expected = outcome(name, Loop(), "operator", rounds, is_baked, profile)
    kernel = KERNELS[name]
    operator = "max" if kernel.accumulator is MAX else "+"
    assert expected[2] == [[operator]] * (1 + len(kernel.inner_loops))
    actual = outcome(name, loop, accumulation, rounds, is_baked, profile)
    assert actual == expected, text_of(name, loop, accumulation, rounds, LARGE)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("is_baked", [True, False], ids=["baked", "uniform"])
@pytest.mark.parametrize("name", KERNELS)
def test_each_spelling_gets_the_same_schedule(name, is_baked, profile):
    for spelling in samples(f"{name} {is_baked} {profile}", len(ACCUMULATIONS)):
        assert_same_schedule(name, *spelling, is_baked, profile)


def test_every_form_and_range_is_counted():
    for loop in LOOPS:
        if loop.step == Loop().step and not loop.is_mirrored:
            assert_same_schedule("row sum", loop, "operator", "R", False, PROFILES[0])


@pytest.mark.parametrize(
    "head",
    [
        "for (int k = -R; k <= R; ++k) BODY",
        "for (int k = R; k >= -R; --k) BODY",
        "for (int k = -R; k != R + 1; ++k) BODY",
        "for (uint k = $starts[gid.x]$, end = $starts[gid.x + 1]$; k < end; ++k) BODY",
        "for (uint k = uint(gid.x); k < uint(R); k += 256u) BODY",
        "int k = 0; do BODY while (++k < R);",
    ],
)
def test_a_loop_with_any_start_is_counted(head):
    loop = head.replace("BODY", "s += $a[k]$;")
    program = gs.loads(f"""param int R = 4; in uint starts[9]; in float a[64]; out float o[8];
    kernel main_[8] {{ float s = 0.0; {loop} $o[gid.x] = s$; }}""")
    assert "// reduces s by +" in gs.compile(program, validate=False, dump_ir=True).dump


def assert_right_results(device, rng, name, loop, accumulation, counts, *, is_baked):
    """At a small size, under the schedule that a large one gets on NVIDIA."""
    schedule, *_ = outcome(name, Loop(), "operator", "R", is_baked, PROFILES[0])
    text = text_of(name, loop, accumulation, "R", SMALL | {"R": counts[0]})
    options = device.options(inline=is_baked, validate=False)
    compilation = api.compilation(gs.loads(text), device, None, **options._asdict())
    with device.build(compilation, Schedule(kernels={"main_": schedule})) as prepared:
        names = [each.name for each in prepared.objects if each.role == "in"]
        inputs = {each: rng.integers(-4, 9, prepared.formats[each].shape) for each in names}
        for rounds in counts:
            actual = prepared.run(inputs, {} if is_baked else {"R": rounds})["o"]
            expected = KERNELS[name].reference(**inputs, rounds=rounds)
            np.testing.assert_array_equal(actual, expected, f"R = {rounds} in {text}")


@pytest.mark.parametrize("name", KERNELS)
def test_each_spelling_gives_the_right_results(gl, rng, name):
    count = 3 if KERNELS[name].inner_loops else len(ACCUMULATIONS)  # those compile slowly
    for at, (loop, accumulation, _) in enumerate(samples(name, count)):
        if at % 3:
            assert_right_results(gl, rng, name, loop, accumulation, (19, 0, 1, 8), is_baked=False)
        else:
            assert_right_results(gl, rng, name, loop, accumulation, (at * 2,), is_baked=True)
