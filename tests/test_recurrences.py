"""Loops whose rounds run in order, while a team loads and stores for them, against NumPy."""

import numpy as np
import pytest
import recurrence_generator
import seeds

import shaderc_tool as gs

HEAD = "param int N = 4096; param int R = 4096; in float a[N, R]; out float o[N, R] = 0;"
RELAYED = "for one invocation that runs them in order"
RUNNING_SUM = "float s = 0.0; FOR { s += $a[i, gid.x]$; $o[i, gid.x] = s$; }"
THROUGH_MEMORY = "FOR $o[i, gid.x] = (i > 0 ? $o[i - 1, gid.x]$ : 0.0) + $a[i, gid.x]$$;"
THERE_AND_BACK = f"""{RUNNING_SUM} s = 0.0;
for (int i = N - 1; i >= 0; --i) {{ s += $o[i, gid.x]$; $o[i, gid.x] = s$; }}"""
FIRST_PAST = """float s = 0.0; int at = -1;
FOR { s += abs($a[i, gid.x]$); if (s > 60.0) { at = i; break; } }
$o[0, gid.x] = float(at)$;"""


def program(body):
    loop = "for (int i = 0; i < N; ++i)"
    return gs.loads(f"{HEAD} kernel k[R] {{ {body.replace('FOR', loop)} }}")


def explained(body, device="NVIDIA H100", target="gl"):
    plan = gs.compile(program(body), device=device, target=target, validate=False)
    return "\n".join(plan.explanation)


def first_past(a):
    result = np.zeros_like(a)
    result[:, 0] = (np.abs(a).cumsum(1) > 60).argmax(1)
    return result


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (RUNNING_SUM, lambda a: a.cumsum(1)),
        (THROUGH_MEMORY, lambda a: a.cumsum(1)),
        (THERE_AND_BACK, lambda a: a.cumsum(1)[:, ::-1].cumsum(1)[:, ::-1]),
        (FIRST_PAST, first_past),
    ],
)
def test_scans(device, rng, body, expected):
    assert RELAYED in explained(body)
    inputs = {"a": rng.integers(-4, 5, (5, 75)).astype(float)}
    schedule = gs.Schedule(
        kernels={"k": gs.KernelSchedule(gs.Tile(), (4, 2, 1), 1, gs.Sharing.ROWS, 2)}
    )
    with device.prepare(program(body), inputs, schedule=schedule, validate=False) as prepared:
        assert RELAYED in "\n".join(prepared.plan.explanation)
        np.testing.assert_array_equal(prepared.run(inputs)["o"], expected(inputs["a"]))


def test_a_phone_runs_a_scan_as_it_was_written():
    assert RELAYED not in explained(RUNNING_SUM, "Mali-G76", "gles")


def test_says_why_no_team_loads_for_a_loop():
    chase = "int at = 0; FOR at = int($a[at, gid.x]$); $o[0, gid.x] = float(at)$;"
    assert "its loads and stores depend on earlier rounds" in explained(chase)


@pytest.mark.parametrize("seed", range(8))
def test_random_recurrences(device, seed):
    assert "work group" in recurrence_generator.check(device, seed, seeds.compare_outputs)
