"""What the optimiser does with a Vulkan device's optional features."""

import os
import re
import subprocess
import sys
from pathlib import Path

import feature_generator
import narrow_generator
import numpy as np
import pytest
import seeds
from test_header import build

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.compiler.cost_model import machine_of
from shaderc_tool.devices.capabilities import Capabilities
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.runtime.prepared import Prepared
from shaderc_tool.tuning.tuner import Tuner

H100 = "NVIDIA H100 80GB HBM3"


def with_capabilities(profile, **changes):
    return profile._replace(capabilities=profile.capabilities._replace(**changes))


def run_for(vk, profile, text, inputs, schedule=None, *, check=False, **options):
    """Compiles for a profile that lavapipe can stand in for. Gives the outputs and the plan."""
    compilation = api.compilation(gs.loads(text), profile, None, target="vulkan", **options)
    compilation = compilation.with_options(check=check)  # as scheduled, as the tuner checks
    plan = compilation.plan(gs.Schedule(kernels={"k": schedule} if schedule else {}))
    with Prepared(vk.stream, plan) as prepared:
        return prepared.run(inputs), plan


def account(plan):
    return "\n".join(plan.explanation)


# Subgroups

REDUCTIONS = """param int N = 777; param int ROWS = 11;
in float a[N, ROWS]; out float sums[ROWS]; out ivec3 whole[ROWS]; out float shares[N, ROWS];
kernel k[ROWS] {
  float sum = 0.0, best = -100.0; int first = -1, wrapped = 0, lowest = 1000;
  for (int i = 0; i < N; ++i) {
    float v = $a[i, gid.x]$;
    sum += v * 0.1;
    wrapped += int(v) * 123456789;
    lowest = min(lowest, int(v));
    if (v > best) { best = v; first = i; }
  }
  for (int i = 0; i < N; ++i) $shares[i, gid.x] = sum$;
  $sums[gid.x] = sum$;
  $whole[gid.x] = ivec3(first, wrapped, lowest)$;
}"""


def team(group, sharing=gs.Sharing.ROWS):
    return gs.KernelSchedule(gs.Tile(), group, 2, sharing)


def reduced(vk, profile, schedule):
    a = np.random.default_rng(1).integers(-30, 30, (11, 777))
    outputs, plan = run_for(vk, profile, REDUCTIONS, {"a": a}, schedule)
    wrapped = (a.sum(1) * 123456789).astype(np.int32)
    np.testing.assert_array_equal(outputs["whole"].T, [a.argmax(1), wrapped, a.min(1)])
    np.testing.assert_allclose(outputs["sums"], a.sum(1) * 0.1, atol=1e-3)
    assert (outputs["sums"] == outputs["shares"].T).all()  # every lane has the same bits
    return outputs["sums"], plan


@pytest.mark.parametrize(
    "schedule",
    [
        team((8, 4, 1)),
        team((32, 3, 1)),
        team((256, 1, 1)),
        team((2, 16, 1)),  # lavapipe would not fill subgroups from such short rows
        team((2, 64, 1), gs.Sharing.COLUMNS),
    ],
    ids=str,
)
def test_teams_merge_within_subgroups(vk, schedule):
    _, plan = reduced(vk, vk.profile, schedule)
    assert "merge within a subgroup" in account(plan)
    assert gs.manifest(plan)["requires"]["subgroup_operations"] == ["basic", "shuffle"]


@pytest.mark.parametrize("least", [4, 64])
def test_a_shader_is_right_on_subgroups_of_another_size(vk, least):
    profile = with_capabilities(vk.profile, subgroup_sizes=(least, 128))
    assert "subgroupShuffle" in reduced(vk, profile, team((64, 2, 1)))[1][0].source


def print_sums():
    with gs.open_device("vk") as vk:
        profile = with_capabilities(vk.profile, subgroup_sizes=(4, 128))
        print(reduced(vk, profile, team((64, 2, 1)))[0].tobytes().hex())


