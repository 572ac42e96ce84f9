"""Structs and matrices as elements, and structs as parameters."""

import json
import re
from collections import namedtuple

import numpy as np
import pytest
import record_generator
import seeds

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.runtime.prepared import Prepared
from shaderc_tool.tuning.referee import Referee
from shaderc_tool.tuning.rig import Rig
from shaderc_tool.tuning.sizes import resized

PARTICLE = "struct Particle { vec3 pos; float life; vec3 vel; int id; }; param int N = 5;"
DTYPE = np.dtype([("pos", "f4", 3), ("life", "f4"), ("vel", "f4", 3), ("id", "i4")])
STEP = (
    PARTICLE
    + """inout Particle ps[N];
kernel step[N] {
  $ps[gid.x].pos += $ps[gid.x].vel$$; $ps[gid.x].life -= 1.0$; $ps[gid.x].id++$;
  if ($ps[gid.x].life$ < 3.0) $ps[gid.x].vel.y *= -1.0$;
}"""
)
CAMERA = """struct Light { vec3 colour; bool on; };
struct Camera { mat2 turn; float fov; Light lights[2]; ivec2 size; };
param Camera cam = Camera(mat2(1.0, 2.0, 3.0, 4.0), 5.0,
  Light[2](Light(vec3(6.0), true), Light(vec3(7.0), false)), ivec2(2, 1));
out vec4 o[2];
kernel k[cam.size.x] {
  Light light = cam.lights[gid.x];
  $o[gid.x] = vec4(cam.turn[1][0], cam.fov, light.colour.y, float(light.on))$;
}"""


def particles(count=5):
    array = np.zeros(count, DTYPE)
    for at, name in enumerate(DTYPE.names):
        array[name] = (np.arange(array[name].size) + at).reshape(array[name].shape)
    return array


def stepped(array):
    result = array.copy()
    result["pos"] += array["vel"]
    result["life"] -= 1
    result["id"] += 1
    result["vel"][result["life"] < 3, 1] *= -1
    return result


@pytest.mark.parametrize(
    "options", [{}, {"optimize": 0}, {"half": True}, {"storage": "texture"}, {"check": True}]
)
def test_particles(run, options):
    result = run(STEP, {"ps": particles()}, **options)["ps"]
    assert result.dtype == DTYPE
    assert result.tobytes() == stepped(particles()).tobytes()


def test_fields_are_matched_by_name(gl):
    fields = [("id", ">i8"), ("spare", "U3"), ("vel", ">f4", 3), ("life", "f2"), ("pos", "f8", 3)]
    given = np.zeros(10, np.dtype(fields, align=True))[::2]
    for name in DTYPE.names:
        given[name] = particles()[name]
    assert (gl.run(gs.loads(STEP), {"ps": given})["ps"] == stepped(particles())).all()
    given["id"][3] = 2**40
    with pytest.raises(gs.DataError, match=r"at index \[3\] of 'ps.id' does not fit"):
        gl.run(gs.loads(STEP), {"ps": given})


def test_structs_stay_on_the_device(device):
    array = device.array(particles().astype([(n, "f8", DTYPE[n].shape) for n in DTYPE.names[:3]] + [("id", "i8")]))  # fmt: skip
    with device.prepare(gs.loads(STEP), {"ps": array}, validate=False) as prepared:
        for _ in range(2):
            device.queue().dispatch(prepared.bind({"ps": array}))
    assert (array.read() == stepped(stepped(particles()))).all()


def test_a_matrix_is_its_columns(run, rng):
    text = """in mat3x2 m[4]; in vec3 v[4]; out vec2 o[4]; out mat2x3 turned[4];
    kernel k[4] { $o[gid.x] = $m[gid.x]$ * $v[gid.x]$$; $turned[gid.x] = transpose($m[gid.x]$)$; }"""
    m, v = rng.integers(0, 9, (4, 3, 2)), rng.integers(0, 9, (4, 3))
    results = run(text, {"m": m, "v": v})
    np.testing.assert_array_equal(results["o"], np.einsum("ncr,nc->nr", m, v))
    np.testing.assert_array_equal(results["turned"], m.swapaxes(1, 2))


