"""The target `metal`. Its shaders run on the CPU, from the manifest alone; see metal_host.py."""

import json
import re

import metal_generator
import metal_host
import numpy as np
import operations
import pytest

import shaderc_tool as gs
from shaderc_tool.data import host
from shaderc_tool.data.format import formats_of

EXAMPLES = sorted(path.stem for path in operations.EXAMPLES.glob("*.tmpl"))
M2 = "Apple M2"


def compare(vk, text, inputs=None, params=None, tolerance=1e-5, **options):
    """With what `run` gives. Inputs are random unless given."""
    program = gs.loads(text) if isinstance(text, str) else text
    plan = gs.compile(program, target="metal", params=params, **options)
    inputs = inputs or host.random_inputs(plan.objects, formats_of(plan))
    expected = vk.run(program, inputs, params, validate=False, half=options.get("half"))
    actual = metal_host.results(plan, inputs)
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        for field in array.dtype.names or [...]:
            got, due = (np.asarray(each[field], float) for each in (actual[name], array))
            is_float = array[field].dtype.kind == "f"
            margin = tolerance * np.abs(due[np.isfinite(due)]).max(initial=1) if is_float else 0
            margin += array.dtype == np.uint8 and tolerance > 1e-4  # a rounded unorm8
            np.testing.assert_allclose(got, due, 0, margin, err_msg=f"{name} {field}")
    return plan


def refusal(text, **options):
    with pytest.raises(gs.CompileError) as caught:
        gs.compile(gs.loads(text), target="metal", **options)
    return str(caught.value)


def test_barriers_atomics_and_a_grid_from_the_device(vk, rng):
    text = """in int a[100]; out int count[1] = 0; out uint top[4] = 0; inout int x[100]; temp int y[100];
    shared int board[32]; shared int found;
    kernel tally[100] workgroup(32) {
      int i = int(gl_LocalInvocationIndex);
      if (i == 0) { found = 0; memoryBarrierShared(); }
      board[i] = gid.x < 100 ? $a[gid.x]$ : 0;
      memoryBarrierBuffer(); barrier();
      if (board[31 - i] > 50) atomicAdd(found, 1);
      atomicMax($top[gid.x / 32]$, uint(board[i]));
      barrier();
      if (i == 0) atomicAdd($count[0]$, found);
    }
    kernel copy[100] { $y[gid.x] = $x[gid.x]$$; }
    repeat (3) {
      kernel step[min($count[0]$, 100)] { $y[gid.x] = $x[gid.x]$ * 1103515245 + $iteration$$; }
      swap(x, y);
    }"""
    plan = compare(vk, text, {name: rng.integers(0, 99, 100) for name in "ax"})
    assert plan[-1].indirect
    # A fence by itself would be a barrier in a branch, or would replace the barrier after it.
    barriers = re.findall(r"threadgroup_barrier\((.*)\)", plan[0].source)
    assert barriers == ["mem_flags::mem_threadgroup"] * 2


def test_parameters_and_textures_are_where_the_manifest_says(vk):
    text = """struct Light { vec3 colour; int kind; };
    param bool on = true; param vec3 v = vec3(1, 2, 3); param float unused = 0.0; param uint u = 4u;
    param mat2 m = mat2(5, 6, 7, 8); param vec2 list[] = vec2[](vec2(1), vec2(2, 3)); param float last = 9.0;
    param Light light = Light(vec3(0.5), 7);
    in float idle[1]; in texture i16vec4 a[3, 2, 2]; out texture f16vec4 b[3]; inout texture vec4 both[3];
    in texture unorm8vec4 photo[4, 4] wrap(repeat); out uint8_t c[5] = 9; inout Light lights[3];
    kernel k[3] {
      $b[gid.x] = vec2(v[gid.x] * m[1][0], list[1].y + (on ? float(u) : last)).xyxy$;
      $both[gid.x] += texture($photo$, vec2(gid.x, 0.375))$;
      $c[gid.x] = uint($a[gid.x, 1, 1].w$ + light.kind)$;
      $lights[gid.x].colour *= light.colour$;
    }"""
    manifest = gs.manifest(compare(vk, text, tolerance=2e-3))
    (dispatch,), (block,) = manifest["dispatches"], manifest["parameter_blocks"]
    textures, buffers = {"photo": 0, "a": 1, "b": 2}, {"both": 1, "c": 2, "lights": 3}
    assert dispatch["bindings"] == textures | buffers
    assert (block["binding"], block["bytes"] % 16) == (0, 0)


