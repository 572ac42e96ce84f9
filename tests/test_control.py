"""Nested repeats, swaps, state and grids from device data."""

import json
import subprocess

import numpy as np
import product_generator
import pytest
import sharing_generator
import stencil_generator
from control_generator import OUTPUTS, Case, N, compare_with_device_grids
from other_drivers import OCLGRIND, angle_environment
from test_header import build

import shaderc_tool as gs
from shaderc_tool.artifacts.manifest import manifest
from shaderc_tool.compiler import variant
from shaderc_tool.compiler.cost_model import machine_of
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.passes.schedule import KernelSchedule
from shaderc_tool.plan.commands import Barrier, Dispatch, Repeat, Swap
from shaderc_tool.plan.resource import Access
from shaderc_tool.plan.swaps import exchange
from shaderc_tool.tuning.tuner import Tuner

SORT = """param int N = 64; inout int keys[N];
repeat (stage : findMSB(N)) { repeat (pass : stage + 1) {
  kernel exchange[N >> 1] {
    int step = 1 << (stage - $pass$), i = (gid.x & -step) * 2 + (gid.x & (step - 1));
    int a = $keys[i]$, b = $keys[i + step]$;
    if ((a > b) == ((i >> (stage + 1) & 1) == 0)) { $keys[i] = b$; $keys[i + step] = a$; }
  }
} }"""
JACOBI = """param int W = 9; param int n = 1; inout STORAGE ELEMENT a[W, 5]; temp ELEMENT b[W, 5];
repeat (n) { kernel step[W, 5] { $b[gid.xy] = $a[(gid.x + 1) % W, gid.y]$ + 1.0$; } swap(a, b); }"""
SMOOTH = """param int N = 4; in float x[N]; inout float previous[N] = 2.0; out float y[N];
kernel blend[N] { $previous[gid.x] += $x[gid.x]$$; $y[gid.x] = $previous[gid.x]$$; }"""


def jacobi(storage="", element="float"):
    return JACOBI.replace("STORAGE", storage).replace("ELEMENT", element)


def from_c(app, frames, rounds, inputs, *, driver=""):
    """`driver` is ANGLE or Oclgrind, if not the system's."""
    given = b"".join(array.tobytes() for array in inputs.values())
    command = [*(OCLGRIND if driver == "Oclgrind" else []), app, str(frames), str(rounds), *inputs]
    environment = angle_environment() if driver == "ANGLE" else None
    result = subprocess.run(command, input=given, capture_output=True, env=environment)
    # Oclgrind exits with 0 whatever it finds.
    assert not result.returncode and not (driver and result.stderr), result.stderr.decode()
    return result.stdout


@pytest.mark.parametrize("seed", range(14))
def test_random_pipelines(device, seed):
    Case(seed).check(device, optimize=seed % 2, check=seed % 8 == 7)


@pytest.mark.parametrize(
    ("seed", "target", "driver"),
    [
        *[(30, "gles", ""), (31, "gles", ""), (32, "gl", ""), (33, "opencl", "")],
        *[(40, "vulkan", ""), (41, "vulkan", "")],
        *(pytest.param(seed, "gles", "ANGLE", marks=pytest.mark.phones) for seed in range(8)),
        *(pytest.param(seed, "opencl", "Oclgrind", marks=pytest.mark.phones) for seed in range(4)),
    ],
)
def test_random_pipelines_from_c(folder, seed, target, driver):
    case = Case(seed, most_kernels=4)
    app = build(folder, "run_frames.c", {"k": gs.loads(case.text)}, target, storage=case.storage)
    written = from_c(app, 3, case.rounds, case.inputs, driver=driver)
    found = np.frombuffer(written, np.int32).reshape(-1, N)
    np.testing.assert_array_equal(found, [case.expected(3)[name] for name in OUTPUTS], case.text)


