"""`check` on shaders as other projects write them, with Vulkan's extensions and constants."""

import json
import re
from pathlib import Path

import pytest

import shaderc_tool as gs
from shaderc_tool.targets.glsl import glslang

DATA = "layout(binding = 0) buffer B { float v[]; };\n"
GROUP = "layout(local_size_x = 64) in;\n"


def shader(code, *extensions, version="450", head=GROUP + DATA):
    wanted = "".join(f"#extension GL_{name} : require\n" for name in extensions)
    return f"#version {version}\n{wanted}{head}#define T gl_LocalInvocationID.x\n{code}\n"


def check(text, **options):
    return gs.check(gs.loads(text, "a.comp"), **options)


def severities(text, **options):
    return [found.severity for found in check(text, **options)]


def exceeded(text, **options):
    """The amount for each limit that is exceeded."""
    errors = [found.message for found in check(text, **options) if found.severity == "error"]
    matches = [re.search(r"is (\d+), over the limit of \d+: (\w+)", error) for error in errors]
    assert all(matches), errors
    return {match[2]: int(match[1]) for match in matches}


SIZED = "EXT_shader_explicit_arithmetic_types"
# Each has the word HERE at a point in main that every invocation reaches.
VALID = {
    "attributes and run-time constants": shader(
        """void main() { const uint i = T; [[unroll]] for (int k = 0; k < 4; ++k) v[i] += 1.0;
        [[branch]] if (i > 1) v[i] = 0.0; HERE }""",
        "EXT_control_flow_attributes",
    ),
    "buffer references": shader(
        """layout(buffer_reference) buffer Node;
        layout(buffer_reference, std430) buffer Node { Node next; uint count; float x[]; };
        layout(push_constant) uniform Push { Node first; uint64_t address; };
        void main() {
          restrict Node p = first.next; p.x[T] = 1.0; Node(address).x[T] += 2.0;
          atomicAdd(first.count, 1u); if (p.count > 1u) barrier(); HERE }""",
        "EXT_buffer_reference",
        SIZED,
    ),
    "sized types": shader(
        """shared u8vec4 table[64]; const uint32_t N = 64; shared f32vec2 pairs[N];
        float f(float x) { return x; } float f(float16_t x) { return float(x); }
        void main() {
          for (uint32_t i = T; i < table.length(); i += N) table[i] = unpack8(i);
          barrier();
          const uint64_t wide = 0x100000000ul + pack32(table[63 - T]);
          pairs[T] = f32vec2(f(1.5hf), float(int16_t(wide) + 2s)); v[T] = pairs[T].x; HERE }""",
        SIZED,
    ),
    "textures, defaults for blocks and printing": shader(
        """layout(std430) buffer;
        layout(binding = 1) uniform texture2D maps[]; layout(binding = 2) uniform sampler linear;
        void main() {
          v[T] = textureLod(sampler2D(maps[nonuniformEXT(T)], linear), vec2(0), 0.0).x;
          debugPrintfEXT("%d; done", T); HERE }""",
        "EXT_nonuniform_qualifier",
        "EXT_debug_printf",
    ),
    "the memory model": shader(
        """#pragma use_vulkan_memory_model
        layout(binding = 1) workgroupcoherent buffer C { uint n; }; shared float s[64];
        void main() {
          s[T] = float(n);
          controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsShared,
                         gl_SemanticsAcquireRelease);
          v[T] = s[63 - T]; HERE }""",
        "KHR_memory_scope_semantics",
    ),
    "a test for one of glslang's macros": shader(
        """#if !defined(GL_EXT_buffer_reference) || defined(GL_NO_such_extension)
        #error no
        #endif
        layout(push_constant) uniform Push { float gain; }; void main() { v[T] = gain; HERE }"""
    ),
    "a loop whose ends vary alike": shader(
        """uniform uint first, count;
        void main() { uint end = count + T; for (uint t = first + T; t < end; t += 64) barrier();
        HERE }"""
    ),
    "a verdict that a helper shares": shader(
        """shared float s;
        bool done(uint t) { if (t == 0u) s = v[0]; barrier(); return s > 0.0; }
        void main() { if (done(T)) return; barrier(); HERE }"""
    ),
}