def test_whole_arrays_and_booleans_in_shared_memory_and_parameters(vk):
    text = """struct Row { int cells[2]; bvec2 is_set; bool more[1]; };
    const Row FIRST = Row(int[](0, 0), bvec2(true), bool[](true));
    param float taps[2] = float[](0.5, 2.5); in int a[4]; out ivec4 o[4];
    shared Row row; shared int square[2][2]; shared bool odd[4]; shared bvec3 signs[4];
    Row flipped(Row r) { r.is_set.y = !r.more[0]; return r; }
    int gl(int pair[2]) { return pair[gid.x & 1]; }
    kernel k[4] workgroup(4) {
      int given[2][2] = int[2][2](int[](1, $a[0]$), int[](3, 4));
      if (gid.x == 0) { square = given; row = flipped(Row(square[1], FIRST.is_set, FIRST.more)); }
      odd[gid.x] = gid.x % 2 == 1; signs[gid.x] = bvec3(false); signs[gid.x].y = true;
      barrier();
      bool copy[4] = odd;
      float tap = (gid.x > 0 ? taps : float[](0.0, 0.0))[gid.x & 1];
      $o[gid.x] = ivec4(gl(row.cells) + gl(square[0]), copy[3 - gid.x] && row.is_set.x && row != FIRST, signs[0][gid.x % 3], round(tap))$;
    }"""
    compare(vk, text, optimize=0)


def test_names_that_metal_has_too(vk):
    text = """param int device = 3; param int M_PI_F = 1; out float select[2]; out int params[2];
    struct array { float new; int float3; };
    float saturate(float rsqrt) { return inversesqrt(rsqrt); }
    float saturate(int thread) { float fast = 2.0, rint = 0.5; return max(fast, roundEven(rint)); }
    kernel type[2] {
      array operator = array(saturate(4.0 + float(gid.x)), device);
      $select[gid.x] = operator.new + saturate(M_PI_F)$;
      $params[gid.x] = operator.float3$;
    }"""
    compare(vk, text, optimize=0)


def test_kernels_with_like_names_have_different_functions():
    text = "out int o[2]; kernel k[1] { $o[0] = 1$; } kernel k_[1] { $o[1] = 2$; }"
    plan = gs.compile(gs.loads(text), target="metal", optimize=0)
    assert [shader.entry for shader in plan] == ["kernel_k", "kernel_k_2"]


def test_files_with_like_names_have_different_functions():
    text, names = (
        "out int o[1]; kernel k[1] { $o[0] = 1$; }",
        ["模糊", "锐化", "a-b", "a_b", "a__b"],
    )
    plans = [gs.compile(gs.loads(text, f"{name}.tmpl"), target="metal") for name in names]
    assert len({plan[0].entry for plan in plans}) == len(names)


def test_a_metal_file_implies_the_target_and_names_its_function(cli, folder):
    (folder / "3 é.tmpl").write_text(
        "out int o[70]; kernel k[70] workgroup(8, 2) { $o[gid.x] = 1$; }"
    )
    cli("compile", "3 é.tmpl", "-o", "k.metal")
    source = (folder / "k.metal").read_text()
    assert "[[max_total_threads_per_threadgroup(16)]]\nkernel void k_3_45aa_k(" in source
    assert "// Threads per threadgroup: 8, 2, 1" in source
    cli("compile", "3 é.tmpl", "-o", "k.h", "--target", "metal")
    assert "kernel void k_3_45aa_k(" in (folder / "k.h").read_text()
    assert "no device runs it" in cli("run", "--target", "metal", status=1).stderr


@pytest.mark.parametrize(
    ("statement", "needs_safe_math"),
    [
        ("x += 1.0", False),
        ("x = max(x, -1.0 / 0.0)", True),
        ("precise float y = x * x; x = y", True),
    ],
)
def test_fast_math_is_turned_off_or_refused_where_it_would_be_wrong(statement, needs_safe_math):
    text = f"inout float o[2]; kernel k[2] {{ float x = $o[gid.x]$; {statement}; $o[gid.x] = x$; }}"
    source = gs.compile(gs.loads(text), target="metal", optimize=0)[0].source
    assert "#pragma METAL fp math_mode(safe)" in source
    try:
        metal_host.compile_msl(f"#define __FAST_MATH__ 1\n{source}", "-fsyntax-only")
    except AssertionError as error:
        assert needs_safe_math, error
        assert "needs -fno-fast-math" in str(error)
    else:
        assert not needs_safe_math


@pytest.mark.parametrize(
    ("head", "statement", "message"),
    [
        ("", "$o[0] = float(sqrt(double($o[1]$)))$;", "Metal has no doubles"),
        (
            "#extension GL_EXT_shader_realtime_clock : require",
            "$o[0] = float(clockRealtime2x32EXT().x)$;",
            "Metal cannot express",
        ),
        ("#extension GL_KHR_shader_subgroup_basic : require", "subgroupNothing();", "[glslang]"),
    ],
)
def test_what_metal_lacks_is_an_error_at_the_users_line(head, statement, message):
    errors = refusal(f"{head}\ninout float o[2];\nkernel k[1] workgroup(1) {{\n{statement}\n}}")
    assert re.match(rf"\S+:4:\d+: error: .*{re.escape(message)}", errors), errors