def test_the_manifests_commands():
    described = manifest(gs.compile(gs.loads("""param int n = 3; inout int a[64]; temp int b[64];
    repeat (stage : n) { repeat (stage + 1) {
      kernel k[64 >> stage] workgroup(8) { $b[gid.x] = $a[63 - gid.x]$ + $iteration$$; } swap(a, b);
    } }"""), validate=False))  # fmt: skip
    inner = {"counter": "iteration_2", "count": 1, "count_formula": "iteration + 1"}
    inner["repeat"] = [{"dispatch": 0}, {"swap": ["a", "b"]}]
    assert described["commands"] == [
        {"repeat": [inner], "counter": "iteration", "count": 3, "count_formula": "n"},
        {"restore": ["a"], "spare": "b"},
    ]
    (dispatch,) = described["dispatches"]
    assert dispatch["barrier_before"] and dispatch["uniforms"] == ["iteration", "iteration_2"]
    formula = dispatch["groups_formula"][0].replace("/", "//")
    assert [eval(formula, {"iteration": stage}) for stage in range(3)] == [8, 4, 2]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("generator", [sharing_generator, product_generator, stencil_generator])
def test_random_schedules_on_grids_from_the_device(device, generator, seed):
    generator.check(device, seed, compare_with_device_grids)


def test_a_function_over_objects_sees_the_round_of_each_kernel(gl):
    text = """out int o[1] = 0; void add(object m, int by) { $m[0] += by * $iteration$$; }
    repeat (3) { kernel a[1] { add($o$, 1); } repeat (2) { kernel b[1] { add($o$, 100); } } }"""
    assert gl.run(gs.loads(text), validate=False)["o"] == [303]


def test_a_bitonic_sort(run, rng):
    keys = rng.integers(-99, 99, 256, np.int32)
    np.testing.assert_array_equal(run(SORT, {"keys": keys})["keys"], np.sort(keys))


def test_a_callee_has_its_own_iteration_and_takes_the_callers_counters(gl, folder):
    (folder / "add.tmpl").write_text("""param int times; param int step; inout int total[1];
    temp int other[1]; int round() { return $iteration$; }
    repeat (times) { kernel k[1] { $other[0] = $total[0]$ + step * round()$; } swap(total, other); }""")
    (folder / "k.tmpl").write_text("""import "add.tmpl"; out int o[1] = 0;
    repeat (i : 4) { repeat (2) { add(total = o, times = i + 1, step = 10 + $iteration$); } }""")
    expected = sum((10 + j) * k for i in range(4) for j in range(2) for k in range(i + 1))
    assert gl.run(gs.load("k.tmpl"))["o"] == [expected]


@pytest.mark.parametrize(("storage", "element"), [("", "float16_t"), ("texture", "float")])
def test_the_hosts_own_array_holds_the_result_of_any_number_of_swaps(device, storage, element):
    start = np.arange(45).reshape(5, 9)
    with device.prepare(gs.loads(jacobi(storage, element)), validate=False) as prepared:
        array, total = prepared.array("a", start), 0
        for rounds in (3, 0, 2, 1, 1):
            device.queue().dispatch(prepared, {"a": array}, {"n": rounds})
            total += rounds
            np.testing.assert_array_equal(array.read(), np.roll(start, -total, 1) + total)


def test_swaps_copy_nothing_in_a_round(gl, monkeypatch):
    with gl.prepare(gs.loads(jacobi()), validate=False) as prepared:
        array, copies = prepared.array("a"), []
        monkeypatch.setattr(type(array.memory), "copy_from", lambda *_: copies.append(1))
        for rounds, expected in (100, 0), (101, 1):
            gl.queue().dispatch(prepared, {"a": array}, {"n": rounds})
            assert len(copies) == expected
        assert len(prepared.plan) == 1


def test_swapped_objects_get_one_storage():
    def storages(text, **options):
        plan = gs.compile(gs.loads(text), validate=False, **options)
        return [resource.storage for resource in plan.resources]

    assert storages(jacobi("texture")) == ["texture", "texture"]
    assert storages(jacobi(), device="Adreno (TM) 630", storage=None) == ["buffer", "buffer"]
    counted = "inout int a[4]; temp int b[4] = 0; kernel k[4] { atomicAdd($b[0]$, 1); } swap(a, b);"
    assert storages(counted, storage="texture") == ["buffer", "buffer"]


def test_check_follows_unwritten_cells_through_a_swap(gl):
    text = """inout int a[4]; temp int b[4]; kernel half_of[2] { $b[gid.x] = 1$; } swap(a, b);
    kernel use[4] { $b[gid.x] += $a[gid.x]$$; }"""
    with pytest.raises(gs.CheckError, match=r"'a' is read at \[[23]\] before it is written"):
        gl.run(gs.loads(text), {"a": np.zeros(4)}, check=True, validate=False)