def test_larger_subgroups_give_the_same_bits():
    command = [sys.executable, "-c", "import test_vulkan_features as t; t.print_sums()"]

    def printed(width):
        environment = os.environ | {"LP_NATIVE_VECTOR_WIDTH": width}
        return subprocess.check_output(command, cwd=Path(__file__).parent, env=environment)

    assert printed("128") == printed("256")


def test_precise_keeps_the_order(vk):
    text = REDUCTIONS.replace("float sum =", "precise float sum =")
    _, plan = run_for(vk, vk.profile, text, {"a": np.ones((11, 777))}, team((8, 4, 1)))
    assert "subgroup" not in plan[0].source


# Narrow cells


@pytest.mark.parametrize("element", narrow_generator.SHARING_WORDS)
def test_narrow_cells_round_and_saturate_as_words_do(vk, rng, element):
    channel, count, _ = ELEMENTS[element]
    wide = ELEMENTS[element].type
    text = f"""in {wide} a[61]; inout {element} o[61]; out {wide} old[61];
    kernel k[61] {{ $old[gid.x] = $o[gid.x * 7 % 61]$$; $o[gid.x * 7 % 61] = $a[gid.x]$$; }}"""
    shape = (61, count) if count > 1 else (61,)
    a = rng.standard_normal(shape) * 10.0 ** rng.integers(-7, 7, shape)
    if wide.is_integer:
        a = (abs(a) if wide.base == "uint" else a).astype(int)
    inputs = {"a": a, "o": rng.integers(-120, 120, shape).astype(channel.code)}
    expected = vk.run(gs.loads(text), inputs, optimize=0)
    outputs, plan = run_for(vk, vk.profile, text, inputs)
    np.testing.assert_equal(dict(outputs), dict(expected))
    assert f"'o' has true {channel.bits}-bit accesses" in account(plan)
    assert "atomic" not in plan[0].source


DOUBLED = """param int W = 1021; param int H = 600; in uint8_t a[W, H]; out uint8_t o[W, H];
kernel k[W, H] { $o[gid.xy] = 2u * $a[gid.xy]$$; }"""


def test_whole_words_stay_whole(vk, rng):
    a = rng.integers(0, 256, (600, 1021), np.uint8)
    outputs, plan = run_for(vk, vk.profile, DOUBLED, {"a": a})
    np.testing.assert_array_equal(outputs["o"], np.minimum(2 * a.astype(int), 255))
    assert "u8vec4 o[]" in plan[0].source
    assert "atomic" not in plan[0].source


def test_storage_alone_asks_for_no_narrow_arithmetic(vk):
    profile = with_capabilities(vk.profile, features=frozenset({"storageBuffer8BitAccess"}))
    inputs = {"a": np.ones((600, 1021), np.uint8)}
    _, plan = run_for(vk, profile, DOUBLED, inputs, gs.KernelSchedule())
    assert gs.manifest(plan)["requires"]["features"] == ["storageBuffer8BitAccess"]


# Halves

MIXED = """in f16vec4 a[64]; out vec4 rounded[64]; out vec4 exact[64]; out float tiny[64];
void halve(inout float x) { x *= 0.5; }
kernel k[64] {
  vec4 v = $a[gid.x]$;
  highp vec4 wide = v;
  $exact[gid.x] = wide * v + v$;
  float scale = v[gid.x % 4], list[2] = float[](v.x, 2.0);
  halve(scale);
  $tiny[gid.x] = scale * 1e-9$;
  v.yx += vec2(list[1], gid.x > 99 ? -v.w : 1.0);
  for (float f = 0.0; f < 1.0; f += 0.5) v[3] = max(v.w, f);
  $rounded[gid.x] = v * v$;
}"""


def test_only_mediump_is_computed_in_halves(vk, rng):
    a = rng.uniform(1, 9, (64, 4)).astype(np.float16)
    outputs, plan = run_for(vk, vk.profile, MIXED, {"a": a}, mediump=True)
    assert "computes its mediump floats in 16 bits" in account(plan)
    assert "shaderFloat16" in gs.manifest(plan)["requires"]["features"]
    np.testing.assert_allclose(outputs["exact"], a.astype(float) * a + a, 1e-6)
    np.testing.assert_array_equal(outputs["rounded"], outputs["rounded"].astype(np.float16))
    np.testing.assert_allclose(outputs["rounded"], (a + np.array([1, 2, 0, 0])) ** 2, 4e-3)
    assert "float16_t(1e-09)" not in plan[0].source
    assert "16 bits" not in account(run_for(vk, vk.profile, MIXED, {"a": a})[1])