@pytest.mark.parametrize("name", VALID)
def test_valid_code_passes_and_is_still_linted(name):
    assert check(VALID[name].replace("HERE", "")) == []
    (found,) = check(VALID[name].replace("HERE", "if (T < 8u) barrier();"))
    assert found.severity == "error"
    assert "reaches this barrier()" in found.message


def test_what_the_lints_cannot_follow_is_a_note(cli, folder):
    matrices = shader(
        """shared float16_t s[9000];
        void main() {
          fcoopmatNV<16, gl_ScopeSubgroup, (8 > 4 ? 16 : 8), 16> m;
          coopMatLoadNV(m, s, 0, 16, false); coopMatStoreNV(m + m, v, 0, 16, false); }""",
        "NV_cooperative_matrix",
        "KHR_memory_scope_semantics",
        SIZED,
    )
    assert exceeded(matrices, target="vulkan") == {"max_shared_memory_bytes": 18000}
    (folder / "a.comp").write_text(matrices.replace("9000", "256"))
    assert cli("check", "a.comp", "-Werror").stdout.endswith("ok, 1 note\n")
    (row,) = json.loads(cli("check", "a.comp", "--json").stdout)["results"]
    assert row["ok"]
    assert [(d["severity"], d["line"]) for d in row["diagnostics"]] == [("note", 11)]


def test_limits_are_checked_where_our_parser_gives_up():
    text = shader(
        "struct kernel { int i; }; kernel k; shared float s[9000]; void main() { s[T] = 0; }"
    )
    found = check(text, target="vulkan")
    assert [each.severity for each in found] == ["error", "note"]
    assert "is 36000" in found[0].message
    assert found[1].message.startswith("no lint ran")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("s[T * n] = 0.0; barrier(); s[T * n] += v[T];", ["note"]),
        ("s[T] = 0.0; subgroupBarrier(); v[T] = s[T ^ 1u];", ["note"]),
        ("s[T] = 0.0; v[T] = subgroupAdd(s[T]);", []),
        ("s[T] = 0.0; v[T] = subgroupAdd(s[T ^ 1u]);", ["warning"]),
        ("s[T] = 0.0; v[T] = s[(T + n) % 64u];", ["warning"]),
        ("if (T < 32u) s[T] = 0.0; v[T] = s[32u + uint(v[T]) % 32u];", ["note"]),
        (
            "s[T] = 0.0; v[T] = s[gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID];",
            ["note"],
        ),
        ("if (subgroupElect()) s[gl_SubgroupID] = 1.0; v[T] = s[0];", ["warning"]),
        ("if (n > 0u) s[T] = 0.0; if (n == 0u) v[T] = s[0];", ["note"]),
        ("if (n > 0u) s[T] = 0.0; if (n > 0u) v[T] = s[0];", ["warning"]),
        ("if (subgroupAdd(v[T]) > 0.0) barrier();", []),
        ("if (subgroupInclusiveAdd(v[T]) > 0.0) barrier();", ["warning"]),
        (
            "for (uint i = 0; i < n; ++i) " * 4 + "{ s[T] = 0.0; barrier(); v[T] = s[0]; }",
            ["warning"],
        ),
        ("for (uint t = T; t < n + 2u * T; ++t) barrier();", ["warning"]),
    ],
)
def test_races_and_barriers(body, expected):
    code = f"uniform uint n; shared float s[64]; void main() {{ {body} }}"
    assert severities(shader(code, "KHR_shader_subgroup_arithmetic")) == expected