def test_subgroups_are_among_the_requirements():
    text = """#extension GL_KHR_shader_subgroup_arithmetic : require
    out float o[64]; kernel k[64] workgroup(64) { $o[gid.x] = subgroupAdd(1.0)$; }"""
    plan = gs.compile(gs.loads(text), target="metal")
    assert "simd_sum(" in plan[0].source
    assert gs.manifest(plan)["requires"]["features"] == ["simd_groups"]


def test_without_spirv_cross(cli, monkeypatch):
    monkeypatch.setattr(
        "shutil.which", lambda name: None if "cross" in name else f"/usr/bin/{name}"
    )
    text = "out int o[1]; kernel k[1] { $o[0] = 1$; }"
    assert (
        "apt install spirv-cross"
        in cli("compile", "-", "-o", "k.metal", stdin=text, status=1).stderr
    )


@pytest.mark.parametrize(
    ("declaration", "count", "fitting", "limit"),
    [
        ("in float a#[1];", 30, None, "31, over the limit of 30: max_storage_blocks"),
        ("in texture float a#[1];", 32, "Apple A11 GPU", "32, over the limit of 31: max_images"),
    ],
)
def test_apples_tables_of_arguments(declaration, count, fitting, limit):
    names = [str(number) for number in range(count)]
    text = "".join(declaration.replace("#", name) for name in names)
    text += (
        f"out float o[1]; kernel k[1] {{ $o[0] = {'+'.join(f'$a{name}[0]$' for name in names)}$; }}"
    )
    assert limit in refusal(text, device="Apple A10 GPU", optimize=0)
    if fitting:
        assert gs.compile(gs.loads(text), target="metal", device=fitting, optimize=0)


def test_a_group_is_held_to_the_family():
    text = "out int o[1024]; kernel k[1024] workgroup(1024) { $o[gid.x] = 1$; }"
    assert re.search("over the limit of 512: .*Apple3", refusal(text, device="Apple A10X GPU"))
    assert gs.compile(gs.loads(text), target="metal", device="Apple M1 Max")


@pytest.mark.parametrize(
    ("device", "has_gles"),
    [
        ("Apple A15 GPU", False),
        ("ANGLE (Apple, ANGLE Metal Renderer: Apple M1 Pro, Unspecified Version)", False),
        ("Apple M1 (G13G B1)", True),  # under Linux
    ],
)
def test_check_refuses_opengl_for_an_apple_device(cli, folder, device, has_gles):
    (folder / "k.tmpl").write_text("out int o[1]; kernel k[1] { $o[0] = 1$; }")
    (folder / "k.comp").write_text("#version 310 es\nlayout(local_size_x = 1) in; void main() {}")
    flags = "--device", device, "--no-validate"
    for arguments in ["k.tmpl"], ["k.tmpl", "--target", "gl"], ["k.comp"]:
        report = cli("check", *arguments, *flags, "--json", status=int(not has_gles)).stdout
        found = json.loads(report)["results"][0]["diagnostics"]
        assert len(found) == (not has_gles)
    assert ("warning: " in cli("compile", "k.tmpl", *flags).stderr) != has_gles
    cli("check", "k.tmpl", "--target", "metal", *flags)


