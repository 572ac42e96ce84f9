"""What phones and an H100 get, on ANGLE and under Oclgrind, against the plain lowering on Mesa."""

import numpy as np
import pytest
from conftest import ROOT
from filtering import HARDWARE_ERROR
from other_drivers import run_in_app

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.data.host import random_inputs

pytestmark = pytest.mark.phones

TENSOR = {"W": 19, "H": 13, "S": 3}
EXAMPLES = {
    "examples/add": TENSOR,
    "examples/blur": {"W": 37, "H": 21},
    "examples/camera": {"W": 67, "H": 45, "new_w": 30, "new_h": 20},
    "examples/conv": TENSOR | {"D": 5},
    "examples/conv_winograd": TENSOR | {"D": 5},
    "examples/depthwise_conv": TENSOR,
    "examples/fully_connected": {"S": 75, "D": 9},
    "examples/histogram": {"N": 5003},
    "examples/jacobi": {"W": 37, "H": 21, "steps": 2},
    "examples/matmul": {"M": 37, "N": 45, "K": 35},
    "examples/max_pool": TENSOR,
    "examples/mean_hw": {"W": 37, "H": 21, "S": 2},
    "examples/prefix_sum": {"N": 5003},
    "examples/pyramid_level": {"W": 37, "H": 21},
    "examples/relu": TENSOR,
    "examples/resize_bilinear": TENSOR | {"new_w": 30, "new_h": 20},
    "examples/resize_filtered": TENSOR | {"new_w": 30, "new_h": 20},
    "examples/sobel": {"W": 37, "H": 21},
    "examples/softmax": {"W": 7, "H": 5, "C": 70},
    "examples/sum": {"N": 5003},
    "examples/transpose": {"W": 67, "H": 45},
}
WITH_THEIR_OWN_APPS = {"particles", "resnet18", "viewfinder"}
PLAIN_KERNELS = {
    "benchmarks/plain/attention": {"T": 21, "D": 12, "HEADS": 2},
    "benchmarks/plain/conv": {"W": 19, "H": 7, "C": 5, "D": 10},
    "benchmarks/plain/harris": {"W": 45, "H": 21},
    "benchmarks/plain/histogram": {"N": 5003},
    "benchmarks/plain/layer_norm": {"ROWS": 7, "N": 333},
    "benchmarks/plain/linear": {"M": 37, "N": 45, "K": 36},
    "benchmarks/plain/matvec": {"M": 21, "K": 516},
    "benchmarks/plain/transpose": {"W": 68, "H": 44},
}
SIZES = EXAMPLES | PLAIN_KERNELS


def plan_as_at_full_size(program, device, sizes, **options):
    """Small sizes get simple schedules, so these are the ones that the file's own sizes get."""
    full = api.compilation(program, device, None, inline=True, **options)
    tuned = full.plan().tuned
    variant = full.variant(gs.Schedule(tuned))
    kernels = {name: variant.emitted(name, None).schedule for name in variant.kernels}
    small = api.compilation(program, device, sizes, inline=True, **options)
    return small.plan(gs.Schedule(tuned, kernels=kernels))


def assert_right(gl, folder, program, sizes, plan, **options):
    with gl.prepare(program, params=sizes, optimize=0, validate=False, **options) as plain:
        inputs = random_inputs(plain.objects, plain.formats)
        expected = plain.run(inputs)
    outputs, complaints = run_in_app(folder, plan, inputs, sizes, expected)
    assert not complaints, complaints  # Oclgrind exits with 0 whatever it finds
    for name, due in expected.items():
        tolerance = {"float32": 1e-4, "float16": 4e-3}.get(due.dtype.name, 0)
        if any(resource.wrap for resource in plan.resources):
            tolerance = HARDWARE_ERROR
        largest = float(np.abs(due).max())
        np.testing.assert_allclose(outputs[name], due, 0, tolerance * largest, err_msg=name)


def test_every_example_has_sizes(examples):
    names = {path.stem for path in examples.glob("*.tmpl")} - WITH_THEIR_OWN_APPS
    assert {f"examples/{name}" for name in names} == EXAMPLES.keys()


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_mali_s_shaders_on_angle(gl, tmp_path, name):
    program = gs.load(ROOT / f"{name}.tmpl")
    plan = gs.compile(program, device="Mali-G76", validate=False)  # for any sizes
    assert_right(gl, tmp_path, program, SIZES[name], plan)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_adreno_s_half_textures_on_angle(gl, tmp_path, name):
    program = gs.load(ROOT / f"{name}.tmpl")
    options = {"half": True, "storage": "auto", "samplers": True}
    plan = plan_as_at_full_size(program, "Adreno (TM) 630", SIZES[name], **options)
    assert_right(gl, tmp_path, program, SIZES[name], plan, half=True)


@pytest.mark.parametrize("device", ["NVIDIA H100", "Mali-G76"])
@pytest.mark.parametrize("name", SIZES)
def test_optimised_opencl_under_oclgrind(gl, tmp_path, name, device):
    program = gs.load(ROOT / f"{name}.tmpl")
    plan = plan_as_at_full_size(program, device, SIZES[name], target="opencl")
    assert_right(gl, tmp_path, program, SIZES[name], plan)


@pytest.mark.parametrize(
    ("body", "finding"),
    [("$o[0] = gid.x$;", "data race"), ("$o[gid.x + $o[0]$ + 999] = 1$;", "Invalid write")],
)
def test_oclgrind_s_findings_are_seen(tmp_path, body, finding):
    program = gs.loads(f"out int o[64] = 0; kernel k[64] {{ {body} }}")
    plan = gs.compile(program, target="opencl", optimize=0)
    assert finding in run_in_app(tmp_path, plan, {}, {}, {})[1]
