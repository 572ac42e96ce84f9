"""examples/particles.tmpl, against NumPy and from C."""

import numpy as np
import pytest
from test_control import from_c
from test_header import build

import shaderc_tool as gs

N, DT, FRAMES = 700, 0.0625, 9


def random(seeds):
    seeds[:] = (seeds ^ seeds >> 15) * np.uint32(2246822519) + 1
    return (seeds >> 8) / 2**24


def simulated(frames):
    """The particles' positions, lives and births. DT is a power of two, so lives end exactly."""
    position, velocity = np.zeros((2, N, 3))
    life, births = np.zeros(N, np.float32), np.zeros(N, np.uint32)
    for _ in range(frames):
        dead = life <= 0
        births += dead
        seeds = np.arange(N, dtype=np.uint32) * np.uint32(2654435761) + births
        spread = np.stack([random(seeds) for _ in "xyz"], axis=1) - 0.5
        position[dead], velocity[dead] = 0, ([0, 5, 0] + 4 * spread)[dead]
        life[dead] = (0.25 + random(seeds))[dead]
        velocity[:, 1] -= 9.81 * DT
        position += velocity * DT
        life -= DT
    return position, life, births


def test_against_numpy(device, examples):
    program = gs.load(examples / "particles.tmpl")
    with device.prepare(program, params={"N": N, "dt": DT}, validate=False) as prepared:
        found = prepared.run({}, frames=FRAMES)
    position, life, births = simulated(FRAMES)
    assert births.max() > 1
    np.testing.assert_array_equal(found["particles"]["births"], births)
    np.testing.assert_allclose(found["particles"]["position"], position, atol=1e-5)

    seen = position - [0, 1, -3]
    centres = [2, 3] * seen[:, :2] / seen[:, 2:]
    kept = np.flatnonzero(np.abs(centres).max(axis=1) < 1)
    assert N / 4 < len(kept) < N and found["count"] == [len(kept)]
    # Near depths are ordered as the device has rounded them.
    depths = found["particles"]["position"][kept, 2] + np.float32(3)
    order = kept[np.argsort(-depths, kind="stable")]
    np.testing.assert_array_equal(found["visible"]["particle"][: len(kept)], order)
    sprites = found["sprites"][: len(kept)]
    np.testing.assert_allclose(sprites["centre"], centres[order], atol=1e-5)
    np.testing.assert_allclose(sprites["radius"], 0.06 / seen[order, 2], rtol=1e-5)
    np.testing.assert_allclose(sprites["opacity"], np.clip(4 * life[order], 0, 1), atol=1e-5)


@pytest.mark.parametrize(
    ("target", "driver"),
    [("gles", ""), ("vulkan", ""), pytest.param("gles", "ANGLE", marks=pytest.mark.phones)],
)
def test_from_c_as_from_run(cli, folder, examples, target, driver):
    path, names = examples / "particles.tmpl", ["particles", "count", "visible", "sprites"]
    saved = [word for name in names for word in ("-o", f"{name}={name}.npy")]
    cli("run", path, "--device", "gl", "-p", f"N={N}", "--frames", "40", *saved)
    expected = [np.load(f"{name}.npy") for name in names]
    app = build(folder, "run_frames.c", {"k": gs.load(path)}, target, params={"N": N})
    ends = np.cumsum([array.nbytes for array in expected])
    parts = np.split(np.frombuffer(from_c(app, 40, 0, {}, driver=driver), np.uint8), ends[:-1])
    (count,) = expected[1]
    assert 0 < count < N
    for part, array, used in zip(parts, expected, (N, 1, count, count), strict=True):
        np.testing.assert_array_equal(part.view(array.dtype)[:used], array[:used])


def test_the_sort_reads_its_grid_once(examples):
    plan = gs.compile(gs.load(examples / "particles.tmpl"), validate=False)
    outer = plan.steps[3]
    assert [len(repeat.body) for repeat in (outer, *outer.body)] == [1, 1]
