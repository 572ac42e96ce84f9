"""Runs a manifest's MSL on the CPU, knowing nothing but the manifest, as docs/metal.md describes.

clang compiles it against metal/metal_stdlib. That checks types, address spaces, layouts and
logic, and not that Apple's compiler takes it.
"""

import ctypes
import json
import re
import subprocess
from functools import cache
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from manifests import COUNTERS, computed, dispatches, first_bytes, packed

from shaderc_tool.artifacts.destinations import Destination
from shaderc_tool.data.format import formats_of
from shaderc_tool.data.host import converted
from shaderc_tool.outputs import write_all

FOLDER = Path(__file__).with_name("metal")
CLANG = (
    *("clang", "-cl-std=clc++2021", "-cl-no-stdinc", "-cl-single-precision-constant", "-fdeclspec"),
    *("-D__METAL_VERSION__=300", f"-I{FOLDER}", "-fPIC", "-O1", "-march=native"),
    *("-Wno-unknown-attributes", "-Wno-duplicate-decl-specifier", "-Werror"),
)
ARGUMENT = re.compile(r"(\w+(?:<[^>]*>)?)&? (?:__restrict )?\w+ \[\[(\w+)(?:\((\d+)\))?\]\]")


class Texels(ctypes.Structure):
    _fields_ = ("cells", ctypes.c_void_p), ("width", ctypes.c_int), ("height", ctypes.c_int)


class Tables(ctypes.Structure):
    _fields_ = (
        ("buffers", ctypes.c_void_p * 31),
        ("buffer_bytes", ctypes.c_uint64 * 31),
        ("textures", Texels * 128),
        ("samplers", ctypes.c_int * 16),
        ("groups", ctypes.c_uint * 3),
        ("group_size", ctypes.c_uint * 3),
    )


def call(*command, source=None):
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[:3000]


@cache
def workshop():
    """A folder with the header precompiled, and the library that dispatches."""
    keeper = TemporaryDirectory()
    folder = Path(keeper.name)
    call(
        *CLANG,
        "-xclcpp",
        "-Xclang",
        "-emit-pch",
        "-c",
        FOLDER / "arguments.h",
        "-o",
        folder / "pch",
    )
    call("clang", "-O1", "-shared", "-fPIC", FOLDER / "dispatch.c", "-o", folder / "dispatch.so")
    return folder, ctypes.CDLL(folder / "dispatch.so", ctypes.RTLD_GLOBAL), keeper


def compile_msl(source, *options):
    # SPIRV-Cross's arrays have overloads for each address space, which are ambiguous here.
    subscripts = "T& operator[](int i) { return elements[i]; } const T& operator[](int i) const { return elements[i]; }"
    source = re.sub(r"(?s)(T elements\[.*?;).*?\n};", rf"\1 {subscripts} }};", source)
    # For OpenCL, clang wants both arms of a `?:` in one address space. A `+` copies each.
    source = re.sub(r" ([?:]) ", r" \1 +", source)
    # Or clang gives each invocation its own copy of a variable that is set before it is read.
    source = re.sub(
        r"(?m)^ {4}threadgroup .* (\w+)(\[.*)?;", r'\g<0> __asm__("" :: "r"(&\1));', source
    )
    precompiled = "-include-pch", workshop()[0] / "pch"
    call(*CLANG, *precompiled, *options, "-xclcpp", "-", source=source)


@cache
def function_of(source, entry):
    """It takes the tables, and the numbers of a group and an invocation."""
    (head,) = re.findall(rf"^kernel void {entry}\((.*)\)$", source, re.MULTILINE)
    arguments = [
        f"given.{attribute}<{type_}>({index})" if index else f"given.{attribute}()"
        for type_, attribute, index in ARGUMENT.findall(head)
    ]
    glue = f"""extern "C" void invoke(device Tables* tables, uint group, uint index) {{
      Arguments given{{tables, group, index}};
      {entry}({", ".join(arguments)});
    }}"""
    path = workshop()[0] / f"{function_of.cache_info().misses}.so"
    compile_msl(source + glue, "-shared", "-lm", "-o", path)
    return ctypes.CDLL(path).invoke


