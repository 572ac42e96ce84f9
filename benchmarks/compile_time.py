"""`gpushade compile` beside `glslc` on the shaders that it generates."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from timing import EXAMPLES, GPUSHADE, compare

KERNEL = Path(__file__).with_name("camera60.tmpl")
GLSLC = ["glslc", "--target-env=opengl", "-fauto-map-locations"]
SEEDS = [KERNEL, *(EXAMPLES / f"{name}.tmpl" for name in ("sobel", "matmul", "max_pool", "relu"))]


def one_file(folder):
    ours = [*GPUSHADE, "compile", KERNEL, "-o", folder / "one.comp"]
    subprocess.run(ours, check=True)
    theirs = [*GLSLC, folder / "one.comp", "-o", folder / "one.spv"]
    compare("One 60-line kernel", {"glslc": theirs, "gpushade compile": ours}, rounds=21)


def many_files(folder, count=200):
    """Five kernels in turn. Each copy names its output differently, so no two shaders are equal."""
    paths = [folder / f"k{number}.tmpl" for number in range(count)]
    for number, path in enumerate(paths):
        text = SEEDS[number % len(SEEDS)].read_text()
        path.write_text(re.sub(r"\b(dst|c)(?=\[|_[whd])", rf"\g<1>{number}", text))
    ours = [*GPUSHADE, "compile", *paths, "-o", f"{folder}/many/"]
    subprocess.run(ours, check=True)
    cores, glslc = len(os.sched_getaffinity(0)), " ".join([*GLSLC, "-c"])
    in_folder = ["sh", "-c", 'cd "$0" && eval "$1"', folder / "many"]
    commands = {
        f"glslc for each file, {cores} at a time": [
            *in_folder,
            f"ls *.comp | xargs -n1 -P{cores} {glslc}",
        ],
        "glslc on all files at once": [*in_folder, f"{glslc} *.comp"],
        "gpushade compile": ours,
    }
    compare(f"{count} files", commands, rounds=3)


def long_files(folder):
    commands = {}
    for lines in (1_000, 10_000):
        helpers = "".join(
            f"vec4 step{i}(vec4 v) {{\n  vec4 w = v * {i}.5 + $src[gid.x]$;\n"
            f"  if (w.x > {i}.0) w = sqrt(abs(w));\n  return w.yzwx; }}\n"
            for i in range(lines // 5)
        )
        calls = "".join(f"  v = step{i}(v);\n" for i in range(lines // 5))
        (path := folder / f"long{lines}.tmpl").write_text(
            f"param int N = 64; in vec4 src[N]; out vec4 dst[N];\n{helpers}"
            f"kernel chain[N] {{ vec4 v = vec4(0.0);\n{calls}$dst[gid.x] = v$; }}"
        )
        commands[f"{lines} lines"] = [*GPUSHADE, "compile", path]
    compare("Long files", commands, rounds=3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for case in (one_file, many_files, long_files):
            case(Path(temporary))