def test_state_is_kept_until_it_is_given_or_reset(device):
    ones = {"x": np.ones(4)}
    with device.prepare(gs.loads(SMOOTH), validate=False) as prepared:
        assert [prepared.run(ones)["y"][0] for _ in range(2)] == [3, 4]
        assert device.queue().dispatch(prepared, ones)["previous"].read()[0] == 5
        assert prepared.run({**ones, "previous": np.full(4, 10)})["y"][0] == 11
        assert prepared.run(ones)["y"][0] == 12
        prepared.reset_state()
        assert prepared.run(ones, frames=5)["y"][0] == 7
    assert [device.run(gs.loads(SMOOTH), ones)["y"][0] for _ in range(2)] == [3, 3]


def test_each_call_has_its_own_state(gl, folder):
    (folder / "smooth.tmpl").write_text(SMOOTH)
    (folder / "k.tmpl").write_text("""import "smooth.tmpl"; in float a[4]; temp t; out float o[4];
    smooth(x = a, y = t); smooth(x = t, y = o);""")
    with gl.prepare(gs.load("k.tmpl")) as prepared:
        assert [prepared.run({"a": np.ones(4)})["o"][0] for _ in range(3)] == [5, 9, 14]


def test_frames_on_the_command_line(cli, folder):
    (folder / "k.tmpl").write_text(SMOOTH)
    np.save("x.npy", np.ones(4))
    cli("run", "-i", "x=x.npy", "--frames", "3", "--repeat", "2", "--check", "-o", "y=y.npy")
    assert np.load("y.npy").tolist() == [5] * 4
    cli("run", "-i", "x=x.npy", "-i", "previous=y.npy", "--frames", "2", "-o", "y=next.npy")
    assert np.load("next.npy").tolist() == [7] * 4


def test_check_reports_a_fault_of_an_early_frame(cli, folder):
    (folder / "k.tmpl").write_text("""inout int at[1] = 9; out int o[9] = 0;
    kernel k[1] { $o[$at[0]$] = 1$; $at[0]--$; }""")
    assert "out of range" in cli("run", "--frames", "2", "--check", status=1).stderr


@pytest.mark.parametrize("target", ["gles", "opencl"])
def test_narrow_state_in_a_swapped_texture_from_c(folder, target):
    program = gs.loads("""inout texture unorm8vec4 now[3, 2, 2] = 0.2; temp unorm8vec4 next[3, 2, 2];
    kernel k[3, 2, 2] { $next[gid] = $now[gid]$ + float(gid.x + gid.z) / 255.0$; } swap(now, next);""")
    found = from_c(build(folder, "run_frames.c", {"k": program}, target), 3, 0, {})
    z, _, x, _ = np.indices((2, 2, 3, 4))
    np.testing.assert_array_equal(np.frombuffer(found, np.uint8), (51 + 3 * (x + z)).ravel())


@pytest.mark.parametrize("optimize", [0, 1])
def test_a_grid_is_read_before_its_kernel_starts(device, optimize):
    program = gs.loads("""struct List { float weight; uint count; }; inout List list[1];
    in int height[1]; out int o[300, 8] = -1; int cells() { return $workload_x$ * $workload_y$; }
    kernel k[min($list[0].count$, 150u) * 2u, clamp($height[0]$, 1, 9) - 1] {
      atomicAdd($list[0].count$, 1u); $o[gid.xy] = cells()$;
    }""")
    with device.prepare(program, optimize=optimize, validate=False) as prepared:
        for count, height in (33, 4), (0, 4), (5, -7), (2**31 + 5, 99):
            given = np.array([(0.5, count)], prepared.formats["list"].dtype)
            found = prepared.run({"list": given, "height": [height]})
            x, y = min(count, 150) * 2, min(max(height, 1), 9) - 1
            expected = np.full((8, 300), -1)
            expected[:y, :x] = x * y
            np.testing.assert_array_equal(found["o"], expected)
            assert found["list"]["count"] == count + x * y


