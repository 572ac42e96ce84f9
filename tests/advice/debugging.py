"""Files of many arrays, weights files, `printf` and `assert`."""

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

import shaderc_tool as gs
from advice.case import COPY, code, command

ONES = np.ones(8, np.float32)


def npz(**arrays):
    return lambda path: np.savez(path, **arrays)


def safetensors(dtype):
    return lambda path: save_file({"a": ONES.astype(dtype)}, path)


def packed(**options):
    return lambda path: path.write_bytes(gs.pack(gs.loads(COPY), {"a": ONES}, **options))


# fmt: off
CASES = [
    code("make it an argument by itself", 'assert(gid.x < 8« &&→,» "too far");'),
    code("move it into a kernel", "«→assert(gid.x < 8);»", "«assert(true);→»"),
    command("save it again", "run k.tmpl -i «cut→k».npz", {"cut.npz": "PK"}, npz=npz(a=ONES)),
    command("save it as F32", "run k.tmpl -i «f8→k».safetensors", {"f8.safetensors": safetensors(ml_dtypes.float8_e4m3fn)}, safetensors=safetensors(ml_dtypes.bfloat16)),
    command("choose one with -i a=PATH", "run k.tmpl -i k.npz -i «→a=»j.npz", {"j.npz": npz(a=ONES)}, npz=npz(a=ONES)),
    command("name the object of raw bytes", "run k.tmpl -i «→a=»k.bin", bin="0" * 32),
    command("pack it again", "run k.tmpl -i «half→k».bin", {"half.bin": packed(half=True)}, bin=packed()),
    code("write assert(i < N)", "assert(«→gid.x < 8»);"),
    code('write printf("%f", x)', 'printf(«→"%f", »1.0);'),
    code("two backslashes for one", 'printf("«\\x41→A→\\\\x41»");'),
    code("%% for a percent sign", 'printf("5«%→%%»");'),
    code("give one value for each field", 'printf("%d"«→, 1»);'),
    code("pass scalars or vectors", 'printf("%f", mat2(1.0)«→[0]»);'),
    code("show it with %u", 'printf("%«f→u»", 1u);'),
    code('end it with " on its line', 'printf("a«→"»);'),
    command("print from fewer invocations", "run k.tmpl --check", tmpl='kernel k[300] { «→if (gid.x == 7)» printf("a"); }'),
]