def test_a_checked_schedule_uses_the_same_features(vk, rng):
    inputs = {"a": rng.uniform(1, 9, (64, 4)).astype(np.float16)}
    unchecked, _ = run_for(vk, vk.profile, MIXED, inputs, mediump=True)
    checked, plan = run_for(vk, vk.profile, MIXED, inputs, mediump=True, check=True)
    np.testing.assert_array_equal(checked["rounded"], unchecked["rounded"])
    assert "shaderFloat16" in gs.manifest(plan)["requires"]["features"]


def test_the_tuner_allows_for_the_rounding_of_long_sums(vk, rng):
    program = gs.loads("""in float16_t a[512, 64]; out float o[64]; kernel k[64] {
      float sum = 0.0;
      for (int i = 0; i < 512; ++i) sum += $a[i, gid.x]$;
      $o[gid.x] = sum$;
    }""")
    inputs = {"a": rng.standard_normal((64, 512))}
    tuner = Tuner(vk, vk.compilation(program, inputs, {}, vk.options(mediump=True)), inputs)
    assert 0.01 < tuner.referee.relative < 0.1


# Dot products

DOTS = """in ivec4 a[9]; in ivec4 b[9]; out ivec4 o[9]; out uint u[9];
const ivec2 BIG = ivec2(65536, 3);
const int NINE = dot(BIG, BIG);
int table[dot(ivec2(1), ivec2(1, 2))];
kernel k[9] {
  ivec4 x = $a[gid.x]$, y = $b[gid.x]$;
  switch (gid.x) { case dot(ivec2(2), ivec2(1)): table[2] = 1; break; default: table[2] = 0; }
  $o[gid.x] = ivec4(dot(x, y), dot(x.xyz, y.xyz), dot(x.xy, y.xy), NINE + table[2])$;
  $u[gid.x] = dot(uvec4(x), uvec4(y)) / 2u$;
}"""


