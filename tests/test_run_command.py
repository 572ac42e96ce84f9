import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data as photographs

DOUBLE = """param int W = 3; param int H = 2; param float gain = 2.0;
in {0} src[W, H]; out {0} dst[W, H];
kernel k[W, H] {{ $dst[gid.xy] = $src[gid.xy]$ * {1}$; }}"""


@pytest.fixture
def through(cli, folder):
    """Runs a file through a kernel that multiplies it."""

    def run(path, element="vec4", factor="1.0", *arguments, status=0):
        (folder / "k.tmpl").write_text(DOUBLE.format(element, factor))
        result = cli(
            "run",
            "--no-validate",
            "-i",
            f"src={path}",
            "-o",
            "dst=out.npy",
            *arguments,
            status=status,
        )
        return result.stderr if status else np.load("out.npy")

    return run


def test_blur_and_sobel_of_a_photograph_equal_scipys(cli, examples):
    picture = Image.fromarray(photographs.astronaut()[:333, :411])
    picture.save("in.png")
    colour = np.asarray(picture.convert("RGBA")) / 255
    np.save("blur.npy", ndimage.gaussian_filter(colour, (2, 2, 0), mode="nearest", truncate=3))
    result = cli(
        "run",
        examples / "blur.tmpl",
        "-i",
        "src=in.png",
        "--expect",
        "dst=blur.npy",
        "-o",
        "dst=b.png",
    )
    assert "src (333, 411, 4) -> dst (333, 411, 4) in" in result.stderr
    assert np.abs(np.asarray(Image.open("b.png")) / 255 - np.load("blur.npy")).max() < 0.51 / 255
    cli("run", examples / "blur.tmpl", "-i", "src=in.png", "--expect", "dst=b.png")

    grey = np.asarray(picture.convert("L")) / 255
    np.save("edges.npy", np.hypot(*(ndimage.sobel(grey, axis, mode="nearest") for axis in (0, 1))))
    cli("run", examples / "sobel.tmpl", "-i", "src=in.png", "--expect", "dst=edges.npy")


@pytest.mark.parametrize(
    "saved", [np.float64, np.float16, np.asfortranarray, lambda a: a.astype(">f4"), np.int64]
)
def test_arrays_as_people_save_them(through, rng, saved):
    a = rng.integers(0, 99, (5, 7, 4)).astype(np.float32)
    np.save("a b.npy", saved(a))
    np.testing.assert_array_equal(through("a b.npy", "vec4", "gain"), 2 * a, strict=True)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "I;16", "1"])
def test_images_of_every_mode(through, mode):
    grey = np.uint8([[0, 255, 51], [102, 153, 204]])
    if mode == "1":
        grey = (grey > 127) * np.uint8(255)
    image = (
        Image.fromarray(grey * np.uint16(257))
        if mode == "I;16"
        else Image.fromarray(grey).convert(mode)
    )
    image.save("a.PNG")
    np.testing.assert_allclose(through("a.PNG"), np.dstack([grey / 255] * 3 + [grey * 0 + 1]), 1e-6)
    np.testing.assert_allclose(through("a.PNG", "float"), grey / 255, 1e-6)


def test_raw_files(cli, folder, through):
    a = np.arange(24, dtype=np.int8)
    a.tofile("a.bin")
    np.testing.assert_array_equal(through("a.bin", "i8vec4", "2"), a.reshape(2, 3, 4) * 2)
    assert through("a.bin", "i8vec2", "2", "-p", "W=4").shape == (3, 4, 2)
    assert "takes 18 bytes, but its file has 24" in through("a.bin", "i8vec3", "2", status=1)
    cli("run", "-i", "src=a.bin", "-p", "H=4", "-o", "dst=o.bin")
    assert (folder / "o.bin").read_bytes() == (a * 2).tobytes()


@pytest.mark.parametrize(
    ("array", "element", "message"),
    [
        (np.zeros((2, 3, 3)), "vec4", "needs an array of shape (H, W, 4), not (2, 3, 3)"),
        (np.zeros(6), "float", "needs an array of shape (H, W), not (6,)"),
        (np.zeros((0, 3)), "float", "must be at least 1"),
        (np.array([[1, 2**31]]), "int", "2147483648 at index [0, 1] of 'src' does not fit"),
        (np.array([[-1]], np.int32), "uint", "-1 at index [0, 0]"),
        (np.array([[0.5]]), "int", "0.5 at index [0, 0]"),
        (np.array([[70000]]), "float16_t", "does not fit in a float16_t"),
        (np.array([["a"]]), "float", "give real numbers"),
        (np.array([[print]]), "float", "cannot read 'a.npy'"),
    ],
)
def test_bad_arrays_leave_the_output_alone(through, folder, array, element, message):
    np.save("a.npy", array)
    (folder / "out.npy").write_text("earlier")
    assert message in through("a.npy", element, "$src[0]$", status=1)
    assert (folder / "out.npy").read_text() == "earlier"
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize("name", ["a.npy", "a.png", "a.bin"])
def test_missing_empty_and_damaged_files(through, folder, name):
    assert f"cannot read '{name}'" in through(name, status=1)
    for content in (b"", b"\x93NUMPY\x01\x00\x10\x00{'descr': '<f4',"):
        (folder / name).write_bytes(content)
        assert "error" in through(name, status=1)