@pytest.mark.parametrize("options", [{}, {"check": True}])
def test_invocations_may_share_a_cell(run, options):
    text = """struct Cell { vec2 a; int b; uint c; }; out Cell o[64];
    kernel k[64, 4] {
      if (gid.y < 2) $o[gid.x].a[gid.y] = float(gid.y + 1)$;
      if (gid.y == 2) $o[gid.x].b = -3$;
      if (gid.y == 3) $o[gid.x].c = 4u$;
    }"""
    result = run(text, **options)["o"]
    assert (result == np.array(([1, 2], -3, 4), result.dtype)).all()


@pytest.mark.parametrize("options", [{}, {"check": True}])
def test_atomics_of_both_signs_in_one_struct(run, options):
    text = """struct Stats { float f; int low, sum; uint high, bins[3]; }; out Stats s[1] = 0;
    out int slots[300];
    kernel k[300] {
      atomicMin($s[0].low$, 100 - gid.x); atomicMax($s[0].high$, uint(gid.x) << 23);
      atomicAdd($s[0].bins[gid.x % 3]$, 2u); $slots[gid.x] = atomicAdd($s[0].sum$, -1)$;
    }"""
    results = run(text, **options)
    stats = results["s"][0]
    assert (stats["f"], stats["low"], stats["high"]) == (0, -199, 299 << 23)
    assert stats["bins"].tolist() == [200] * 3
    assert sorted(-results["slots"]) == list(range(300))


@pytest.mark.parametrize(("length", "check"), [(90, False), (2000, False), (2000, True)])
def test_long_member_arrays(run, length, check):
    text = f"""struct Table {{ int id; float values[{length}]; }};
    in Table a[3]; out Table b[3]; out float sums[3];
    kernel copy[3] {{ $b[gid.x] = $a[2 - gid.x]$$; }}
    kernel sum[3] {{
      float s = 0.0;
      for (int i = 0; i < $a[0].values.length()$; ++i) s += $a[gid.x].values[i]$;
      $sums[gid.x] = s$;
    }}"""
    a = np.zeros(3, [("id", "i4"), ("values", "f4", length)])
    a["values"] = np.arange(3 * length).reshape(3, length) % 7
    results = run(text, {"a": a}, check=check)
    assert (results["b"] == a[::-1]).all()
    np.testing.assert_array_equal(results["sums"], a["values"].sum(1))


@pytest.mark.parametrize("target", ["gles", "opencl"])
def test_each_vector_is_loaded_and_stored_once(target):
    source = gs.compile(gs.loads(STEP), target=target, validate=False)[0].source
    assert re.search(r"uvec4 ps\[\]|uint4 \*restrict ps", source)
    assert re.findall(r"= ps\[|\] = ", source) == ["= ps[", "= ps[", "] = ", "] = "]


def test_a_temp_of_structs_is_fused_away(run):
    text = f"""{PARTICLE} temp Particle t[N] = 0; out float o[N];
    kernel a[N] {{ $t[gid.x].life = float(gid.x)$; }}
    kernel b[N] {{ $o[gid.x] = $t[gid.x].life$ + $t[gid.x].pos.y$$; }}"""
    assert [each.name for each in gs.compile(gs.loads(text), validate=False).resources] == ["o"]
    assert run(text)["o"].tolist() == [0, 1, 2, 3, 4]


