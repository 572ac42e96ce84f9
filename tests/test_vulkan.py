import subprocess

import numpy as np
import pytest

import shaderc_tool as gs

PARAMETERS = """param bool on = true; param vec3 v = vec3(1, 2, 3); param uint u = 4u; param mat2 m = mat2(5, 6, 7, 8);
param vec2 list[{0}]; in texture i16vec4 a[3, 2, 2]; inout texture vec4 b[3]; out uint8_t c[5] = 9;
repeat (2) {{ kernel k[3] {{
  $b[gid.x] += vec4(v[gid.x], m[1][0], list[{0} - 1].y, on ? float(u) : 0.0) * float($iteration$ + 1)$;
  $c[gid.x] = uint($a[gid.x, 1, 1].w$)$;
}} }}"""


def with_parameters(length):
    values = ", ".join(f"vec2({i}, {-i})" for i in range(length))
    text = PARAMETERS.format(length)
    return gs.loads(text.replace(f"list[{length}];", f"list[] = vec2[]({values});"))


@pytest.mark.parametrize("length", [2, 20])
def test_parameters_of_every_shape_arrive(vk, gl, rng, length):
    inputs = {"a": rng.integers(0, 99, (2, 2, 3, 4), np.int16), "b": rng.random((3, 4), np.float32)}
    found, expected = (device.run(with_parameters(length), inputs) for device in (vk, gl))
    for name, array in expected.items():
        np.testing.assert_allclose(found[name], array, 1e-6)


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        (2, {"push_constant": [(0,), (16,), (28,), (32, 8), (48, 8), (64,)]}),  # std430
        (20, {"uniform": [(0,), (16,), (28,), (32, 16), (64, 16)], "push_constant": [(0,)]}),
    ],
)
def test_the_manifest_has_their_offsets_and_strides(length, expected):
    def place(member):
        stride = member["array_stride"] or member["matrix_stride"]
        return (member["offset"], stride) if stride else (member["offset"],)

    blocks = gs.manifest(gs.compile(with_parameters(length), target="vulkan"))["parameter_blocks"]
    assert {block["kind"]: list(map(place, block["members"])) for block in blocks} == expected


def test_a_spv_output_implies_vulkan_and_subgroups_work(cli, folder):
    text = """#extension GL_KHR_shader_subgroup_arithmetic : require
    out float o[64]; kernel k[64] workgroup(64) { $o[gid.x] = subgroupAdd(1.0)$; }"""
    cli("compile", "-", "-o", "k.spv", "--mediump", stdin=text)
    subprocess.run(["spirv-val", "k.spv"], check=True)
    assert (
        "cannot hold the target 'gl'"
        in cli("compile", "-", "-o", "k.spv", "--target", "gl", stdin=text, status=2).stderr
    )