def test_expect_gives_the_worst_index_and_both_values(through):
    a = np.ones((2, 3))
    np.save("a.npy", a)
    a[0, 1], a[1, 2] = 1.25, 1.5
    np.save("b.npy", a)
    message = through("a.npy", "float", "1.0", "--expect", "dst=b.npy", status=1)
    assert "2 of 6 values differ; the worst is at index [1, 2]: got 1, expected 1.5" in message
    through("a.npy", "float", "1.0", "--expect", "dst=b.npy", "--atol", "0.5")


def test_inputs_are_all_given_or_all_random(cli, folder):
    (folder / "k.tmpl").write_text(
        "in float a[3]; in int b[3]; out float c[3]; kernel k[3] { $c[gid.x] = $a[gid.x]$$; }"
    )
    first, second = cli("run"), cli("run")
    assert "random" in first.stderr
    assert first.stdout.startswith("c = [0.")
    assert first.stdout == second.stdout
    np.save("a.npy", np.ones(3))
    assert "the input 'b' is not given" in cli("run", "-i", "a=a.npy", status=1).stderr
    assert json.loads(cli("run", "--json").stdout)["shapes"] == {"a": [3], "b": [3], "c": [3]}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["-p", "gian=1"], 1, "did you mean 'gain'?"),
        (["-p", "W=1.5"], 1, "cannot hold '1.5'"),
        (["-p", "gain=0,5"], 1, "takes 1 number, not 2"),
        (["-p", "gain"], 2, "NAME=VALUE"),
        (["-o", "src=x.npy"], 1, "'src' is declared `in`"),
        (["-o", "dst=x.abc"], 1, "cannot tell the format"),
        (["-o", "dst=k.tmpl/x.npy"], 1, "cannot write"),
        (["--device", "Mali-G76"], 1, "needs a live device"),
        (["--device", "gl:99"], 1, "gpushade devices"),
        (["--device", "gl:-1"], 1, "gpushade devices"),
        (["missing.tmpl"], 1, "cannot read 'missing.tmpl'"),
    ],
)
def test_bad_arguments(cli, folder, arguments, status, message):
    (folder / "k.tmpl").write_text(DOUBLE.format("float", "gain"))
    assert message in cli("run", "--no-validate", *arguments, status=status).stderr


def test_an_output_does_not_overwrite_an_input(through):
    np.save("out.npy", np.ones((2, 3)))
    assert "would overwrite the input" in through("out.npy", "float", status=1)


def test_the_file_may_be_left_out_only_if_there_is_one(cli, folder):
    assert "this folder has none" in cli("run", status=2).stderr


def test_without_glslang(cli, examples, monkeypatch):
    monkeypatch.setenv("PATH", "")
    message = cli("compile", examples / "sobel.tmpl", status=1).stderr
    assert "apt install glslang-tools" in message
    assert "--no-validate" in message
    assert "void main()" in cli("compile", examples / "sobel.tmpl", "--no-validate").stdout
    assert "only the driver checked" in cli("run", examples / "sobel.tmpl").stderr


def test_without_a_driver(examples, monkeypatch):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "/nonexistent")
    command = [
        sys.executable,
        "-m",
        "shaderc_tool",
        "run",
        examples / "sobel.tmpl",
        "--device",
        "gl",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("gpushade: error: no OpenGL driver")
    assert "libgl1-mesa-dri" in result.stderr


def test_without_moderngl_compiling_works_and_running_explains(examples):
    script = """import sys; sys.modules.update(dict.fromkeys(sys.argv.pop().split(",")))
from shaderc_tool.cli import main; main()"""
    command = [sys.executable, "-c", script]
    compiled = subprocess.run(
        [*command, "compile", examples / "blur.tmpl", "moderngl,numpy,PIL,pyopencl"],
        capture_output=True,
    )
    assert compiled.stdout.startswith(b"#version 310 es"), compiled.stderr
    ran = subprocess.run(
        [*command, "run", examples / "blur.tmpl", "moderngl,pyopencl,vulkan,wgpu"],
        capture_output=True,
    )
    assert ran.returncode == 1
    assert b"pip install moderngl" in ran.stderr


def test_a_folder_is_not_taken_for_the_package_of_its_name(cli, folder, monkeypatch):
    packages = {"gl": "moderngl", "vk": "vulkan", "cl": "pyopencl", "wgpu": "wgpu"}
    cli("init")
    cli("run", "--help")  # imports what the command needs while it can be found
    for selector, package in packages.items():
        (folder / package).mkdir()
        with monkeypatch.context() as patch:
            patch.delitem(sys.modules, package, raising=False)
            patch.setattr(sys, "path", [str(folder), str(Path(os.__file__).parent)])
            said = cli("run", "--device", selector, status=1).stderr
        assert f"No module named '{package}'" in said
        assert "pip install" in said
