"""A pipeline of calls beside the same kernels pasted into one file.

python benchmarks/calls.py [DEVICE]
"""

import sys

import numpy as np
from rivals import race

import shaderc_tool as gs

OBJECTS = """param int W; param int H;
in vec4 src[W, H]; temp vec4 soft[W, H]; temp vec4 softer[W, H]; out vec4 dst[W, H];
"""
DIFFERENCE = "kernel detail[W, H] { $dst[gid.xy] = $soft[gid.xy]$ - $softer[gid.xy]$$; }"
BLURS = [("src", "soft", 1.0, 3), ("soft", "softer", 2.0, 6)]
CALL = "blur(src = {0}, dst = {1}, sigma = {2}, radius = {3});\n"
# One of the two kernels of examples/blur.tmpl.
KERNEL = """kernel blur_{1}[W, H] {{
  vec4 sum = vec4(0.0);
  float total = 0.0;
  for (int i = -{3}; i <= {3}; ++i) {{
    float weight = exp(-0.5 * float(i * i) / ({2} * {2}));
    sum += weight * ${0}[{index}]$;
    total += weight;
  }}
  ${1}[gid.xy] = sum / total$;
}}
"""


def pasted_blur(src, dst, *settings):
    rows = f"{dst}_rows"
    return (
        f"temp vec4 {rows}[W, H];\n"
        + KERNEL.format(src, rows, *settings, index="clamp(gid.x + i, 0, W - 1), gid.y")
        + KERNEL.format(rows, dst, *settings, index="gid.x, clamp(gid.y + i, 0, H - 1)")
    )


def main(selector="auto"):
    device, rng = gs.open_device(selector), np.random.default_rng(0)
    print(device)
    pasted = "".join(pasted_blur(*blur) for blur in BLURS)
    called = "".join(CALL.format(*blur) for blur in BLURS)
    programs = {
        "pasted": gs.loads(OBJECTS + pasted + DIFFERENCE),
        "called": gs.loads("import <blur>;\n" + OBJECTS + called + DIFFERENCE),
    }
    for w, h in (64, 48), (640, 480), (1920, 1080):
        src = rng.random((h, w, 4), np.float32)
        race(device, f"{w}×{h}, sizes as uniforms", programs, src, {})
        race(device, f"{w}×{h}, sizes baked in", programs, src, {}, inline=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
