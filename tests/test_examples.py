import random
from contextlib import suppress

import numpy as np
import operations
import pytest

import shaderc_tool as gs
from shaderc_tool import api

CASES = {
    **{name: (make, small, {}) for name, (make, _, _, small) in operations.OPERATIONS.items()},
    "overlapping padded pool": (operations.max_pool, (9, 14, 5), {"window": 3, "pad": 1}),
    "shrinking resize": (operations.resize, (19, 14, 5), {"size": (7, 30)}),
    "strided depthwise": (operations.depthwise, (19, 14, 5), {"size": 5, "stride": 2, "pad": 2}),
    "strided conv": (operations.conv, (19, 14, 3, 9), {"size": 7, "stride": 2, "pad": 3}),
    "direct 3x3": (operations.conv, (1, 2, 70, 66), {"size": 3, "pad": 1}),
    "unpadded winograd": (operations.conv_3x3, (3, 9, 1, 2), {"pad": 0}),
    "softmax of one": (operations.softmax, (1, 1, 1), {}),
}


@pytest.mark.parametrize("options", [{"optimize": 0}, {"inline": True}, {"half": True}], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_operations(device, name, options):
    make, sizes, keywords = CASES[name]
    case = make(*sizes, **keywords)
    result = device.run(case.program, case.inputs, case.params, validate=False, **options)
    assert case.error(result["dst"]) < (2e-2 if "half" in options else 2e-5)


TUNABLE = {
    "conv": lambda: operations.conv(11, 14, 10, 21, size=3, pad=1),
    "whole blocks": lambda: operations.conv(16, 16, 32, 128),
    "winograd": lambda: operations.conv_3x3(10, 37, 6, 70, pad=2),
    "softmax": lambda: operations.softmax(5, 7, 701),
    "fully connected": lambda: operations.fully_connected(4501, 6),
    "mean": lambda: operations.mean_hw(301, 203, 5),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", TUNABLE)
def test_operations_under_other_tune_constants(device, name, seed):
    case, pick = TUNABLE[name](), random.Random(seed).choice
    choices = api.compilation(case.program, device, None).tune_choices()
    while True:
        tuned = {constant: pick(values) for constant, values in choices.items()}
        with suppress(gs.LimitError):
            result = device.run(case.program, case.inputs, case.params | tuned, validate=False)
            break
    assert case.error(result["dst"]) < 2e-5, tuned


@pytest.fixture
def example(device, examples):
    return lambda name, params=None, **inputs: device.run(
        gs.load(examples / f"{name}.tmpl"), inputs, params, validate=False
    )


def test_matmul(example, rng):
    a, b = rng.random((67, 45)), rng.random((45, 131))
    np.testing.assert_allclose(example("matmul", a=a, b=b)["c"], a @ b, 1e-5)


def test_transpose(example, rng):
    src = rng.random((67, 45), np.float32)
    np.testing.assert_array_equal(example("transpose", src=src)["dst"], src.T)


@pytest.mark.parametrize("size", [1, 1024, 1_300_007])
def test_histogram_and_prefix_sum(example, rng, size):
    values = rng.integers(0, 256, size)
    np.testing.assert_array_equal(
        example("histogram", values=values)["counts"], np.bincount(values, minlength=256)
    )
    np.testing.assert_array_equal(
        example("prefix_sum", {"MOST_PARTS": 1024}, values=values - 99)["sums"],
        np.cumsum(values - 99),
    )


def test_camera(example, examples, rng):
    luma, chroma = rng.integers(0, 256, (45, 67)), rng.integers(0, 256, (23, 34, 2))
    full = np.dstack([luma, chroma.repeat(2, 0).repeat(2, 1)[:45, :67] - 128]) / 255
    y, u, v = operations.bilinear(full, (20, 30)).transpose(2, 0, 1)
    rgb = np.dstack([y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u]).clip(0, 1)
    result = example("camera", {"new_h": 20, "new_w": 30}, luma=luma, chroma=chroma)["dst"]
    np.testing.assert_allclose(
        result[..., :3], (rgb - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], atol=1e-4
    )
    assert len(gs.compile(gs.load(examples / "camera.tmpl"), validate=False)) == 1


@pytest.mark.parametrize("phone", [None, "Mali-G76"])
def test_all_compile_for_a_small_phone(examples, phone, assert_valid):
    compilations = [api.compilation(gs.load(path), phone, None) for path in examples.glob("*.tmpl")]
    plans = [compilation.plan() for compilation in compilations]
    assert_valid(plans)
    assert len(plans) >= 19
    assert [warning for plan in plans for warning in plan.warnings] == []


def test_winograd_takes_more_blocks_than_one_axis_holds(examples):
    sizes = {"W": 2048, "H": 4096, "S": 1, "D": 1, "LANES": 4}
    plan = gs.compile(gs.load(examples / "conv_winograd.tmpl"), params=sizes)
    assert np.prod(gs.manifest(plan)["dispatches"][0]["groups"]) > 65535


@pytest.mark.parametrize("channels", [1, 4, 7])
def test_slices(rng, channels):
    tensor = rng.random((3, 5, channels))
    slices = gs.to_slices(np.asfortranarray(tensor))
    assert slices.shape == ((channels + 3) // 4, 3, 5, 4)
    assert slices[-1, 2, 4].tolist() == [
        *tensor[2, 4, (channels - 1) // 4 * 4 :],
        *[0] * (-channels % 4),
    ]
    np.testing.assert_array_equal(gs.from_slices(slices, channels), tensor)
    with pytest.raises(gs.DataError, match="channels, not 9"):
        gs.from_slices(slices, 9)
