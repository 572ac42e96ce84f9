"""The header inside an app: the C programs of apps/, on real drivers."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from other_drivers import angle_environment

import shaderc_tool as gs
from shaderc_tool.artifacts.header import header
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.targets.registry import TARGETS

APPS = Path(__file__).with_name("apps")
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Wshadow", "-Werror"]
C, CPP = ["gcc", "-std=c99"], ["g++", "-std=c++11", "-x", "c++"]
LINKING = {
    "gles": ["-lEGL", "-lGLESv2"],
    "gl": ["-DDESKTOP", "-lEGL", "-lGL"],
    "opencl": ["-DOPENCL", "-lOpenCL"],
    "vulkan": ["-DVULKAN", "-lvulkan"],
}


def call(*command, environment=None):
    result = subprocess.run(command, capture_output=True, env=environment)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def build(folder, source, programs, target, compiler=C, **options):
    """`programs` maps the headers' names to their kernels."""
    for name, program in programs.items():
        plan = gs.compile(program, target=target, validate=False, **options)
        (folder / f"{name}.h").write_text(header(plan, name))
    app = folder / "app"
    call(*compiler, *STRICT, "-O1", "-I", folder, APPS / source, "-o", app, *LINKING[target])
    return app


def scenarios(source):
    return re.findall(r"SCENARIO\((\w+)\)", (APPS / source).read_text())


@pytest.fixture(
    scope="module",
    params=[("gles", C, False), ("gles", CPP, True), ("gl", C, True)],
    ids=["es", "es-samplers-c++", "desktop"],
)
def gl_app(request, tmp_path_factory):
    target, compiler, samplers = request.param
    programs = {name: gs.load(APPS / f"{name}.tmpl") for name in ("frame", "loops")}
    folder = tmp_path_factory.mktemp("gl")
    return build(
        folder, "gl_app.c", programs, target, compiler, samplers=samplers, device="llvmpipe"
    )


@pytest.fixture(scope="module")
def cl_app(tmp_path_factory):
    programs = {"frame": gs.load(APPS / "frame.tmpl")}
    return build(tmp_path_factory.mktemp("cl"), "cl_app.c", programs, "opencl", CPP)


@pytest.mark.parametrize("scenario", scenarios("gl_app.c"))
def test_a_gl_app(gl_app, scenario):
    call(gl_app, scenario)


@pytest.mark.phones
@pytest.mark.parametrize("gl_app", [("gles", C, False), ("gles", C, True)], indirect=True)
@pytest.mark.parametrize("scenario", scenarios("gl_app.c"))
def test_a_gl_app_on_angle(gl_app, scenario):
    call(gl_app, scenario, environment=angle_environment())


@pytest.mark.parametrize("scenario", scenarios("cl_app.c"))
def test_an_opencl_app(cl_app, scenario):
    call(cl_app, scenario)


@pytest.mark.parametrize("target", LINKING)
def test_clears_of_every_format(tmp_path, target):
    values = {"float": 0.3, "int": -77, "uint": 201}
    text, expected = "kernel k[1] {}", []
    for number, element in enumerate(ELEMENTS.values()):
        is_texture = TARGETS[target].holds(element, sampled=False)
        size = (11, 9, 2)[: 1 + number // 4 % 3]
        value = values[element.type.base]
        if str(element).startswith("unorm8"):
            value, stored = 0.2, 51
        else:
            stored = value
        storage = "texture" if is_texture else "buffer"
        text = f"out {storage} {element} o{number}{list(size)} = {value};\n{text}"
        expected.insert(0, np.full((*size, element.components), stored, element.channel.code))
    printed = call(build(tmp_path, "print_objects.c", {"k": gs.loads(text)}, target))
    for cells in expected:
        assert printed[: cells.nbytes] == cells.tobytes(), (cells.dtype, cells.shape)
        printed = printed[(cells.nbytes + 3) // 4 * 4 :]


def test_objects_too_large_for_one_block_or_dispatch(tmp_path):
    """The texture passes the 128 MiB of a storage block, and the buffer 65,535 groups."""
    text = """out texture uvec4 image[2048, 1400, 3]; out buffer uint words[8400000] = 7;
    kernel k[2048, 1400, 3] { $image[gid] = uvec4(gid, 1)$; }"""
    printed = call(build(tmp_path, "print_objects.c", {"k": gs.loads(text)}, "gles"))
    image, words = np.split(np.frombuffer(printed, np.uint32), [-8400000])
    image = image.reshape(3, 1400, 2048, 4)
    for channel, expected in enumerate([*np.ogrid[:3, :1400, :2048][::-1], 1]):
        assert (image[..., channel] == expected).all()
    assert (words == 7).all()


def test_the_manifest_names_the_flag_of_loops_that_were_cut_short():
    described = gs.manifest(gs.compile(gs.load(APPS / "loops.tmpl"), device="llvmpipe"))
    flag = described["objects"][-1]
    assert (flag["name"], flag["bytes"], flag["clear_word"]) == (described["loop_flag"], 4, 0)
    assert any(flag["name"] in each["bindings"] for each in described["dispatches"])


def test_the_closing_barrier_covers_what_an_app_does_with_outputs(cli):
    def closing(declaration):
        text = f"{declaration} vec4 o[8, 8]; kernel k[8, 8] {{ $o[gid.xy] = vec4(1.0)$; }}"
        return set(
            json.loads(cli("compile", "-", "--json", stdin=text).stdout)["barrier_bits_after"]
        )

    uses = ["TEXTURE_FETCH", "SHADER_IMAGE_ACCESS", "TEXTURE_UPDATE", "FRAMEBUFFER"]
    assert closing("out texture") == {f"GL_{use}_BARRIER_BIT" for use in uses}
    assert closing("out buffer") == closing("inout buffer") == {"GL_ALL_BARRIER_BITS"}