@pytest.mark.parametrize(
    "start",
    [
        "uint g = gl_GlobalInvocationID.x, x = g / 64u;",
        "uint x = gl_GlobalInvocationID.x - T;",
        "uint x = T; v[x] = 0.0; x = n / 2u;",
        "uint x = ceiling(n); v[ceiling(T)] = 0.0;",
        "uvec2 both = uvec2(T + n, n); uint x = both.g;",
        "Pair pair; pair.a = T; pair.b = n; uint x = pair.b;",
        "uint a, x; split(T, n, a, x);",
    ],
)
def test_only_a_value_that_truly_differs_may_skip_a_barrier(start):
    def text(before):
        return shader(f"""uniform uint n; struct Pair {{ uint a, b; }};
        uint ceiling(uint i) {{ return (i + 3u) / 4u; }}
        void split(uint i, uint j, out uint a, out uint b) {{ a = i; b = j; }}
        void main() {{ {start} {before} if (x >= n) return; barrier(); }}""")

    assert severities(text(""), validate=False) == []
    assert severities(text("if (v[T] > 0.0) x++;"), validate=False) == ["warning"]
    assert severities(text("x += T;"), validate=False) == ["warning"]


def test_the_target_is_honoured():
    loose = shader("uniform float gain; void main() { v[T] *= gain; }")
    assert check(loose) == check(loose, target="gl") == []
    (found,) = check(loose, target="vulkan")
    assert "non-opaque uniforms outside a block" in found.message
    assert "does not take #version 450" in check(loose, target="gles")[0].message

    wide = shader("void main() {}", head="layout(local_size_x = 256) in;\n")
    assert exceeded(wide) == {}
    assert exceeded(wide, target="vulkan") == {"max_invocations": 256, "max_group_size_x": 256}

    subgroups = shader("void main() { v[T] = subgroupAdd(1.0); }", "KHR_shader_subgroup_arithmetic")
    assert check(subgroups, target_env="vulkan1.1") == []
    assert "SPIR-V 1.3" in check(subgroups, target_env="vulkan1.0")[0].message
    with pytest.raises(gs.UsageError, match="does not go with"):
        check(subgroups, target="gl", target_env="vulkan1.1")


def test_an_unknown_extension_asks_for_a_newer_glslang():
    (found,) = check(shader("void main() { future x; }", "KHR_from_the_future"), target="vulkan")
    assert (found.span.line, found.severity) == (2, "error")
    assert "a newer one may accept" in found.fix


def test_includes_and_defines(cli, folder):
    Path("lib").mkdir()
    Path("lib/push.glsl").write_bytes(
        b"\xef\xbb\xbf#pragma once\r\nlayout(push_constant) uniform P { TYPE gains[COUNT]; };\r\n"
    )
    Path("a.comp").write_text(shader('#include "push.glsl"\nvoid main() { v[T] = gains[T % 2u]; }'))
    options = "check", "a.comp", "-I", "lib", "-DTYPE=float"
    assert cli(*options, "-DCOUNT=32").stderr == ""
    assert "is 132, over the limit of 128" in cli(*options, "-DCOUNT=33", status=1).stderr
    assert cli(*options, status=1).stderr.startswith("lib/push.glsl:2:46: error: 'COUNT'")


def test_the_file_as_written_has_the_last_word():
    code = """#extension GL_EXT_shader_explicit_arithmetic_types : enable
    shared float16_t s[9000]; void main() { s[T] = float16_t(ONE); }
    #extension GL_EXT_shader_explicit_arithmetic_types : disable"""
    program = gs.loads(shader(code), "a.comp", defines={"ONE": 1})
    assert "shared memory in bytes of kernel 'main' is 18000" in str(
        gs.check(program, target="vulkan")[0]
    )


SPECIALISED = shader(
    """layout(constant_id = 1) const int N = 64; layout(constant_id = 2) const bool WIDE = false;
    const int ROWS = (N - 70) / 4 < 0 ? 1 : N >> 3;
    shared vec3 s[WIDE ? 2 * N : N][ROWS]; shared float own[gl_WorkGroupSize.x];
    void main() { own[T] = 0.0; if (T == 0u) s[0][0] = vec3(own[0]); }""",
    head="layout(local_size_x_id = 0) in;\n",
)


