"""The Vulkan runtime, on a driver that is made to count, to fail, and to behave as a phone's may."""

import gc
import itertools
import json
from types import SimpleNamespace

import numpy as np
import pytest
import vulkan
import vulkan_layers

import shaderc_tool as gs
from shaderc_tool.data.format import Format
from shaderc_tool.devices.renderers import Identity
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.runtime import discovery

pytestmark = pytest.mark.vk

COUNT = gs.loads("""param int step = 1; inout int a[64]; temp int b[64];
repeat (50) { kernel k[64] { $b[gid.x] = $a[63 - gid.x]$ + step$; } swap(a, b); }""")
ADD = gs.loads("param int step = 1; inout int a[64]; kernel k[64] { $a[gid.x] += step$; }")
ALL_KINDS = gs.loads("""param vec4 table[9]; in texture vec4 a[4, 2]; out vec4 o[4, 2];
kernel k[4, 2] { $o[gid.xy] = $a[gid.xy]$ + table[gid.x]$; }""")
ZEROS = np.zeros(64, np.int32)


@pytest.fixture
def fresh():
    with gs.open_device("vk") as device:
        yield device


@pytest.fixture
def intercept(monkeypatch):
    """Calls `hook` with a function's arguments first. It may raise, as the driver would fail."""

    class Library:
        __getattr__ = staticmethod(lambda name, real=vulkan.lib: getattr(real, name))

    library = Library()
    monkeypatch.setattr(vulkan, "lib", library)

    def patch(owner, name, hook):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: (hook(*given), real(*given))[1])

    return lambda name, hook: [patch(owner, name, hook) for owner in (vulkan, library)]


def failing(error):
    def hook(*_):
        raise error

    return hook


def test_a_job_is_recorded_once_and_costs_one_submission(vk, intercept):
    submissions, dispatches = [], []
    intercept("vkQueueSubmit", lambda *_: submissions.append(1))
    intercept("vkCmdDispatch", lambda *_: dispatches.append(1))
    job, queue = vk.prepare(COUNT).bind({"a": ZEROS}), vk.queue()
    queue.wait()
    submissions.clear()
    for _ in range(4):
        queue.dispatch(job)
        queue.wait()
    assert (len(submissions), len(dispatches)) == (4, 50)
    for step in (10, 100):
        queue.dispatch(job, params={"step": step})
    assert (job["a"].read() == 50 * 114).all()


def test_jobs_share_submissions_while_the_device_is_busy(fresh, intercept):
    job, queue, batches = fresh.prepare(ADD).bind({"a": ZEROS}), fresh.queue(), []
    queue.wait()
    intercept("vkQueueSubmit", lambda _, __, info, ___: batches.append(info.commandBufferCount))
    vulkan.lib.vkGetFenceStatus = lambda *_: vulkan.VK_NOT_READY
    for _ in range(2 + 64 * 9 + 5):
        queue.dispatch(job)
    queue.flush()
    assert batches == [1, 1, *[64] * 9, 5]
    queue.dispatch(job, params={"step": 1000})
    assert (job["a"].read() == sum(batches[:12]) + 1000).all()


def test_a_gpu_is_polled_before_the_host_sleeps(intercept, monkeypatch):
    monkeypatch.setattr(vulkan, "VK_PHYSICAL_DEVICE_TYPE_CPU", None)
    with gs.open_device("vk") as device:
        job, calls = device.prepare(COUNT).bind({"a": ZEROS}), []
        device.queue().wait()
        for name in "vkGetFenceStatus", "vkWaitForFences":
            intercept(name, lambda *_, name=name: calls.append(name))
        device.queue().dispatch(job)
        device.queue().wait()
        assert (calls[0], calls[-1]) == ("vkGetFenceStatus", "vkWaitForFences")
        assert (job["a"].read() == 50).all()


def test_the_layers_would_report_a_missing_barrier(fresh, monkeypatch):
    monkeypatch.setattr(fresh.driver, "barrier_call", lambda _: lambda: None)
    fresh.run(COUNT, {"a": ZEROS})
    assert any("WRITE" in message and "AFTER" in message for message in vulkan_layers.messages)
    vulkan_layers.messages.clear()


def test_a_lost_device_says_so_from_then_on(fresh, intercept, monkeypatch):
    array = fresh.array(ZEROS)
    intercept("vkWaitForFences", failing(vulkan.VkErrorDeviceLost))
    with pytest.raises(gs.DeviceError, match=r"device was lost.*VK_ERROR_DEVICE_LOST"):
        fresh.run(COUNT, {"a": ZEROS})
    monkeypatch.undo()
    for action in (array.read, lambda: fresh.array(ZEROS), fresh.queue().wait):
        with pytest.raises(gs.DeviceError, match="device was lost"):
            action()
    fresh.driver.queue.finish()  # the real device is still at work
    with gs.open_device("vk") as again:
        assert (again.run(COUNT, {"a": ZEROS})["a"] == 50).all()


def test_exhausted_memory_leaves_the_device_usable(fresh, intercept):
    def allocate(_, info, __):
        if info.allocationSize > 1 << 20:
            raise vulkan.VkErrorOutOfDeviceMemory

    intercept("vkAllocateMemory", allocate)
    small = fresh.array([1, 2])
    with pytest.raises(gs.DeviceError, match=r"too little memory to allocate a buffer of 80000000"):
        fresh.array(np.zeros(20_000_000, np.int32))
    assert gs.DeviceArray(fresh.stream, Format("texture", ELEMENTS["int"], (2, 2))).read().size == 4
    assert small.read().tolist() == [1, 2]


