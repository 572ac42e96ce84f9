"""Products of halves as cooperative matrices, against NumPy."""

import os
import subprocess
import sys
from pathlib import Path

import matrix_generator
import numpy as np
import plain_matrices
import pytest
from matrix_generator import with_matrices
from test_header import build

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.ir import cooperative
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.tuning.space import Space

ROOT = Path(__file__).parent.parent
PLAIN = ROOT / "benchmarks" / "plain"
USED = "uses cooperative matrices"
HALVES = "in float16_t h[N, K];"
recent = pytest.mark.recent
# Baked in or not, and in multiples of eight or not.
sizings = pytest.mark.parametrize(
    ("inline", "odd"), [(True, 0), (True, 1), (False, 0), (False, 1)], ids=str
)


def product(term="$a[k, gid.y]$ * $b[gid.x, k]$", ending="$dst[gid.xy] = s$;", a="float", more=""):
    return gs.loads(f"""param int M = 16; param int N = 16; param int K = 32;
    in {a} a[K, M]; in float b[N, K]; out float dst[N, M]; {more}
    kernel k[N, M] {{ float s = 0.0; for (int k = 0; k < K; ++k) s += {term}; {ending} }}""")


def halves(rng, *shape):
    return rng.standard_normal(shape).astype(np.float16).astype(float)


def outcome(device, program, inputs, *, inline=True, schedule=None, **options):
    """The outputs under --half, and the optimiser's account."""
    compilation = device.compilation(program, inputs, {}, device.options(half=True, **options))
    with device.build(compilation.with_options(inline=inline), schedule) as prepared:
        return prepared.run(inputs), "\n".join(prepared.plan.explanation)


def multiplied(device, program, inputs, **options):
    outputs, account = outcome(device, program, inputs, **options)
    assert USED in account
    return outputs["dst"]


def assert_rounds_to(actual, expected):
    """As if only the result were rounded to a half."""
    np.testing.assert_allclose(actual, expected, rtol=6e-4, atol=1e-5)


def account_of(program, profile, **options):
    plan = gs.compile(program, device=profile, target="vulkan", inline=True, **options)
    return "\n".join(plan.explanation)


@recent
@sizings
def test_matmul(recent_vk, rng, inline, odd):
    a, b = halves(rng, 40 + odd, 72 + odd), halves(rng, 72 + odd, 24 + odd)
    program = gs.load(PLAIN / "matmul.tmpl")
    assert_rounds_to(multiplied(recent_vk, program, {"a": a, "b": b}, inline=inline), a @ b)


@recent
@sizings
def test_linear(recent_vk, rng, inline, odd):
    x, w, bias = halves(rng, 16 + odd, 40 + odd), halves(rng, 24, 40 + odd), halves(rng, 24)
    inputs, sums = {"x": x, "w": w, "bias": bias}, x @ w.T + bias
    result = multiplied(recent_vk, gs.load(PLAIN / "linear.tmpl"), inputs, inline=inline)
    assert_rounds_to(result, sums / (1 + np.exp(-sums)))


