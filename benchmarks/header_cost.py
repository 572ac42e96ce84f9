"""What a header costs an app: the memory of its temps, and the times of create, run and resize.

Usage: header_cost.py [gles | opencl]. It needs gcc, and uses the system's first driver.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import shaderc_tool as gs
from shaderc_tool.artifacts.manifest import manifest

ROOT = Path(__file__).parents[1]
LINKING = {"gles": ["-lEGL", "-lGLESv2"], "opencl": ["-DOPENCL", "-lOpenCL"]}


def mobilenet(blocks=4):
    """Each block widens 16 channels to 96, filters them, and narrows them again."""
    text = """import <conv>; import <depthwise_conv>; param int W = 56; param int H = 56;
    in vec4 x0[W, H, 4]; in vec4 widen[24, 16, 1]; in vec4 filters[3, 3, 24];
    in vec4 narrow[4, 96, 1]; in vec4 wide_bias[24]; in vec4 bias[4];"""
    for i in range(1, blocks + 1):
        text += f"out vec4 x{i}[W, H, 4];" if i == blocks else f"temp x{i};"
        text += f"""temp a{i}, b{i};
        conv(src = x{i - 1}, weights = widen, bias = wide_bias, dst = a{i}, K = 1, pad = 0);
        depthwise_conv(src = a{i}, weights = filters, bias = wide_bias, dst = b{i});
        conv(src = b{i}, weights = narrow, bias = bias, dst = x{i}, K = 1, pad = 0);"""
    return gs.loads(text)


def tiny_steps(count=200):
    """So little work that the host's share shows."""
    text = "param int W = 8; param int H = 8; in int t0[W * H];"
    for i in range(1, count + 1):
        text += f"""{"out" if i == count else "temp"} buffer int t{i}[W * H];
        kernel k{i}[W * H] {{ $t{i}[gid.x] = $t{i - 1}[$t{i - 1}[gid.x]$]$$; }}"""
    return gs.loads(text)


def temp_bytes(document):
    """Apart, as they are shared, and the most that is needed at any one time."""
    temps = [each for each in document["objects"] if each["role"] == "temp"]
    memories, live = {}, [0] * len(document["dispatches"])
    for temp in temps:
        memories[temp["memory"]] = max(memories.get(temp["memory"], 0), temp["bytes"])
        uses = [i for i, d in enumerate(document["dispatches"]) if temp["name"] in d["bindings"]]
        for i in range(0 if temp["clear"] else uses[0], uses[-1] + 1):
            live[i] += temp["bytes"]
    return sum(temp["bytes"] for temp in temps), sum(memories.values()), max(live)


def times(plan, folder):
    (folder / "k.h").write_text(gs.header(plan, "k"))
    sources = ["-I", folder, "-I", ROOT / "tests/apps", ROOT / "benchmarks/header_cost.c"]
    app = folder / "app"
    subprocess.run(["gcc", "-O2", *sources, "-o", app, "-lm", *LINKING[plan.target]], check=True)
    # The drivers' own caches start empty, as on a new installation.
    caches = {name: str(folder / name) for name in ("MESA_SHADER_CACHE_DIR", "POCL_CACHE_DIR")}
    return subprocess.check_output(app, env=os.environ | caches, text=True).splitlines()


def main(target="gles"):
    programs = {
        "blur": gs.load(ROOT / "examples/blur.tmpl"),
        "four MobileNet blocks": mobilenet(),
        "ResNet-18": gs.load(ROOT / "examples/resnet18.tmpl"),
        "200 tiny kernels": tiny_steps(),
    }
    for name, program in programs.items():
        plan = gs.compile(program, target=target, validate=False)
        apart, shared, live = (f"{count / 1e6:.2f} MB" for count in temp_bytes(manifest(plan)))
        print(f"{name}: {len(plan)} dispatches, {len({each.source for each in plan})} programs")
        print(f"  temps: {apart} apart, {shared} shared, {live} live at once")
        with TemporaryDirectory() as folder:
            for label, milliseconds in (line.split("\t") for line in times(plan, Path(folder))):
                print(f"  {label}: {float(milliseconds):.3f} ms", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