def test_the_driver_is_not_asked_for_more_than_its_heap(fresh, intercept, monkeypatch):
    needs = SimpleNamespace(size=1 << 50, alignment=256, memoryTypeBits=~0)
    monkeypatch.setattr(vulkan, "vkGetBufferMemoryRequirements", lambda *_: needs)
    intercept("vkAllocateMemory", failing(AssertionError))
    with pytest.raises(gs.DeviceError, match="too little memory"):
        fresh.array(ZEROS)


def test_a_failure_at_any_call_leaks_nothing(fresh, intercept):
    given = {"a": np.ones((2, 4, 4))}, {"table": np.ones((9, 4))}
    calls, fatal = itertools.count(), -1

    def fail_once(*_):
        if next(calls) == fatal:
            raise vulkan.VkErrorOutOfHostMemory

    def run():
        compilation = fresh.compilation(ALL_KINDS, *given, fresh.options(validate=False))
        with fresh.build(compilation) as prepared:
            assert (prepared.run(given[0])["o"] == 2).all()

    def living_objects():
        gc.collect()
        fresh.queue().wait()
        return len(fresh.driver.queue.context._owned)

    run()
    expected = living_objects()
    kinds = (
        "Buffer Image ImageView DescriptorSetLayout PipelineLayout ShaderModule ComputePipelines"
    )
    for name in [f"vkCreate{kind}" for kind in [*kinds.split(), "DescriptorPool"]]:
        intercept(name, fail_once)
    for name in "vkBindBufferMemory", "vkBindImageMemory", "vkAllocateDescriptorSets":
        intercept(name, fail_once)
    run()
    for fatal in range(next(calls)):
        calls = itertools.count()
        with pytest.raises(gs.DeviceError, match="too little memory"):
            run()
        assert living_objects() == expected, fatal


def test_a_shader_that_adreno_refuses(fresh, intercept):
    intercept("vkCreateComputePipelines", failing(vulkan.VkIncomplete))
    with pytest.raises(gs.DeviceError, match="could not build kernel 'k': VK_INCOMPLETE"):
        fresh.run(COUNT, {"a": ZEROS})


def test_many_arrays_take_few_allocations(fresh, intercept):
    allocations = []
    intercept("vkAllocateMemory", lambda *_: allocations.append(1))
    arrays = [fresh.array([number] * (1 + number % 70)) for number in range(300)]
    for array in arrays[::2]:
        array.release()
    fresh.queue().wait()
    arrays[::2] = [fresh.array([number] * 33) for number in range(0, 300, 2)]
    assert all((array.read() == number).all() for number, array in enumerate(arrays))
    assert len(allocations) <= 1


@pytest.mark.parametrize(
    ("storage", "size"), [("buffer", (5_000_003,)), ("texture", (2100, 2100, 2))]
)
def test_large_transfers_through_memory_that_is_not_coherent(monkeypatch, rng, storage, size):
    """The host sees a copy, which only flushes and invalidations of whole atoms keep right."""
    real_map, views = vulkan.vkMapMemory, {}

    def map_(*given):
        views["device"] = memoryview(real_map(*given))
        views["host"] = memoryview(bytearray(len(views["device"])))
        return views["host"]

    def copy(source, target):
        def call(_, __, part):
            assert part.offset % 256 == part.size % 256 == 0
            place = slice(part.offset, part.offset + part.size)
            views[target][place] = views[source][place]

        return call

    monkeypatch.setattr(vulkan, "vkMapMemory", map_)
    monkeypatch.setattr(vulkan, "vkFlushMappedMemoryRanges", copy("host", "device"))
    monkeypatch.setattr(vulkan, "vkInvalidateMappedMemoryRanges", copy("device", "host"))
    data = rng.integers(0, 1 << 30, size[::-1], np.int32)
    with gs.open_device("vk") as device:
        small = device.array([1, 2, 3])
        large = gs.DeviceArray(device.stream, Format(storage, ELEMENTS["int"], size), data)
        assert np.array_equal(large.read(), data)
        assert small.read().tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("hardware", "expected"),
    [("", "gl"), ("wgpu", "wgpu"), ("cl wgpu", "cl"), ("vk cl", "vk"), ("gl vk cl", "gl")],
)
def test_auto_prefers_hardware_and_then_goes_by_api(monkeypatch, gl, hardware, expected):
    def finder(api):
        identity = Identity("nvidia" if api in hardware else "software")
        driver = SimpleNamespace(profile=gl.profile._replace(identity=identity), close=lambda: None)
        return lambda: {f"{api}:0": lambda: driver}

    monkeypatch.setattr(discovery, "_APIS", {api: finder(api) for api in discovery._APIS})
    monkeypatch.setattr(discovery, "_RUNS_ON", {})  # as on a Mac
    assert discovery.open_driver("auto")[0] == f"{expected}:0"


def test_commands(cli, folder, vk):
    (folder / "k.tmpl").write_text("""param int N = 300; in float a[N]; out float o[N];
    kernel k[N] { $o[gid.x] = $a[gid.x + SHIFT]$$; }""")
    sound, renderer = ["k.tmpl", "-DSHIFT=0"], vk.profile.renderer
    assert renderer in cli("run", *sound, "--target", "vulkan").stderr
    assert "'a'" in cli("run", "k.tmpl", "-DSHIFT=1", "--device", "vk", "--check", status=1).stderr
    assert "(all)" in cli("bench", *sound, "--device", "vk").stdout
    cli("tune", *sound, "--device", "vk", "--budget", "1")
    assert json.loads((folder / "k.tune.json").read_text())["results"][0]["kernels"]
    (folder / "vk.json").write_text(cli("profile", "vk", "--json").stdout)
    manifest = json.loads(cli("compile", *sound, "--device", "vk.json", "--json").stdout)
    assert (manifest["target"], manifest["requires"]["api"]) == ("vulkan", "Vulkan 1.0")
