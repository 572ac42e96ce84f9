"""Structs and matrices in the header and the manifest."""

import json
import re

import pytest
from test_header import APPS, CPP, STRICT, C, build, call

import shaderc_tool as gs
from shaderc_tool.artifacts.c_structs import is_headers_own
from shaderc_tool.artifacts.header import header

SCENE = APPS / "scene.tmpl"


@pytest.mark.parametrize(
    ("target", "compiler"), [("gles", C), ("gl", CPP), ("opencl", C), ("vulkan", C)]
)
def test_an_app_fills_structs_by_name(tmp_path, target, compiler):
    call(build(tmp_path, "scene_app.c", {"k": gs.load(SCENE)}, target, compiler))


@pytest.mark.parametrize("compiler", [C, ["gcc", "-std=c11"], CPP])
def test_a_compiler_that_lays_structs_out_otherwise_refuses_the_header(folder, compiler):
    plan = gs.compile(gs.load(SCENE), validate=False)
    (folder / "a.h").write_text(header(plan, "a"))
    (folder / "b.h").write_text(header(plan, "b"))
    (folder / "main.c").write_text('#include "a.h"\n#include "b.h"\n')
    call(*compiler, *STRICT, "-fsyntax-only", "main.c")
    with pytest.raises(AssertionError, match=r"on.the.device"):
        call(*compiler, "-Dfloat=double", "-fsyntax-only", "main.c")


def test_no_struct_can_take_a_name_of_the_header(examples):
    text = header(gs.compile(gs.load(examples / "blur.tmpl"), validate=False), "own")
    assert [name for name in re.findall(r"\bown_(\w+)", text) if not is_headers_own(name)] == []


def test_the_manifest_has_the_layouts(cli, folder, gl):
    cli("compile", SCENE, "-o", "scene.json")
    manifest = json.loads((folder / "scene.json").read_text())
    particles, bones, _ = manifest["objects"]
    assert (bones["element"], bones["layout"], bones["bytes"]) == ("mat4", None, 128)
    assert particles["size_formula"] == ["limits.count"]
    dtype = (
        gl.prepare(gs.load(SCENE), params={"extra": [[[0] * 3, 0, [0, 0]]] * 2})
        .formats["particles"]
        .dtype
    )
    assert particles["layout"]["bytes"] == dtype.itemsize == 44
    fields = {field["name"]: field["offset"] for field in particles["layout"]["fields"]}
    assert fields == {name: offset for name, (_, offset) in dtype.fields.items()}
    camera = manifest["params"][1]
    assert (camera["type"], camera["uniform_type"]) == ("Camera", "uvec4[6]")
    assert camera["value"]["lights"][1] == {"colour": [4, 5, 6], "on": True, "falloff": [3, 4]}
    lights = camera["layout"]["fields"][3]
    assert (lights["offset"], lights["bytes"], lights["layout"]["bytes"]) == (44, 48, 24)
