"""What the tuner stores is right in every run and at every size. No test here reads a real time."""

import json
from math import inf

import numpy as np
import pytest

import shaderc_tool as gs
from shaderc_tool.tuning.climb import Climb
from shaderc_tool.tuning.rig import Rig
from shaderc_tool.tuning.stopwatch import Stopwatch
from shaderc_tool.tuning.tuner import Tuner

# Each invocation sums C values, so all but C = 1 and C = 2 lose the end of an odd N.
SUM = """param int N = 256; tune int C = {1, 2, 8, 64}; in int a[N]; out int total[1] = 0;
kernel k[C == 2 ? (N + 1) / 2 : N / C] workgroup(8) {
  int sum = 0;
  for (int i = gid.x * C; i < min(N, gid.x * C + C); ++i) sum += $a[i]$;
  atomicAdd($total[0]$, sum);
}"""
COPY = """param int N = 64; tune int C = {1, 2}; in float a[N]; out float o[N];
kernel k[N] workgroup(8) { $o[gid.x] = $a[gid.x]$$; }"""


@pytest.fixture(autouse=True)
def scripted_times(monkeypatch):
    """A file is the faster the greater its `tune` constants, and a kernel the more it unrolls."""
    whole, build_kernel = Rig.whole, Tuner.build_kernel

    def taking(seconds, work):
        if work:
            work.seconds = seconds
        return work

    monkeypatch.setattr(
        Rig, "whole", lambda rig, *s: taking(1 / sum(rig.plan.tuned.values(), 1), whole(rig, *s))
    )
    monkeypatch.setattr(
        Tuner, "build_kernel", lambda t, k, wish: taking(1 / wish.unroll, build_kernel(t, k, wish))
    )
    monkeypatch.setattr(Stopwatch, "sample", lambda _, work, __=1: getattr(work, "seconds", 1.0))
    monkeypatch.setattr(Stopwatch, "heat", lambda _: None)


def tune(device, text, inputs=None):
    return gs.tune(device, gs.loads(text), inputs, budget=inf, validate=False)


def test_a_winner_that_is_wrong_at_odd_sizes_gives_way_to_the_next_best(cli, folder):
    (folder / "k.tmpl").write_text(SUM)
    report = cli("tune", "--budget", "1e6", "--no-validate").stdout
    assert "Rejected C 64: at N=1, its outputs differ" in report
    assert "Rejected C 8: " in report
    assert "Verified at N=256; N=1; N=7; N=19; N=257" in report
    assert gs.compile(gs.load("k.tmpl"), device="auto", validate=False).tuned == {"C": 2}


def test_the_default_remains_if_no_winner_passes(cli, folder):
    (folder / "k.tmpl").write_text(SUM.replace("2, 8, ", ""))
    report = json.loads(cli("tune", "--budget", "1e6", "--no-validate", "--json").stdout)
    assert [rejection["schedule"] for rejection in report["rejected"]] == ["C 64"]
    assert json.loads((folder / "k.tune.json").read_text())["results"][0]["tuned"] == {"C": 1}


def test_a_race_is_found_even_if_no_run_loses_it(device):
    text = """tune int G = {1, 2}; in uint a[1]; out uint o[1];
    kernel k[G] workgroup(1) { $o[0] = $a[0]$$; }"""
    tuning = tune(device, text)
    assert tuning.schedule.tuned == {"G": 1}
    assert "a race on 'o'" in tuning.rejected[0].reason


def test_a_winner_that_is_wrong_once_in_many_runs_is_rejected(gl, monkeypatch):
    def spoil_one_run(rig, *substitutes):
        run_afresh(rig, *substitutes)
        if rig.plan.tuned == {"C": 2} and rig.plan.params[0].inlined:
            runs.append(rig)
            if len(runs) == 10:
                rig.scratch.arrays["o"].clear()

    runs, run_afresh = [], Rig.run_afresh
    monkeypatch.setattr(Rig, "run_afresh", spoil_one_run)
    tuning = tune(gl, COPY)
    assert tuning.schedule.tuned == {"C": 1}
    assert "wrong in run" in tuning.rejected[0].reason


def test_only_the_kernel_whose_schedule_fails_with_uniforms_gives_way(gl, monkeypatch):
    def miscompile(rig, *substitutes):
        run_afresh(rig, *substitutes)
        is_baked = rig.plan.params[0].inlined
        if not is_baked and any(
            "second: unrolled" in n and " 8 " in n for n in rig.plan.explanation
        ):
            rig.scratch.arrays["o"].clear()

    run_afresh = Rig.run_afresh
    monkeypatch.setattr(Rig, "run_afresh", miscompile)
    loop = "float s = 0.0; for (int i = 0; i < N; ++i) s += $%s[i]$; $%s[gid.x] = s$;"
    text = f"""param int N = 200; in float a[N]; out float t[N]; out float o[N];
    kernel first[N] workgroup(8) {{ {loop % ("a", "t")} }}
    kernel second[N] workgroup(8) {{ {loop % ("t", "o")} }}"""
    tuning = tune(gl, text)
    assert {k: s.unroll for k, s in tuning.schedule.kernels.items()} == {"first": 8, "second": 4}
    assert [rejection.subject for rejection in tuning.rejected] == ["second"]


def test_a_file_that_needs_multiples_is_verified_at_those(device):
    text = """param int N = 192; tune int C = {3, 1, 12}; in float a[N]; out float o[N];
    kernel k[N / C] workgroup(8) {
      for (int i = gid.x * C; i < gid.x * C + C; ++i) $o[i] = $a[i - i % 3 + 2]$$;
    }"""
    tuning = tune(device, text)
    assert [sizes["N"] for sizes in tuning.verified_sizes] == [192, 3, 21, 57]
    assert [rejection.schedule for rejection in tuning.rejected] == ["C 12"]


def test_a_right_winner_is_kept_with_vector_sizes_and_given_indices(device):
    text = """param ivec2 size = ivec2(16, 8); tune int C = {1, 2};
    in int column[size.x]; in float a[size.x, size.y]; out float o[size.x, size.y];
    kernel k[size.x, size.y] workgroup(8) { $o[gid.xy] = $a[$column[gid.x]$, gid.y]$$; }"""
    column = device.array(np.arange(16) // 2)
    tuning = tune(device, text, {"column": column, "a": np.arange(128.0).reshape(8, 16)})
    assert (tuning.schedule.tuned, tuning.rejected) == ({"C": 2}, [])
    assert {"size[0]": 7, "size[1]": 5} in tuning.verified_sizes


def test_an_interrupted_search_is_verified_too(gl, monkeypatch):
    def interrupt(_climb):
        monkeypatch.setattr(Climb, "settle", settle)
        raise KeyboardInterrupt

    settle = Climb.settle
    monkeypatch.setattr(Climb, "settle", interrupt)
    tuning = tune(gl, SUM)
    assert (tuning.interrupted, tuning.schedule.tuned) == (True, {"C": 2})