@recent
@sizings
def test_conv(recent_vk, rng, inline, odd):
    src, w = halves(rng, 8 + odd, 5, 16 + odd), halves(rng, 12, 8 + odd, 9)
    padded = np.pad(src, [(0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    sums = np.einsum("cyxt,dct->dyx", windows.reshape(*src.shape, 9), w)
    program = gs.load(PLAIN / "conv.tmpl")
    result = multiplied(recent_vk, program, {"src": src, "w": w}, inline=inline)
    assert_rounds_to(result, np.maximum(sums, 0))


@recent
@pytest.mark.parametrize("tokens", [48, 37])
def test_attention(recent_vk, rng, tokens):
    q, k, v = (halves(rng, 2, tokens, 16) for _ in range(3))
    program = gs.load(PLAIN / "attention.tmpl")
    outputs, account = outcome(recent_vk, program, {"q": q, "k": k, "v": v})
    assert account.count(USED) == 2
    weights = np.exp(q @ k.swapaxes(1, 2) / 4)
    np.testing.assert_allclose(outputs["dst"], weights @ v / weights.sum(2)[..., None], atol=3e-3)


@recent
def test_a_strided_convolution_in_slices(recent_vk, rng):
    src, weights, bias = halves(rng, 3, 9, 9, 4), halves(rng, 9, 12, 5, 4), halves(rng, 5, 4)
    inputs = {"src": src, "weights": weights, "bias": bias}
    program, params = gs.load(ROOT / "examples" / "conv.tmpl"), {"stride": 2}
    padded = np.pad(src, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))[:, ::2, ::2]
    sums = np.einsum("syxcij,ijscde->dyxe", windows, weights.reshape(3, 3, 3, 4, 5, 4))
    with recent_vk.prepare(program, inputs, params, half=True, inline=True) as prepared:
        assert any(USED in line for line in prepared.plan.explanation)
        assert_rounds_to(prepared.run(inputs)["dst"], sums + bias[:, None, None])


@recent
@pytest.mark.parametrize("name", ["matmul", "linear", "conv", "conv_1x1", "conv_3x3"])
def test_the_benchmarks_get_them_at_their_full_sizes(name):
    assert USED in account_of(gs.load(PLAIN / f"{name}.tmpl"), with_matrices(), half=True)


@recent
def test_textures(recent_vk, rng):
    a, b = rng.integers(-4, 5, (16, 40)), rng.integers(-4, 5, (40, 24))
    result = multiplied(recent_vk, product(), {"a": a, "b": b}, storage="texture")
    np.testing.assert_array_equal(result, a @ b)


@recent
@pytest.mark.parametrize("mediump", [False, True])
def test_sums_have_32_bits(recent_vk, mediump):
    """In a half, 2048 + 1 is 2048, and 300 * 300 is infinite."""
    a, b = np.ones((16, 64)), np.ones((64, 16))
    a[:, 0], a[:, -1], b[0], b[-1] = 300, -300, 300, 300
    result = multiplied(recent_vk, product(), {"a": a, "b": b}, mediump=mediump)
    np.testing.assert_array_equal(result, 62)


@recent
@pytest.mark.parametrize(("scale", "undone"), [(1.0, 1.0), (1e6, 1e-6), (1e-12, 1e12)])
def test_a_computed_operand_keeps_its_digits_and_its_range(recent_vk, rng, scale, undone):
    a, b = halves(rng, 16, 32), halves(rng, 32, 16)
    program = product(
        f"($a[k, gid.y]$ * {scale} + {scale * 3}) * $b[gid.x, k]$",
        f"$dst[gid.xy] = s * {undone}$;",
    )
    result = multiplied(recent_vk, program, {"a": a, "b": b})
    np.testing.assert_allclose(result, (a + 3) @ b, rtol=6e-4, atol=1e-4)


@recent
def test_a_skipped_infinity_reaches_no_sum(recent_vk, rng):
    a, b = halves(rng, 16, 33), halves(rng, 33, 16)
    expected = np.tril(a) @ b
    b[9], expected[9:] = np.inf, np.sign(a[9:, 9:10]) * np.inf
    program = product("k <= gid.y ? $a[k, gid.y]$ * $b[gid.x, k]$ : 0.0")
    assert_rounds_to(multiplied(recent_vk, program, {"a": a, "b": b}), expected)


@recent
def test_an_ending_may_load_an_operand_and_use_atomics(recent_vk, rng):
    a, b = rng.integers(-4, 5, (16, 32)), rng.integers(-4, 5, (32, 16))
    ending = "$dst[gid.xy] = s + $a[gid.xy]$$; if (s > 0.0) atomicAdd($count[0]$, 1);"
    program = product(ending=ending, more="out int count[1] = 0;")
    outputs, account = outcome(recent_vk, program, {"a": a, "b": b})
    assert USED in account
    np.testing.assert_array_equal(outputs["dst"], a @ b + a[:, :16])
    assert outputs["count"] == (a @ b > 0).sum()


@recent
def test_bytes_are_an_operand_too(recent_vk, rng):
    a, b = rng.integers(-128, 128, (16, 32), np.int8), halves(rng, 32, 16)
    program = product("float($a[k, gid.y]$) * $b[gid.x, k]$", a="int8_t")
    result = multiplied(recent_vk, program, {"a": a, "b": b})
    np.testing.assert_allclose(result, a @ b, rtol=6e-4, atol=1e-3)


@recent
def test_a_negative_byte_as_a_uint_is_no_half(recent_vk, rng):
    a, b = np.full((16, 32), -128, np.int8), rng.integers(-4, 5, (32, 16))
    term, ending = "float(uint($a[k, gid.y]$)) * $b[gid.x, k]$", "$dst[gid.xy] = s * 1e-9$;"
    result = multiplied(recent_vk, product(term, ending, a="int8_t"), {"a": a, "b": b})
    np.testing.assert_allclose(result, a.astype(np.uint32) @ b * 1e-9, rtol=6e-4, atol=1e-3)


@recent
@pytest.mark.parametrize("inline", [True, False])
def test_a_hash_wraps_before_it_is_divided(recent_vk, rng, inline):
    a, b = halves(rng, 16, 32), halves(rng, 32, 16)
    hashed = "(k * 1103515245 + 12345)"
    program = product(
        f"{hashed} % 3 == 0 ? 0.0 : $a[abs({hashed} / 65536) % K, gid.y]$ * $b[gid.x, k]$"
    )
    hashes = np.abs((np.arange(32) * 1103515245 + 12345).astype(np.int32))
    expected = a[:, hashes // 65536 % 32] * (hashes % 3 != 0) @ b
    assert_rounds_to(multiplied(recent_vk, program, {"a": a, "b": b}, inline=inline), expected)


@recent
@pytest.mark.parametrize(
    "term", ["$a[k, gid.y]$ * $b[gid.x, k]$ / {}", "$a[k, gid.y]$ / {} * $b[gid.x, k]$"]
)
def test_a_divisor_is_taken_out_of_the_sum(recent_vk, rng, term):
    a, b = halves(rng, 16, 32), halves(rng, 32, 16)
    program = product(term.format("sqrt(float(K + gid.y))"))
    outputs, account = outcome(recent_vk, program, {"a": a, "b": b})
    assert USED in account
    assert "two halves" not in account
    assert_rounds_to(outputs["dst"], a @ b / np.sqrt(32 + np.arange(16))[:, None])


@recent
def test_floats_are_not_narrowed_unasked(recent_vk):
    profile = recent_vk.profile
    assert "cooperative" not in account_of(product(), profile)
    assert "'b' has 32 bits, and is not narrowed" in account_of(product(a="float16_t"), profile)
    computed = product("exp($a[k, gid.y]$) * $h[gid.x, k]$", a="float16_t", more=HALVES)
    assert "computed in 32 bits, and --half is not given" in account_of(computed, profile)
    declared = product("$a[k, gid.y]$ * $h[gid.x, k]$", a="float16_t", more=HALVES)
    assert USED in account_of(declared, profile)


@recent
def test_a_header_runs_them_on_the_apps_device(recent_vk, rng, tmp_path):
    a, b, options = halves(rng, 16, 32), halves(rng, 32, 16), {"device": recent_vk, "half": True}
    app = build(tmp_path, "run_once.c", {"k": product()}, "vulkan", **options)
    assert USED in account_of(product(), recent_vk, half=True)
    given = np.concatenate([a, b], axis=None).astype(np.float16).tobytes()
    printed = subprocess.check_output([app], input=given)
    assert_rounds_to(np.frombuffer(printed, np.float16).reshape(16, 16), a @ b)


@recent
def test_the_memory_model_leaves_atomics_their_scope():
    plan = gs.compile(product(), device=with_matrices(), target="vulkan", half=True)
    assert "vulkanMemoryModelDeviceScope" in gs.manifest(plan)["requires"]["features"]


@recent
def test_a_device_refuses_a_shape_that_it_does_not_list(recent_vk):
    profile = with_matrices((16, 32, 32), recent_vk.profile.capabilities.subgroup_sizes)
    compilation = api.compilation(product(), profile, None, target="vulkan", half=True)
    with pytest.raises(gs.DeviceError, match="matrices of 16×32×32 from float16_t and"):
        recent_vk.build(compilation, None)


@recent
def test_lavapipe_with_wider_subgroups_still_multiplies():
    command = [sys.executable, "-m", "shaderc_tool", "run", PLAIN / "matmul.tmpl", "--half"]
    command += ["--device", "vk", "-p", "M=16", "-p", "N=16", "-p", "K=32"]
    subprocess.run(command, env=os.environ | {"LP_NATIVE_VECTOR_WIDTH": "512"}, check=True)


@recent
def test_a_checked_run_finds_an_overrun(recent_vk, rng):
    inputs = {"a": (a := halves(rng, 16, 32)), "b": (b := halves(rng, 32, 16))}
    assert_rounds_to(recent_vk.run(product(), inputs, half=True, check=True)["dst"], a @ b)
    overrun = product("$a[k + 1, gid.y]$ * $b[gid.x, k]$")
    with pytest.raises(gs.CheckError, match="'a'"):
        recent_vk.run(overrun, inputs, half=True, check=True)


@recent
def test_the_tuner_tries_other_blocks(recent_vk, rng):
    compilation = api.compilation(product(), recent_vk, {"M": 64, "N": 64, "K": 64}, half=True)
    variant = compilation.variant(gs.Schedule())
    first, space = variant.emitted("k", None).schedule, Space(variant.scheduler("k"))
    moves = [*space.first_moves(first), *space.moves(first)]
    tried = {each for move in moves for each in move(first) if each.sharing is first.sharing}
    assert first.sharing is gs.Sharing.MATRICES
    assert all(len(set(values)) > 1 for values in [*zip(*tried, strict=True)][:3])
    a, b = halves(rng, 16, 32), halves(rng, 32, 16)
    tuning = gs.tune(recent_vk, product(), {"a": a, "b": b}, half=True, budget=5, store=False)
    outputs, _ = outcome(recent_vk, product(), {"a": a, "b": b}, schedule=tuning.schedule)
    assert_rounds_to(outputs["dst"], a @ b)


@recent
@pytest.mark.parametrize(
    ("shape", "subgroups"),
    [
        ((16, 16, 16), (32, 32)),
        ((16, 8, 16), (32, 64)),
        ((8, 16, 32), (8, 16)),
        ((64, 64, 16), (64, 128)),
    ],
)
def test_other_devices_get_valid_shaders_in_their_shapes(shape, subgroups, tmp_path):
    profile = with_matrices(shape, subgroups)
    program = gs.load(PLAIN / "linear.tmpl")
    plan = gs.compile(program, device=profile, target="vulkan", half=True, inline=True)
    requires = gs.manifest(plan)["requires"]
    assert [(each["m"], each["n"], each["k"]) for each in requires["cooperative_matrices"]] == [
        shape
    ]
    assert subgroups[0] <= requires["subgroup_sizes"][0] <= subgroups[1]
    (tmp_path / "k.spv").write_bytes(glslang.spirv(plan[0]))
    subprocess.run(["spirv-val", "--target-env", "vulkan1.1", tmp_path / "k.spv"], check=True)


@recent
@pytest.mark.parametrize("seed", range(12))
def test_random_products(recent_vk, seed):
    matrix_generator.check(recent_vk, seed)


@recent
@pytest.mark.parametrize("seed", [0, 1, 2, 4, 7, 11])
def test_random_products_in_other_shapes(recent_vk, seed):
    own, shape = recent_vk.profile, [(16, 16, 16), (16, 8, 32), (8, 32, 16)][seed % 3]
    other = with_matrices(shape, own.capabilities.subgroup_sizes).capabilities
    with plain_matrices.of_shape(shape):
        account = matrix_generator.check(recent_vk, seed, own._replace(capabilities=other))
    assert "{} of {}×{}×{}".format(USED, *shape) in account


@pytest.mark.parametrize("is_tuned", [False, True])
def test_an_old_glslang_gets_a_shader_without_them(monkeypatch, is_tuned):
    monkeypatch.setattr(glslang, "lacks", lambda extension: extension == cooperative.EXTENSION)
    wish = gs.KernelSchedule(gs.Tile(), (32, 1, 1), 1, gs.Sharing.MATRICES, 16)
    compilation = api.compilation(product(), with_matrices(), {}, target="vulkan", half=True)
    plan = compilation.plan(gs.Schedule(kernels={"k": wish} if is_tuned else {}))
    assert any("the glslang on the PATH is too old" in line for line in plan.explanation)
    assert gs.manifest(plan)["requires"]["cooperative_matrices"] == []


def test_glslang_is_asked_whether_it_has_them():
    """Compiling validates, so this fails if either answer is wrong."""
    account = account_of(product(), with_matrices(), half=True)
    assert ("too old" if glslang.lacks(cooperative.EXTENSION) else USED) in account
