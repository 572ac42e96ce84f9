"""Schedules in which a group's invocations work together: teams, blocks, bins and splits."""

import json
from pathlib import Path

import numpy as np
import pytest
import seeds
import sharing_generator

import shaderc_tool as gs
from shaderc_tool.compiler import cost_model
from shaderc_tool.passes.schedule import bins

PLAIN = Path(__file__).parent.parent / "benchmarks/plain"
H100 = "NVIDIA H100"
inlining = pytest.mark.parametrize("inline", [False, True])


@pytest.fixture
def run_as_gpu(device, monkeypatch):
    """Runs with the schedules of a small GPU, which a software driver would not get."""
    machine = cost_model.machine_of(gs.profile(H100))._replace(invocations=1024, cores=4)
    monkeypatch.setitem(cost_model._MEASURED, device.profile.vendor, machine)

    def run(text, inputs, params=None, *, inline=True, **options):
        options = device.options(validate=False, **options)
        compilation = device.compilation(gs.loads(text), inputs, params or {}, options)
        with device.build(compilation.with_options(inline=inline), gs.Schedule()) as prepared:
            return prepared.run(inputs), "\n".join(prepared.plan.explanation)

    return run


def explained(text, device=H100, target="gl", **options):
    plan = gs.compile(gs.loads(text), device=device, target=target, validate=False, **options)
    return "\n".join(plan.explanation)


def plain(name):
    return (PLAIN / f"{name}.tmpl").read_text()


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def convolved(src, w):
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(src, [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2)
    )
    return np.maximum(np.einsum("cyxij,dcij->dyx", windows, w.reshape(*w.shape[:2], 3, 3)), 0)


def normalised(src, gain):
    return (src - src.mean(1, keepdims=True)) / np.sqrt(src.var(1, keepdims=True) + 1e-5) * gain


# Each kernel's inputs' shapes, its result, and what the optimiser should say.
CASES = {
    "matmul": ({"a": (70, 45), "b": (45, 37)}, lambda a, b: a @ b, "staged its operands"),
    "conv": ({"src": (5, 9, 37), "w": (18, 5, 9)}, convolved, "staged its operands"),
    "attention": (
        dict.fromkeys("qkv", (2, 41, 20)),
        lambda q, k, v: softmax(q @ k.swapaxes(1, 2) / 20**0.5) @ v,
        "kernel weigh: staged",
    ),
    "matvec": ({"a": (31, 515), "x": (515,)}, lambda a, x: a @ x, "a team of"),
    "softmax": ({"src": (23, 333)}, lambda src: softmax(src), "a team of"),
    "layer_norm": ({"src": (23, 333), "gain": (333,)}, normalised, "fused with measure"),
    "sum": ({"src": (50_001,)}, lambda src: [src.sum()], "parts, in total_parts"),
    "histogram": (
        {"src": (50_001,)},
        lambda src: np.bincount(np.clip(np.float32(src) * 32 + 128, 0, 255).astype(int), None, 256),
        "go to a copy in shared memory",
    ),
    "second/batched_product": (
        {"lhs": (2, 19, 20), "rhs": (2, 20, 35)},
        lambda lhs, rhs: lhs @ rhs,
        "taken as one of 3 axes",
    ),
    "second/best_class": (
        {"scores": (40, 301)},
        lambda scores: np.stack([scores.max(1), scores.argmax(1)], 1),
        "a team of",
    ),
    "second/covariance": ({"data": (1700, 20)}, lambda data: np.cov(data.T), "cov_parts: staged"),
}


