"""Resizing by texture() beside the hand-written example, and texture() by storage.

python benchmarks/resizing.py [DEVICE]
"""

import sys

import numpy as np
from rivals import race
from timing import EXAMPLES

import shaderc_tool as gs

# The source's width, height and slices, and the result's width and height.
FOR_GPUS = [
    (256, 256, 16, 512, 512),
    (1920, 1080, 1, 3840, 2160),
    (3840, 2160, 1, 1920, 1080),
    (1920, 1080, 1, 1280, 720),
    (1920, 1080, 1, 224, 224),
]
FOR_SOFTWARE = [(640, 360, 1, 1280, 720), (1280, 720, 1, 480, 270)]
PICTURE = """param int W; param int H; param int new_w; param int new_h;
in %s %s src[W, H]; out unorm8vec4 dst[new_w, new_h];
kernel k[new_w, new_h] { $dst[gid.xy] = texture($src$, (vec2(gid.xy) + 0.5) / vec2(new_w, new_h))$; }"""


def main(selector="auto"):
    device, rng = gs.open_device(selector), np.random.default_rng(0)
    print(device)
    filtered = (EXAMPLES / "resize_filtered.tmpl").read_text()
    examples = {
        "by hand": gs.load(EXAMPLES / "resize_bilinear.tmpl"),
        "texture()": gs.loads(filtered),
        "of a buffer": gs.loads(filtered.replace("in  texture", "in  buffer")),
    }
    for w, h, s, new_w, new_h in FOR_SOFTWARE if device.profile.vendor == "software" else FOR_GPUS:
        title, params = f"{w}×{h}×{s} to {new_w}×{new_h}", {"new_w": new_w, "new_h": new_h}
        src = rng.random((s, h, w, 4), np.float32)
        race(device, f"{title}, fp32", examples, src, params)
        race(device, f"{title}, --half", examples, src, params, half=True)
        for element in ("unorm8vec4", "vec4") if s == 1 else ():
            stored = {each: gs.loads(PICTURE % (each, element)) for each in ("buffer", "texture")}
            race(device, f"{title}, {element}", stored, src[0], params)


if __name__ == "__main__":
    main(*sys.argv[1:])
