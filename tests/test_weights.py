"""`pack`, and the two readers of its file: `run -i` and the header."""

import os
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from test_header import APPS, CPP, C, build

import shaderc_tool as gs
from shaderc_tool.data.weights import Weights

KERNEL = APPS / "weights.tmpl"
TEXT = KERNEL.read_text()
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def tensors(cells=5):
    return {
        "gain": np.arange(1.0, cells + 1),
        "table": np.arange(24.0 * cells).reshape(3, 2, cells, 4),
        "steps": np.arange(cells) + 200,
    }


def expected(gain, table, steps):
    return table[2, 1] * gain[:, None] + steps[:, None]


def packed(text=TEXT, inputs=None, **options):
    return gs.pack(gs.loads(text), inputs or tensors(), **options)


def resealed(file):
    """With the right length and checksum, so that only the records are wrong."""
    return file[:12] + struct.pack("<IQ", zlib.adler32(file[32:]), len(file)) + file[24:]


def with_word(file, at, word):
    return file[:at] + struct.pack("<I", word) + file[at + 4 :]


def bad_files():
    """Each with a part of its error, which both readers word alike."""
    good = packed()
    yield "not a weights file", b""
    yield "not a weights file", bytes(len(good))
    yield "has format 2", with_word(good, 8, 2)
    yield f"and was written with {len(good)}", good[:-1]
    yield f"and was written with {len(good)}", good + b"\n"
    yield "checksum is wrong", good[:-20] + b"\1" + good[-19:]
    yield "float16_t", packed(half=True)
    yield "'extra', which is no input", packed(TEXT + "in float extra[1];")
    yield (
        "lacks the input 'frame'",
        packed(TEXT.replace("in float frame[N]", "temp float frame[N] = 0.0")),
    )
    for length in (33, 60, 70, len(good) - 16, len(good) - 1):
        yield "runs past its end", resealed(good[:length])
    table = good.index(b"table") - 24
    for field in range(6):
        for word in (2**32 - 1, 2**31):
            yield "runs past its end", resealed(with_word(good, table + 4 * field, word))


@pytest.mark.parametrize(("target", "compiler"), [("gles", C), ("opencl", CPP), ("vulkan", C)])
def test_the_header_uploads_a_whole_file_or_nothing(tmp_path, target, compiler):
    app = build(
        tmp_path,
        "load_weights.c",
        {"k": gs.load(KERNEL)},
        target,
        compiler + SANITIZED,
        device="llvmpipe",
    )
    cases = [
        *bad_files(),
        ("the size 5x1x1, and in the weights file 7x1x1", packed(inputs=tensors(7))),
    ]
    files = [*(file for _, file in cases), packed()]
    result = subprocess.run(
        [app, tmp_path / "result"],
        input=b"".join(struct.pack("I", len(file)) + file for file in files),
        capture_output=True,
        env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"},  # drivers keep their memory
    )
    assert result.returncode == 0, result.stderr.decode()
    *refusals, success, _ = result.stdout.decode().split("|end|")
    for (error, _), said in zip(cases, refusals, strict=True):
        assert error in said and said.endswith("|0")
    assert success == "ok|1"
    assert (np.fromfile(tmp_path / "result", "f4").reshape(5, 4) == expected(**tensors())).all()


def test_python_refuses_the_same_files(folder):
    objects = gs.compile(gs.load(KERNEL), device="llvmpipe", validate=False).objects
    for error, file in bad_files():
        (folder / "w.bin").write_bytes(file)
        with pytest.raises(gs.DataError, match=error):
            Weights(Path("w.bin"), objects)


@pytest.mark.parametrize("flags", [[], ["--half"]])
def test_run_reads_back_what_pack_wrote(cli, folder, flags):
    np.savez("m.npz", **tensors(7))
    np.save("frame.npy", np.zeros(7))
    said = cli("pack", KERNEL, "-i", "m.npz", "-o", "w.bin", *flags).stderr
    assert "3 inputs" in said and "the app gives frame" in said and "warning" not in said
    assert (folder / "w.bin").read_bytes() == packed(inputs=tensors(7), half=bool(flags))
    run = ["run", KERNEL, "--no-validate", "-i", "w.bin", *flags]
    assert "the input 'frame' is not given" in cli(*run, status=1).stderr
    cli(*run, "-i", "frame=frame.npy", "-o", "result=result.npy")
    assert np.allclose(np.load("result.npy"), expected(**tensors(7)), rtol=1e-3)


