"""`gpushade compile` beside `glslc` on the shaders that it generates."""

import subprocess
import tempfile
from pathlib import Path

from timing import GPUSHADE, compare

KERNEL = Path(__file__).with_name("camera60.tmpl")


def one_file(folder):
    ours = [*GPUSHADE, "compile", KERNEL, "-o", folder / "one.comp"]
    subprocess.run(ours, check=True)
    glslc = ["glslc", "--target-env=opengl", "-fauto-map-locations"]
    theirs = [*glslc, folder / "one.comp", "-o", folder / "one.spv"]
    compare("One 60-line kernel", {"glslc": theirs, "gpushade compile": ours}, rounds=21)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        one_file(Path(temporary))
