import gc
import itertools
import multiprocessing
import threading
import weakref

import moderngl
import numpy as np
import pytest

import shaderc_tool as gs
from shaderc_tool.devices.quirks import Quirk
from shaderc_tool.plan.resource import Access
from shaderc_tool.runtime.discovery import open_driver

SCALE = gs.loads("""param int N; param float gain = 2.0; in float a[N]; out float b[N];
kernel scale[N] { $b[gid.x] = $a[gid.x]$ * gain$; }""")
ONES = np.ones(5, np.float32)


@pytest.fixture
def calls(monkeypatch):
    """Records a driver's method, which still does its work."""

    def spy(device, name):
        seen, original = [], getattr(device.driver, name)
        monkeypatch.setattr(
            device.driver, name, lambda *given: (seen.append(given), original(*given))[1]
        )
        return seen

    return spy


@pytest.fixture
def watched():
    """A GL device, and for each barrier that it issues, the kinds of access that wait."""
    name, driver = open_driver("gl")
    seen, barrier_call = [], driver.barrier_call
    driver.barrier_call = lambda kinds: lambda: (seen.append(set(kinds)), barrier_call(kinds)())
    with gs.Device(name, driver) as device:
        yield device, seen


def test_arrays_pass_between_programs_and_uniforms_change_without_a_build(device, calls):
    total = gs.loads("""param int N; in float a[N]; out float sum[1] = 0;
    kernel k[1] { for (int i = 0; i < N; ++i) $sum[0] += $a[i]$$; }""")
    scale, add_up = device.prepare(SCALE, params={"N": 5}), device.prepare(total, {"a": ONES})
    builds, queue = calls(device, "build"), device.queue()
    a, b = device.array(np.ones(5)), scale.array("b")
    queue.dispatch(scale, {"a": a, "b": b}, {"gain": 3})
    queue.dispatch(scale, {"a": b, "b": a})
    first = queue.dispatch(add_up, {"a": a})["sum"]
    a.write(np.arange(5))
    job = add_up.bind({"a": a})
    queue.dispatch(job)
    queue.dispatch(job)
    queue.flush()
    queue.wait()
    assert (first.read(), job["sum"].read(), builds) == ([30], [10], [])


def test_run_keeps_its_shaders_across_uniforms_but_not_sizes(device, calls):
    builds = calls(device, "build")
    for gain, size in ((1, 7), (5, 7), (None, 7), (5, 8)):
        result = device.run(SCALE, {"a": np.ones(size)}, gain and {"gain": gain}, validate=False)
        assert result["b"].tolist() == [gain or 2] * size
    assert len(set(builds)) == 2


def test_counts_follow_a_changed_uniform(device):
    program = gs.loads("""param int cells = 2; param int rounds = 1; out int n[1] = 0;
    repeat (rounds) { kernel k[cells] { atomicAdd($n[0]$, 1); } }""")
    job, queue = device.prepare(program).bind(), device.queue()
    for params, expected in (
        ({"cells": 1000}, 1000),
        ({"rounds": 3}, 6),
        ({"cells": 0}, 0),
        ({}, 2),
    ):
        assert queue.dispatch(job, params=params)["n"].read() == [expected]
    with pytest.raises(gs.LimitError, match="must be at least 0"):
        queue.dispatch(job, params={"cells": -1})


def test_misuse_is_an_error(device):
    prepared, queue = device.prepare(SCALE, {"a": ONES}), device.queue()
    a = device.array(ONES)
    for arrays, params, message in (
        ({"a": a, "b": a}, None, "bound as both 'a' and 'b'"),
        ({}, None, "'a' is not given"),
        ({"a": device.array(np.ones(6))}, None, r"shape \(5,\), not \(6,\)"),
        ({"a": device.array(np.ones(5, int))}, None, "the array is a buffer of int"),
        ({"a": a}, {"N": 6}, "baked into"),
        ({"a": a, "c": a}, None, "no object 'c'"),
    ):
        with pytest.raises(gs.DataError, match=message):
            queue.dispatch(prepared, arrays, params)
    job = prepared.bind({"a": a})
    a.release()
    for action in (a.read, lambda: queue.dispatch(job), lambda: prepared.bind({"a": a})):
        with pytest.raises(gs.Error, match="released"):
            action()


