"""Files that users stored with the released commit, 66621f9, work in every later one.

That commit wrote released/smooth.*.json for released/smooth.tmpl. Never edit or regenerate them.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import shaderc_tool as gs
from shaderc_tool.plan.plan import compute

RELEASED = Path(__file__).parent / "released"
KERNEL = RELEASED / "smooth.tmpl"
ENTRIES = json.loads((RELEASED / "smooth.tune.json").read_text())["results"]
# Keys whose values a better compiler, or better facts about the device, may change.
LIMITS = {"max", "constraints"}
BARRIERS = {"barrier_before", "barrier_bits", "barrier_bits_after"}
SCHEDULE = {"workgroup", "groups", "groups_formula"}


def assert_smooths(prepared, picture):
    outputs = prepared.run({"picture": picture})
    for axis in (1, 0, 1, 0):
        at = np.arange(picture.shape[axis])
        before, after = (picture.take(at + step, axis, mode="clip") for step in (-1, 1))
        picture = (before + 2 * picture + after) / 4
    np.testing.assert_allclose(outputs["picture"], picture, atol=1e-6)
    np.testing.assert_allclose(outputs["graded"], picture * [1, 0.5, 0.25, 1] * 255, atol=1)
    assert outputs["bright"] == (picture[..., :3] @ [0.25, 0.5, 0.25] > 0.5).sum()


@pytest.fixture
def picture(rng):
    """Of sixteenths, so that the sums are exact and the count of bright pixels is too."""
    return rng.integers(0, 17, (64, 96, 4)) / 16


def test_the_kernel_file_runs(device, picture):
    assert_smooths(device.prepare(gs.load(KERNEL), {"picture": picture[:9, :7]}), picture[:9, :7])


def test_the_stored_schedule_runs(picture):
    with gs.open_device("gl", like="Mali-G76") as device:
        prepared = device.prepare(gs.load(KERNEL))
        assert prepared.plan.is_tuned
        assert_smooths(prepared, picture)


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry["device"])
def test_the_tuning_file_takes_effect(entry):
    options = dict(entry["options"])
    program = gs.load(KERNEL, defines=options.pop("defines", None))
    plan = gs.compile(program, device=entry["device"], params=entry["sizes"], **options)
    assert (plan.is_tuned, plan.tuned) == (True, entry["tuned"])
    assert {layout.name: layout.storage for layout in plan.resources}.items() >= entry[
        "temps"
    ].items()
    shaders = {shader.kernel: shader for shader in plan}
    for name in ("rows", "columns", "grade"):
        stored = entry["kernels"][name]
        cells = np.multiply(stored["tile"], stored["workgroup"])
        groups = np.ceil([*entry["sizes"].values(), 1] / cells)
        assert shaders[name].workgroup == tuple(stored["workgroup"])
        assert compute(shaders[name].groups, plan.values) == tuple(groups)


def value_of(formula, **params):
    return eval(formula.replace("/", "//"), params)


def assert_holds_all_of(new, old, free, key=""):
    """New keys may be added. Formulas may be written in another way."""
    assert type(new) is type(old), key
    if isinstance(old, dict):
        assert new.keys() >= old.keys(), key
        for name in old:
            assert_holds_all_of(new[name], old[name], free, name)
    elif key in free:
        return
    elif isinstance(old, list):
        for new_item, old_item in zip(new, old, strict=True):
            assert_holds_all_of(new_item, old_item, free, key)
    elif key.endswith("_formula"):
        for params in ({"W": 96, "H": 64, "rounds": 2}, {"W": 1001, "H": 7, "rounds": 5}):
            assert value_of(new, **params) == value_of(old, **params), key
    else:
        assert new == old, key


# The tuning file fixes the schedule for gles alone.
@pytest.mark.parametrize(("target", "free"), [("gles", set()), ("vulkan", SCHEDULE)])
def test_every_key_of_a_manifest_keeps_its_meaning(cli, folder, target, free):
    cli("compile", KERNEL, "--target", target, "--device", "Mali-G76", "-o", "smooth.json")
    new = json.loads((folder / "smooth.json").read_text())
    old = json.loads((RELEASED / f"smooth.{target}.json").read_text())
    assert_holds_all_of(new, old, free | LIMITS | BARRIERS)

    assert new["barrier_bits_after"] == ["GL_ALL_BARRIER_BITS"]  # which covers the old ones
    for new_dispatch, old_dispatch in zip(new["dispatches"], old["dispatches"], strict=True):
        assert set(new_dispatch["barrier_bits"]) >= set(old_dispatch["barrier_bits"])
        assert new_dispatch["barrier_before"] == bool(new_dispatch["barrier_bits"])

    def allows(width):
        params = {"W": width, "H": 64, "rounds": 2}
        return all(c["min"] <= value_of(c["formula"], **params) <= c["max"] for c in constraints)

    constraints, widest = new["constraints"], new["params"][0]["max"]
    assert all(constraint.keys() >= old["constraints"][0].keys() for constraint in constraints)
    assert [allows(width) for width in (0, 1, widest, widest + 1)] == [False, True, True, False]