@pytest.mark.phones
def test_built_in_functions_and_matrices(vk):
    text = """in vec4 a[16]; in ivec4 n[16]; out vec4 o[16, 8]; out ivec4 p[16, 4];
    const mat2x3 WIDE = mat2x3(1, 2, 3, 4, 5, 6); const mat2 TURNS[2] = mat2[](mat2(1.0), mat2(0, 1, -1, 0)); shared mat3 common_; shared bvec2 signs[16];
    void split(vec4 v, out vec4 parts[2]) { parts[0] = modf(v, parts[1]); }
    kernel k[16] workgroup(16) {
      vec4 v = fract($a[gid.x]$) * 0.8 + 0.1, w = v.wzyx, parts[2]; ivec4 i = $n[gid.x]$ * 1234567891, e; uvec4 u = uvec4(i), c, h;
      mat3 m = mat3(3.0) + outerProduct(v.xyz, w.xyz);
      if (gid.x == 0) common_ = inverse(m);
      signs[gid.x] = lessThan(i.xy, ivec2(0));
      barrier();
      split(v * -7.0, parts);
      precise mat2x3 oblong = m * mat2x3(v, w.xy) + WIDE; v *= mat4(1.0);
      $o[gid.x, 0] = sin(v) + tan(v) + asin(v) + atan(v, -w) + sinh(v) + tanh(v) + atanh(v) + acosh(v + 1.0)$;
      $o[gid.x, 1] = pow(v, w) + exp(v) + log2(v) + inversesqrt(v) + radians(v) + degrees(w) + mod(-v, 0.3)$;
      $o[gid.x, 2] = mix(v, w, 0.3) + mix(v, w, lessThan(v, w)) + step(0.5, v) + smoothstep(0.2, 0.7, v) + sign(v - w)$;
      $o[gid.x, 3] = normalize(v) + reflect(v, w) + refract(normalize(v), normalize(w), 0.5) + faceforward(v, w, v) + distance(v.x, w.x)$;
      $o[gid.x, 4] = vec4(cross(v.xyz, w.xyz) * transpose(m) + common_ * m / 2.0 * v.xyz, determinant(mat4(m) - 1.0))$;
      $o[gid.x, 5] = vec4(TURNS[gid.x & 1] * v.xy + oblong[1].xz, signs[15 - gid.x]) + vec4(matrixCompMult(-m, m)[1], m == common_)$;
      $o[gid.x, 6] = parts[0] + parts[1] + frexp(v, e) + ldexp(v, e) + roundEven(v * 9.0) + fma(v, w, v)$;
      $o[gid.x, 7] = unpackSnorm4x8(u.x) + unpackUnorm4x8(packUnorm4x8(v)) + vec4(unpackUnorm2x16(u.y), unpackSnorm2x16(u.z))$;
      $p[gid.x, 0] = bitCount(i) + findLSB(i) + findMSB(i) + findMSB(u) + bitfieldReverse(i) + sign(i) + abs(i)$;
      $p[gid.x, 1] = bitfieldExtract(i, 3, gid.x) + bitfieldInsert(i, i.wzyx, gid.x, 5) + i % 7 + i / -9 + (i >> gid.x)$;
      $p[gid.x, 2] = ivec4(uaddCarry(u, u.yzwx, c) + c + usubBorrow(u, u.yzwx, h) + h) + ivec4(not(equal(i, e)))$;
      umulExtended(u, u, c, h); imulExtended(i, i.yzwx, i, e);
      $p[gid.x, 3] = ivec4(c ^ h) + i + e + int(i.x + 2147483647 < i.x)$;
    }"""
    compare(vk, text, tolerance=1e-4, optimize=0)


@pytest.mark.phones
@pytest.mark.parametrize(
    "options",
    [{}, {"device": M2, "half": True, "mediump": True, "storage": "texture"}],
    ids=["plain", "halves in textures"],
)
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_compiles(examples, name, options):
    if name in ("histogram", "prefix_sum", "sum"):  # too long for a texture
        options = options | {"storage": "buffer"}
    plan = gs.compile(gs.load(examples / f"{name}.tmpl"), target="metal", **options)
    for source in {shader.source for shader in plan}:
        metal_host.compile_msl(source, "-fsyntax-only")


@pytest.mark.phones
@pytest.mark.parametrize("options", [{}, {"device": M2, "half": True, "mediump": True}], ids=str)
@pytest.mark.parametrize("name", operations.OPERATIONS)
def test_the_network_operations_equal_run(vk, name, options):
    make, *_, small = operations.OPERATIONS[name]
    case = make(*small)
    shapes = {name: array.shape for name, array in case.inputs.items()}
    sizes = host.sizes_from_shapes(vk.module(case.program, vk.options()), shapes)
    compare(
        vk, case.program, case.inputs, sizes | case.params, 2e-2 if options else 2e-5, **options
    )


SMALL = {"W": 70, "H": 46, "N": 3001, "steps": 5, "new_w": 30, "new_h": 21}
OTHERS = {
    **dict.fromkeys(["blur", "sobel", "transpose", "pyramid_level", "jacobi", "camera"], SMALL),
    **dict.fromkeys(["sum", "prefix_sum", "histogram", "particles", "resize_filtered"], SMALL),
    "matmul": {"M": 70, "N": 66, "K": 129},
    "resnet18": {"W": 32, "H": 32},
    "viewfinder": SMALL | {"N": 5},
}


@pytest.mark.phones
@pytest.mark.parametrize("options", [{"optimize": 0}, {"device": M2}], ids=str)
@pytest.mark.parametrize("name", OTHERS)
def test_the_other_examples_equal_run(vk, examples, name, options):
    program = gs.load(examples / f"{name}.tmpl")
    names = {param.symbol.name for param in vk.module(program, vk.options()).params}
    params = {key: value for key, value in OTHERS[name].items() if key in names}
    compare(
        vk,
        program,
        None,
        params,
        5e-3 if name in ("camera", "viewfinder", "pyramid_level") else 1e-4,
        **options,
    )


@pytest.mark.phones
@pytest.mark.parametrize("seed", range(2 * len(metal_generator.GENERATORS)))
def test_generated_kernels(vk, seed):
    metal_generator.check(vk, seed)
