"""Resizing, the cache of binaries, shared memory and leaks, from an app under each API."""

import json
import os
import re

import pytest
from other_drivers import angle_environment
from test_header import APPS, CPP, C, build, call, scenarios

import shaderc_tool as gs
from shaderc_tool.artifacts.c_sources import Sources
from shaderc_tool.artifacts.c_tables import Tables

SCENARIOS = scenarios("lifetime_app.c")
TARGETS = {"gles": C, "gl": CPP, "opencl": C, "vulkan": C}


@pytest.fixture(scope="module", params=TARGETS)
def app(request, tmp_path_factory):
    target, programs = request.param, {"k": gs.load(APPS / "hops.tmpl")}
    return build(
        tmp_path_factory.mktemp(target), "lifetime_app.c", programs, target, TARGETS[target]
    )


def with_mesas_cache(folder, *, is_on):
    """Mesa has a format for binaries only while its own cache is on."""
    settings = {"MESA_SHADER_CACHE_DIR": str(folder), "MESA_SHADER_CACHE_DISABLE": str(not is_on)}
    return os.environ | settings


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_an_app(app, scenario):
    call(app, scenario, environment=with_mesas_cache(app.parent, is_on=True))


@pytest.mark.phones
@pytest.mark.parametrize("app", ["gles"], indirect=True)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_an_app_on_angle(app, scenario):
    call(app, scenario, environment=angle_environment())


@pytest.mark.parametrize("app", ["gles"], indirect=True)
def test_a_driver_with_no_binary_formats(app):
    call(app, "no_binary_formats", environment=with_mesas_cache(app.parent, is_on=False))


@pytest.mark.parametrize("target", ["gles", "vulkan"])
def test_equal_shaders_are_written_once(cli, folder, target):
    cli("compile", APPS / "hops.tmpl", "--target", target, "-o", "out/hops.json")
    cli("compile", APPS / "hops.tmpl", "--target", target, "-o", "hops.h")
    dispatches = json.loads((folder / "out/hops.json").read_text())["dispatches"]
    files = {path.name for path in folder.glob("out/*.comp")}
    assert len(dispatches) == 7
    assert len(files) == 3
    assert {dispatch["shader"] for dispatch in dispatches} == files
    text = (folder / "hops.h").read_text()
    if target == "vulkan":
        assert len(re.findall(r"hops_spirv_\d+\[\] =", text)) == 3
    else:
        assert text.count("Kernel hop") == 1


def test_equal_formulas_are_written_once():
    """A C compiler takes seconds over a copy for each of 200 kernels."""

    def formulas(kernels):
        text = "param int W = 8; param int H = 8;"
        for i in range(kernels):
            text += f"out int o{i}[W * H]; kernel k{i}[W * H] {{ $o{i}[gid.x] = {i}$; }}"
        return gs.header(gs.compile(gs.loads(text), optimize=0, validate=False)).count("p->W")

    assert formulas(12) == formulas(1) > 0


def test_rows_name_the_fields_of_their_structs_in_order():
    """C takes them by position, so it would not notice two numbers in each other's places."""
    plan = gs.compile(gs.load(APPS / "hops.tmpl"), validate=False)
    tables = Tables(plan, "k", Sources("k"), plan.allocations)
    rows = {table.c_type: table.rows[0] for table in tables.tables if table.c_type != "int"}
    text = re.sub(r"/\*.*?\*/", "", gs.header(plan), flags=re.S)
    text = re.sub(r"\(\*(\w+)\)\(.*?\)", r"\1", text)
    for name, row in (rows | {"gpushade_pipeline": tables.pipeline}).items():
        body = re.search(rf"typedef struct \{{([^{{}}]*)\}} {name};", text)[1]
        assert re.findall(r"(\w+)(?:\[\d+\])*[,;]", body) == list(row), name
