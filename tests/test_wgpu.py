"""What is particular to the driver for WebGPU. The shared suite runs on it too."""

import dataclasses
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from test_vulkan import with_parameters

import shaderc_tool as gs
from shaderc_tool.plan.shader import Trace
from shaderc_tool.runtime import discovery

pytestmark = pytest.mark.skipif(sys.version_info < (3, 11), reason="wgpu needs Python 3.11")

SCALE = """param float gain = 1.0;
inout float total[1];
kernel scale[1] {
  $total[0] = 2.0 * $total[0]$ + gain$;
}"""


def test_parameters_of_every_shape_arrive(wgpu, gl, rng):
    inputs = {"a": rng.integers(0, 99, (2, 2, 3, 4), np.int16), "b": rng.random((3, 4), np.float32)}
    found, expected = (device.run(with_parameters(20), inputs) for device in (wgpu, gl))
    for name, array in expected.items():
        np.testing.assert_allclose(found[name], array, 1e-6)


def test_dispatches_of_one_batch_keep_their_parameters_and_their_turn_with_writes(wgpu):
    queue = wgpu.queue()
    job = wgpu.prepare(gs.loads(SCALE)).bind({"total": [0.0]})
    queue.dispatch(job)
    job["total"].write([10.0])
    for params in {"gain": 3.0}, {"gain": 5.0}, {}:
        queue.dispatch(job, params=params)
    assert job["total"].read() == [((10 * 2 + 3) * 2 + 5) * 2 + 1]


def test_parameters_that_outgrow_a_batch(wgpu):
    text = """param vec4 table[1000]; inout float total[1]; kernel add[1] { $total[0] += table[999].w$; }"""
    table, queue = np.zeros((1000, 4)), wgpu.queue()
    job = wgpu.prepare(gs.loads(text), params={"table": table}).bind({"total": [0.0]})
    for turn in range(80):
        queue.dispatch(job, params={"table": table + turn})
    assert job["total"].read() == [sum(range(80))]


def test_a_repeat_of_many_batches(wgpu):
    text = "out int total[1] = 0; repeat (1500) { kernel add[1] { $total[0] += $iteration$$; } }"
    assert wgpu.run(gs.loads(text))["total"] == [sum(range(1500))]


def test_an_array_is_released_while_queued_work_needs_it(wgpu):
    text = "in float a[2]; out float b[2]; kernel k[2] { $b[gid.x] = $a[gid.x]$$; }"
    job = wgpu.queue().dispatch(wgpu.prepare(gs.loads(text)), {"a": [1, 2]})
    job["a"].release()
    assert job["b"].read().tolist() == [1, 2]


@pytest.mark.parametrize(
    "declaration",
    ["buffer uint8_t a[4001]", "texture i16vec4 a[9, 20, 3]", "texture vec4 a[3, 2, 7]"],
)
def test_transfers_and_clears_in_parts(wgpu, monkeypatch, rng, declaration):
    for name in "TRANSFER_BYTES", "PATTERN_BYTES":
        monkeypatch.setattr(f"shaderc_tool.runtime.wgpu.memory.{name}", 1536)
    prepared = wgpu.prepare(gs.loads(f"inout {declaration} = 5; kernel k[1] {{}}"))
    array = prepared.array("a")
    assert (array.read() == 5).all()
    array.write(data := rng.integers(0, 99, array.shape))
    np.testing.assert_array_equal(array.read(), data)


def with_source(shader, statements):
    """As if the printer had written these, on the kernel's line."""
    source = f"""fn set_to_one(cell: ptr<function, f32>) {{ *cell = 1.0; }}
    @compute @workgroup_size(1) fn main(@builtin(local_invocation_index) i: u32) {{
      {statements} }}"""
    return dataclasses.replace(
        shader, source=source, trace=lambda: Trace(source, [None, None, shader.span])
    )


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("let x: f32 = i;", "to be `f32`, but got `u32`"),
        ("var a: array<f32, 4>; set_to_one(&a[i]);", r"crashed on kernel 'scale': .*not cached"),
        (f"let x = {'(' * 50_000}i{')' * 50_000};", "crashed on kernel 'scale'"),
    ],
    ids=["an error", "a panic", "a full stack"],
)
def test_a_shader_that_wgpu_refuses_is_a_message(wgpu, statements, message):
    prepared = wgpu.prepare(gs.loads(SCALE))
    with pytest.raises(gs.CompileError, match=message) as caught:
        wgpu.driver.build(with_source(prepared.plan[0], statements))
    assert caught.value.diagnostics[0].span == prepared.plan[0].span
    assert prepared.run({"total": [1.0]})["total"] == [3]


def test_a_device_is_used_where_it_was_opened_and_while_it_is_open():
    with gs.open_device("wgpu:0") as device, ThreadPoolExecutor() as pool:
        array = device.array([1.0])
        with pytest.raises(gs.DeviceError, match="thread"):
            pool.submit(array.read).result()
    with pytest.raises(gs.DeviceError, match="closed"):
        array.read()


def test_auto_does_not_load_it_for_devices_that_vulkan_has_shown(monkeypatch):
    finders = {"vk": discovery._APIS["vk"], "wgpu": lambda: pytest.fail("it was loaded")}
    monkeypatch.setattr(discovery, "_APIS", finders)
    with gs.open_device("auto") as device:
        assert device.name.startswith("vk:")


def test_the_commands(cli, folder):
    (folder / "k.tmpl").write_text(SCALE)
    listed = json.loads(cli("devices", "--json").stdout)
    assert (listed[-1]["device"][:5], listed[-1]["targets"]) == ("wgpu:", ["wgsl"])
    assert "no device 'wgpu:99'" in cli("run", "--device", "wgpu:99", status=1).stderr
    np.save("one.npy", [1.0]), np.save("three.npy", [3.0])
    cli("run", "--target", "wgsl", "--check", "-i", "total=one.npy", "--expect", "total=three.npy")
    assert "scale" in cli("bench", "--device", "wgpu").stdout
    cli("tune", "--device", "wgpu", "--budget", "0.3")
    assert "wgsl" in (folder / "k.tune.json").read_text()
    (folder / "live.json").write_text(cli("profile", "wgpu", "--json").stdout)
    assert "@compute" in cli("compile", "k.tmpl", "--device", "live.json").stdout
