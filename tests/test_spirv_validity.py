"""What we ship passes a recent spirv-val, whichever glslang made it.

The recent validation layers also run spirv-val on every shader of the tests marked `vk`.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

pytestmark = pytest.mark.recent

KERNELS = {
    folder: [path for path in sorted((ROOT / folder).glob("*.tmpl")) if path.stem != "resnet18"]
    for folder in ("examples", "benchmarks/plain")
}


def without_recent_programs():
    recent = str(Path(shutil.which("spirv-val")).parent)
    return os.pathsep.join(folder for folder in os.get_exec_path() if folder != recent)


@pytest.mark.parametrize("glslang", ["system", "recent"])
@pytest.mark.parametrize("precision", ["fp32", "half-mediump"])
@pytest.mark.parametrize(
    ("kernels", "flags"),
    [
        ("examples", ["--device", "Adreno 640", "--storage", "auto", "--samplers"]),
        ("benchmarks/plain", ["--device", "NVIDIA H100", "--inline"]),
        ("benchmarks/plain", ["--device", "vk"]),
    ],
    ids=["Adreno", "H100", "live"],
)
def test_shipped_shaders(recent_vk, tmp_path, kernels, flags, precision, glslang):
    command = [sys.executable, "-m", "shaderc_tool", "compile", *KERNELS[kernels], *flags]
    command += ["--target", "vulkan", "--vary", f"precision={precision}", "-o", f"{tmp_path}/"]
    environment = os.environ | ({"PATH": without_recent_programs()} if glslang == "system" else {})
    subprocess.run(command, env=environment, check=True)
    manifests = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert len(manifests) == len(KERNELS[kernels])
    for manifest in manifests:
        api = manifest["requires"]["api"].lower().replace(" ", "")
        assert api == "vulkan1.0" or "vk" in flags
        for name in {dispatch["spirv"] for dispatch in manifest["dispatches"]}:
            subprocess.run(["spirv-val", "--target-env", api, tmp_path / name], check=True)
