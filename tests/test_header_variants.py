"""Variants in one header, and an app's choice among them."""

import csv
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from test_header import APPS, CPP, LINKING, STRICT, C, call

import shaderc_tool as gs
from shaderc_tool.artifacts.c_sources import digest
from shaderc_tool.devices.renderers import PATTERNS, identify

KERNEL = """param int N = 32;
in float src[N, N]; temp float rows[N, N]; out float dst[N, N]; out buffer float total[1] = 0.0;
out vec4 colour[2, 2] = 1.0;
kernel across[N, N] { $rows[gid.xy] = $src[gid.xy]$ + $src[min(gid.x + 1, N - 1), gid.y]$$; }
kernel down[N, N] { $dst[gid.xy] = $rows[gid.xy]$ + $rows[gid.x, min(gid.y + 1, N - 1)]$$; }
kernel add[1] {
  float sum = 0.0;
  for (int i = 0; i < N * N; ++i) sum += $src[i % N, i / N]$;
  $total[0] = sum$;
}
"""
# Its shader tells which profile it was compiled for.
MARKED = "out int o[1]; kernel k[1] {{ $o[0] = 0\n{}$; }}"
ODD_NAME = 'Odd "GPU" \\ */ ??/ %s {{ 1 }} é'


def chooser(folder):
    call(*C, *STRICT, "-fsanitize=address,undefined", "-fno-sanitize-recover", "-I", folder,
         APPS / "choose.c", "-o", folder / "choose")  # fmt: skip

    def choose(renderers, *arguments):
        text = "".join(f"{renderer}\n" for renderer in renderers)
        result = subprocess.run(
            [folder / "choose", *arguments], input=text, capture_output=True, encoding="utf-8"
        )
        assert result.returncode == 0, result.stderr
        return [line.split("\t") for line in result.stdout.splitlines()]

    return choose