@pytest.mark.parametrize("target_env", ["vulkan1.0", "vulkan1.3"])
def test_specialisation_constants(target_env):
    def over(spec):
        return exceeded(SPECIALISED, spec=spec, target_env=target_env)

    assert over({}) == over({0: 128, "N": 80}) == {}
    assert over({0: 129}) == {"max_invocations": 129, "max_group_size_x": 129}
    assert over({"0": "32", "1": "80", "WIDE": "true"}) == {
        "max_shared_memory_bytes": 160 * 10 * 16 + 32 * 4
    }


def test_a_group_that_the_host_sets(cli, folder):
    text = shader(
        "void main() { if (T < 8u) barrier(); }", head="layout(local_size_x_id = 3) in;\n"
    )
    assert severities(text) == ["note", "warning"]
    assert severities(text, spec={3: 16}) == ["error"]
    assert severities(text, spec={3: 8}) == []
    assert severities(text, spec={3: 8, "typo": 1}) == ["note"]
    (folder / "a.comp").write_text(text)
    assert cli("check", "a.comp", "--spec", "3=8").stderr == ""
    assert "give a number" in cli("check", "a.comp", "--spec", "3=many", status=2).stderr


def test_shared_memory_with_no_group_size_is_left_to_the_host():
    text = shader(
        "shared float s[2]; void main() { s[T] = 1.0; barrier(); v[T] = s[1]; }", head=DATA
    )
    assert set(severities(text, target="vulkan")) == {"note"}


def test_a_default_constant_proves_nothing():
    text = shader(
        "layout(constant_id = 0) const int N = 1; void main() { float a[2]; a[0] = 1.0; v[T] = a[N + 1]; }"
    )
    assert severities(text) == ["note"]
    assert severities(text, spec={"N": 1}) == ["error"]
    assert severities(text, spec={"N": -1}) == []


def test_vulkan_counts_the_bindings_in_use():
    code = """layout(binding = 0) buffer Alias { uint bits[]; };
    layout(binding = 1) buffer Many { float x; } many[4];
    layout(binding = 2) buffer Unused { float unused; };
    layout(binding = 3, r32f) uniform image2D pictures[5];
    layout(binding = 4) uniform sampler2D maps[17];
    layout(binding = 5) uniform Large { float table[1025]; };
    layout(push_constant) uniform Push { layout(offset = 96) mat3 turn; };
    void main() {
      v[bits[0]] = many[1].x + table[T] + turn[0].x + texelFetch(maps[0], ivec2(0), 0).x;
      imageStore(pictures[0], ivec2(T), vec4(0)); }"""
    assert exceeded(shader(code)) == {
        "max_storage_blocks": 5,
        "max_images": 5,
        "max_samplers": 17,
        "max_uniform_block_bytes": 1025 * 16,
        "max_push_constant_bytes": 96 + 48,
    }


@pytest.mark.parametrize("validate", [True, False])
def test_opengl_counts_its_uniforms(validate):
    code = """struct Light { vec3 at; mat2 turn; }; uniform Light lights[100]; uniform vec4 unused[9];
    layout(shared, binding = 1) uniform Block { float gain; }; shared vec3 s[1100];
    void main() { s[T] = lights[T].at * gain; }"""
    assert exceeded(shader(code, version="310 es"), validate=validate) == {
        "max_uniform_components": 1100,
        "max_shared_memory_bytes": 17600,
    }