@inlining
@pytest.mark.parametrize("name", CASES)
def test_plain_kernels(run_as_gpu, rng, name, inline):
    shapes, reference, account = CASES[name]
    # Whole 64ths keep a histogram's edges exact, and make many equal values for a search.
    inputs = {key: np.round(rng.standard_normal(shape) * 64) / 64 for key, shape in shapes.items()}
    result, explanation = run_as_gpu(plain(name), inputs, inline=inline)
    assert account in explanation
    np.testing.assert_allclose(result["dst"], reference(**inputs), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("group", [(4, 8, 1), (32, 2, 1), (128, 1, 1)], ids=str)
def test_a_team_that_skips_its_loop_keeps_its_start(vk, group):
    """Its lanes still take part in the shuffles of a subgroup."""
    program = gs.loads("""in int a[200, 9]; out int o[9];
    kernel k[9] { int s = 5; if (gid.x % 3 != 1) { for (int i = 0; i < 200; ++i) s += $a[i, gid.x]$; }
      $o[gid.x] = s$; }""")
    schedule = gs.Schedule(kernels={"k": gs.KernelSchedule(gs.Tile(), group, 1, gs.Sharing.ROWS)})
    with vk.prepare(program, schedule=schedule) as prepared:
        assert "subgroupShuffle" in prepared.plan[0].source
        assert prepared.run({"a": np.ones((9, 200), int)})["o"].tolist() == [205, 5, 205] * 3


@pytest.mark.parametrize("seed", range(24))
def test_random_kernels(device, seed):
    assert "work group" in sharing_generator.check(device, seed, seeds.compare_outputs)


@pytest.mark.parametrize("seed", range(20, 28))
def test_random_kernels_have_no_bad_index_and_no_race(gl, seed):
    assert "work group" in sharing_generator.check(gl, seed)


@pytest.mark.parametrize(("op", "pick"), [(">", 0), (">=", -1)])
@pytest.mark.parametrize("length", [300, 40_000])
def test_a_search_keeps_the_same_one_of_equal_values(run_as_gpu, rng, op, pick, length):
    text = f"""param int N; in int a[N]; out int at[1];
    kernel k[1] {{
      int best = -1, found = -1;
      for (int i = 0; i < N; ++i) if ($a[i]$ {op} best) {{ best = $a[i]$; found = i; }}
      $at[0] = found$;
    }}"""
    a = rng.integers(0, 40, length)
    result, explanation = run_as_gpu(text, {"a": a})
    assert "a team of" in explanation
    assert result["at"] == np.flatnonzero(a == a.max())[pick]


def test_what_a_guard_skips_does_not_reach_a_staged_sum(run_as_gpu, rng):
    text = """in float a[40, 32]; in float b[32, 40]; out float dst[32, 32];
    kernel k[32, 32] {
      float s = 0.0;
      for (int k = 0; k < 40; ++k) if (k <= gid.y) s += $a[k, gid.y]$ * $b[gid.x, k]$;
      $dst[gid.xy] = s$;
    }"""
    a, b = rng.integers(1, 5, (32, 40)).astype(float), rng.integers(1, 5, (40, 32)).astype(float)
    b[20], b[33:] = np.inf, np.nan
    result, explanation = run_as_gpu(text, {"a": a, "b": b})
    assert "staged" in explanation
    np.testing.assert_array_equal(result["dst"], [a[y, : y + 1] @ b[: y + 1] for y in range(32)])


@pytest.mark.parametrize(
    ("term", "weights"),
    [
        ("int(PRODUCT)", [1, 1, 1]),
        ("PRODUCT * taps[k * k * k * k * k % 29]", [2, 3, 5]),
        ("PRODUCT * tap(k * k * k * k * k % 29)", [2, 3, 5]),
    ],
)
def test_what_zeros_cannot_cancel_is_not_padded(run_as_gpu, rng, term, weights):
    """Where the guard fails, an infinity would reach an integer, or a subscript be out of range."""
    kind = "int" if term.startswith("int") else "float"
    text = f"""in float a[40, 32]; in float b[32, 40]; out {kind} dst[32, 32];
    param float taps[4] = float[](2.0, 3.0, 4.0, 5.0);
    float tap(int at) {{ return taps[at]; }}
    kernel k[32, 32] {{
      {kind} s = {kind}(0);
      for (int k = 0; k < 40; ++k) if (k < 3) s += {term};
      $dst[gid.xy] = s$;
    }}""".replace("PRODUCT", "$a[k, gid.y]$ * $b[gid.x, k]$")
    a, b = rng.integers(1, 5, (32, 40)).astype(float), rng.integers(1, 5, (40, 32)).astype(float)
    a[:, 30] = np.inf
    result, explanation = run_as_gpu(text, {"a": a, "b": b})
    # The integer term keeps its condition inside the block. A stray subscript rules out staging.
    assert ("staged its" in explanation) == (kind == "int")
    np.testing.assert_array_equal(result["dst"], a[:, :3] * weights @ b[:3])


def test_more_rounds_than_an_int_counts_are_not_shared():
    text = """param int N; in float a[N]; out float o[1];
    kernel k[1] {
      float s = 0.0;
      for (int i = 0; i < N; ++i) for (int j = 0; j < N; ++j) s += $a[i]$ * $a[j]$;
      $o[0] = s$;
    }"""
    assert "a team of" in explained(text, params={"N": 7_000})
    explanation = explained(text, params={"N": 70_000})
    assert "a team of" not in explanation
    assert "parts, in" not in explanation


def test_an_inner_loop_that_data_skips_costs_no_rounds(run_as_gpu, rng):
    text = """in int a[3000]; out int o[1];
    kernel k[1] {
      int s = 0;
      for (int i = 0; i < 3000; ++i) if ($a[i]$ == 9) for (int j = 0; j < 3000; ++j) s += $a[j]$;
      $o[0] = s$;
    }"""
    a = np.append(rng.integers(0, 9, 2999), 9)
    result, explanation = run_as_gpu(text, {"a": a})
    assert "parts, in" not in explanation
    assert result["o"] == a.sum()


def test_a_grid_of_more_cells_than_an_int_counts_is_not_shared():
    text = "out uint c[8] = 0; kernel k[70000, 70000] { atomicAdd($c[(gid.x ^ gid.y) & 7]$, 1u); }"
    assert "not sharing bins: the number of cells" in explained(text)


def test_mediump_bounds_are_not_multiplied():
    text = """param int n = 300; in float a[300, 300]; out float o[1];
    kernel k[1] {
      mediump int w = n;
      float s = 0.0;
      for (int y = 0; y < w; ++y) for (int x = 0; x < w; ++x) s += $a[x, y]$;
      $o[0] = s$;
    }"""
    assert "rounds = max(w, 0);" in str(gs.compile(gs.loads(text), validate=False))


@inlining
def test_loads_that_cross_the_stores_are_turned(device, rng, inline):
    text = """param int W; param int H; in float a[W, H, 2]; in float b[H]; out float dst[H, 2, W];
    kernel k[H, 2, W] { int x = W - 1 - gid.z; $dst[gid] = $a[x, gid.x, gid.y]$ + $b[gid.x]$$; }"""
    inputs = {"a": rng.integers(0, 99, (2, 11, 13)), "b": rng.integers(0, 99, 11)}
    wish = gs.KernelSchedule(workgroup=(4, 2, 1), sharing=gs.Sharing.SQUARES)
    compilation = device.compilation(gs.loads(text), inputs, {}, device.options(validate=False))
    schedule = gs.Schedule(kernels={"k": wish})
    with device.build(compilation.with_options(inline=inline), schedule) as prepared:
        assert "turned 'a' in shared memory" in "".join(prepared.plan.explanation)
        result = prepared.run(inputs)["dst"]
    np.testing.assert_array_equal(result, inputs["a"].transpose(2, 0, 1)[::-1] + inputs["b"])
    assert "turned 'src'" in explained(plain("transpose"))


def test_a_row_is_updated_in_place(run_as_gpu, rng):
    text = """inout float x[200, 7];
    kernel k[7] {
      float sum = 0.0, e;
      for (int i = 0; i < 200; ++i) { e = exp($x[i, gid.x]$); $x[i, gid.x] = e$; sum += e; }
      for (int j = 0; j < 200; ++j) $x[j, gid.x] /= sum$;
    }"""
    x = rng.standard_normal((7, 200))
    result, explanation = run_as_gpu(text, {"x": x})
    assert "a team of" in explanation
    np.testing.assert_allclose(result["x"], softmax(x), rtol=1e-5)


def test_an_object_may_outgrow_its_copy(run_as_gpu, rng, monkeypatch):
    """As when an app sets a uniform size that is larger than the default."""
    monkeypatch.setattr(bins, "_cells", lambda *_: 16)
    text = """in int a[9000]; out int counts[40] = 0;
    kernel k[9000] { atomicAdd($counts[$a[gid.x]$]$, 1); }"""
    a = rng.integers(0, 40, 9000)
    result, explanation = run_as_gpu(text, {"a": a})
    assert "go to a copy" in explanation
    assert result["counts"].tolist() == np.bincount(a).tolist()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("precise float s = 0.0; FOR s += $a[i]$; $o[0] = s$;", "`precise` keeps the order"),
        ("float s = 0.0; FOR s = 0.5 * s + $a[i]$; $o[0] = s$;", "'s' passes from one round"),
        ("float s = 0.0; FOR s = $a[i]$; $o[0] = s$;", "'s' passes from one round"),
        ("FOR $o[i / 2] = $a[i]$$;", "a cell of 'o' may be touched in several rounds"),
        ("FOR if (i > 0) $o[i] = $o[i - 1]$ + $a[i]$$;", "a cell of 'o' may be touched"),
        ("int n = 1; for (int i = n; i < 99; ++i) n += int($a[i]$); $o[n] = 1.0$;", "starts from"),
        ("FOR { if ($a[i]$ < 0.0) break; $o[i] = 1.0$; }", "not counted beforehand"),
    ],
)
def test_says_why_a_loop_is_not_shared(body, reason):
    body = body.replace("FOR", "for (int i = 0; i < 99999; ++i)")
    explanation = explained(f"in float a[99999]; inout float o[99999]; kernel k[1] {{ {body} }}")
    assert reason in explanation
    assert "shares each cell's loops" not in explanation


