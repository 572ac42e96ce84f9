"""`gpushade compile` beside `glslc`, on growing files, and on files that it refuses.

Arguments choose among one_file, many_files, growth and refusals.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import EXAMPLES, GPUSHADE, compare, once

KERNEL = Path(__file__).with_name("camera60.tmpl")
GLSLC = ["glslc", "--target-env=opengl", "-fauto-map-locations"]
SEEDS = [KERNEL, *(EXAMPLES / f"{name}.tmpl" for name in ("sobel", "matmul", "max_pool", "relu"))]


def one_file(folder):
    kernels = {"One 60-line kernel": KERNEL, "conv_winograd": EXAMPLES / "conv_winograd.tmpl"}
    for title, path in kernels.items():
        ours = [*GPUSHADE, "compile", path, "-o", f"{folder}/{path.stem}/"]
        subprocess.run(ours, check=True)
        shaders = sorted((folder / path.stem).glob("*.comp"))
        theirs = [*GLSLC, "-c", *shaders]
        compare(title, {"glslc": theirs, "gpushade compile": ours}, rounds=21)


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


def with_calls(count):
    calls = " + ".join(f"tap({i})" for i in range(count))
    return f"""param int N = 64; in float src[N]; out float dst[N];
    float tap(int i) {{ return $src[(gid.x + i) % N]$; }}
    kernel taps[N] {{ $dst[gid.x] = {calls}$; }}"""


def with_lines(count):
    helpers = "".join(
        f"vec4 step{i}(vec4 v) {{\n  vec4 w = v * {i}.5 + $src[gid.x]$;\n"
        f"  if (w.x > {i}.0) w = sqrt(abs(w));\n  return w.yzwx; }}\n"
        for i in range(count // 5)
    )
    calls = "".join(f"  v = step{i}(v);\n" for i in range(count // 5))
    return (
        f"param int N = 64; in vec4 src[N]; out vec4 dst[N];\n{helpers}"
        f"kernel chain[N] {{ vec4 v = vec4(0.0);\n{calls}$dst[gid.x] = v$; }}"
    )


def with_kernels(count):
    """A chain in which only every other kernel can be fused with the one before it."""
    indices = ("gid.x", "(gid.x + 1) % N")
    kernels = "".join(
        f"{'out' if i == count else 'temp'} float t{i}[N];\n"
        f"kernel k{i}[N] {{ $t{i}[gid.x] = $t{i - 1}[{indices[i % 2]}]$ * {i}.5$; }}\n"
        for i in range(1, count + 1)
    )
    return f"param int N = 64; in float t0[N];\n{kernels}"


def growth(folder):
    cases = {
        "calls in one expression": (with_calls, 100),
        "lines": (with_lines, 1_000),
        "kernels": (with_kernels, 100),
    }
    for what, (make, fewest) in cases.items():
        commands = {}
        for count in (fewest, 10 * fewest):
            (path := folder / f"{make.__name__}{count}.tmpl").write_text(make(count))
            commands[f"{count:,} {what}"] = [*GPUSHADE, "compile", path]
        compare(f"Ten times the {what}", commands, rounds=3)


def with_tune_constants(count):
    """Each constant changes the shared memory, and none of their values make it fit."""
    names = [f"T{i}" for i in range(count)]
    tunes = "".join(f"tune int {name} = {{1, 2, 3, 4}};\n" for name in names)
    return f"""{tunes}in float src[64]; out float dst[64];
    shared float cells[9000 + {" + ".join(names)}];
    kernel k[64] workgroup(64) {{
      for (int i = 0; i < 16; ++i) cells[gid.x * 16 + i] = $src[(gid.x + i) % 64]$;
      barrier();
      $dst[gid.x] = cells[1023 - gid.x]$;
    }}"""


def refusals(folder):
    sys.path.append(str(EXAMPLES.with_name("tests")))
    from test_limits import INCLUDES, REFUSED  # a file past each stated limit

    for name, text in INCLUDES.items():
        (folder / name).write_text(text)
    texts = {case: text for case, (text, _message) in REFUSED.items()}
    texts["12 tune constants, too much shared memory"] = with_tune_constants(12)
    texts["a syntax error after 380,000 tokens"] = with_lines(35_000) + ")"
    print("Refusals")
    for case, text in texts.items():
        (path := folder / "refused.tmpl").write_text(text)
        seconds, memory = once([*GPUSHADE, "compile", path], expected_status=1)
        print(f"  {case:<44}{seconds * 1e3:9.0f} ms{memory:15.0f} MiB")


if __name__ == "__main__":
    cases = {case.__name__: case for case in (one_file, many_files, growth, refusals)}
    with tempfile.TemporaryDirectory() as temporary:
        os.chdir(temporary)  # where glslc writes
        for name in sys.argv[1:] or cases:
            cases[name](Path(temporary))