@pytest.mark.parametrize("optimize", [0, 1])
def test_jacobi(device, examples, rng, optimize):
    u = rng.random((19, 23), np.float32)
    result = device.run(
        gs.load(examples / "jacobi.tmpl"), {"u": u}, {"steps": 20}, optimize=optimize
    )
    for _ in range(40):
        u[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
    np.testing.assert_allclose(result["u"], u, 1e-5)


@pytest.mark.parametrize("size", [1, 16, 17, 70_001])
def test_multi_pass_reduction(device, examples, rng, size):
    values = rng.random(size)
    result = device.run(gs.load(examples / "sum.tmpl"), {"values": values})
    np.testing.assert_allclose(result["total"], values.sum(), 1e-5)


CHAIN = """in float a[9]; {0} float t[9]; out float b[9]; out float c[9];
kernel one[9] workgroup(16) {{ $t[gid.x] = $a[gid.x]$$; }}
kernel two[8] {{ $b[gid.x] = $a[gid.x]$$; }}
kernel three[7] {{ $c[gid.x] = $t[8 - gid.x]$$; }}"""


@pytest.mark.parametrize(
    ("declared", "optimize", "expected"),
    [
        ("temp", 0, [Access.ANY] * 3),
        ("temp", 1, [Access.BUFFER, Access.BUFFER_TRANSFER]),
        ("temp texture", 1, [Access.IMAGE, Access.BUFFER_TRANSFER]),
    ],
)
def test_barriers_stand_only_where_due(watched, declared, optimize, expected):
    gl, seen = watched
    prepared = gl.prepare(gs.loads(CHAIN.format(declared)), optimize=optimize)
    prepared.run({"a": np.ones(9)})
    assert seen == [{access} for access in expected]
    dispatches = gs.manifest(prepared.plan)["dispatches"]
    assert [d["barrier_before"] for d in dispatches] == [False, not optimize, True]


def test_a_write_waits_for_earlier_reads_and_a_sampler_for_image_writes(watched):
    gl, seen = watched
    write, sample = (
        gl.prepare(SCALE, {"a": ONES}, storage="texture", samplers=s) for s in (False, True)
    )
    a, b, c = (write.array("a", ONES) for _ in range(3))
    queue = gl.queue()
    queue.dispatch(write, {"a": a, "b": b})
    queue.dispatch(sample, {"a": b, "b": c})
    queue.dispatch(write, {"a": a, "b": b})
    assert c.read().tolist() == [4] * 5
    assert seen == [{Access.SAMPLER}, {Access.IMAGE}, {Access.TEXTURE_TRANSFER}]


def test_a_repeat_of_no_rounds_does_not_stand_in_for_a_barrier(watched):
    gl, seen = watched
    program = gs.loads("""param int n = 0; inout int a[9]; inout int b[9]; out int c[9];
    kernel first[9] { $a[gid.x] += 1$; }
    repeat (n) { kernel again[9] { $b[gid.x] += 1$; } }
    kernel last[8] { $c[gid.x] = $a[8 - gid.x]$$; }""")
    gl.queue().dispatch(gl.prepare(program), {"a": np.zeros(9), "b": np.zeros(9)})
    assert seen == [{Access.BUFFER}]


def test_temps_share_memory_when_their_lives_do_not_overlap(device, rng, calls):
    names = ["a", "t0", "t1", "t2", "t3", "b"]
    text = "in int a[99]; out int b[99];" + "".join(f"temp int {name}[99];" for name in names[1:-1])
    for source, target in itertools.pairwise(names):
        text += f"kernel make_{target}[99] workgroup(32)"  # which keeps it from being fused
        text += f"{{ ${target}[gid.x] = ${source}[98 - gid.x]$ + 1$; }}"
    a, allocations = rng.integers(0, 99, 99), calls(device, "allocate")
    np.testing.assert_array_equal(device.run(gs.loads(text), {"a": a})["b"], a[::-1] + 5)
    assert len(allocations) == 4


@pytest.mark.parametrize(
    ("renderer", "flushes"), [("Adreno (TM) 640", 25), ("Adreno (TM) 630", 2), ("Mali-G76", 0)]
)
def test_flush_cadence_comes_from_the_profile(calls, renderer, flushes):
    with gs.open_device("gl", like=renderer) as device:
        job, seen = (
            device.prepare(SCALE, {"a": ONES}, validate=False).bind({"a": ONES}),
            calls(device, "flush"),
        )
        for _ in range(25):
            device.queue().dispatch(job)
        assert len(seen) == flushes


def test_open_devices_and_foreign_contexts_do_not_mix(gl):
    with gs.open_device("gl") as other:
        mine, theirs = gl.array([1, 2]), other.array([3, 4])
        foreign = moderngl.create_context(standalone=True, backend="egl")
        assert (mine.read().tolist(), theirs.read().tolist()) == ([1, 2], [3, 4])
        foreign.release()
        with pytest.raises(gs.DataError, match="another device"):
            other.run(SCALE, {"a": gl.array(ONES)})
    assert mine.read().tolist() == [1, 2]
    with pytest.raises(gs.DeviceError, match="closed"):
        theirs.read()


def refused(array):
    with pytest.raises(gs.DeviceError, match=r"thread|forked"):
        array.read()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("api", ["gl", "vk"])
def test_other_threads_and_forks_are_refused(request, api):
    array = request.getfixturevalue(api).array(ONES)
    thread = threading.Thread(target=refused, args=[array])
    child = multiprocessing.get_context("fork").Process(target=refused, args=[array])
    for worker in (thread, child):
        worker.start()
        worker.join(30)
    assert child.exitcode == 0
    assert array.read().tolist() == [1] * 5


def test_a_shader_clears_buffers_where_the_driver_is_slow_at_it(gl, monkeypatch):
    monkeypatch.setitem(gl.driver.profile.quirks, "clears_slowly_from", Quirk(4096, ""))
    text = """in int step[1]; out int large[5003] = -7; out int small[3] = 2;
    kernel k[5003] { $large[gid.x] += gid.x * $step[0]$$; atomicAdd($small[gid.x % 3]$, 1); }"""
    with gl.prepare(gs.loads(text), validate=False) as prepared:
        job = gl.queue().dispatch(prepared, {"step": [3]})
        gl.queue().dispatch(job)
        assert job["large"].memory.filler and not job["small"].memory.filler
        np.testing.assert_array_equal(job["large"].read(), np.arange(5003) * 3 - 7)
        assert job["small"].read().tolist() == [1670, 1670, 1669]


@pytest.mark.parametrize("size", ["37, 9", "37, 9, 3"])
@pytest.mark.parametrize("element", ["uint8_t", "float16_t", "i16vec4", "vec4"])
def test_a_shader_clears_textures_where_the_driver_is_slow_at_it(gl, monkeypatch, element, size):
    monkeypatch.setitem(gl.driver.profile.quirks, "clears_slowly_from", Quirk(1, ""))
    text = f"out texture {element} t[{size}] = 7; out int o[1]; kernel k[1] {{ $o[0] = 1$; }}"
    with gl.prepare(gs.loads(text), target="gl", validate=False) as prepared:
        cleared = gl.queue().dispatch(prepared, {})["t"]
        assert cleared.memory.filler
        assert (cleared.read() == 7).all()


def test_dropped_arrays_are_freed(device):
    prepared, queue = device.prepare(SCALE, {"a": ONES}), device.queue()
    memory = weakref.ref(queue.dispatch(prepared, {"a": ONES})["b"].memory)
    gc.collect()
    assert memory()  # it waits for the device's own thread
    queue.wait()
    assert not memory()


def test_gl_errors_become_exceptions(gl):
    from shaderc_tool.data.format import Format
    from shaderc_tool.ir.elements import ELEMENTS

    too_wide = Format("texture", ELEMENTS["float"], (gl.profile.limit("max_texture_size") + 1, 1))
    with pytest.raises(gs.DeviceError, match="GL_INVALID_VALUE"):
        gs.DeviceArray(gl.stream, too_wide)


LOOPS = """param int n; out int o[3];
kernel count[3] {
  int total = 0;
  // Not a reduction, which would be split into loops that fit the budget.
  for (int y = 0; y < n; ++y) for (int x = 0; x < n; ++x) total = total * gid.x + 1;
  $o[gid.x] = total$;
  if (gid.x < 5) return;
  $o[0] = 0$;
}"""


@pytest.mark.parametrize("optimize", [0, 1])
def test_loops_are_never_silently_cut_short(device, optimize):
    job, queue = (
        device.prepare(gs.loads(LOOPS), params={"n": 300}, optimize=optimize).bind(),
        device.queue(),
    )
    queue.dispatch(job)
    if device.profile.quirk("loop_budget"):
        for _ in range(2):
            with pytest.raises(gs.DeviceError, match="loop budget"):
                job["o"].read()
    else:
        assert job["o"].read()[1] == 90_000
    assert queue.dispatch(job, params={"n": 250})["o"].read()[1] == 62_500


@pytest.mark.parametrize(
    "search",
    [
        "do { v = $a[i++]$; } while (v < 5);",
        "for (;; ++i) { v = $a[i]$; if (v >= 5) break; }",
        "while ($a[i]$ < 5) ++i; v = $a[i]$;",
        "v = find(i);",
    ],
)
def test_a_value_loaded_before_a_loops_exit_survives_it(run, search):
    text = f"""in int a[8]; out int o[8];
    int find(int i) {{ while (true) {{ int v = $a[i++]$; if (v >= 5) return v; }} }}
    kernel k[8] {{ int i = gid.x, v; {search} $o[gid.x] = v$; }}"""
    assert run(text, {"a": [1, 5, 0, 0, 0, 6, 7, 8]})["o"].tolist() == [5, 5, 6, 6, 6, 6, 7, 8]


@pytest.mark.parametrize("group", ["", "workgroup(2)"])
def test_a_long_1d_grid_continues_along_y(group):
    text = f"out int o[300001] = 0; kernel k[300001] {group} {{ $o[gid.x] += gid.x + gid.y$; }}"
    few = gs.profile("Mali-G76")
    few = few._replace(limits=few.limits | {"max_group_count_x": few.limits["max_texture_layers"]})
    with gs.open_device("gl", like=few) as device:
        for optimize in (0, 1):
            result = device.run(gs.loads(text), optimize=optimize)["o"]
            np.testing.assert_array_equal(result, np.arange(300_001))


def test_an_object_too_large_for_a_buffer_runs_as_a_texture():
    small = gs.profile("Mali-G76")
    small = small._replace(
        limits=small.limits | {"max_storage_block_bytes": small.limits["max_images"]}
    )
    with gs.open_device("gl", like=small) as device:
        assert device.run(SCALE, {"a": ONES})["b"].tolist() == [2] * 5


@pytest.mark.parametrize("seed", range(25))
def test_random_programs_agree_at_both_levels(run, seed):
    """Kernels read and write a few objects in random order, so every kind of conflict occurs."""
    rng, size = np.random.default_rng(seed), 2003
    storage = ["buffer", "texture", ""]
    text = (
        f"inout {rng.choice(storage)} int a[{size}]; out {rng.choice(storage)} int b[{size}] = 0;"
    )
    text += "".join(f"temp {rng.choice(storage)} int t{i}[{size}];" for i in range(5))
    state = {"a": rng.integers(0, 99, size, np.int32), "b": np.zeros(size, np.int32)}
    inputs = {"a": state["a"]}
    for number in range(10):
        target = rng.choice(["a", "b", *(f"t{i}" for i in range(5))])
        first, second = rng.choice([name for name in state if name != target], 2)
        shift, rounds = rng.choice([0, 0, 1, 977]), rng.choice([0, 0, 3])
        op = "+=" if target in state and rng.random() < 0.5 else "="
        value = f"${first}[(gid.x + {shift}) % {size}]$ - 3 * ${second}[gid.x]$"
        kernel = f"kernel k{number}[{size}] {{ ${target}[gid.x] {op} {value}$; }}"
        text += f"repeat ({rounds}) {{ {kernel} }}" if rounds else kernel
        for _ in range(rounds or 1):
            state[target] = (
                np.roll(state[first], -shift)
                - 3 * state[second]
                + (state[target] if op == "+=" else 0)
            )
    for optimize in (0, 1):
        for name, result in run(text, inputs, optimize=optimize).items():
            np.testing.assert_array_equal(result, state[name])


@pytest.mark.parametrize("storage", ["buffer", "texture"])
def test_a_gl_context_that_drops_its_commands_gives_no_result(gl, monkeypatch, storage):
    program = gs.loads(f"out {storage} float o[8]; kernel k[8] {{ $o[gid.x] = 1.0$; }}")
    assert gl.run(program)["o"].tolist() == [1] * 8
    monkeypatch.setattr("shaderc_tool.runtime.gl.memory._copy", lambda *_: None)
    with pytest.raises(gs.DeviceError, match="the device was lost"):
        gl.run(program)