def test_only_a_named_device_gets_a_further_shader():
    params = {"N": 1 << 20}
    assert "total_parts" in explained(plain("sum"), params=params)
    assert len(gs.compile(gs.loads(plain("sum")), params=params, validate=False)) == 1


def test_a_file_for_one_shader_gets_no_further_one(cli, folder):
    cli("compile", PLAIN / "sum.tmpl", "--device", H100, "--target", "gl", "-o", "sum.comp")
    assert "barrier()" in (folder / "sum.comp").read_text()


@pytest.mark.parametrize(
    ("unroll", "rounds", "reason"), [(4, 1024, "the shared memory"), (3, 8, "a staged block")]
)
def test_a_schedule_that_does_not_fit_gives_way(gl, unroll, rounds, reason):
    wish = gs.KernelSchedule(gs.Tile((8, 8, 1)), (16, 16, 1), unroll, gs.Sharing.BLOCKS, rounds)
    schedule, params = gs.Schedule(kernels={"matmul": wish}), dict.fromkeys("MNK", 64)
    with gl.prepare(gs.loads(plain("matmul")), params=params, schedule=schedule) as prepared:
        assert f"not sharing blocks: {reason}" in "\n".join(prepared.plan.explanation)


@pytest.mark.parametrize("target", ["gles", "gl", "vulkan"])
def test_shared_schedules_are_valid(assert_valid, target):
    programs = [gs.loads(plain(name)) for name in ("conv", "layer_norm", "sum", "histogram")]
    assert_valid([gs.compile(p, device=H100, target=target, validate=False) for p in programs])


