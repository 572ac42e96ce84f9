"""The paths that macOS and Windows take, on a Python that is stripped of what they lack."""

import os
import signal
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
from test_mishaps import COPY, ENDLESS, WILD, ending, gpushade, let_run, started, wait_for

from shaderc_tool import outputs
from shaderc_tool.artifacts import depfile
from shaderc_tool.diagnostics.errors import Error
from shaderc_tool.targets.glsl import glslang

# The standard library has made its own choices by the time that these are taken away.
STRIPPED = """import os, signal, sys
import concurrent.futures.process, multiprocessing.popen_spawn_posix, random, subprocess, threading
del os.fork, os.register_at_fork, os.sched_getaffinity
del signal.setitimer, signal.alarm, signal.SIGALRM
os.cpu_count = lambda: 2
sys.modules.update(fcntl=None, resource=None, moderngl=None)
"""


@pytest.fixture
def elsewhere(folder, tmp_path, monkeypatch):
    """Every Python that starts is stripped, and its pipes have Windows' code page."""
    (tmp_path / "sitecustomize.py").write_text(STRIPPED)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    return folder


def test_a_pool_that_cannot_fork_writes_the_same_files(cli, elsewhere):
    names = [f"k{number}.tmpl" for number in range(4)]
    for name in names:
        (elsewhere / name).write_text(COPY)
    gpushade("compile", *names, "-o", "spawned", status=0)
    for name in names:
        cli("compile", name, "-o", "alone", "--no-validate")
    spawned, alone = (
        {path.name: path.read_bytes() for path in (elsewhere / out).iterdir()}
        for out in ("spawned", "alone")
    )
    assert len(alone) == 8
    assert spawned == alone


def test_a_report_is_utf_8_under_any_code_page(elsewhere):
    (elsewhere / "模糊.tmpl").write_text(COPY)
    with started("check", "模糊.tmpl", "--no-validate", encoding="utf-8") as process:
        report, errors = process.communicate()
    assert "模糊.tmpl" in report, errors


@pytest.mark.parametrize("selector", ["auto", pytest.param("wgpu", marks=pytest.mark.phones)])
def test_with_no_gl_a_run_takes_another_api_and_keeps_standard_input(elsewhere, selector):
    np.save("a.npy", given := np.arange(12, dtype=np.float32).reshape(3, 4))
    arguments = "run", "-", "--device", selector, "-i", "a=a.npy", "-o", "o=o.npy"
    with started(*arguments, stdin=subprocess.PIPE) as process:
        _, errors = process.communicate(COPY)
    assert process.returncode == 0, errors
    np.testing.assert_array_equal(np.load("o.npy"), given)


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (ENDLESS, ["--timeout", "3"], "error: the run passed its --timeout"),
        pytest.param(WILD, [], "error: the driver crashed (SIGSEGV)", marks=pytest.mark.phones),
    ],
    ids=["timeout", "crash"],
)
def test_without_fork_or_alarms_a_mishap_is_explained(elsewhere, text, flags, message):
    (elsewhere / "k.tmpl").write_text(text)
    assert message in gpushade("run", "--device", "cl", *flags)


@pytest.mark.phones
def test_without_fork_ctrl_c_stops_an_endless_kernel(elsewhere):
    (elsewhere / "k.tmpl").write_text(ENDLESS)
    with started("run", "--device", "cl") as process:
        wait_for(process, "random")
        let_run(process, 1)
        os.killpg(process.pid, signal.SIGINT)
        errors = ending(process)  # which waits for the child too, as that holds the pipes
    assert "interrupted" in errors or "Aborted" in errors


def test_a_native_library_that_does_not_load_is_named(elsewhere, tmp_path):
    (tmp_path / "wgpu.py").write_text("raise OSError('cannot load library')")
    assert "needs wgpu (cannot load library)" in gpushade("profile", "wgpu")


def test_every_module_but_the_gl_driver_imports(elsewhere):
    script = """import importlib, pkgutil, shaderc_tool
for module in pkgutil.walk_packages(shaderc_tool.__path__, "shaderc_tool."):
    if not (".gl." in module.name or module.name.endswith("__main__")):
        importlib.import_module(module.name)"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("flags", [[], ["--repeat", "2"]])
def test_an_input_is_unmapped_before_it_is_replaced(cli, folder, monkeypatch, flags):
    def replace_as_windows_does(source, target, replace=Path.replace):
        assert str(target) not in Path("/proc/self/maps").read_text()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_as_windows_does)
    np.save("x.npy", np.ones(4, np.float32))
    text = "inout float x[4]; kernel k[4] { $x[gid.x] += 1.0$; }"
    cli("run", "-", "--device", "vk", "-i", "x=x.npy", "-o", "x=x.npy", *flags, stdin=text)
    assert np.load("x.npy").tolist() == [2] * 4


def test_where_case_is_ignored_an_input_is_not_overwritten(monkeypatch):
    outputs.check_distinct([Path("Photo.png")], [Path("photo.png")])
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(Error, match="would overwrite the input"):
        outputs.check_distinct([Path("Photo.png")], [Path("photo.png")])


def test_a_depfile_has_slashes_and_a_drives_colon():
    source, include = PureWindowsPath(r"C:\my app\k.tmpl"), PureWindowsPath(r"lib\a.glsl")
    rule = depfile.rule(["k.h"], [source], [include], phony=False)
    assert rule == "k.h: C:/my\\ app/k.tmpl \\\n  lib/a.glsl\n"


def test_glslang_gets_many_files_in_several_calls(monkeypatch):
    monkeypatch.setattr(glslang, "_MOST_FILES", 2)
    bodies = "int a;", "int b;", "int c = true;"
    texts = [glslang.Text(f"#version 430\nvoid main() {{ {body} }}", "") for body in bodies]
    assert [bool(log) for log in glslang.logs_of(texts)] == [False, False, True]


def test_the_checkout_has_no_links(examples):
    """Git on Windows makes each a text file."""
    folders = "shaderc_tool", "grammars", "templates", "examples"
    paths = (path for name in folders for path in (examples.parent / name).rglob("*"))
    assert [path for path in paths if path.is_symlink()] == []
