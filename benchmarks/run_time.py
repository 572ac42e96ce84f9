"""`gpushade run` beside a hand-written moderngl script: time, and peak memory of the process."""

import filecmp
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import GPUSHADE, compare

KERNEL = """param int W; param int H;
in vec4 src[W, H]; out vec4 dst[W, H];
kernel brighten[W, H] { $dst[gid.xy] = $src[gid.xy]$ * 2.0 + 0.5$; }"""

MAKE_INPUT = """import sys, numpy as np
np.save(sys.argv[1], np.random.default_rng(0).random({}, np.float32))"""

BY_HAND = '''import sys, moderngl, numpy as np
src = np.load(sys.argv[1])
height, width, _ = src.shape
context = moderngl.create_context(standalone=True, backend="egl", require=430)
shader = context.compute_shader(f"""#version 430
layout(local_size_x = 16, local_size_y = 8) in;
layout(std430, binding = 0) readonly buffer A {{ vec4 src[]; }};
layout(std430, binding = 1) writeonly buffer B {{ vec4 dst[]; }};
void main() {{
  uvec2 p = gl_GlobalInvocationID.xy;
  uint i = p.x + {width}u * p.y;
  if (p.x < {width}u && p.y < {height}u) dst[i] = src[i] * 2.0 + 0.5;
}}""")
a, b = context.buffer(src), context.buffer(reserve=src.nbytes)
a.bind_to_storage_buffer(0)
b.bind_to_storage_buffer(1)
shader.run((width + 15) // 16, (height + 7) // 8)
context.memory_barrier()
np.save(sys.argv[2], np.frombuffer(b.read(), np.float32).reshape(src.shape))
'''

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        kernel, src, theirs, ours = (
            Path(temporary, name) for name in ("k.tmpl", "src.npy", "a.npy", "b.npy")
        )
        kernel.write_text(KERNEL)
        for shape in (4096, 4096, 4), (2160, 3840, 4), (48, 64, 4):
            # In other processes, since a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, "-c", MAKE_INPUT.format(shape), src], check=True)
            run = [*GPUSHADE, "run", kernel, "-i", f"src={src}", "-o", f"dst={ours}"]
            commands = {
                "moderngl by hand": [sys.executable, "-c", BY_HAND, src, theirs],
                "gpushade run": run,
                "the same kernel again": run,
                "again, with --device gl": [*run, "--device", "gl"],
            }
            compare(f"{shape} float32, {src.stat().st_size >> 20} MiB an array", commands, rounds=5)
            assert filecmp.cmp(ours, theirs, shallow=False)