def test_a_tuning_file_holds_a_shared_schedule(gl, folder):
    path = folder / "matvec.tmpl"
    path.write_text(plain("matvec"))
    params = {"M": 8, "K": 256}
    gs.tune(gl, gs.load(path), params=params, budget=0.01)
    stored = json.loads((folder / "matvec.tune.json").read_text())
    entry = stored["results"][0]["kernels"]["matvec"]
    entry |= {"sharing": "columns", "rounds": 1, "workgroup": [8, 4, 1], "tile": [1, 1, 1]}
    (folder / "matvec.tune.json").write_text(json.dumps(stored))
    with gl.prepare(gs.load(path), params=params) as prepared:
        assert "a team of 4" in "\n".join(prepared.plan.explanation)


def test_llvmpipe_splits_a_loop_that_passes_its_budget(gl, rng):
    src = rng.integers(-9, 10, 300_001)
    with gl.prepare(gs.loads(plain("sum")), {"src": src}) as prepared:
        assert "parts, in total_parts" in "".join(prepared.plan.explanation)
        assert prepared.run({"src": src})["dst"] == src.sum()


@inlining
def test_a_kernel_starts_where_the_one_before_it_ended(
    run_as_gpu, monkeypatch, device, rng, inline
):
    machine = cost_model.machine_of(device.profile)._replace(cache_bytes=1000)
    monkeypatch.setitem(cost_model._MEASURED, device.profile.vendor, machine)
    text = """param int N; in int a[N]; temp int t[N]; temp int u[N]; out int dst[N];
    kernel first[N] { $t[N - 1 - gid.x] = $a[gid.x]$$; }
    kernel second[N] { $u[N - 1 - gid.x] = $t[gid.x]$ + gid.x$; }
    kernel third[N] { $dst[gid.x] = $u[gid.x * 7 % N]$$; }"""
    a, cells = rng.integers(0, 99, 3001), np.arange(3001)
    result, explanation = run_as_gpu(text, {"a": a}, inline=inline)
    assert [line for line in explanation.splitlines() if "backwards" in line] == [
        "kernel second: runs backwards, to start with what is still in the cache"
    ]
    np.testing.assert_array_equal(result["dst"], (a[::-1] + cells)[::-1][cells * 7 % 3001])


def test_the_parts_of_a_deep_grid_are_free_of_the_limit_on_groups():
    text = """in float x[4000000]; out float o[1, 1, 60000];
    kernel k[1, 1, 60000] {
      float s = 0.0;
      for (int i = 0; i < 4000000; ++i) s += $x[i]$ * float(gid.z);
      $o[gid] = s$;
    }"""
    assert "parts, in k_parts" in explained(text, "llvmpipe")


def test_a_name_may_become_one_like_a_built_in():
    text = """in float x[4096]; out float o[1];
    kernel k[1] { float gl = 0.0; for (int i = 0; i < 4096; ++i) gl += $x[i]$; $o[0] = gl$; }"""
    assert "team" in explained(text, target="opencl")