def test_a_huge_group_is_refused_without_listing_its_invocations():
    head = "layout(local_size_x = 100000, local_size_y = 100000) in;\n" + DATA
    text = shader("shared float s[2]; void main() { v[0] = s[1]; }", head=head)
    assert exceeded(text)["max_invocations"] > 1024


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({0: -1}, "'0' cannot hold -1"),
        ({0: 2**32 + 64}, "cannot hold 4294967360"),
        ({"N": "1.5f"}, "'N' cannot hold 1.5"),
        ({"N": 2**31}, "cannot hold 2147483648"),
        ({"WIDE": 2}, "'WIDE' cannot hold 2"),
        ({0: 0}, "the size 0"),
        ({"N": -3}, "the size -3"),
    ],
)
def test_constants_that_no_driver_would_take(spec, problem):
    (found,) = check(SPECIALISED, spec=spec)
    assert found.severity == "error"
    assert problem in found.message


def test_an_environment_that_glslang_does_not_know_yet():
    with pytest.raises(gs.Error, match="too old for vulkan9"):
        glslang.compiled(glslang.Text(shader("void main() {}"), ""), "--target-env", "vulkan9")


@pytest.mark.parametrize("target", ["gl", "vulkan"])
def test_an_error_with_no_line_is_given_alone(target):
    (found,) = check(shader(""), target=target)
    assert re.fullmatch(r"glslang refused this kernel: Linking .* one entry point", found.message)


@pytest.mark.parametrize("name", ["a.glsl", "a.comp.glsl", "a.cs"])
def test_a_shader_under_another_suffix(cli, folder, name):
    text = "// café\n/* a * b */\n" + shader("void main() { v[T] = float(1 << 32); }")
    (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert "shift count 32" in cli("check", name, status=1).stderr
    (folder / name).write_text("// #version\nout int d[1]; kernel k[1] { $d[0] = 1$; }")
    assert cli("check", name).stderr == ""


@pytest.mark.parametrize("target", ["gles", "gl", "vulkan"])
def test_uniform_blocks_are_counted_and_measured(target):
    def over(others, length, device=None):
        code = f"""layout(binding = 1) uniform Large {{ vec4 table[{length}]; }};
        layout(binding = 2) uniform Unused {{ vec4 unused[2000]; }};
        layout(binding = 3) uniform Small {{ float x; }} small[{others}];
        void main() {{ v[T] = table[T].x + small[0].x; }}"""
        text = shader(code, version="310 es" if target == "gles" else "450")
        return exceeded(text, target=target, device=device)

    assert over(11, 1024) == over(13, 4096, "Adreno 640") == {}
    assert over(12, 1025) == {"max_uniform_blocks": 13, "max_uniform_block_bytes": 16400}
    assert over(1, 4097, "Adreno 640") == {"max_uniform_block_bytes": 65552}


@pytest.mark.parametrize(("last", "expected"), [("barrier();", []), ("", ["warning"])])
def test_a_race_between_rows_that_each_take_a_loop_of_barriers(last, expected):
    code = f"""layout(push_constant) uniform Push {{ uint rows; }}; shared float s[64];
    void main() {{ for (uint row = 0; row < rows; ++row) {{
      s[T] = v[T]; barrier();
      for (uint o = 32; o > 0; o /= 2) {{ if (T < o) s[T] += s[T + o]; barrier(); }}
      v[T] = s[0]; {last} }} }}"""
    assert severities(shader(code)) == expected


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ("vec2 uv = (vec2(p) + 0.5) / size", ["warning"]),
        ("highp vec2 uv = (vec2(p) + 0.5) / size", []),
        ("vec2 uv = vec2(p % 64) / 64.0", []),
        ("vec2 uv = texelFetch(map, p, 0).xy", []),
        ("vec2 uv = vec2(v[p.x])", []),
    ],
)
def test_a_texture_coordinate_in_mediump(declaration, expected):
    code = f"""precision mediump float; uniform mediump sampler2D map; uniform highp vec2 size;
    void main() {{ ivec2 p = ivec2(gl_GlobalInvocationID.xy); {declaration};
      v[p.x] = textureLod(map, uv, 0.0).x; }}"""
    assert severities(shader(code, version="310 es")) == expected