def test_a_call_passes_and_clears_structs(gl, folder):
    (folder / "spawn.tmpl").write_text(
        f"""{PARTICLE} param Particle seed; out Particle ps[N] = 0;
        kernel k[N] {{ if (gid.x == 1) $ps[gid.x] = seed$; }}"""
    )
    (folder / "main.tmpl").write_text(
        f"""import "spawn.tmpl"; {PARTICLE} param Particle first; out Particle ps[N];
        spawn(ps = ps, seed = first);"""
    )
    result = gl.run(gs.load(folder / "main.tmpl"), params={"first": particles()[2]})["ps"]
    assert result[1] == particles()[2]
    assert result[0] == np.zeros((), DTYPE)


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        ("$ps[gid.x + 1].life = 1.0$;", r"the index \[5\] is out of range for 'ps.life'"),
        ("$ps[gid.x].pos[gid.x] = 1.0$;", r"the index \[[34]\] is out of range for 'ps.pos'"),
        ("$ps[0].id = gid.x$;", r"a race on 'ps.id' at \[0\]"),
        ("$ps[gid.x].vel.z /= $ps[0].pos.x$$;", "is written to 'ps.vel'"),
        ("$t[gid.x].id = 1$; $ps[gid.x].life = $t[gid.x].life$$;", "'t.life' is read at"),
    ],
)
def test_checks_name_the_field(gl, body, finding):
    text = f"{PARTICLE} inout Particle ps[N]; temp Particle t[N]; kernel k[N] {{ {body} }}"
    with pytest.raises(gs.CheckError, match=finding):
        gl.run(gs.loads(text), {"ps": particles()}, check=True, validate=False)


def test_a_field_that_is_never_written_is_found(gl):
    text = "struct S { float a, b; }; out S o[3]; kernel k[3] { $o[gid.x].a = 1.0$; }"
    with pytest.raises(gs.CheckError, match="'o' is never written at"):
        gl.run(gs.loads(text), check=True, validate=False)


LIGHT = np.array(([1, 8, 1], 1), [("colour", "f8", 3), ("on", "?")])


@pytest.mark.parametrize(
    ("params", "second"),
    [
        ({}, [3, 5, 7, 0]),
        ({"cam": {"fov": 9}}, [3, 9, 7, 0]),
        ({"cam.turn[1]": "8, 9", "cam.lights[1].colour.g": 2}, [8, 5, 2, 0]),
        ({"cam.turn[1][0]": 6, "cam.lights[1].colour[1]": 4}, [6, 5, 4, 0]),
        ({"cam.lights[1]": namedtuple("Light", "on colour")(True, [1, 2, 3])}, [3, 5, 2, 1]),
        ({"cam.turn": np.eye(2), "cam.lights[1].colour.y": "2"}, [0, 5, 2, 0]),
        ({"cam.lights[1]": LIGHT[()]}, [3, 5, 8, 1]),
        ({"cam": {"lights": np.stack([LIGHT] * 2)}, "cam.fov": 1}, [3, 1, 8, 1]),
        ({"cam": '{"lights": [{}, {"on": true}]}'}, [3, 5, 7, 1]),
    ],
)
@pytest.mark.parametrize("inline", [False, True])
def test_struct_parameters(run, params, second, inline):
    assert run(CAMERA, params=params, inline=inline)["o"][1].tolist() == second


def test_a_field_may_change_for_one_dispatch(device):
    with device.prepare(gs.loads(CAMERA), params={"cam.fov": 2}, validate=False) as prepared:
        assert prepared.run({}, {"cam.lights[0].on": False})["o"][0].tolist() == [3, 2, 6, 0]
        assert prepared.run({})["o"][0].tolist() == [3, 2, 6, 1]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"cam.fob": 1}, r"'cam' has no part \.fob(.|\n)*did you mean '\.fov'"),
        ({"cam.lights[2].on": 1}, r"'cam.lights' has no part \[2\]"),
        ({"cam": {"size": 1}}, "'cam.size' takes 2 numbers, not 1"),
        ({"cam": "{broken"}, "cannot hold '{broken'"),
        ({"cam": LIGHT}, "no field 'turn'"),
        ({"light.on": 1}, "'light.colour' needs a value too"),
        ({"cam.fov.x": 1}, r"'cam.fov' has no part \.x"),
        ({"cam.turn[2]": 1}, r"'cam.turn' has no part \[2\]"),
        ({"frame[0]": [1, 2, 3], "frame[1].x": 1}, r"'frame\[1\].y' needs a value too"),
        ({"frame": np.zeros((3, 2))}, "has 2 columns of 3, but is given rows"),
    ],
)
def test_bad_values(params, message):
    with pytest.raises(gs.DataError, match=message):
        text = CAMERA + "param Light light; param mat2x3 frame;"
        gs.compile(gs.loads(text), params=params, validate=False)


