"""Another project's view: headers, make and CMake, in a copy outside the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from other_drivers import angle_environment

import shaderc_tool as gs
from shaderc_tool import resources

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Wshadow", "-Werror"]


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, **options)
    assert result.returncode == 0, result.stderr.decode() + result.stdout.decode()
    return result


@pytest.fixture
def project(folder, examples, monkeypatch):
    shutil.copytree(examples / "consumer", folder, dirs_exist_ok=True)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for inherited in ("MAKEFLAGS", "MAKELEVEL"):
        monkeypatch.delenv(inherited, raising=False)
    return folder


def check_results(device, src, printed):
    expected = device.run(
        gs.load("enhance.tmpl"), {"src": src}, {"tint": [1, 0, 0, 0.25, 1, 0, 0, 0, 1]}
    )
    dst = np.frombuffer(printed[:-64], np.float16).reshape(src.shape)
    np.testing.assert_allclose(dst, expected["dst"], 4e-3)
    np.testing.assert_allclose(np.frombuffer(printed[-64:], np.uint32), expected["levels"], atol=9)


@pytest.mark.parametrize(
    "builds",
    [
        [["make", "-j8"]],
        [["make", "GPUSHADE_FLAGS=--storage texture --samplers -O0 --device 'Adreno (TM) 640'"]],
        [["cmake", "-B", "build"], ["cmake", "--build", "build"]],
    ],
)
@pytest.mark.parametrize("driver", ["Mesa", pytest.param("ANGLE", marks=pytest.mark.phones)])
def test_an_es_app_gets_the_runners_results(project, gl, rng, builds, driver):
    for command in builds:
        call(*command)
    src = rng.integers(0, 256, (37, 53, 4), np.uint8)
    environment = angle_environment() if driver == "ANGLE" else None
    result = call("build/enhance", "53", "37", input=src.tobytes(), env=environment)
    assert result.stderr.startswith(b"OpenGL ES 3.")
    assert (b"ANGLE" in result.stderr) == (driver == "ANGLE")
    check_results(gl, src, result.stdout)
    refused = subprocess.run(["build/enhance", "99999", "1"], capture_output=True, env=environment)
    assert b"out of range: the width of the texture 'src'" in refused.stderr


@pytest.mark.parametrize(
    "builds",
    [
        [["make", "VULKAN=1"]],
        [["cmake", "-B", "build", "-DVULKAN=ON"], ["cmake", "--build", "build"]],
    ],
)
def test_a_vulkan_app_gets_the_runners_results(project, vk, rng, builds):
    """The validation layers would print to standard output."""
    for command in builds:
        call(*command)
    src = rng.integers(0, 256, (37, 53, 4), np.uint8)
    check_results(vk, src, call("build/enhance", "53", "37", input=src.tobytes()).stdout)


def test_make_rebuilds_exactly_when_it_must(project):
    def rebuilds():
        time.sleep(0.02)  # file times are coarse
        return b"gpushade compile" in call("make", "build/enhance.h").stdout

    source, odd = project / "enhance.tmpl", project / "a b#c$d%e:f.glsl"
    original = source.read_text()
    odd.write_text("// unused\n")
    source.write_text(f'#include "{odd.name}"\n{original}')
    assert [rebuilds(), rebuilds()] == [True, False]
    (project / "enhance.tune.json").write_text('{"format": 1, "results": []}')
    assert [rebuilds(), rebuilds()] == [True, False]
    for path in (odd, project / "tone.glsl", project / "enhance.tune.json"):
        path.touch()
        assert [rebuilds(), rebuilds()] == [True, False]
    source.write_text(original)
    odd.unlink()
    (project / "enhance.tune.json").unlink()
    assert [rebuilds(), rebuilds()] == [True, False]


def test_make_rebuilds_when_the_flags_change(project):
    def rebuilt(*arguments):
        printed = call("make", "build/enhance.h", "build/enhance.json", *arguments).stdout.decode()
        return re.findall(r"-o 'build/enhance(\.\w+)'", printed)

    odd = "GPUSHADE_FLAGS=--half -DX='a,  b%' --device 'Adreno (TM) 640'"
    assert rebuilt() == [".h", ".json"]
    assert [rebuilt(odd), rebuilt(odd), rebuilt(odd, "-q")] == [[".h", ".json"], [], []]
    with (project / "Makefile").open("a") as makefile:
        makefile.write(f"{odd}\nbuild/enhance.h: GPUSHADE_FLAGS = -O0\n")
    assert [rebuilt(), rebuilt()] == [[".h"], []]


@pytest.mark.parametrize("name", ["new user", "v[1] #2 $é"])
def test_make_finds_its_fragment_in_any_folder(project, cli, monkeypatch, name):
    shutil.copytree(resources.INTEGRATION, project / name)
    monkeypatch.setattr(resources, "INTEGRATION", project / name)
    (project / "printed").write_text(cli("paths", "make").stdout)
    (project / "Makefile").write_text("include $(shell cat printed)\n")
    assert b"gpushade compile" in call("make", "-n", "build/enhance.h").stdout


def test_parallel_builds_with_a_cold_cache_or_no_home(project, monkeypatch):
    for number in range(4):
        shutil.copy("enhance.tmpl", f"k{number}.tmpl")
    monkeypatch.setenv("XDG_CACHE_HOME", str(project / "cache"))
    call("make", "-j8", *(f"build/k{number}.json" for number in range(4)))
    monkeypatch.setenv("XDG_CACHE_HOME", "/proc/none")
    call("make", "build/enhance.json")
    assert len({path.read_text() for path in project.glob("build/*.finish.comp")}) == 1


@pytest.mark.parametrize("compiler", [["gcc", "-std=c99"], ["g++", "-std=c++11", "-x", "c++"]])
def test_headers_of_any_name_share_a_translation_unit(cli, folder, examples, compiler):
    awkward = """param int class = 3; param uvec2 new = uvec2(4, 5); param float errno = 1.0 / 0.0; param int dims[2];
    out uint8_t int_[max(class, int(new.y)) * dims[class - 2], 2]; kernel k[1] { $int_[0] = uint(errno)$; }"""
    names = ["a-b", "a_b", "1 'é*?", "gpushade"]
    cli("compile", "-", "-o", "awkward.h", stdin=awkward)
    cli("compile", "-", "-o", f"{names[0]}.h", stdin="kernel k[1] {}")
    cli(
        "compile",
        Path(__file__).parent / "data/sum_in_passes.tmpl",
        "-o",
        f"{names[1]}.h",
        "--target",
        "vulkan",
    )
    for name in names[2:]:
        cli("compile", examples / "sobel.tmpl", "-o", f"{name}.h", "--storage", "texture")
    includes = "".join(f'#include "{name}.h"\n' for name in ["awkward", *names, "awkward"])
    (folder / "main.c").write_text(f"""#include <GLES3/gl31.h>\n{includes}
    int main(void) {{
      awkward_params p = awkward_defaults();
      a_b_params q = a_b_defaults();
      uint32_t groups[3];
      printf("%s\\n", awkward_check(&p));
      p.dims[1] = 7;
      q.N = 1 << 24;
      a_b_groups(&q, a_b_DISPATCH_shrink, 1, groups);
      printf("%d %d %d %u", !awkward_check(&p), (int)gpushade_bytes(awkward_pipeline(), &p, 0), a_b_rounds(&q, 1), groups[0]);
      return a_b_pipeline()->dispatches[0].spirv[0] != 0x07230203;
    }}\n""")
    call(*compiler, *STRICT, "main.c", "-o", "main")
    assert call("./main").stdout.decode() == "the width of 'int_'\n1 72 5 32"


def test_init_writes_a_kernel_that_runs(cli, folder):
    cli("init")
    assert "dst (480, 640, 4)" in cli("run").stderr
    for advised in re.findall("`gpushade (.*?)`", cli("init", "my kernel").stderr):
        cli(*shlex.split(advised))
    assert "exists already" in cli("init", status=1).stderr
