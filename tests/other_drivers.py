"""Runs a plan on ANGLE or Oclgrind, through its C header, since the runtime opens neither."""

import os
import subprocess
from pathlib import Path

import numpy as np
from conftest import ROOT

import shaderc_tool as gs

APPS = Path(__file__).with_name("apps")
ANGLE = Path(os.environ.get("GPUSHADE_ANGLE", ROOT / ".venv" / "angle"))
LINKING = {"gles": ["-lEGL", "-lGLESv2"], "opencl": ["-DOPENCL", "-lOpenCL"]}
OCLGRIND = ["oclgrind", "--data-races", "--check-api", "--local-mem-size", "49152"]
# It misreads some of what its own optimiser makes of comparisons, and then reports false findings.
OCLGRIND += ["--build-options", "-cl-opt-disable"]


def angle_environment():
    """ANGLE on the system's Vulkan. SwiftShader takes minutes to compile a shader with many branches."""
    assert (ANGLE / "libEGL.so.1").exists(), "ANGLE is missing: run `make test-phones`"
    return os.environ | {
        "LD_LIBRARY_PATH": str(ANGLE),
        "ANGLE_DEFAULT_PLATFORM": "vulkan",
        # The validation layers would print ANGLE's own mistakes among the app's results.
        "VK_INSTANCE_LAYERS": "",
    }


def run_in_app(folder, plan, inputs, sizes, blank_outputs):
    """The outputs, and what the driver complained of. `sizes` are the parameters not baked in."""
    (folder / "k.h").write_text(gs.header(plan, "k"))
    app = folder / "app"
    source = APPS / "run_once.c"
    subprocess.run(
        ["gcc", "-w", "-I", folder, source, "-o", app, *LINKING[plan.target]], check=True
    )
    command = [app, *(str(part) for pair in sizes.items() for part in pair)]
    environment = None
    if plan.target == "opencl":
        command = [*OCLGRIND, *command]
    else:
        environment = angle_environment()
    given = [inputs[o.name].tobytes() for o in plan.objects if o.name in inputs]
    stream = b"".join(data + bytes(-len(data) % 4) for data in given)
    result = subprocess.run(
        command, input=stream, env=environment, capture_output=True, timeout=120
    )
    complaints = result.stderr.decode()
    assert result.returncode == 0, complaints
    outputs, offset = {}, 0
    for name in (o.name for o in plan.objects if o.name in blank_outputs):
        blank = blank_outputs[name]
        cells = np.frombuffer(result.stdout, blank.dtype, blank.size, offset)
        outputs[name] = cells.reshape(blank.shape)
        offset += blank.nbytes + -blank.nbytes % 4
    return outputs, complaints