def test_the_command_line(cli, folder):
    (folder / "step.tmpl").write_text(STEP)
    np.save("in.npy", particles(7))
    cli("run", "-i", "ps=in.npy", "-o", "ps=out.npy", "--repeat", "2")
    assert (np.load("out.npy") == stepped(particles(7))).all()
    particles(7).tofile("in.bin")
    cli("run", "-i", "ps=in.bin", "--expect", "ps=out.npy")
    failure = cli("run", "-i", "ps=out.npy", "--expect", "ps=out.npy", status=1).stderr
    assert re.findall(r"'(ps\.\w+)' is not", failure) == [f"ps.{name}" for name in DTYPE.names]
    report = json.loads(cli("run", "--mediump", "--against-fp32", "--json").stdout)["against_fp32"]
    assert report["ps.id"]["largest"] == 0 < report["ps.pos"]["largest"]
    shown = cli("run", "-", "-p", 'cam={"fov": 8}', "-p", "cam.turn=0,0,9,0", stdin=CAMERA).stdout
    assert "[9. 8. 6. 1.]" in shown


def test_the_tuner_compares_each_field(gl):
    def rig(text, inputs):
        return Rig(gl, gl.prepare(gs.loads(text), validate=False).plan, inputs)

    reference = rig(STEP, {})
    referee = Referee(gl, reference)
    assert referee.accepts(rig(STEP.replace("-= 1.0", "-= 1.000001"), reference.scratch))
    assert not referee.accepts(rig(STEP.replace("-= 1.0", "-= 1.01"), reference.scratch))
    assert not referee.accepts(rig(STEP.replace("id++", "id--"), reference.scratch))


def test_the_tuner_verifies_other_sizes_of_a_struct_s_field(gl):
    text = """struct Size { float gain; int n; }; param Size size = Size(2.0, 9);
    out float o[size.n]; kernel k[size.n] { $o[gid.x] = size.gain * float(size.n)$; }"""
    plan = api.compilation(gs.loads(text), gl, None).plan()
    with Prepared(gl.stream, resized(plan, {"size[1]": 3})) as prepared:
        assert prepared.run({})["o"].tolist() == [6, 6, 6]


def test_glslang_takes_random_layouts(assert_valid):
    programs = (gs.loads(record_generator.Generator(seed).file()) for seed in range(8))
    assert_valid(gs.compile(program, validate=False) for program in programs)


@pytest.mark.parametrize("seed", range(12))
def test_random_layouts(device, seed):
    compare = seeds.compare if seed < 2 else seeds.compare_outputs
    assert "kernel" in record_generator.check(device, seed, compare)


def test_a_long_record_is_not_fused_into_registers():
    text = """struct T { float v[300]; }; temp T t[8] = 0; out float o[8];
    kernel a[8] { $t[gid.x].v[gid.x] = 1.0$; } kernel b[8] { $o[gid.x] = $t[gid.x].v[3]$$; }"""
    plan = gs.compile(gs.loads(text), validate=False)
    assert "the cells of 't' are too large" in str(plan.explanation)