def test_fixed_groups_with_barriers_in_a_grid_from_the_device(device):
    program = gs.loads("""in int count[1]; out int sums[8] = -1; shared int part[16];
    kernel k[min($count[0]$, 128)] workgroup(16) {
      part[gid.x % 16] = gid.x < $workload_x$ ? gid.x : 0;
      barrier();
      int sum = int(gl_NumWorkGroups.x) * 1000;
      for (int i = 0; i < 16; ++i) sum += part[i];
      if (gid.x % 16 == 0) $sums[gid.x / 16] = sum$;
    }""")
    with device.prepare(program, validate=False) as prepared:
        assert prepared.run({"count": [19]})["sums"].tolist() == [2120, 2051] + [-1] * 6
        assert prepared.run({"count": [-3]})["sums"].tolist() == [-1] * 8


def test_a_flat_grid_from_the_device_may_have_more_groups_than_an_axis(gl):
    program = gs.loads("""in int count[1]; out int n[1] = 0;
    kernel k[min($count[0]$, 1000000)] workgroup(1) { atomicAdd($n[0]$, 1); }""")
    with gl.prepare(program, validate=False) as prepared:
        for count in 0, 70_001:
            assert prepared.run({"count": [count]})["n"] == [count]


def test_a_grid_from_the_device_may_run_backwards(device, monkeypatch):
    monkeypatch.setattr(variant, "kernels_to_run_backwards", lambda *_: ["k"])
    monkeypatch.setattr(variant, "machine_of", lambda p: machine_of(p)._replace(cache_bytes=1))
    program = gs.loads("""in int count[1]; out int o[9999] = 0;
    kernel k[min($count[0]$, 9999)] { $o[gid.x] += 1$; }""")
    with device.prepare(program, validate=False) as prepared:
        assert any("backwards" in line for line in prepared.plan.explanation)
        assert prepared.run({"count": [3001]})["o"].tolist() == [1] * 3001 + [0] * 6998


def test_a_count_that_the_kernel_reads_anyway_takes_no_further_binding(assert_valid):
    program = gs.loads("""in int count[1]; in int a[9]; in int b[9]; out int o[9];
    kernel k[min($count[0]$, 9)] { $o[gid.x] = $a[gid.x]$ + $b[gid.x]$ + $count[0]$$; }""")
    plan = gs.compile(program, validate=False)
    reader, kernel = manifest(plan)["dispatches"]
    assert list(kernel["bindings"]) == ["count", "a", "b", "o"]
    assert [kernel["indirect"]] == reader["writes"]
    assert "GL_COMMAND_BARRIER_BIT" in kernel["barrier_bits"]
    assert_valid([plan])


def test_calls_with_grids_from_the_device_share_their_shaders(device, folder):
    (folder / "bump.tmpl").write_text("""in int n[1]; inout int a[8];
    kernel k[min($n[0]$, 8)] { $a[gid.x] += 1$; }""")
    (folder / "k.tmpl").write_text("""import "bump.tmpl"; in int n[1]; in int m[1];
    out int o[8] = 0; out int p[8] = 0; bump(n = n, a = o); repeat (2) { bump(n = m, a = p); }""")
    with device.prepare(gs.load("k.tmpl"), validate=False) as prepared:
        found = prepared.run({"n": [3], "m": [5]})
        assert len({shader.source for shader in prepared.plan}) == 2
    assert found["o"].tolist() == [1] * 3 + [0] * 5 and found["p"].tolist() == [2] * 5 + [0] * 3


def test_tuning_and_timing_take_all_the_forms(gl):
    program = gs.loads("""in int count[1]; inout float a[4096] = 1.0; temp float b[4096] = 0.0;
    repeat (i : 2) { repeat (i + 1) {
      kernel k[min($count[0]$, 4096)] { $b[gid.x] = $a[4095 - gid.x]$ + float(gid.x)$; } swap(a, b);
    } }""")
    inputs = {"count": [3001]}
    compilation = gl.compilation(program, inputs, {}, gl.options(validate=False))
    tuner = Tuner(gl, compilation, inputs)
    assert list(tuner.start_kernels()) == ["k"]
    # A smaller group is right only with its own counts of groups.
    assert tuner.build_kernel("k", KernelSchedule(workgroup=(8, 1, 1)))
    rows = gs.bench(gl, program, inputs, validate=False)
    assert [row.kernel for row in rows] == ["k.read.grid", "k", "(all)"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("repeat (n) { kernel k[N >> $iteration$] { $a[gid.x] += 1$; } }", 1),
        ("repeat (i : n) { kernel k[N] { $a[gid.x] += i$; } }", 1),
        ("repeat (n) { repeat (n) { kernel k[N] { $a[gid.x] += 1$; } } }", 2),
        ("repeat (findMSB(N)) { kernel k[N] { $a[gid.x] += 1$; } }", 2),
        ("kernel k[min($a[0]$, N)] { $a[gid.x] += 1$; }", 2),
        ("inout int s[N] = 0; kernel k[N] { $a[gid.x] += $s[gid.x]++$$; }", 2),
        ("temp int t[N]; kernel k[N] { $t[gid.x] = 1$; } swap(a, t);", 2),
    ],
)
def test_the_manifests_format_rises_only_for_new_forms(text, expected):
    program = gs.loads("param int N = 8; param int n = 2; inout int a[N];" + text)
    described = manifest(gs.compile(program, validate=False))
    assert json.loads(json.dumps(described))["format"] == expected


