"""What is particular to OpenCL. The execution tests run on both APIs, through the `device` fixture."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import shaderc_tool as gs
from shaderc_tool.targets.opencl import dialect


def test_atomics_on_buffers_and_shared_variables(run):
    text = """out int o[8] = 12; out uvec2 pair[1] = 0; shared uint total;
    void add() { atomicAdd(total, 2u); }
    kernel k[8] workgroup(8) {
      if (gid.x == 0) total = 0u;
      barrier(); add(); memoryBarrierShared(); groupMemoryBarrier(); barrier();
      atomicAdd($o[0]$, gid.x); atomicMin($o[1]$, -gid.x); atomicMax($o[2]$, int(total)); atomicAnd($o[3]$, 6);
      atomicOr($o[4]$, 3); atomicXor($o[5]$, 1 << gid.x); atomicExchange($o[6]$, 5); atomicCompSwap($o[7]$, 12, 9);
      atomicAdd($pair[0].y$, 1u);
    }"""
    result = run(text)
    assert (result["o"].tolist(), result["pair"].tolist()) == (
        [40, -7, 16, 4, 15, 243, 5, 9],
        [[0, 8]],
    )


def test_arguments_are_copied_in_and_out_and_values_compare_whole(run):
    text = """struct S { float local[2]; mat2 global; }; const S C = S(float[](1.0, 2.0), mat2(3.0));
    param ivec2 size = ivec2(2, 3); param int dims[1] = int[](2); out int constant[dims[0], size.y]; int g = 1; const float M_PI = 3.0;
    void f(inout int a, int b, out int c) { a += 10; c = a + b + g; }
    float[2] swapped(float v[2]) { float half2 = v[0]; v[0] = v[1]; v[1] = half2; return v; }
    kernel k[1] {
      S s = C; ivec2 v = ivec2(0); int x = 2;
      f(g, g, v.y); f(x, x, v.x);
      $constant[0, 0] = v.y$; $constant[1, 0] = v.x$; $constant[0, 1] = int(swapped(s.local)[0] + s.local[0] * M_PI)$;
      $constant[1, 1] = int(s == C)$; s.global[1].x = 1.0; $constant[0, 2] = int(s != C)$; $constant[1, 2] = g$;
    }"""
    assert run(text, optimize=0)["constant"].ravel().tolist() == [13, 25, 5, 1, 1, 11]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "kernel k[1] {\n  double d = 1.0lf; $o[0] = float(d)$; }",
            "2:3: error: GLSL ES has no doubles",
        ),
        (
            "\n#extension GL_EXT_foo : enable\nkernel k[1] {}",
            "2:2: error: OpenCL C has none of GLSL's extensions",
        ),
        (
            "kernel k[1] {\n  $o[0] = noise1(1.0)$; }",
            "2:11: error: GLSL ES has no noise1()",
        ),
    ],
)
def test_what_cannot_be_translated_is_an_error_at_the_users_line(text, message):
    with pytest.raises(gs.CompileError, match=re.escape(message)):
        gs.compile(gs.loads("out float o[1]; " + text), target="opencl", optimize=0, validate=False)


def test_the_drivers_errors_are_at_the_users_line(cl, monkeypatch):
    monkeypatch.setitem(dialect.FUNCTIONS, "cross", "undeclared_name")
    with pytest.raises(gs.CompileError, match=r"^kernel\.tmpl:2:.*\[the driver\]"):
        cl.run(
            gs.loads("out vec3 o[1]; kernel k[1] {\n  $o[0] = cross(vec3(gid), vec3(1))$; }"),
            validate=False,
        )


@pytest.mark.parametrize(
    ("device_name", "layers", "storage"),
    [
        ("Adreno (TM) 530", 1, "buffer"),
        ("Adreno (TM) 530", 2, "texture"),
        ("Adreno (TM) 640", 1, "texture"),
    ],
)
def test_one_layer_arrays_are_avoided_where_they_fail(device_name, layers, storage):
    program = gs.loads(f"in texture vec4 a[4, 4, {layers}]; kernel k[1] {{}}")
    assert (
        gs.compile(program, target="opencl", device=device_name, validate=False)
        .resources[0]
        .storage
        == storage
    )


def test_groups_respect_the_compiled_kernels_limit(cl, monkeypatch):
    monkeypatch.setattr(cl.driver, "group_limit", lambda shader: 16)
    text = "out int o[99, 9]; kernel k[99, 9] {} {{ $o[gid.xy] = 7$; }}"
    prepared = cl.prepare(gs.loads(text.format("")))
    assert np.prod(prepared.plan[0].workgroup) == 16
    assert (prepared.run({})["o"] == 7).all()
    with pytest.raises(
        gs.LimitError,
        match="is 32, over the limit of 16: max_invocations from the driver, for this kernel",
    ):
        cl.prepare(gs.loads(text.format("workgroup(32)")))


def test_the_largest_group_runs_with_shared_memory(cl, rng):
    group = min(1024, cl.profile.limit("max_invocations"))
    program = gs.loads(
        f"""in float a[{group}]; out float b[{group}]; shared float staged[{group}];
        kernel reverse[{group}] workgroup({group}) {{
          staged[gid.x] = $a[gid.x]$;
          barrier();
          $b[gid.x] = staged[{group - 1} - gid.x]$;
        }}"""
    )
    a = rng.random(group, np.float32)
    assert (cl.run(program, {"a": a})["b"] == a[::-1]).all()


@pytest.mark.parametrize(
    ("name", "is_asked"),
    [("NVIDIA H100 80GB HBM3", False), ("NVIDIA GeForce RTX 4070", False), ("Mali-G76", True)],
)
def test_a_kernels_group_limit_is_asked_where_it_is_true(cl, monkeypatch, name, is_asked):
    shader = cl.prepare(gs.loads("out int o[9]; kernel k[9] { $o[gid.x] = 7$; }")).plan[0]
    monkeypatch.setattr(cl.driver, "profile", gs.profile(name, "opencl"))
    assert (cl.driver.group_limit(shader) is not None) == is_asked


def test_commands(cli, folder, cl, examples):
    assert f"{cl.name}  {cl.profile.renderer}" in cli("devices").stdout
    (folder / "cl.json").write_text(saved := cli("profile", "cl", "--json").stdout)
    assert "rgba32f" in json.loads(saved)["image_formats"]
    assert json.loads(saved)["platform"].startswith("OpenCL")
    assert "__kernel" in cli("compile", examples / "sobel.tmpl", "--device", "cl.json").stdout
    cli("compile", examples / "sobel.tmpl", "-o", "sobel.cl")
    assert cl.profile.renderer in cli("run", examples / "sobel.tmpl", "--target", "opencl").stderr
    assert "(all)" in cli("bench", examples / "sobel.tmpl", "--device", "cl", "-p", "W=64").stdout


@pytest.mark.parametrize(
    ("broken", "expected"), [("__EGL_VENDOR_LIBRARY_FILENAMES", "cl:"), ("OCL_ICD_VENDORS", "gl:")]
)
def test_auto_survives_either_api_being_absent(monkeypatch, broken, expected):
    monkeypatch.setenv(broken, "/nonexistent")
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    script = "import sys; sys.modules.update(vulkan=None, wgpu=None)\n"
    script += "import shaderc_tool as gs; print(gs.open_device().name, *gs.list_devices())"
    assert all(
        name.startswith(expected)
        for name in subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )


def test_the_header_runs_from_c(cli, folder, cl, examples, rng):
    cli("compile", examples / "consumer/enhance.tmpl", "--target", "opencl", "-o", "enhance.h")
    (folder / "main.c").write_text("""#define CL_TARGET_OPENCL_VERSION 120
    #include <CL/cl.h>
    #include <stdio.h>
    #include "enhance.h"
    int main(void) {
      static char src[7 * 5 * 4], dst[7 * 5 * 8];
      cl_platform_id platform; cl_device_id device; gpushade_cl cl;
      enhance_params p = enhance_defaults();
      p.W = 7, p.H = 5, p.tint[3] = 0.25f;
      if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
      cl_command_queue queue = clCreateCommandQueue(clCreateContext(NULL, 1, &device, NULL, NULL, NULL), device, 0, NULL);
      if (!fread(src, sizeof src, 1, stdin) || gpushade_cl_create(&cl, enhance_pipeline(), &p, queue)) return 2;
      if (gpushade_cl_upload(&cl, enhance_OBJECT_src, src) || gpushade_cl_run(&cl, &p)) return 3;
      if (gpushade_cl_download(&cl, enhance_OBJECT_dst, dst)) return 4;
      gpushade_cl_destroy(&cl);
      return !fwrite(dst, sizeof dst, 1, stdout);
    }\n""")
    subprocess.run(
        ["gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "main.c", "-lOpenCL"], check=True
    )
    src = rng.integers(0, 256, (5, 7, 4), np.uint8)
    expected = cl.run(
        gs.load(examples / "consumer/enhance.tmpl"),
        {"src": src},
        {"tint": [1, 0, 0, 0.25, 1, 0, 0, 0, 1]},
    )
    assert subprocess.check_output("./a.out", input=src.tobytes()) == expected["dst"].tobytes()