def test_c_reads_renderer_strings_as_python_does(cli, folder):
    with Path(__file__).with_name("data").joinpath("renderers.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader((line for line in file if line[0] != "#"), delimiter="\t")
        known = [row["renderer"] for row in rows]
    rng = np.random.default_rng(0)
    words = sorted({word for renderer in known for word in re.findall(r"\w+|\W", renderer)})
    words += re.findall(r"[A-Za-z]+", " ".join(pattern for _, _, pattern in PATTERNS))
    mixed = [" ".join(rng.choice(words, 4)) for _ in range(1500)]
    damaged = [name[: rng.integers(len(name))] + rng.choice(words) for name in known * 5]
    odd = ["", ODD_NAME, "Adreno™ 640", "Intel®  Iris(r)\tXe", "Somalia", "adreno" + "-" * 9000]
    renderers = [*known, *map(str.lower, known), *mixed, *damaged, *odd]
    (folder / "k.tmpl").write_text(KERNEL)
    cli("compile", "k.tmpl", "--vary", "device=Mali", "--no-validate", "-o", "k.h")
    for renderer, found in zip(renderers, chooser(folder)(renderers), strict=True):
        assert found[:3] == [part or "" for part in identify(renderer)[:3]], renderer


def test_patterns_keep_to_what_c_can_match():
    item = r"\\[bdwW.]|\[(?:\\d|[\w.-])+\]|\(\?[:!]|\((?!\?)|[\w ,|)^-]"
    for _, _, pattern in PATTERNS:
        assert re.fullmatch(rf"(?:(?:{item})(?:[?*+]|\{{\d+(?:,\d+)?\}})?)+", pattern), pattern


def test_a_device_gets_the_closest_variant_that_is_safe(cli, folder):
    """A variant for a model, or from a saved profile, may pass the limits of any other."""
    names = ["Mali-G76", "Mali", "Adreno (TM) 640", "NVIDIA", "AMD Radeon Graphics", ODD_NAME]
    text = "".join(f"#ifdef GL_EXT_{i}\n + {i + 1}\n#endif\n" for i in range(len(names)))
    (folder / "k.tmpl").write_text(MARKED.format(text))
    varied, hashes = [], {digest(str(gs.compile(gs.load("k.tmpl")))): "fallback"}
    for i, name in enumerate(names):
        limits = {"max_invocations": 1000} if "AMD" in name else {}
        profile = {"format": 1, "renderer": name, "extensions": [f"GL_EXT_{i}"], "limits": limits}
        (folder / f"{i}.json").write_text(json.dumps(profile))
        varied += ["--vary", f"device={i}.json"]
        hashes[digest(str(gs.compile(gs.load("k.tmpl"), device=f"{i}.json")))] = name
    cli("compile", "k.tmpl", *varied, "-o", "k.h", "-w")
    expected = {
        "Mali-G76 MC4": "Mali-G76",
        "ANGLE (ARM, Vulkan 1.1 (Mali-G76 (0x72)), Mali-G76)": "Mali-G76",
        "Mali-G760": "Mali",
        "Immortalis-G715": "Mali",
        "FD640": "Adreno (TM) 640",
        "Adreno (TM) 642L": "fallback",
        "NVIDIA GeForce RTX 3080/PCIe/SSE2": "NVIDIA",
        "AMD Radeon Graphics (renoir)": "AMD Radeon Graphics",
        "AMD Radeon RX 580": "fallback",
        "llvmpipe on a Mali-G76": "fallback",
        ODD_NAME: ODD_NAME,
        "Another GPU": "fallback",
        "": "fallback",
    }
    choose = chooser(folder)
    assert [hashes[row[3]] for row in choose(expected)] == list(expected.values())
    assert hashes[choose(["Mali-G76"], "buffer", "fp32")[0][3]] == "Mali-G76"
    assert choose(["Mali-G76"], "buffer", "half")[0][3] == "none"


@pytest.mark.parametrize(("target", "compiler"), [("gles", C), ("opencl", CPP), ("vulkan", C)])
def test_variants_run_through_one_interface(cli, folder, target, compiler):
    (folder / "k.tmpl").write_text(KERNEL)
    devices = ["Mali-G76", "NVIDIA H100"]
    flags = ["--target", target, "--vary", "storage=buffer,texture", "--no-validate"]
    cli("compile", "k.tmpl", "--target", target, "--vary", "precision=half", "-o", "two.h")
    cli("compile", "k.tmpl", *flags, "--vary", f"device={','.join(devices)}", "-o", "k.h")
    call(*compiler, *STRICT, "-I", folder, APPS / "run_variants.c", "-o", "app", *LINKING[target])
    results = np.loadtxt(call("./app", "unknown", *devices).splitlines())
    src = (np.arange(32 * 32) % 7).reshape(32, 32)
    assert results[:, 1:].tolist() == [[src[5:7, 9:11].sum(), src.sum()]] * 6
    assert len(set(results[:, 0])) > 1, "the variants should differ in their temps"


def test_a_calls_dispatches_have_plain_names_unless_two_would_be_alike(cli, folder):
    (folder / "f.tmpl").write_text(
        "out int o[1]; kernel j[1] { $o[0] = 1$; } kernel k[1] { $o[0] += 1$; }"
    )
    text = """import "f.tmpl"; out int a[1]; out int b[1]; out int c[1];
    f(o = a); f(o = b); kernel f_k[1] { $c[0] = 2$; }"""
    (folder / "k.tmpl").write_text(text)
    cli("compile", "k.tmpl", "-O0", "-o", "k.h")
    names = re.findall(r"k_DISPATCH_(\w+)", (folder / "k.h").read_text())
    assert names.pop(1).startswith("f_k_")
    assert names == ["f_j", "f2_j", "f2_k", "f_k"]


def test_variants_store_equal_shaders_once(cli, folder):
    (folder / "k.tmpl").write_text(KERNEL)
    arguments = ["compile", "k.tmpl", "--vary", "device=Mali-G76,Mali-G76 MC4,Mali-G52"]
    cli(*arguments, "--device", "Mali-G76", "-o", "k.h", "-MD")
    cli(*arguments, "-o", "all/")
    stored = re.findall(r"k_source_\d+\[\] = \{\n(.*?)\n\};", (folder / "k.h").read_text(), re.S)
    shaders = [text for text in stored if "uniform uint word" not in text]
    assert len(set(stored)) == len(stored)
    assert len(shaders) <= len(list(folder.glob("all/*.comp"))) + 1  # the helper for the clear
    assert (folder / "k.d").read_text() == "k.h: k.tmpl\n"


@pytest.mark.parametrize("declaration", ["in Outer cells[1];", "param Outer settings[2];"])
def test_variants_cannot_lay_out_a_struct_differently(cli, folder, declaration):
    """The header has one C struct for all."""
    profile = '{"format": 1, "renderer": "Mali-G76", "extensions": ["GL_EXT_x"], "limits": {}}'
    (folder / "phone.json").write_text(profile)
    text = f"""struct Inner {{ float a;
    #ifdef GL_EXT_x
      float extra;
    #endif
    }};
    struct Outer {{ Inner inner; }}; {declaration} kernel k[1] {{}}"""
    result = cli("compile", "-", "--vary", "device=phone.json", "-o", "k.h", stdin=text, status=1)
    assert "Outer { Inner { float a; float extra; } inner; }" in result.stderr
