"""Help lines about options, data files and the API."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np
import tifffile
from click.testing import CliRunner
from PIL import Image

import shaderc_tool as gs
from advice.case import COPY, SIZED, call, code, command
from shaderc_tool.cli.group import gpushade

TWO = COPY + "out float p[8]; kernel j[4] workgroup(4) { $p[gid.x] = $a[0]$$; }"
PICTURE = "in float a[4, 4]; out %s o[4, 4]; kernel k[4, 4] { $o[gid.xy] = %s($a[gid.xy]$)$; }"
GREY, GAIN = PICTURE % ("float", ""), "param float gain%s;" + COPY.replace("= $a", "= gain * $a")
STACK = "in float a[4, 4, 2]; out float o[1]; kernel k[1] { $o[0] = $a[0]$$; }"
ONES, SQUARE = np.ones(8), np.ones((4, 4))
TUNE = "tune k.tmpl --budget 0.01"


def typed(element):
    return f"in {element} a[8]; out float o[8]; kernel k[8] {{ $o[gid.x] = float($a[gid.x]$)$; }}"


def profile(help_, fields):
    document = f'{{"format": 1, "renderer": "Mali-G76", {fields}}}'
    return command(help_, "check k.tmpl --device k.json", json=document)


def picture(path, pages=1):
    image = Image.new("L", (4, 4))
    image.save(path, **({"save_all": True, "append_images": [image]} if pages > 1 else {}))


def tiff(array):
    layout = {"planarconfig": "contig"} if array.ndim == 3 else {}
    return lambda path: tifffile.imwrite(path, array, photometric="minisblack", **layout)


def stale_tuning(_):
    """Tunes the kernel as it was before an edit, if the edit is still to be followed by tuning."""
    kernel, text = Path("k.tmpl"), Path("k.tmpl").read_text()
    if "again" not in text:
        kernel.write_text(SIZED)
    CliRunner().invoke(gpushade, [*TUNE.split(), "--no-validate"], catch_exceptions=False)
    kernel.write_text(text)


COLOUR = "in vec3 a[4, 4]; out float o[1]; kernel k[1] { $o[0] = $a[0]$.x$; }"
DEEP_TEXT = "P3 4 4 65535 " + "300 " * 48

OPTIONS = [
    command("--device vk for a live one", "compile k.tmpl «--device vulkan→--target vulkan→--device vk»"),
    command("write --target opencl", "run k.tmpl «--device OpenCL→--target opencl»"),
    code("with #ifndef __METAL_VERSION__", "«→#ifndef __METAL_VERSION__»\n$d[gid.x] += float(clockRealtime2x32EXT().x)$;\n«→#endif»", "#extension GL_EXT_shader_realtime_clock : enable", "--target metal"),
    command("compile a kernel file for it", "check k.tmpl --device 'Apple M2' «→--target metal»"),
    command("run without --target", "run k.tmpl «--target metal→»"),
    command("check the file's path", "check «missing→k».tmpl"),
    command("end it in", "compile k.tmpl -o «k.xyz→k.comp→k.h→k.json→out/»"),
    command("or change --target", "compile k.tmpl -o k.«cl→comp→cl» --target «gles→gles→opencl»"),
    command("write a .json manifest", "compile k.tmpl -o «k.comp→k.json→k.h→out/»", tmpl=TWO),
    command("write -o FOLDER/", "compile k.tmpl j.tmpl -o «k.h→out/»", {"j.tmpl": COPY}),
    command("or -o NAME.h", "compile k.tmpl --vary storage=buffer,texture -o «k.comp→out/→k.h»"),
    command(
        "choose one with --target",
        "compile k.tmpl --vary device=k.json -o k.h «→--target opencl»",
        json='{"format": 1, "renderer": "Mali-G76", "api": "cl", "limits": {}}',
    ),
    command(
        "declare it alike in all variants",
        "compile k.tmpl --vary device=k.json -o «k.h→k.h→out/»",
        json='{"format": 1, "renderer": "Mali-G76", "extensions": ["GL_EXT_x"], "limits": {}}',
        tmpl="#ifdef GL_EXT_x\nparam int n = «2→1→2»;\n#else\nparam int n = 1;\n#endif\n" + COPY,
    ),
    command("remove the spare comma", "compile k.tmpl --vary device=Mali-G76,«,→»Mali-G52 -o out/"),
    command("vary storage, precision", "compile k.tmpl --vary «speed=high→precision=half» -o out/"),
    command("choose from", "compile k.tmpl --vary storage=«zzz→buffer» -o out/"),
    command("give -o, or -MF and -MT", "compile k.tmpl -MD «→-o k.comp→-MF k.d -MT k»"),
    command("or leave out -MD", "compile k.tmpl -o «'a;b.comp' -MD→a.comp -MD→'a;b.comp'»"),
    command("rename one of them", "compile k.tmpl -o k.comp -MF «k.comp→k.d»"),
    command("name a file", "compile k.tmpl -o k.comp -MF «lib→lib/k.d»", {"lib/a": ""}),
    command("check the path, its permissions", "compile k.tmpl -o «k.tmpl/→»k.comp"),
    command("name another file", "init «k→new».tmpl"),
    command("set it with -p gain=VALUE", "check k.tmpl --inline «→-p gain=2»", tmpl=GAIN % ""),
    command("give numbers that fit", "check k.tmpl -p N=«1.5→2»", tmpl=SIZED),
    command("separate numbers with commas", "check k.tmpl -p gain=«1,5→1.5»", tmpl=GAIN % "= 1.0"),
    command("the parameters are N", "check k.tmpl -p «width→N»=2", tmpl=SIZED),
    command("add --half or --mediump", "run k.tmpl --against-fp32 «→--half→--mediump»"),
    command("leave -O0 out", TUNE + " «-O0→»"),
    command("use --target gles or gl", "run k.tmpl --device gl --target «vulkan→gles→gl»"),
    command("use auto", "run k.tmpl --device «Mali-G76→auto→gl:0»"),
    command("`gpushade devices` lists them", "run k.tmpl --device gl:«99→0»"),
]  # fmt: skip

DOCUMENTS = [
    command("check the file's path", "check k.tmpl --device «missing→k».json", json='{"format": 1, "limits": {}}'),
    command("correct it, or make it again", "check k.tmpl --device k.json", json='{"format": 1, "limits": {}«→}»'),
    profile("correct it, or save it again", '"limits": {"max_invocations": «-1→128»}'),
    profile("write gl, vulkan, cl, webgpu or metal", '"limits": {}, "api": "«direct3d→gl→vulkan→cl→webgpu→metal»"'),
    profile("list some of", '"limits": {}, "targets": [«→"gles"»]'),
    profile("remove it", '"limits": {«"zzz": 1→»}'),
    command("run `gpushade tune` again", "run k.tmpl", {"k.tmpl": COPY + "«→// tuned again»", "k.tune.json": stale_tuning}),
    command("correct it, or delete it", "check k.tmpl --device Mali-G76", {"k.tune.json": '{"format": 1«→, "results": []»}'}),
]  # fmt: skip

DATA = [
    command("check the file and its path", "run k.tmpl -i a=«missing→k».npy", npy=ONES),
    command("as an array of numbers", "run k.tmpl -i a=«text→k».npy", {"text.npy": "1 2"}, npy=ONES),
    command("images are for objects with two sizes", "run k.tmpl -o o=o.«png→npy→bin»"),
    command("set other sizes with -p", "run k.tmpl -i a=k.bin «→-p W=2»", tmpl="param int W = 4; in float a[W, W]; out float o[1]; kernel k[1] { $o[0] = $a[0]$$; }", bin="0" * 16),
    command("the known types are", "run k.tmpl -o o=o.«xyz→npy→bin→tif»", tmpl=GREY),
    command("a .tif or a .npy keeps every value", "run k.tmpl -i a=k.npy -o o=o.«png→tif→npy»", tmpl=GREY, npy=SQUARE * 7),
    command("write it as .tif or .npy", "run k.tmpl -i a=k.npy -o o=o.«png→tif→npy»", tmpl=PICTURE % ("int", "int"), npy=SQUARE * 1e6),
    command("write it as .png or .npy", "run k.tmpl -i a=k.npy -o o=o.«icns→png→npy»", tmpl=GREY, npy=SQUARE),
    command("choose from a", "run k.tmpl -i «o→a»=k.npy", npy=ONES),
    command("give it, as in -i b=PATH", "run k.tmpl -i a=k.npy «→-i b=k.npy»", tmpl="in float b[8];" + COPY.replace("= $a", "= $b[0]$ * $a"), npy=ONES),
    command("is an array of shape (Z, Y, X, N)", "run k.tmpl -i a=«k→right».npy", {"right.npy": np.ones((2, 4, 4))}, tmpl=STACK, npy=np.ones((4, 4, 2))),
    command("give real numbers", "run k.tmpl -i a=«complex→k».npy", {"complex.npy": ONES * 1j}, npy=ONES),
    command("use a wider element", "run k.tmpl -i a=«k→k→low».npy", {"low.npy": ONES}, tmpl=typed("«uint8_t→uint→uint8_t»"), npy=ONES * 300),
    command("divide by 255", "run k.tmpl -i a=«k→unit→whole».npy", {"unit.npy": ONES * 200 / 255, "whole.npy": np.full(8, 200)}, tmpl=typed("unorm8"), npy=ONES * 200),
    command("without --half", "run k.tmpl -i a=«k.npy --half→low.npy --half→k.npy»", {"low.npy": ONES}, npy=ONES * 1e6),
    command("save one page", "run k.tmpl -i a=«k.tif→one.tif→k.npy»", {"one.tif": picture}, tmpl=f"«{GREY}→{GREY}→{STACK}»", tif=lambda path: picture(path, 2), npy=np.ones((2, 4, 4))),
    command("save it as PNG or TIFF", "run k.tmpl -i a=k.«ppm→png»", tmpl=COLOUR, ppm=DEEP_TEXT, png=picture),
    command("save it as a .npy for a 3D", "run k.tmpl -i a=k.«tif→npy»", tmpl=f"«{GREY}→{STACK.replace('2]', '5]')}»", tif=tiff(np.ones((4, 4, 5), "u2")), npy=np.ones((5, 4, 4))),
    command("with up to 32 bits", "run k.tmpl -i a=«k.tif→less.tif→k.npy»", {"less.tif": tiff(np.ones((4, 4), "f4"))}, tmpl=GREY, tif=tiff(SQUARE), npy=SQUARE),
    command("save it as .npy, or in parts", "run k.tmpl -i a=k.«pgm→npy»", tmpl=GREY, pgm="P5 20000 20000 255 ", npy=SQUARE),
    command("the tolerances were", "run k.tmpl -i a=k.npy --expect o=near.npy «→--atol 0.2»", {"near.npy": ONES + 0.1}, npy=ONES),
]  # fmt: skip


def on_a_device(help_, function):
    def opened(pick):
        with gs.open_device("gl") as device:
            function(pick, device)

    return call(help_, opened)


def prepared(device, text=COPY, **params):
    return device.prepare(gs.loads(text), None, params, validate=False)


def from_another_device(pick, device):
    with gs.open_device("gl") as other:
        array = prepared(other).array("a", ONES)
        prepared(device).run({"a": pick(array, array.read())})


def with_another_size(pick, device):
    size = pick(8, 4)
    prepared(device, SIZED, N=size).bind({"a": np.ones(size)}).submit({"N": 4})


def with_another_element(pick, device):
    program = prepared(device)
    program.run({"a": pick(prepared(device, typed("int")), program).array("a", ONES)})


def bound_twice(pick, device):
    program = prepared(device)
    first, second = program.array("a", ONES), program.array("o", ONES)
    program.run({"a": first, "o": pick(first, second)})


def closed(pick):
    with gs.open_device("gl") as device:
        pick(lambda _: None, prepared)(device)
    pick(prepared, lambda _: None)(device)


def in_a_thread(pick, device):
    def with_its_own():
        with gs.open_device("gl") as own:
            prepared(own)

    with ThreadPoolExecutor() as pool:
        pool.submit(pick(lambda: prepared(device), with_its_own)).result()


def without_glslang(pick):
    with patch.dict(os.environ, PATH=""):
        gs.compile(gs.loads(COPY), validate=pick(True, False))


API = [
    call("or pass --no-validate", without_glslang),
    on_a_device("open a device in each thread", in_a_thread),
    call("call load(path) first", lambda pick: gs.compile(pick(str, gs.loads)(COPY), validate=False)),
    call("call load(path) first", lambda pick: gs.check(pick(str, gs.loads)(COPY), validate=False)),
    call("call compile(program) first", lambda pick: gs.header(pick(lambda p, **_: p, gs.compile)(gs.loads(COPY), validate=False))),
    call("give a dict", lambda pick: gs.pack(gs.loads(COPY), pick(np.ones(8), {"a": np.ones(8)}))),
    call("did you mean 'half'", lambda pick: gs.compile(gs.loads(COPY), validate=False, **{pick("halve", "half"): True})),
    call("use precise or enlarge", lambda pick: gs.workgroups((8, 8, 8), z_alignment=pick("near", "enlarge"))),
    call("inside its `with` block", closed),
    on_a_device("pass array.read() instead", from_another_device),
    on_a_device("prepare the program again", with_another_size),
    on_a_device("make the array with prepared.array", with_another_element),
    on_a_device("use two arrays", bound_twice),
]  # fmt: skip

CASES = [*OPTIONS, *DOCUMENTS, *DATA, *API]
