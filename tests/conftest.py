import gc
import os
from pathlib import Path

import api_matrix
import browser
import hypothesis
import numpy as np
import pytest
import vulkan_layers
from click.testing import CliRunner

import shaderc_tool as gs
from shaderc_tool.cli.group import gpushade
from shaderc_tool.compiler.validation import to_check
from shaderc_tool.targets.glsl import glslang

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

os.environ["GPUSHADE_VERIFY"] = "1"  # the IR is checked after every pass, in subprocesses too
vulkan_layers.turn_on()
gc.set_threshold(200_000, 30)  # as the command does; a collection walks all that pytest holds

ROOT = Path(__file__).parent.parent


def pytest_configure(config):
    for api in api_matrix.APIS:
        config.addinivalue_line("markers", f"{api}: runs on a device of that API")


def pytest_itemcollected(item):
    api_matrix.mark(item)


@pytest.fixture(scope="session")
def gl():
    """The best GL device. A missing driver is a failure, not a skip."""
    with gs.open_device("gl") as opened:
        yield opened


@pytest.fixture(scope="session")
def vk():
    with gs.open_device("vk") as opened:
        yield opened


@pytest.fixture(scope="session")
def recent_vk(vk):
    """For tests marked `recent`."""
    has_matrices = vk.profile.capabilities.matrix_shapes and not glslang.lacks(
        "GL_KHR_cooperative_matrix"
    )
    assert has_matrices, "this needs a recent Vulkan driver and glslang: run `make test-phones`"
    return vk


@pytest.fixture(autouse=True)
def silent_validation_layers():
    yield
    vulkan_layers.assert_silent()


@pytest.fixture(scope="session")
def wgpu():
    with gs.open_device("wgpu") as opened:
        yield opened


@pytest.fixture(scope="session")
def chromium():
    with browser.chromium() as started:
        yield started


@pytest.fixture(scope="session")
def cl():
    with gs.open_device("cl") as opened:
        yield opened


@pytest.fixture(scope="session", params=api_matrix.TESTED_APIS)
def device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def run(device):
    """Runs kernel text. The driver alone checks it, as starting glslang costs more than a test."""

    def run_text(text, inputs=None, params=None, **options):
        return device.run(gs.loads(text), inputs, params, **{"validate": False, **options})

    return run_text


@pytest.fixture
def assert_valid():
    """Has one call of glslang check many plans."""

    def check(plans):
        shaders = [shader for plan in plans for shader in to_check(plan)]
        assert not any(glslang.validate(shaders))

    return check


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, with a space and an accent in its path."""
    path = tmp_path / "my café"
    path.mkdir()
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def cli(folder):
    def invoke(*arguments, status=0, stdin=None):
        arguments = [os.fspath(argument) for argument in arguments]
        result = CliRunner().invoke(gpushade, arguments, input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def reference_data():
    return ROOT / "tests" / "data"
