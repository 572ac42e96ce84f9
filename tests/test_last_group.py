"""Split reductions that the last of their groups finishes, in the same dispatch."""

import numpy as np
import pytest

import shaderc_tool as gs

H100, COUNT = "NVIDIA H100", 300_001
FINISHED = "the last of its groups to end adds up the parts"
# `spread` is alive only after the counter's kernel, and could otherwise take its memory.
SUM_AND_PEAK = f"""in float src[{COUNT}]; temp vec2 found[1]; temp float spread[64]; out float dst[64];
kernel scan[1] {{
  float sum = 0.5, top = -1.0;
  for (int i = 0; i < {COUNT}; ++i) {{
    float v = $src[i]$;
    sum += v;
    top = max(top, v);
  }}
  $found[0] = vec2(sum, top)$;
}}
kernel repeat_it[64] workgroup(8) {{ $spread[gid.x] = $found[0]$[gid.x & 1]$; }}
kernel turn[64] workgroup(8) {{ $dst[gid.x] = $spread[63 - gid.x]$$; }}"""


@pytest.fixture(scope="module")
def like_a_gpu():
    with gs.open_device("gl", like=H100) as opened:
        yield opened


@pytest.mark.parametrize("group", [None, (64, 1, 1), (16, 4, 1)])
def test_every_execution_is_right(like_a_gpu, rng, group):
    wishes = (
        {"scan_parts": gs.KernelSchedule(gs.Tile(), group, 2, gs.Sharing.ROWS)} if group else {}
    )
    with like_a_gpu.prepare(gs.loads(SUM_AND_PEAK), schedule=gs.Schedule(kernels=wishes)) as ready:
        assert [shader.kernel for shader in ready.plan] == ["scan_parts", "repeat_it", "turn"]
        assert f"kernel scan_parts: {FINISHED}" in ready.plan.explanation
        for most in 9, 4, 6:
            src = rng.integers(-most, most + 1, COUNT)
            assert list(ready.run({"src": src})["dst"][:2]) == [most, src.sum() + 0.5]


def test_the_bits_are_the_same_on_every_run(like_a_gpu, rng):
    with like_a_gpu.prepare(gs.loads(SUM_AND_PEAK)) as ready:
        inputs = {"src": rng.standard_normal(COUNT, np.float32)}
        assert len({ready.run(inputs)["dst"].tobytes() for _ in range(8)}) == 1


def test_an_app_and_opencl_get_a_second_dispatch():
    program = gs.loads(SUM_AND_PEAK)
    with gs.open_device("cl", like=H100) as device:
        plans = [device.checked_plan(device.compilation(program, {}, {}, device.options()))]
    plans.append(gs.compile(program, device=H100, validate=False))
    for plan in plans:
        assert [shader.kernel for shader in plan][:2] == ["scan_parts", "scan"]
    assert gs.manifest(plans[1])["format"] == 1
