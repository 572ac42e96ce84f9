"""The checks see what a schedule makes of a kernel. Each test breaks a pass to show it."""

import os

import numpy as np
import pytest
import seeds

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.passes.schedule import groups, shuffles
from shaderc_tool.tuning.tuner import Tuner

HEAD = """param int W = 11; param int H = 6; param int K = 40;
in int a[K, H]; in int b[W, K]; out int o[W, H]; out int bins[8] = 0;"""
PRODUCT = """kernel k[W, H] {
  int s = 0; for (int i = 0; i < K; ++i) s += $a[i, gid.y]$ * $b[gid.x, i]$; $o[gid.xy] = s$; }"""
COUNT = "kernel k[W, K] { atomicAdd($bins[$b[gid.xy]$ & 7]$, 1); }"
STENCIL = """kernel k[W, H] { int s = 0;
  for (int y = -1; y < 2; ++y) for (int x = -1; x < 2; ++x)
    s += $b[clamp(gid.x + x, 0, W - 1), clamp(gid.y + y, 0, K - 1)]$;
  $o[gid.xy] = s$; }"""
INPUTS = {"a": np.arange(240).reshape(6, 40), "b": np.arange(440).reshape(40, 11)}
TEAMS = gs.KernelSchedule(gs.Tile(), (16, 4, 1), 1, gs.Sharing.ROWS)
BLOCKS = gs.KernelSchedule(gs.Tile((2, 2, 1)), (4, 2, 1), 1, gs.Sharing.BLOCKS, 4)
BINS = gs.KernelSchedule(gs.Tile(), (32, 1, 1), 1, gs.Sharing.BINS, 3)


def findings(device, kernel, schedule):
    compilation = api.compilation(gs.loads(HEAD + kernel), device, None, validate=False)
    return seeds.new_findings(device, compilation, gs.Schedule(kernels={"k": schedule}), INPUTS)


def drop_barrier(monkeypatch, dropped):
    made, barrier = iter(range(99)), groups.barrier
    monkeypatch.setattr(
        groups, "barrier", lambda: n.Block(()) if next(made) == dropped else barrier()
    )


@pytest.mark.parametrize("dropped", [0, 1, None])
@pytest.mark.parametrize(
    ("kernel", "schedule"), [(PRODUCT, TEAMS), (PRODUCT, BLOCKS), (COUNT, BINS)]
)
def test_each_barrier_is_missed(device, monkeypatch, kernel, schedule, dropped):
    monkeypatch.setattr(shuffles, "least_subgroup", lambda _: 1)  # shuffles would replace barriers
    drop_barrier(monkeypatch, dropped)
    found = findings(device, kernel, schedule)
    assert bool(found) == (dropped is not None)
    assert all("with no barrier between them" in message for message in found)


def test_the_barrier_between_subgroups_is_missed(vk, monkeypatch):
    monkeypatch.setattr(groups, "barrier", lambda: n.Block(()))
    assert findings(vk, PRODUCT, TEAMS._replace(workgroup=(64, 1, 1)))


@pytest.mark.parametrize(
    ("kernel", "schedule", "words"),
    [
        (PRODUCT, TEAMS, "a team of"),
        (PRODUCT, BLOCKS, "staged"),
        (PRODUCT, gs.KernelSchedule(gs.Tile((4, 1, 1))), "'o' is accessed four cells at a time"),
        (STENCIL, gs.KernelSchedule(gs.Tile((2, 4, 1))), "sliding window"),
    ],
)
def test_a_schedule_that_runs_past_the_grid_is_found(gl, monkeypatch, kernel, schedule, words):
    """At sizes that need no guards, the passes are made to count one tile or group too many."""
    compilation = api.compilation(gs.loads(HEAD + kernel), gl, {"W": 64, "H": 40}, validate=False)
    wishes = gs.Schedule(kernels={"k": schedule})
    inputs = {"a": np.ones((40, 40), int), "b": np.ones((40, 64), int)}
    assert words in "\n".join(compilation.plan(wishes).explanation)
    assert not seeds.new_findings(gl, compilation, wishes, inputs)
    ceil_div = build.ceil_div

    def one_too_many(size, divisor):
        is_tiles = divisor in (2, 4, 8) and evaluate(size) in (64, 64 * 40)
        return build.plus(ceil_div(size, divisor), int(is_tiles))

    monkeypatch.setattr(build, "ceil_div", one_too_many)
    found = seeds.new_findings(gl, compilation, wishes, inputs)
    assert any("out of range for 'o'" in message or "a race on 'o'" in message for message in found)


def test_the_tuner_rejects_a_race_that_no_run_loses(gl, monkeypatch):
    """A team of four runs in step on a CPU's vector lanes, so its outputs are right."""
    program, team = gs.loads(HEAD + PRODUCT), TEAMS._replace(workgroup=(4, 1, 1))
    schedule = gs.Schedule(kernels={"k": team})

    def fault():
        compilation = gl.compilation(program, INPUTS, {}, gl.options(validate=False))
        return Tuner(gl, compilation, INPUTS).verifier.fault(schedule)

    assert fault() is None
    monkeypatch.setattr(groups, "barrier", lambda: n.Block(()))
    assert "a race on 's_of_lane'" in fault()


def crash_at_seed_one(_device, seed):
    if seed == 1:
        os._exit(11)
    return f"ran {seed}"


def test_a_crash_is_reported_with_its_seed():
    assert seeds.outcomes_of(crash_at_seed_one, "gl", range(3)) == {
        0: ("ran 0", None),
        1: ("", "the process ended with status 11"),
        2: ("ran 2", None),
    }