def test_the_layout_is_as_documented():
    text = "in float x[1]; in int16_t w[3, 1]; out float o[1]; kernel k[1] {}"
    body = struct.pack("<6I", 1, 5, 4, 0, 0, 0) + b"xfloat\0\0"
    body += struct.pack("<6I", 1, 7, 2, 3, 1, 1) + b"wint16_t" + struct.pack("<3h10x", 1, -2, 3)
    head = b"GPUSHADE" + struct.pack("<IIQ8x", 1, zlib.adler32(body), 32 + len(body))
    assert packed(text, {"w": [[1, -2, 3]]}) == head + body


def test_pack_warns_of_a_misspelled_tensor(cli):
    np.savez("m.npz", gains=np.ones(5), steps=np.ones(5))
    said = cli("pack", KERNEL, "-i", "m.npz", "-o", "w.bin").stderr
    assert "warning: the input 'gain' is not given; 'm.npz' has 'gains'" in said
    np.savez("m.npz", other=np.ones(5))
    assert "is not given" in cli("pack", KERNEL, "-i", "m.npz", "-o", "w.bin", status=1).stderr


@pytest.mark.parametrize(
    ("size", "array", "options", "error"),
    [
        ("2 * N", np.ones(4), {}, "needs a value for the parameter 'N'"),
        ("N", np.ones(0), {}, "each size of 'w' must be 1 to"),
        ("3", np.ones(4), {}, r"needs an array of shape \(3,\)"),
        ("N", np.full(4, 1e6), {"half": True}, "does not fit in a float16_t"),
    ],
)
def test_pack_refuses_what_does_not_fit(size, array, options, error):
    with pytest.raises(gs.DataError, match=error):
        packed(f"param int N; in float w[{size}]; kernel k[1] {{}}", {"w": array}, **options)


def test_structs_are_packed_as_bytes_and_known_by_their_members(cli, folder):
    text = """struct P { vec3 pos; int id; }; in P ps[2]; in mat2 turn[1]; out float o[2];
    kernel k[2] { $o[gid.x] = $ps[gid.x].pos.z$ + float($ps[gid.x].id$) * $turn[0]$[1][0]$; }"""
    ps = np.array([(10, (1, 2, 3)), (20, (4, 5, 6))], [("id", "i8"), ("pos", "f8", 3)])
    np.savez("m.npz", ps=ps, turn=[[[0, 0], [2, 0]]])
    cli("pack", "-", "-i", "m.npz", "-o", "w.bin", stdin=text)
    assert struct.pack("<3fi3fi", 1, 2, 3, 10, 4, 5, 6, 20) in (folder / "w.bin").read_bytes()
    run = ["run", "-", "--no-validate", "-i", "w.bin"]
    assert "o = [23. 46.]" in cli(*run, stdin=text).stdout
    reordered = text.replace("vec3 pos; int id;", "int id; vec3 pos;")
    assert "its 'ps' has cells of 'P#" in cli(*run, stdin=reordered, status=1).stderr


def test_a_weights_file_is_never_taken_for_raw_bytes(cli, folder):
    text = "param int N; in float a[N]; out float o[N]; kernel k[N] { $o[gid.x] = $a[gid.x]$$; }"
    (folder / "w.bin").write_bytes(packed(text, {"a": [1, 2]}))
    assert "o = [1. 2.]" in cli("run", "-", "--no-validate", "-i", "a=w.bin", stdin=text).stdout


@pytest.mark.parametrize("given", ["model.weights", "a=model.weights"])
def test_a_weights_file_may_have_any_name(cli, folder, given):
    text = "param int N; in float a[N]; out float o[N]; kernel k[N] { $o[gid.x] = $a[gid.x]$$; }"
    np.save("a.npy", [1, 2])
    cli("pack", "-", "-i", "a=a.npy", "-o", "model.weights", stdin=text)
    assert "o = [1. 2.]" in cli("run", "-", "--no-validate", "-i", given, stdin=text).stdout


def test_a_packed_frame_for_an_external_texture_is_passed_over(tmp_path):
    """The arrays that a pipeline was tried with often hold one."""
    text = "in external unorm8vec4 camera[2, 2];" + TEXT
    app = build(tmp_path, "load_weights.c", {"k": gs.loads(text)}, "gles", device="llvmpipe")
    file = packed(text, tensors() | {"camera": np.zeros((2, 2, 4), np.uint8)})
    given = struct.pack("I", len(file)) + file
    result = subprocess.run([app, tmp_path / "result"], input=given, capture_output=True)
    assert result.stdout.decode() == "ok|1|end|"
    assert "'camera' is external: give its texture" in result.stderr.decode()