BODY = "{ $a[0] += 1$; }"


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("repeat (2) {" * 9 + f"kernel k[1] {BODY}" + "}" * 9, "deeper than the limit of 8"),
        ("repeat (1000) {" * 8 + f"kernel k[1] {BODY}" + "}" * 8, "over the limit of 10000000"),
        (
            f"repeat (i : 2000000000) {{ repeat (i % 2) {{ kernel k[1] {BODY} }} }}",
            "nested repeats",
        ),
        (f"repeat (i : 3) {{ repeat (1 - i) {{ kernel k[1] {BODY} }} }}", "must be at least 0"),
        (f"repeat (i : 32) {{ kernel k[min(1 << i, 9)] {BODY} }}", "1 << iteration in the grid"),
        (f"repeat (i : 40) {{ kernel k[N >> i] {BODY} }}", "shift by 0 to 31 bits"),
        (f"kernel k[findMSB(N * 1000000000)] {BODY}", "the 32 bits of int"),
        (f"repeat (a : 2) {{ kernel k[1] {BODY} }}", "'a' is already declared"),
        ("repeat (i : 2) { kernel k[1] { i = 1; } }", "cannot write to 'i'"),
        ("repeat (i : 2) { } kernel k[1] { $a[0] = i$; }", "unknown name 'i'"),
        (f"repeat ($a[0]$) {{ kernel k[1] {BODY} }}", "only a kernel's grid may"),
        (f"kernel k[$iteration$] {BODY}", "outside `repeat`"),
        (f"kernel k[$a[0]$] {BODY}", "needs a bound"),
        (f"kernel k[N - min($a[0]$, N)] {BODY}", "needs a bound"),
        (f"kernel k[min($a[gid.x]$, N)] {BODY}", "a grid may only read"),
        (f"kernel k[min($a[0]++$, N)] {BODY}", "a grid may only read"),
        (f"kernel k[min($a[8]$, N)] {BODY}", "the index 8 is out of range"),
        (f"kernel k[1, min($a[0]$, 1000000)] workgroup(1) {BODY}", "groups along y"),
        (f"temp int t[1]; kernel k[min($t[0]$, N)] {BODY}", "nothing has written"),
        (f"temp uint t[N]; kernel k[1] {BODY} swap(a, t);", "`int a[N]` with `uint t[N]`"),
        (f"temp int t[N + 1]; kernel k[1] {BODY} swap(a, t);", "the same element and sizes"),
        (f"temp int t[9]; kernel k[1] {BODY} swap(a, t);", "is 1, and must be 0"),
        (f"in int b[N]; kernel k[1] {BODY} swap(a, b);", "would be overwritten"),
        (f"kernel k[1] {BODY} swap(a, a);", "with itself"),
        (f"kernel k[1] {BODY} swap(a, N);", "only objects are swapped"),
        (f"kernel k[1] {BODY} swap(a, b);", "unknown name 'b'"),
        (f"kernel k[1] {BODY} swap(a);", "two whole objects"),
    ],
)
def test_refusals(text, fragment):
    with pytest.raises(gs.Error) as caught:
        gs.compile(gs.loads("param int N = 8; inout int a[N];\n" + text), validate=False)
    assert fragment in str(caught.value)
    assert caught.value.diagnostics[0].span.line == 2


