"""Narrow cells that share words are stored a word at a time, wherever an invocation owns one."""

import narrow_generator
import numpy as np
import pytest
import seeds

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.runtime.prepared import Prepared
from shaderc_tool.tuning.sizes import resized

HEAD = "param int W = {1}; param int H = {2}; in {0} a[W, H]; out {0} o[W, H];"
SUM = "kernel k[W, H] { $o[gid.xy] = $a[gid.xy]$ + $a[gid.xy]$$; }"
STENCIL = """kernel k[W, H] { $o[gid.xy] = max(max(
  $a[max(gid.x - 1, 0), gid.y]$, $a[min(gid.x + 1, W - 1), gid.y]$), max(
  $a[gid.x, max(gid.y - 1, 0)]$, $a[gid.x, min(gid.y + 1, H - 1)]$))$; }"""
PROFILES = [None, "Mali-G76", "Adreno 640", "NVIDIA H100 80GB HBM3/PCIe/SSE2"]


def doubled(a):
    return a + a


def largest_neighbour(a):
    edged = np.pad(a, [(1, 1), (1, 1), (0, 0)][: a.ndim], "edge")
    return np.max([edged[1:-1, :-2], edged[1:-1, 2:], edged[:-2, 1:-1], edged[2:, 1:-1]], axis=0)


def cells(rng, element, width, height):
    channel, components, _ = ELEMENTS[element]
    shape = (height, width, components) if components > 1 else (height, width)
    return rng.integers(0, 60, shape).astype(channel.code)


def stored(outputs, like):
    """As the bytes in the buffer, also for `unorm8`."""
    result = outputs["o"]
    is_normalised = like.dtype == np.uint8 and result.dtype.kind == "f"
    return np.round(result * 255) if is_normalised else result


@pytest.mark.parametrize(
    "element", ["uint8_t", "unorm8", "float16_t", "i8vec2", "u8vec3", "f16vec3"]
)
@pytest.mark.parametrize(("kernel", "reference"), [(SUM, doubled), (STENCIL, largest_neighbour)])
def test_one_shader_is_right_at_every_width(device, rng, element, kernel, reference):
    """Its schedule is the default for a large image, with the sizes as uniforms."""
    program = gs.loads(HEAD.format(element, 1921, 1080) + kernel)
    plan = gs.compile(program, device=device, validate=False)
    assert ("o_at" in plan[0].source) == (plan.target != "opencl")
    for width, height in (1, 1), (2, 3), (3, 5), (16, 4), (21, 9), (130, 7):
        a = cells(rng, element, width, height)
        with Prepared(device.stream, resized(plan, {"W": width, "H": height})) as prepared:
            np.testing.assert_array_equal(stored(prepared.run({"a": a}), a), reference(a))


@pytest.mark.parametrize("width", [64, 67, 70])
@pytest.mark.parametrize("element", ["int8_t", "uint16_t", "u8vec3"])
@pytest.mark.parametrize(("kernel", "reference"), [(SUM, doubled), (STENCIL, largest_neighbour)])
def test_baked_sizes(device, rng, element, width, kernel, reference):
    a = cells(rng, element, width, 41)
    program = gs.loads(HEAD.format(element, 1, 1) + kernel)
    np.testing.assert_array_equal(device.run(program, {"a": a}, validate=False)["o"], reference(a))


@pytest.mark.parametrize("element", ["unorm8", "float16_t", "u8vec3"])
@pytest.mark.parametrize("kernel", [SUM, STENCIL])
def test_every_profile_stores_whole_rows_without_atomics(assert_valid, element, kernel):
    def compiled(width, device):
        program = gs.loads(HEAD.format(element, width, 1080) + kernel)
        return gs.compile(program, device=device, inline=True, validate=False)

    whole = [compiled(1920, device) for device in PROFILES]
    ragged = [compiled(1921, device) for device in PROFILES]
    assert not any("atomic" in plan[0].source for plan in whole)
    assert all("shifted its rows" in str(plan.explanation) for plan in ragged)
    assert_valid(whole + ragged)


@pytest.mark.parametrize(
    "body",
    [
        "for (int c = 0; c < 4; ++c) $o[4 * gid.x + c] = $a[4 * gid.x + 3 - c]$$;",
        "int i = 4 * gid.x; $o[i + 3] = $a[i]$$; $o[i + 1] = $a[i + 2]$$;"
        " if (gid.x > 2) $o[i] = $a[i + 3]$$; else $o[i] = 0u$; $o[i] = $a[i + 3]$$;"
        " $o[i + 2] = $a[i + 1]$$;",
    ],
)
def test_words_as_the_author_wrote_them(gl, rng, body):
    text = f"""param int N = 9; in uint8_t a[4 * N]; out uint8_t o[4 * N];
    kernel k[N] workgroup(8) {{ {body} }}"""
    a = rng.integers(0, 256, 36)
    compilation = api.compilation(gs.loads(text), gl, None)
    assert "atomic" in compilation.with_options(optimize=0).plan()[0].source
    with gl.build(compilation) as prepared:
        assert prepared.run({"a": a})["o"].tolist() == a.reshape(9, 4)[:, ::-1].ravel().tolist()
        source = prepared.plan[0].source
    assert "atomic" not in source
    assert source.count("= a_load(") == 1


def test_a_store_does_not_wait_past_a_barrier(gl):
    text = """out uint16_t o[16]; out uint seen[8]; kernel k[8] workgroup(8) {
      $o[2 * gid.x] = uint(gid.x)$; barrier();
      $seen[gid.x] = other()$; barrier(); $o[2 * gid.x + 1] = 9u$; }"""
    other = "uint other() { return $o[14 - 2 * gid.x]$; }"
    outputs = gl.run(gs.loads(text.replace("kernel", other + "kernel")))
    assert outputs["seen"].tolist() == list(range(8))[::-1]


@pytest.mark.parametrize("optimize", [0, 1])
@pytest.mark.parametrize("type_", ["int", "uint"])
def test_an_integer_from_a_half_may_meet_a_constant(run, type_, optimize):
    text = f"""in float16_t a[3]; out {type_} o[3];
    kernel k[3] {{ $o[gid.x] = gid.x < 2 ? {type_}($a[gid.x + 1]$) : {type_}(1)$; }}"""
    assert run(text, {"a": [5, 6.5, 7]}, optimize=optimize)["o"].tolist() == [6, 7, 1]


@pytest.mark.parametrize("seed", range(24))
def test_random_kernels(device, seed):
    compare = seeds.compare if seed < 4 else seeds.compare_outputs
    assert "work group" in narrow_generator.check(device, seed, compare)
