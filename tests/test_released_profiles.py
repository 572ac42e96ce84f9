"""Profiles that earlier releases saved still open whole, and take effect."""

import json
from pathlib import Path

import pytest

import shaderc_tool as gs

PROFILES = Path(__file__).parent / "released" / "profiles"
NAMES = "llvmpipe", "pocl", "adreno_530", "h200"


def read(name):
    return json.loads((PROFILES / f"{name}.json").read_text())


def in_groups_of(group):
    return gs.loads(f"out int o[1]; kernel k[1] workgroup({group}) {{ $o[0] = 1$; }}")


@pytest.mark.parametrize("name", NAMES)
def test_nothing_is_lost(name):
    saved, opened = read(name), gs.profile(PROFILES / f"{name}.json").to_json()
    for table in "limits", "quirks":
        assert saved.pop(table).items() <= opened[table].items()
    assert saved.items() <= opened.items()


@pytest.mark.parametrize("name", NAMES)
def test_its_limits_take_effect(name):
    path, most = PROFILES / f"{name}.json", read(name)["limits"]["max_invocations"]
    plan = gs.compile(in_groups_of(most), device=path, validate=False)
    assert plan.target == ("opencl" if name == "pocl" else "gles")
    with pytest.raises(gs.LimitError, match=f"of {most}: max_invocations from the profile {name}"):
        gs.compile(in_groups_of(most + 1), device=path, validate=False)


def test_opencls_limits_in_bytes_follow_from_those_saved():
    profile = gs.profile(PROFILES / "pocl.json")
    assert profile.limit("max_constant_buffer_bytes") == 1 << 20
    assert profile.limit("max_argument_bytes") == 1024


@pytest.mark.parametrize(("name", "images"), [("adreno_530", 4), ("h200", 1 << 20)])
def test_gls_figures_are_not_applied_to_vulkan(name, images):
    assert gs.profile(PROFILES / f"{name}.json", "gl").limit("max_images") == 8
    assert gs.profile(PROFILES / f"{name}.json", "vulkan").limit("max_images") == images


@pytest.mark.parametrize("target", ["gles", "gl", "vulkan", "opencl"])
def test_a_figure_typed_into_a_named_profile_holds_for_every_target(tmp_path, target):
    edited = read("adreno_530")
    edited["limits"]["max_invocations"] = 96
    (tmp_path / "phone.json").write_text(json.dumps(edited))
    assert gs.profile(tmp_path / "phone.json", target).limit("max_invocations") == 96