def aligned(data):
    """As Metal's buffers are."""
    room = np.zeros(len(data) + 16, np.uint8)
    memory = room[-room.ctypes.data % 16 :][: len(data)]
    memory[:] = np.frombuffer(data, np.uint8)
    return memory


class Texture:
    """It stores the format's bytes, and shows kernels four components of 32 bits."""

    def __init__(self, object_, memory):
        channels, bits, kind = re.fullmatch(
            r"([a-z]+)(\d+)(\w*)", object_["texture_format"]
        ).groups()
        stored = memory.view(f"{kind[:1] or 'u'}{int(bits) // 8}")
        self.stored = stored[: prod(object_["size"]) * len(channels)].reshape(-1, len(channels))
        self.scale = 1 if kind else 255
        self.shown = (
            aligned(bytes(16 * len(self.stored))).view(f"{kind[:1] or 'f'}4").reshape(-1, 4)
        )
        self.texels = Texels(self.shown.ctypes.data, *[*object_["size"], 1][:2])

    def show(self):
        self.shown[:, : self.stored.shape[1]] = self.stored / self.scale
        return self.texels

    def store(self):
        written = self.shown[:, : self.stored.shape[1]]
        self.stored[:] = written if self.scale == 1 else np.rint(written.clip(0, 1) * self.scale)


def run(path, inputs):
    """The bytes of every object after one execution."""
    manifest = json.loads(path.read_text())
    params = {param["name"]: param for param in manifest["params"]}
    objects = {object_["name"]: object_ for object_ in manifest["objects"]}
    memories = {name: aligned(first_bytes(object_, inputs)) for name, object_ in objects.items()}
    places = {name: name for name in objects}
    for dispatch, counters in dispatches(manifest["commands"], manifest, places, {}):
        params |= {name: {"type": "int", "value": counters.get(name, 0)} for name in COUNTERS}
        buffers = {b["binding"]: aligned(packed(b, params)) for b in manifest["parameter_blocks"]}
        tables, textures = Tables(), {}
        for name, index in dispatch["bindings"].items():
            if objects[name]["storage"] == "buffer":
                buffers[index] = memories[places[name]]
            else:
                textures[name] = Texture(objects[name], memories[places[name]])
                tables.textures[index] = textures[name].show()
        for name, sampler in dispatch["samplers"].items():
            tables.samplers[dispatch["bindings"][name]] = sampler["wrap"] == "repeat"
        for index, memory in buffers.items():
            tables.buffers[index], tables.buffer_bytes[index] = memory.ctypes.data, len(memory)
        if dispatch["indirect"]:
            tables.groups[:] = memories[dispatch["indirect"]][:12].view(np.uint32).tolist()
        else:
            tables.groups[:] = [computed(f, manifest, counters) for f in dispatch["groups_formula"]]
        tables.group_size[:] = dispatch["workgroup"]
        source = (path.parent / dispatch["shader"]).read_text()
        assert f"[[max_total_threads_per_threadgroup({prod(tables.group_size)})]]" in source
        assert workshop()[1].dispatch(
            function_of(source, dispatch["entry"]),
            ctypes.byref(tables),
            prod(tables.groups),
            prod(tables.group_size),
            "threadgroup_barrier" in source,
        ), f"only some of a group reached a barrier in {dispatch['shader']}"
        for name in textures.keys() & dispatch["writes"]:
            textures[name].store()
    # This host owns all memory, so it follows the names where `restore` would copy.
    return {name: memories[place].tobytes() for name, place in places.items()}


def results(plan, inputs):
    """A plan's outputs as arrays, by way of its files."""
    formats = formats_of(plan)
    given = {name: converted(name, array, formats[name]) for name, array in inputs.items()}
    with TemporaryDirectory() as folder:
        files = Destination.of(f"{folder}/k.json", prints_manifest=False).files(plan)
        write_all([*files.shaders.items(), *files.main.items()])
        found = run(Path(folder, "k.json"), given)
    outputs = [object_.name for object_ in plan.objects if object_.role in ("out", "inout")]
    return {
        name: np.frombuffer(found[name][: f.bytes], f.dtype).reshape(f.shape)
        for name, f in formats.items()
        if name in outputs
    }