@pytest.mark.parametrize("optimize", [0, 1])
def test_dot_on_integers_wraps(run, rng, optimize):
    a, b = rng.integers(-(2**31), 2**31, (2, 9, 4), np.int32)
    outputs = run(DOTS, {"a": a, "b": b}, optimize=optimize)
    sums = np.cumsum(a * b, 1, np.int32)
    np.testing.assert_array_equal(outputs["o"][:, :3], sums[:, :0:-1])
    np.testing.assert_array_equal(outputs["o"][:, 3], 9 + (np.arange(9) == 4))
    np.testing.assert_array_equal(outputs["u"], sums[:, 3].view(np.uint32) // 2)


def test_dot_on_integers_is_valid_in_opengl_es(assert_valid):
    assert_valid([gs.compile(gs.loads(DOTS), target="gles", validate=False, optimize=0)])


def test_a_dot_of_the_users_wins(run):
    text = """out ivec2 o[1]; int dot(ivec4 a, ivec4 b) { return a.x - b.x; }
    kernel k[1] { $o[0] = ivec2(dot(ivec4(5), ivec4(2)), dot(ivec2(5), ivec2(2)))$; }"""
    assert run(text)["o"].tolist() == [[3, 20]]


@pytest.fixture
def with_dots(vk):
    return feature_generator.with_fast_dots(vk.profile)


def random_bytes(rng, element, shape):
    channel = ELEMENTS[element].channel
    return rng.integers(*channel.range, shape, channel.code, endpoint=True)


TILE = gs.KernelSchedule(gs.Tile((4, 2, 1)), (8, 2, 1), 2)
BLOCKS = gs.KernelSchedule(gs.Tile((4, 4, 1)), (4, 4, 1), 1, gs.Sharing.BLOCKS, 4)


@pytest.mark.parametrize(
    ("first", "second", "kind", "schedule"),
    [
        ("i8vec4", "i8vec4", "Signed", None),
        ("u8vec4", "u8vec4", "Unsigned", TILE),
        ("u8vec4", "i8vec4", "Mixed", BLOCKS),
    ],
)
def test_dot_on_bytes_takes_them_packed(vk, with_dots, rng, first, second, kind, schedule):
    text = f"""in {first} a[13, 21]; in {second} b[13, 18]; out int o[18, 21];
    kernel k[18, 21] {{
      int sum = 0;
      for (int i = 0; i < 13; ++i) {{
        ivec4 x = ivec4($a[i, gid.y]$);
        sum += dot(x, ivec4($b[i, gid.x]$)) - x.z;
      }}
      $o[gid.xy] = sum$;
    }}"""
    a, b = random_bytes(rng, first, (21, 13, 4)), random_bytes(rng, second, (18, 13, 4))
    outputs, plan = run_for(vk, with_dots, text, {"a": a, "b": b}, schedule)
    expected = np.einsum("yic,xic->yx", a, b, dtype=int) - a[..., 2].sum(1, int)[:, None]
    np.testing.assert_array_equal(outputs["o"], expected)
    assert f"dot{kind}4x8" in plan[0].source
    assert "word_of" not in plan[0].source
    assert ("shared uint" in plan[0].source) == (schedule is BLOCKS)
    assert "shaderIntegerDotProduct" in gs.manifest(plan)["requires"]["features"]


@pytest.mark.parametrize(
    ("depth", "inline", "schedule"),
    [(48, True, TILE), (48, True, BLOCKS), (51, False, BLOCKS), (51, False, team((8, 2, 1)))],
)
def test_a_plain_product_of_bytes_gets_dot_products(vk, with_dots, rng, depth, inline, schedule):
    text = f"""param int K = {depth}; in uint8_t a[K, 21]; in int8_t b[20, K]; out int o[20, 21];
    kernel k[20, 21] {{
      int sum = 0;
      for (int i = 0; i < K; ++i) {{ int x = int($a[i, gid.y]$); sum += x * $b[gid.x, i]$; }}
      $o[gid.xy] = sum$;
    }}"""
    a, b = random_bytes(rng, "uint8_t", (21, depth)), random_bytes(rng, "int8_t", (depth, 20))
    outputs, plan = run_for(vk, with_dots, text, {"a": a, "b": b}, schedule, inline=inline)
    np.testing.assert_array_equal(outputs["o"], a.astype(int) @ b)
    assert "of packed bytes" in account(plan)


@pytest.mark.parametrize(
    ("change", "factor"), [("x *= 2;", 2), ("x = -x;", -1), ("x = ivec4(uvec4(x) * 3u);", 3)]
)
def test_what_may_not_fit_a_byte_is_not_packed(vk, with_dots, change, factor):
    text = f"""in i8vec4 a[1]; out int o[1];
    kernel k[1] {{ ivec4 x = $a[0]$; {change} $o[0] = dot(x, $a[0]$)$; }}"""
    outputs, _ = run_for(vk, with_dots, text, {"a": np.full((1, 4), -128, np.int8)})
    assert outputs["o"].tolist() == [4 * 128 * 128 * factor]


@pytest.mark.parametrize("seed", range(4))
def test_generated_kernels(vk, seed):
    feature_generator.check(vk, seed, seeds.compare_outputs)


# Profiles


# Its names are those that the features bring into GLSL.
EVERYTHING = """in i8vec4 a[256, 8]; out float16_t o[8];
float subgroupShuffleXor(float x, uint spirv_literal) { return x * float(spirv_literal); }
kernel k[8] {
  float subgroupShuffle = 0.0, f16vec2 = 0.5;
  for (int uint16_t = 0; uint16_t < 256; ++uint16_t) {
    int dotSigned4x8 = dot($a[uint16_t, gid.x]$, ivec4(1));
    subgroupShuffle += f16vec2 * float(dotSigned4x8);
  }
  $o[gid.x] = subgroupShuffleXor(subgroupShuffle, 2u)$;
}"""


def test_an_app_needs_only_what_is_stated(with_dots, tmp_path, rng):
    """It enables what the header lists, and the layers check each capability against that."""
    profile = with_dots._replace(identity=gs.Profile.named(H100).identity)
    program, options = gs.loads(EVERYTHING), {"device": profile, "mediump": True}
    required = gs.manifest(gs.compile(program, target="vulkan", **options))["requires"]
    assert required["api"] == "Vulkan 1.1"
    assert required["subgroup_operations"] == ["basic", "shuffle"]
    features = ["shaderFloat16", "shaderIntegerDotProduct", "storageBuffer16BitAccess"]
    assert required["features"] == features
    a = rng.integers(-3, 4, (8, 1024), np.int8)
    app = build(tmp_path, "run_once.c", {"k": program}, "vulkan", **options)
    printed = subprocess.check_output([app], input=a.tobytes())
    np.testing.assert_array_equal(np.frombuffer(printed, np.float16), a.sum(1))


def test_nvidia_is_treated_as_under_gl_but_for_what_was_measured():
    under_gl, under_vulkan = (gs.Profile.named(H100, target) for target in ("gl", "vulkan"))
    assert under_vulkan.quirks == under_gl.quirks
    machine = machine_of(under_vulkan)
    assert machine.dispatch_share < 1
    plain = machine._replace(dispatch_share=1, snakes_products=False, hints_unrolling=False)
    assert plain == machine_of(under_gl)


def as_nvidia(vk):
    return vk.profile._replace(identity=gs.Profile.named(H100).identity)


@pytest.mark.parametrize("inline", [True, False])
def test_only_nvidia_is_asked_to_unroll_a_walk_down_lines(vk, rng, inline):
    text = """param int W = 37; param int H = 21; in float a[W, H]; out float dst[W, H];
    kernel k[W, H] {
      float s = 0.0;
      for (int j = -1; j < 2; ++j) for (int i = -1; i < 2; ++i)
        s += $a[clamp(gid.x + i, 0, W - 1), clamp(gid.y + j, 0, H - 1)]$;
      $dst[gid.xy] = s$;
    }"""
    a = rng.integers(0, 9, (21, 37)).astype(np.float32)
    expected = np.lib.stride_tricks.sliding_window_view(np.pad(a, 1, "edge"), (3, 3)).sum((2, 3))
    lines = gs.KernelSchedule(gs.Tile((1, 8, 1)), (16, 1, 1), 1, gs.Sharing.LINES, 2)
    for profile, hints in (as_nvidia(vk), 1), (vk.profile, 0):
        outputs, plan = run_for(vk, profile, text, {"a": a}, lines, inline=inline)
        np.testing.assert_array_equal(outputs["dst"], expected)
        assert plan[0].source.count("[[unroll]] for") == hints


def test_only_nvidia_takes_the_sums_of_a_product_in_a_snake(vk, rng):
    text = """in float a[32, 32]; in float b[32, 32]; out float dst[32, 32];
    kernel k[32, 32] {
      float s = 0.0;
      for (int i = 0; i < 32; ++i) s += $a[i, gid.y]$ * $b[gid.x, i]$;
      $dst[gid.xy] = s$;
    }"""
    a, b = rng.integers(-3, 4, (2, 32, 32)).astype(np.float32)
    blocks = gs.KernelSchedule(gs.Tile((2, 2, 1)), (8, 8, 1), 1, gs.Sharing.BLOCKS, 8)
    for profile, rows in (as_nvidia(vk), "0110"), (vk.profile, "0101"):
        outputs, plan = run_for(vk, profile, text, {"a": a, "b": b}, blocks)
        np.testing.assert_array_equal(outputs["dst"], a @ b)
        assert re.findall(r"s_x\d_y(\d) \+=", plan[0].source) == list(rows)


def test_a_named_device_keeps_to_vulkan_1_0():
    assert gs.Profile.named(H100, "vulkan").capabilities == Capabilities()
    plan = gs.compile(gs.loads(EVERYTHING), target="vulkan", device=H100, mediump=True)
    assert "a team of" in account(plan)
    assert "#extension" not in plan[0].source
    assert gs.manifest(plan)["requires"]["api"] == "Vulkan 1.0"
