import json
import subprocess

import numpy as np
import pytest
import vulkan_host

import shaderc_tool as gs

PARAMETERS = """param bool on = true; param vec3 v = vec3(1, 2, 3); param uint u = 4u; param mat2 m = mat2(5, 6, 7, 8);
param vec2 list[{0}]; in texture i16vec4 a[3, 2, 2]; inout texture vec4 b[3]; out uint8_t c[5] = 9;
repeat (2) {{ kernel k[3] {{
  $b[gid.x] += vec4(v[gid.x], m[1][0], list[{0} - 1].y, on ? float(u) : 0.0) * float($iteration$ + 1)$;
  $c[gid.x] = uint($a[gid.x, 1, 1].w$)$;
}} }}"""


def check(path, inputs, expected):
    for shader in path.parent.glob("*.spv"):
        subprocess.run(["spirv-val", "--target-env", "vulkan1.0", shader], check=True)
    actual = vulkan_host.run(path, inputs)
    for name, array in expected.items():
        same = np.frombuffer(actual[name], array.dtype, array.size).reshape(array.shape)
        np.testing.assert_allclose(same, array, 2e-3, 2 * (name == "levels"))


@pytest.mark.parametrize("flags", [[], ["--samplers", "-O0"]])
def test_a_pipeline_gives_what_gl_gives(cli, folder, gl, examples, rng, flags):
    kernel, inputs = (
        examples / "consumer/enhance.tmpl",
        {"src": rng.integers(0, 256, (48, 64, 4), np.uint8)},
    )
    cli("compile", kernel, "--target", "vulkan", "-o", "out/", *flags)
    check(folder / "out/enhance.json", inputs, gl.run(gs.load(kernel), inputs))


@pytest.mark.parametrize(
    ("length", "kinds"), [(2, ["push_constant"]), (20, ["uniform", "push_constant"])]
)
def test_parameters_are_where_the_manifest_says(cli, folder, gl, rng, length, kinds):
    values = ", ".join(f"vec2({i}, {-i})" for i in range(length))
    text = PARAMETERS.format(length).replace(f"list[{length}];", f"list[] = vec2[]({values});")
    cli("compile", "-", "--target", "vulkan", "-o", "k.json", stdin=text)
    assert [
        block["kind"] for block in json.loads((folder / "k.json").read_text())["parameter_blocks"]
    ] == kinds
    inputs = {"a": rng.integers(0, 99, (2, 2, 3, 4), np.int16), "b": rng.random((3, 4), np.float32)}
    check(folder / "k.json", inputs, gl.run(gs.loads(text), inputs))


def test_a_spv_output_implies_vulkan_and_subgroups_work(cli, folder):
    text = """#extension GL_KHR_shader_subgroup_arithmetic : require
    out float o[64]; kernel k[64] workgroup(64) { $o[gid.x] = subgroupAdd(1.0)$; }"""
    cli("compile", "-", "-o", "k.spv", "--mediump", stdin=text)
    subprocess.run(["spirv-val", "k.spv"], check=True)
    assert (
        "cannot hold the target 'gl'"
        in cli("compile", "-", "-o", "k.spv", "--target", "gl", stdin=text, status=2).stderr
    )
