"""examples/viewfinder.tmpl against SciPy, and from C in a true ES context and on Vulkan against `run`."""

import struct
import subprocess

import numpy as np
import pytest
from filtering import HARDWARE_ERROR
from other_drivers import angle_environment
from scipy import ndimage
from test_header import build

import shaderc_tool as gs

SIZES, ANGLES, KEEP = [(96, 54), (45, 80)], [0.0, 0.4, np.pi / 2], 0.75
LEVELS = [f"level{number}" for number in range(5)]


@pytest.fixture(scope="module")
def program(examples):
    return gs.load(examples / "viewfinder.tmpl")


@pytest.fixture
def table():
    blue, green, red = np.mgrid[:17, :17, :17] / 16
    graded = [np.sqrt(0.1 + 0.9 * red), 0.5 * (green + blue * red), 1 - blue**2, np.ones_like(red)]
    return np.stack(graded, -1).astype(np.float16)


@pytest.fixture
def clips(rng):
    """For each size, a frame for each angle."""
    return [rng.integers(0, 256, (len(ANGLES), h, w, 4), np.uint8) for w, h in SIZES]


def interpolated(cells, *indices):
    channels = np.moveaxis(cells.astype(float), -1, 0)
    return np.stack(
        [ndimage.map_coordinates(each, indices, order=1, mode="nearest") for each in channels], -1
    )


def graded_crop(frame, angle, table):
    height, width, _ = frame.shape
    side = min(width, height) * 2 // 3
    y, x = np.mgrid[:side, :side] - (side - 1) / 2
    column = (width - 1) / 2 + np.cos(angle) * x - np.sin(angle) * y
    row = (height - 1) / 2 + np.sin(angle) * x + np.cos(angle) * y
    red, green, blue, _ = np.moveaxis(interpolated(frame / 255, row, column), -1, 0)
    return interpolated(table, 16 * blue, 16 * green, 16 * red)


def halved(level):
    side, half = len(level), (len(level) + 1) // 2
    y, x = (np.mgrid[:half, :half] + 0.5) * side / half - 0.5
    taps = [interpolated(level, y + dy, x + dx) for dy in (-0.75, 0.75) for dx in (-0.75, 0.75)]
    return np.mean(taps, 0)


def pyramids_by_scipy(clip, table):
    crops = []
    for frame, angle in zip(clip, ANGLES, strict=True):
        crops.append(graded_crop(frame, angle, table))
        levels = [np.average(crops, 0, KEEP ** np.arange(len(crops))[::-1])]
        for _ in LEVELS[1:]:
            levels.append(halved(levels[-1]))
        yield levels


def pyramids_by_run(device, program, clip, table):
    with device.prepare(program, {"camera": clip[0]}, validate=False) as prepared:
        job = prepared.bind({"camera": clip[0], "table": table})
        for frame, angle in zip(clip, ANGLES, strict=True):
            job["camera"].write(frame)
            job.submit({"angle": angle})
            yield [job[name].read() for name in LEVELS]


def test_it_equals_scipy(device, program, clips, table):
    # PoCL takes seconds to build each size.
    for clip in clips[:1] if device.profile.api == "cl" else clips:
        actual = pyramids_by_run(device, program, clip, table)
        for levels, expected in zip(actual, pyramids_by_scipy(clip, table), strict=True):
            for level, due in zip(levels, expected, strict=True):
                np.testing.assert_allclose(level, due, atol=2 * HARDWARE_ERROR)


def test_it_takes_a_dispatch_for_each_level_and_keeps_no_temp(program):
    plan = gs.compile(program, validate=False)
    assert len(plan) == 5
    assert "graded" not in [object_.name for object_ in plan.objects]


@pytest.mark.parametrize(
    "driver", ["mesa", "vulkan", pytest.param("angle", marks=pytest.mark.phones)]
)
def test_an_app_gets_what_run_gets_at_two_sizes(tmp_path, gl, program, clips, table, driver):
    given = table.tobytes()
    for clip, size in zip(clips, SIZES, strict=True):
        for frame, angle in zip(clip, ANGLES, strict=True):
            given += struct.pack("iif", *size, angle) + frame.tobytes()
    app = build(
        tmp_path, "viewfinder.c", {"k": program}, "vulkan" if driver == "vulkan" else "gles"
    )
    environment = angle_environment() if driver == "angle" else None
    printed = subprocess.run(
        [app], input=given, stdout=subprocess.PIPE, env=environment, check=True
    )
    pyramids = (each for clip in clips for each in pyramids_by_run(gl, program, clip, table))
    expected = np.concatenate([level.ravel() for levels in pyramids for level in levels])
    actual = np.frombuffer(printed.stdout, np.float16)
    np.testing.assert_allclose(actual, expected, atol=HARDWARE_ERROR)
