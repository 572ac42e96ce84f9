"""What goes wrong around a command ends in a message, and leaves earlier outputs alone."""

import io
import json
import os
import pickle
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

COPY = """param int W = 64; param int H = 64; in float a[W, H]; out float o[W, H];
kernel k[W, H] { $o[gid.xy] = $a[gid.xy]$$; }"""
ENDLESS = """in uint a[1]; out uint o[1] = 0;
kernel k[1] { while (atomicAdd($o[0]$, 2u) != 1u) {} }"""
WILD = "out int o[64]; kernel k[64] { $o[gid.x * 30000000] = 1$; }"
EARLIER = "earlier"


@contextmanager
def started(*arguments, **options):
    """In a group of its own, which can get Ctrl-C as from a terminal."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    command = [sys.executable, "-m", "shaderc_tool", *arguments]
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def ending(process, status=1):
    _, errors = process.communicate(timeout=120)
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    assert "Exception" not in errors
    return errors


def gpushade(*arguments, status=1, **options):
    with started(*arguments, **options) as process:
        return ending(process, status)


def wait_for(process, words):
    assert any(words in line for line in process.stderr)


def let_run(process, seconds):
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(seconds)


@pytest.fixture
def kernel(folder):
    """The kernel file. Beside it lie outputs, which must be all that there is afterwards."""
    outputs = [folder / "out" / name for name in ("o.comp", "o.npy")]
    outputs[0].parent.mkdir()
    for path in outputs:
        path.write_text(EARLIER)
    (folder / "k.tmpl").write_text(COPY)
    yield folder / "k.tmpl"
    assert {p: p.read_text() for p in (folder / "out").iterdir()} == dict.fromkeys(outputs, EARLIER)


def test_a_timeout_stops_an_endless_kernel(kernel):
    kernel.write_text(ENDLESS)
    errors = gpushade("run", "--device", "cl", "--timeout", "3", "-o", "o=out/o.npy")
    assert "error: the run passed its --timeout" in errors


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_ctrl_c_stops_an_endless_kernel(kernel, send):
    kernel.write_text(ENDLESS)
    with started("run", "--device", "cl", "-o", "o=out/o.npy") as process:
        wait_for(process, "random")
        let_run(process, 1)
        send(process.pid, signal.SIGINT)
        errors = ending(process)
    assert "interrupted" in errors or "Aborted" in errors


def test_ctrl_c_while_starting(kernel):
    script = """import signal, sys
class Interrupter:
    def find_spec(name, *_):
        if name == "click": signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Interrupter)
from shaderc_tool.cli import main; main()"""
    command = [sys.executable, "-c", script, "compile", kernel]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.strip()) == (1, "Aborted!")


def test_a_crash_of_the_driver(kernel):
    kernel.write_text(WILD)
    errors = gpushade("run", "--device", "cl", "-o", "o=out/o.npy")
    assert "error: the driver crashed (SIGSEGV)" in errors
    assert "gpushade run --check" in errors


def test_ctrl_c_in_tune_stores_the_best_so_far(kernel, folder):
    script = """import os, signal
from shaderc_tool.cli import main
from shaderc_tool.tuning.tuner import Tuner
def interrupting(self, *arguments, is_right=Tuner._is_right):
    if self.result.tried == 3: os.killpg(0, signal.SIGINT)
    return is_right(self, *arguments)
Tuner._is_right = interrupting
main()"""
    command = [sys.executable, "-c", script, "tune", "--device", "gl", "--budget", "600"]
    result = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
    assert result.returncode == 0, result.stderr
    assert "Interrupted after" in result.stderr
    assert json.loads((folder / "k.tune.json").read_text())["results"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:100] + data[:99:-1],
    ],
    ids=["empty", "cut short", "scrambled"],
)
def test_damaged_caches_are_rebuilt(kernel, folder, monkeypatch, damage):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    gpushade("compile", kernel, "-o", "first.comp", status=0)
    cached = list((folder / "cache" / "gpushade").iterdir())
    assert len(cached) > 1
    for path in cached:
        path.write_bytes(damage(path.read_bytes()))
    assert gpushade("compile", kernel, "-o", "second.comp", status=0) == ""
    assert (folder / "first.comp").read_text() == (folder / "second.comp").read_text()


@pytest.mark.parametrize("content", [b"\xff\xfe\0", b"[" * 100_000, b"9" * 5000, b"null"], ids=len)
def test_json_files_that_are_not_even_json(cli, kernel, folder, content):
    (folder / "p.json").write_bytes(content)
    assert "p.json" in cli("compile", kernel, "--device", "p.json", status=1).stderr
    (folder / "k.tune.json").write_bytes(content)
    assert "k.tune.json" in cli("compile", kernel, "--device", "Mali-G76", status=1).stderr


@pytest.mark.parametrize("suffix", ["npy", "png", "jpeg", "tiff", "bmp", "gif", "webp"])
def test_damaged_inputs(cli, kernel, folder, rng, suffix):
    stream, pixels = io.BytesIO(), rng.integers(0, 255, (64, 64), np.uint8)
    if suffix == "npy":
        np.save(stream, pixels / 255)
    else:
        Image.fromarray(pixels).save(stream, suffix)
    data = stream.getvalue()
    for length in (20, len(data) // 2):
        (folder / f"a.{suffix}").write_bytes(data[:length])
        result = cli("run", "--no-validate", "-i", f"a=a.{suffix}", "-o", "o=out/o.npy", status=1)
        assert f"cannot read 'a.{suffix}'" in result.stderr


class Marker:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_pickles_are_refused_unopened(cli, kernel, folder):
    np.save("objects.npy", np.array([Marker()]), allow_pickle=True)
    (folder / "pickle.npy").write_bytes(pickle.dumps(Marker()))
    for name in ("objects.npy", "pickle.npy"):
        result = cli("run", "-i", f"a={name}", "-o", "o=out/o.npy", status=1)
        assert f"cannot read '{name}'" in result.stderr
    assert not (folder / "unpickled").exists()


PRINTING = [("compile", "k.tmpl"), ("run", "--json"), ("profile", "Mali-G76"), ("--help",)]


@pytest.mark.parametrize("arguments", PRINTING, ids=" ".join)
def test_a_full_disk_behind_stdout(kernel, arguments):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert "No space left on device" in gpushade(*arguments, stdout=full)


@pytest.mark.parametrize("arguments", PRINTING, ids=" ".join)
def test_a_closed_pipe_behind_stdout(kernel, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert "error" not in gpushade(*arguments, stdout=pipe)


@pytest.mark.parametrize(
    ("arguments", "room"),
    [
        (("compile", "k.tmpl", "-o", "out/o.comp"), 100),
        (("run", "--device", "gl", "-p", "W=1024", "-p", "H=1024", "-o", "o=out/o.npy"), 2 << 20),
    ],
    ids=["compile", "run"],
)
def test_a_disk_that_fills_up_in_mid_write(kernel, folder, monkeypatch, arguments, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    assert "cannot write 'out/o." in gpushade(*arguments, "--no-validate", preexec_fn=limit)


@pytest.mark.parametrize("command", ["compile", "compile -E", "run", "tune", "bench"])
def test_a_plain_shader_is_pointed_to_check(cli, folder, command):
    (folder / "a.comp").write_text("#version 310 es\nlayout(local_size_x = 1) in;\nvoid main() {}")
    errors = cli(*command.split(), "a.comp", status=1).stderr
    assert errors.startswith("a.comp:1:1: error: this is a plain shader")
    assert "gpushade check" in errors
