"""Installed outside the checkout, the package finds its grammar, templates and tables."""

import os
import shutil
import subprocess
import sys

import pytest


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("origin", ["sdist", "git"])
def test_an_installed_copy_compiles_and_runs(tmp_path, examples, origin):
    project, site = examples.parent, tmp_path / "site"
    if origin == "sdist":
        # By default `build` makes the wheel from the sdist.
        call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, project)
        (source,) = tmp_path.glob("*.whl")
    else:
        clone = tmp_path / "clone"
        ignored = shutil.ignore_patterns(".*", "__pycache__", "build", "scratch")
        shutil.copytree(project, clone, ignore=ignored)
        for command in ("init", "add .", "-c user.name=a -c user.email=a@example.org commit -m a"):
            call("git", *command.split(), cwd=clone)
        source = f"git+{clone.as_uri()}"
    call(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
        source,
    )
    library = {path.name for path in (site / "shaderc_tool" / "library").iterdir()}
    assert library == {path.name for path in examples.glob("*.tmpl")}

    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in call(
        sys.executable, "-c", "import shaderc_tool as gs; print(gs.__file__)", **options
    )
    (tmp_path / "k.tmpl").write_text(
        "import <blur>; in vec4 a[8, 8]; out vec4 b[8, 8]; blur(src = a, dst = b);"
    )
    assert "void main()" in call(site / "bin" / "gpushade", "compile", "k.tmpl", **options)
    assert "dst = " in call(site / "bin" / "gpushade", "run", examples / "sobel.tmpl", **options)
