"""Filtered reads, external textures and padded rows, from C on real drivers."""

import os
import subprocess

import pytest
from other_drivers import angle_environment
from test_header import APPS, CPP, LINKING, build, call, scenarios

import shaderc_tool as gs


def app(folder, source, kernel, target, **options):
    return build(folder, source, {"k": gs.load(APPS / kernel)}, target, **options)


@pytest.mark.parametrize("target", LINKING)
def test_padded_rows_of_planes_and_buffers(tmp_path, target):
    call(app(tmp_path, "strides.c", "planes.tmpl", target))


@pytest.fixture(scope="module")
def external_app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("external")
    return app(folder, "external.c", "external.tmpl", "gles", compiler=CPP)


@pytest.mark.parametrize("scenario", scenarios("external.c"))
def test_an_external_texture_on_an_egl_image(external_app, scenario):
    call(external_app, scenario)


@pytest.mark.phones
def test_on_angle(external_app, tmp_path):
    for scenario in scenarios("external.c"):
        call(external_app, scenario, environment=angle_environment())
    call(app(tmp_path, "strides.c", "planes.tmpl", "gles"), environment=angle_environment())


def failure_without(extension, program):
    environment = os.environ | {"MESA_EXTENSION_OVERRIDE": f"-{extension}"}
    result = subprocess.run([program], capture_output=True, text=True, env=environment)
    assert result.returncode == 1
    return result.stderr


def test_a_missing_extension_is_named(external_app, tmp_path):
    external = "GL_OES_EGL_image_external_essl3"
    assert f"lacks {external}" in failure_without("GL_OES_EGL_image_external", external_app)
    text = "in texture float a[2]; out float o[1]; kernel k[1] { $o[0] = texture($a$, 0.5)$; }"
    program = build(tmp_path, "run_once.c", {"k": gs.loads(text)}, "gles", device="NVIDIA H100")
    linear = "GL_OES_texture_float_linear"
    assert f"filtering 'a' needs {linear}" in failure_without(linear, program)