def test_the_tuner_does_not_decide_a_layout_that_the_host_sees():
    text = """tune int T = {2, 4}; struct A { float v[T]; }; struct B { A a; };
    %s kernel k[2] {}"""
    gs.loads(text % "temp B b[2];")
    for declaration in "out B b[2] = 0;", "param B b;":
        with pytest.raises(gs.CompileError, match="'B' is up to the tuner"):
            gs.loads(text % declaration)


def test_a_raw_file_s_length_meets_a_struct_s_field(cli):
    text = """struct Shape { int width; float gain; }; param Shape shape = Shape(1, 1.0); param int H;
    in float a[shape.width, H]; out int o[1]; kernel k[1] { $o[0] = H$; }"""
    np.zeros(12, np.float32).tofile("a.bin")
    for given in "shape.width=4", 'shape={"width": 4}':
        assert "o = [3]" in cli("run", "-", "-i", "a=a.bin", "-p", given, stdin=text).stdout


@pytest.mark.parametrize("options", [{}, {"optimize": 0}, {"check": True}])
def test_16_bit_integers_are_stored_with_their_sign(gl, options):
    """Mesa computes `mediump` in 16 bits under OpenGL ES, as a phone may."""
    text = """struct S { int stored; int added; uint other; }; in int given[2]; out S s[2] = 0;
    kernel k[2] {
      mediump int small = $given[gid.x]$;
      $s[gid.x].stored = small$;
      atomicAdd($s[gid.x].added$, small);
    }"""
    result = gl.run(gs.loads(text), {"given": [-1, -300]}, target="gles", **options)["s"]
    assert result.tolist() == [(-1, -1, 0), (-300, -300, 0)]


@pytest.mark.parametrize("optimize", [0, 1])
def test_16_bit_indices_reach_words_past_16_bits(gl, optimize):
    text = """struct Cell { float a[5]; }; struct Table { vec3 rows[30000]; };
    in Cell cells[300, 100]; in Table table[1]; in int given[2]; out vec3 o[2];
    kernel k[2] {
      mediump int i = $given[gid.x]$;
      $o[gid.x] = vec3($cells[i].a[i & 1]$, $cells[i % 300, i / 300].a[2]$, $table[0].rows[i].y$)$;
    }"""
    inputs = {
        "cells": np.arange(150000, dtype="f4").view([("a", "f4", 5)]).reshape(100, 300),
        "table": np.arange(90000, dtype="f4").view([("rows", "f4", (30000, 3))]),
        "given": [29999, 20000],
    }
    result = gl.run(gs.loads(text), inputs, target="gles", optimize=optimize)["o"]
    assert result.tolist() == [[5 * i + i % 2, 5 * i + 2, 3 * i + 1] for i in inputs["given"]]


def test_the_help_for_a_wrong_shape_suits_the_element(device):
    text = "in mat2x3 m[1]; out vec3 o[1]; kernel k[1] { $o[0] = $m[0][1]$$; }"
    refusal = pytest.raises(gs.DataError, match="its columns, and then its rows")
    with device.prepare(gs.loads(text), validate=False) as prepared, refusal:
        prepared.run({"m": np.zeros((1, 3, 2))})


def test_a_constructed_argument_may_size_the_callee(gl, folder):
    """Though its other members are floats that are set at run time."""
    shapes = "struct Shape { float gain; int count; };"
    (folder / "fill.tmpl").write_text(
        f"""{shapes} param Shape s[2]; out float o[s[1].count];
        kernel k[s[1].count] {{ $o[gid.x] = s[0].gain + s[1].gain$; }}"""
    )
    (folder / "main.tmpl").write_text(
        f"""import "fill.tmpl"; {shapes} param float x; param int N; out float o[N];
        fill(o = o, s = Shape[2](Shape(x, 0), Shape(2.0 * x, N)));"""
    )
    assert gl.run(gs.load(folder / "main.tmpl"), params={"x": 2, "N": 3})["o"].tolist() == [6] * 3