def test_a_round_that_never_runs_is_not_held_to_the_limits(gl):
    text = """out int o[1] = 0;
    repeat (i : 4) { repeat (j : i) { kernel k[i - 1 - j] { atomicAdd($o[0]$, 1); } } }"""
    assert gl.run(gs.loads(text), validate=False)["o"] == [4]


@pytest.mark.parametrize("inner", ["kernel k[COUNT] BODY", "repeat (COUNT) { kernel k[1] BODY }"])
def test_a_formula_that_is_undefined_in_a_middle_round_is_an_error(gl, inner):
    inner = inner.replace("COUNT", "1 / abs(i - 150)").replace("BODY", BODY)
    with pytest.raises(gs.LimitError, match="undefined in one of the rounds"):
        gl.run(gs.loads(f"out int a[1] = 0; repeat (i : 300) {{ {inner} }}"), validate=False)


def test_a_header_checks_every_round(folder):
    program = gs.loads("""param int n = 1; out int o[1] = 0;
    repeat (i : n) { repeat (j : i + 1) { kernel k[findMSB(1 << j)] { atomicAdd($o[0]$, 1); } } }""")
    app = build(folder, "run_frames.c", {"k": program}, "gles")
    for rounds in 0, 31:
        expected = sum(i * (i + 1) // 2 for i in range(rounds))
        assert np.frombuffer(from_c(app, 1, rounds, {}), np.int32) == expected
    for rounds in 32, 2_000_000_000:
        assert subprocess.run([app, "1", str(rounds)], capture_output=True).returncode


def uses_in_order(commands, values, places):
    """Each barrier, and for each dispatch the memories that it uses, how, and whether it writes."""
    for command in commands:
        match command:
            case Repeat(counter, rounds, body):
                for at in range(evaluate(rounds, values)):
                    yield from uses_in_order(body, {**values, counter: at}, places)
            case Swap(first, second):
                exchange(places, first.name, second.name)
            case Dispatch(shader):
                uses = [
                    (places[b.resource.name], b.resource.access, b.writes) for b in shader.bindings
                ]
                if shader.indirect:
                    uses.append((places[shader.indirect.resource.name], Access.INDIRECT, False))
                yield uses
            case Barrier():
                yield command


@pytest.mark.parametrize("seed", range(50, 70))
def test_every_conflict_has_a_barrier_in_whatever_memory_swaps_leave_it(seed):
    """By brute force, since llvmpipe gives right results without any."""
    case = Case(seed)
    plan = gs.compile(gs.loads(case.text), storage=case.storage, validate=False)
    values = plan.values | {plan.params[1].symbol: case.rounds}
    steps = 2 * list(uses_in_order(plan.commands, values, dict(plan.memories)))
    unordered = {access: [] for access in Access}  # the uses since the last barrier for each
    for step in steps:
        if isinstance(step, Barrier):
            unordered |= {a: [] for a in Access if step.waiting & {a, Access.ANY}}
            continue
        for memory, access, writes in step:
            assert not any(m == memory and (writes or wrote) for m, _, wrote in unordered[access])
        for uses in unordered.values():
            uses += step


@pytest.mark.parametrize(
    "head",
    [
        "repeat (i : 4) { repeat (i) { kernel k[1]",
        "repeat (i : 4) { repeat (1) { kernel k[min(i, 1)]",
        "repeat (i : 4) { repeat (never) { kernel k[1]",
    ],
)
def test_the_lints_look_at_a_round_in_which_the_kernel_runs(head):
    text = (
        f"param int never = 0; inout int a[4]; {head} {{ $a[i] += $a[i - 1]$ + never / i$; }} }} }}"
    )
    assert not gs.check(gs.loads(text))
    if "never" not in head:
        with pytest.raises(gs.CompileError, match="the index -1 is out of range"):
            gs.compile(gs.loads(text.replace("i - 1", "i - 2")))


def test_a_grid_that_grows_is_scheduled_as_one_that_shrinks():
    def group(grid):
        text = f"inout float a[1 << 20]; repeat (i : 21) {{ kernel k[{grid}] {{ $a[gid.x] *= 2.0$; }} }}"
        return gs.compile(gs.loads(text), device="Mali-G76").shaders[0].workgroup

    assert group("1 << i") == group("1 << (20 - i)") != group("1")
