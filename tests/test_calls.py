"""Imports, calls, inferred `temp` objects, `let`, and functions over objects."""

import json
import re

import call_generator
import numpy as np
import pytest
from called_control_generator import CalledCase
from scipy import ndimage

import shaderc_tool as gs
from shaderc_tool.compiler import blanks

SCALE = """param int N; param float k = 2.0;
in float src[N]; out float dst[N];
float scaled(float x) { return k * x; }
kernel scale[N] { $dst[gid.x] = scaled($src[gid.x]$)$; }"""
SHIFT = """param int N; param int by = 1;
in float src[N]; out float dst[N];
kernel shift[N] workgroup(4) { $dst[gid.x] = $src[(gid.x + by) % N]$$; }"""
COUNT = """param int N; in float src[N]; out int bins[2] = 3;
kernel count[N] { atomicAdd($bins[int($src[gid.x]$ > 2.0)]$, 1); }"""
HALVE = """param int N; in float src[N]; out float dst[(N + 1) / 2];
kernel halve[$dst_w$] { $dst[gid.x] = $src[2 * gid.x]$$; }"""
FILES = {"scale": SCALE, "shift": SHIFT, "count": COUNT, "halve": HALVE}
IMPORTS = "".join(f'import "{name}.tmpl";' for name in FILES)
ENDS = "param int N = 6; in float a[N]; out float o[N];"
A = np.arange(6.0)


@pytest.fixture
def load(folder):
    def loaded(text, **files):
        for name, content in (FILES | files | {"main": f"{IMPORTS}\n{text}"}).items():
            (folder / f"{name}.tmpl").write_text(content)
        return gs.load("main.tmpl")

    return loaded


@pytest.fixture
def result(load, device):
    """The outputs, which -O0 and -O1 must agree on."""

    def outputs(text, inputs=None, params=None, **files):
        program = load(text, **files)
        plain, optimised = (
            device.run(program, inputs or {"a": A}, params, optimize=level, validate=False)
            for level in (0, 1)
        )
        np.testing.assert_equal(optimised, plain)
        return optimised

    return outputs


def test_the_library_and_inferred_temps(device, rng):
    program = gs.loads("""import <blur> as soften;
    param int W = 640; param int H = 480;
    let int HALF_W = (W + 1) / 2;
    in vec4 photo[W, H]; temp soft, softer; out vec4 result[HALF_W, H];
    soften(src = photo, dst = soft, sigma = 1.0, radius = 2);
    soften(src = soft, dst = softer, sigma = 2, radius = 2);
    kernel finish[HALF_W, H] { $result[gid.xy] = $soft[2 * gid.x, gid.y]$ - $softer[2 * gid.x, gid.y]$$; }""")
    photo = rng.random((9, 13, 4))
    soft = ndimage.gaussian_filter(photo, 1, mode="nearest", radius=2, axes=(0, 1))
    softer = ndimage.gaussian_filter(soft, 2, mode="nearest", radius=2, axes=(0, 1))
    actual = device.run(program, {"photo": photo})["result"]
    np.testing.assert_allclose(actual, (soft - softer)[:, ::2], atol=1e-5)


def test_arguments_are_formulas_over_the_callers_parameters(result):
    text = f"{ENDS} param float gain = 1.0; let float twice = 2.0 * gain; scale(src = a, dst = o, k = twice + float(N));"
    np.testing.assert_array_equal(result(text, params={"gain": 4.0})["o"], 14 * A)


def test_names_and_macros_are_each_files_own(result):
    other = SCALE.replace("k * x", "x + STEP").replace(
        "param int N;", "#define STEP 5.0\nparam int N;"
    )
    text = f"""import "other.tmpl"; #\n#define k 7.0\n{ENDS} temp t, u; float scale_dst;
    float scaled(float x) {{ return -x; }}
    scale(src = a, dst = t); other(src = t, dst = u);
    kernel scale[N] {{ float STEP = 1.0; $o[gid.x] = scaled($u[gid.x]$) + k + STEP$; }}"""
    np.testing.assert_array_equal(
        result(text.replace(" #\n", "\n"), other=other)["o"], 8 - (2 * A + 5)
    )


def test_calls_nest_and_sizes_follow(result):
    quarter = """import "halve.tmpl"; param int N; in float src[N]; temp middle;
    out float dst[(N + 3) / 4]; halve(src = src, dst = middle); halve(src = middle, dst = dst);"""
    text = """import "quarter.tmpl"; param int N; in float a[N]; temp t; quarter(src = a, dst = t);
    out float o[$t_w$]; scale(src = t, dst = o);"""
    assert result(text, quarter=quarter)["o"].tolist() == [0, 8]


@pytest.mark.parametrize("rounds", ["", "repeat (3)"])
def test_a_callee_clears_at_each_call(result, rounds):
    calls = "count(src = a, bins = given); count(src = a, bins = given); count(src = a, bins = t);"
    add = "kernel add[2] { $total[gid.x] += $t[gid.x]$$; }"
    body = f"{rounds} {{ {calls} {add} }}" if rounds else calls + add
    outputs = result(f"in float a[6]; out int given[2]; out int total[2] = 0; temp t; {body}")
    assert outputs["given"].tolist() == [6, 6]
    assert outputs["total"].tolist() == [18 if rounds else 6] * 2


@pytest.mark.parametrize(
    ("bins", "before", "fills"),
    [
        ("out int b[2] = 3;", "", 0),
        ("out int b[2] = 0;", "", 1),
        ("inout int b[2] = 3;", "", 1),
        ("out int b[2] = 3;", "count(src = a, bins = b);", 1),
        ("out int b[2] = 3; temp int t[2] = 1;", "repeat (1) { swap(b, t); }", 1),
        ("out int b[2] = 3; void set() { $b[0] = 9$; }", "kernel k[1] { set(); }", 1),
    ],
)
def test_a_callee_does_not_clear_what_is_clear(load, gl, bins, before, fills):
    program = load(f"in float a[6]; {bins} {before} count(src = a, bins = b);")
    with gl.prepare(program, {"a": A}, validate=False) as prepared:
        assert sum(".clear." in shader.kernel for shader in prepared.plan) == fills
        assert prepared.run({"a": A}, frames=2)["b"].tolist() == [6, 6]


def test_the_help_for_other_elements_is_code_that_converts(gl, rng):
    def with_help(text, call):
        with pytest.raises(gs.CompileError) as caught:
            gs.loads(text + call)
        return re.findall("`(temp .*;)` and `(.*)`", str(caught.value))

    head = "import <blur>; param int W; param int H; in unorm8vec4 a[W, H]; out f16vec4 o[W, H];"
    (wide, widen), (soft, narrow) = with_help(head, "blur(src = a, dst = o);")
    text = f"{head} {wide} {soft} {widen} blur(src = a_vec4, dst = o_vec4, radius = 1); {narrow}"
    photo = rng.integers(0, 256, (5, 7, 4), np.uint8)
    expected = ndimage.gaussian_filter(photo / 255, 2, mode="nearest", radius=1, axes=(0, 1))
    np.testing.assert_allclose(gl.run(gs.loads(text), {"a": photo})["o"], expected, atol=1e-3)


def test_a_call_in_a_repeat_takes_its_round(result):
    text = f"""{ENDS} temp float t[N]; scale(src = a, dst = o, k = 1.0);
    repeat (3) {{ shift(src = o, dst = t, by = $iteration$); scale(src = t, dst = o); }}"""
    np.testing.assert_array_equal(result(text)["o"], 8 * np.roll(A, -3))


def test_a_constant_argument_is_no_constant_expression(result):
    pick = "param int i; out float dst[1]; kernel k[1] { $dst[0] = i < 0 ? 9.0 : vec2(1.0)[i] + float(1 / (i + 1))$; }"
    text = 'import "pick.tmpl"; in float a[6]; out float o[1]; pick(dst = o, i = -1);'
    assert result(text, pick=pick)["o"].tolist() == [9]


def test_structs_that_are_declared_alike_are_one_type(result):
    declared = "struct Pair { float x; int n[2]; };"
    make = (
        f"{declared} param Pair step; out Pair dst[2] = 0; kernel k[1] {{ $dst[1].x += step.x$; }}"
    )
    text = f"""import "make.tmpl"; in float a[6]; {declared} out Pair o[2];
    make(dst = o, step = Pair(1.0, int[](0, 0))); make(dst = o, step = Pair(5.0, int[](0, 0)));"""
    assert result(text, make=make)["o"]["x"].tolist() == [0, 5]


def test_a_callees_tune_constants(load, gl):
    tuned = SCALE.replace("kernel scale[N]", "tune int G = {4, 8}; kernel scale[N] workgroup(G)")
    calls = "tuned(src = a, dst = t); tuned(src = t, dst = o, G = 2);"
    program = load(f'import "tuned.tmpl"; {ENDS} temp t; {calls}', tuned=tuned)
    plan = gs.compile(program, params={"tuned_G": 8})
    assert [shader.workgroup[0] for shader in plan] == [8, 2]


def test_the_optimiser_works_across_calls(load):
    program = load(f"{ENDS} temp t; scale(src = a, dst = t); scale(src = t, dst = o, k = 3.0);")
    plan = gs.compile(program)
    assert len(plan) == 1
    assert [each.name for each in plan.objects] == ["a", "o"]


@pytest.mark.parametrize("level", [0, 1])
def test_equal_calls_are_one_program(load, device, level):
    calls = "shift(src = a, dst = t); shift(src = t, dst = u); shift(src = u, dst = v, by = 2); shift(src = v, dst = o);"
    program = load(f"{ENDS} temp t, u, v; {calls}")
    with device.prepare(program, {"a": A}, optimize=level) as prepared:
        assert len(set(prepared.loaded.executables.values())) == 2
        np.testing.assert_array_equal(prepared.run({"a": A})["o"], np.roll(A, -5))
    dispatches = gs.manifest(prepared.plan)["dispatches"]
    assert len({each["shader"] for each in dispatches}) == 2
    assert [each["writes"] for each in dispatches] == [["t"], ["u"], ["v"], ["o"]]


@pytest.mark.parametrize(
    ("declared", "value", "is_form"),
    [
        ("", "k * $src[min(gid.x + 4, N - 1)]$ + 2.0 * k * $src[gid.x]$", True),
        ("", "texture($src$, (float(gid.x) + k) / float(N))", True),
        (
            "let float[2] w = float[](k, 1.0);",
            "w[gid.x & 1] * $src[N - 1 - gid.x]$",
            False,
        ),
    ],
)
def test_calls_that_differ_in_floats_are_scheduled_once(
    load, gl, monkeypatch, declared, value, is_form
):
    monkeypatch.setattr(blanks, "_LEAST_KERNELS", 3)
    step = f"""param int N; param float k; {declared} in float src[N]; out float dst[N];
    kernel step[N] {{ $dst[gid.x] = {value}$; }}"""
    text = 'import "step.tmpl"; in float a0[4096];' + "".join(
        f"out float a{i + 1}[4096]; step(src = a{i}, dst = a{i + 1}, k = 0.{i + 3});"
        for i in range(4)
    )
    program, inputs = load(text, step=step), {"a0": np.sin(np.arange(4096))}
    expected = gl.run(program, inputs, optimize=0, validate=False)
    with gl.prepare(program, inputs, validate=False) as prepared:
        assert sum("scheduled as" in note for note in prepared.plan.explanation) == 3 * is_form
        for name, actual in prepared.run(inputs).items():
            np.testing.assert_allclose(actual, expected[name], atol=1e-5)


def test_the_tuner_keeps_equal_calls_one_program(load, gl):
    free = SHIFT.replace("workgroup(4)", "").replace(
        "$src[(gid.x + by) % N]$", "$src[N - 1 - gid.x]$"
    )
    calls = "free(src = a, dst = t); free(src = t, dst = o);"
    program = load(f'import "free.tmpl"; {ENDS} out float t[N]; {calls}', free=free)
    schedule = gs.tune(gl, program, {"a": np.arange(4096.0)}, budget=0.2, store=False).schedule
    with gl.prepare(program, {"a": np.arange(4096.0)}, schedule=schedule) as prepared:
        assert len(schedule.kernels) == len({shader.source for shader in prepared.plan}) == 1


def test_sizes_that_depend_on_values_are_checked_with_them(load, gl):
    program = load(
        "param int A; param int B; in float a[A]; out float o[B];\nscale(src = a, dst = o);"
    )
    assert gl.run(program, {"a": A}, {"B": 6})["o"].tolist() == list(2 * A)
    with pytest.raises(gs.LimitError, match=r"main.tmpl:3:.*B - A, is -1, and must be 0"):
        gl.run(program, {"a": A}, {"B": 5})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("in int a[6]; out float o[6];", "'src' of 'scale' holds float, but 'a' holds int"),
        ("in float16_t a[6]; out float o[6];", "holds float, but 'a' holds float16_t"),
        ("in float a[2, 3]; out float o[6];", "has 1 size, but 'a' has 2"),
        ("in float a[6]; out float o[7];", "width of 'o' is 7, but 'scale' needs 6"),
        ("param int N; in float a[N]; out float o[2 * N];", r"is 2 \* N, but 'scale' needs N"),
        ("param int N; in float a[N]; out float o[N + 1];", r"is N \+ 1, but 'scale' needs N"),
    ],
)
def test_a_mismatch_is_an_error_at_the_call(load, text, message):
    with pytest.raises(gs.CompileError, match=f"main.tmpl:3:.*{message}"):
        load(f"{text}\nscale(src = a, dst = o);")


@pytest.mark.parametrize(
    ("broken", "message"),
    [("k * x;", "expected"), ("k * y", "unknown name 'y'"), ("k * x\n#error stop\n", "stop")],
)
def test_an_error_in_the_callee_shows_both_places(load, broken, message):
    with pytest.raises(gs.CompileError, match=f"(?s)^scale.tmpl:.*{message}.*main.tmpl:3:1: note"):
        load(f"{ENDS}\nscale(src = a, dst = o);", scale=SCALE.replace("k * x", f"({broken})"))


def test_a_checked_run_names_the_call_that_went_wrong(load, gl):
    calls = "shift(src = a, dst = t);\nshift(src = t, dst = o, by = -1);"
    with pytest.raises(gs.CheckError, match=r"(?s)^shift.tmpl:3:.*main.tmpl:4:1: note"):
        gl.run(load(f"{ENDS} temp t;\n{calls}"), {"a": A}, check=True)


def test_a_cycle_is_named(load):
    with pytest.raises(gs.CompileError, match=r"cycle: main.tmpl → scale.tmpl → main.tmpl"):
        load(f"{ENDS} scale(src = a, dst = o);", scale=f'import "main.tmpl"; {SCALE}')


def test_imports_are_dependencies(load, cli, folder):
    load(f"{ENDS} scale(src = a, dst = o);")
    cli("compile", "main.tmpl", "-o", "main.json", "-MD")
    assert "scale.tmpl" in (folder / "main.d").read_text()
    assert len(json.loads((folder / "main.json").read_text())["dispatches"]) == 1


def test_new_words_are_names_where_a_file_uses_them_so(run):
    text = """struct let { float as; }; struct object { int import; }; let wrap = let(2.0);
    float swap(object external) { return float(external.import) * wrap.as; }
    out float o[1]; kernel import[1] { $o[0] = swap(object(3))$; }"""
    assert run(text)["o"].tolist() == [6]


def test_let(run):
    text = """param int N = 5; let int HALF = (N + 1) / 2; let int TAPS = 2 * 2; let vec2 size = vec2(N, HALF);
    out float o[HALF]; kernel k[$HALF$] { float taps[TAPS]; $o[gid.x] = size.y + float(taps.length() * gid.x)$; }"""
    assert run(text)["o"].tolist() == [3, 7, 11]


@pytest.mark.parametrize(
    ("type_", "formula", "value"),
    [
        ("int", "(s * 1664525 + 7) * 1664525", (3000 * 1664525 + 7) * 1664525),
        ("int", "s * 1664524 / 4", 3000 * 1664524 % 2**32 // 4),
        ("int", "s * 65536 * 32768 + s", 3000),
        ("int", "s + (-2147483647 - 1)", 3000 - 2**31),
        ("uint", "uint(s) * (0x9e3779b9u * 5u) + (0u - 1u) / 2u", 15000 * 0x9E3779B9 + 2**31 - 1),
    ],
)
def test_a_formula_wraps_as_it_would_in_a_body(run, type_, formula, value):
    text = f"param int s = 3000; let {type_} h = {formula}; out uint o[1]; kernel k[1] {{ $o[0] = uint(h)$; }}"
    assert run(text)["o"].tolist() == [value % 2**32]


def test_a_let_in_a_repeat_follows_its_round(result):
    text = f"""{ENDS} temp t; scale(src = a, dst = o, k = 1.0);
    repeat (3) {{
      let int step = 1 << $iteration$;
      repeat (2) {{ shift(src = o, dst = t, by = step); swap(o, t); }}
    }}
    repeat (1) {{ let int step = 2; kernel k[N / step] {{ $o[gid.x] += float(step)$; }} }}"""
    assert result(text)["o"].tolist() == [4, 5, 6, 5, 0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeat (2) { let int k = 1; } shift(src = a, dst = o, by = k);", "unknown name 'k'"),
        ("shift(src = a, dst = o, by = $iteration$);", "'by' is outside `repeat`"),
        ("let int k = $iteration$; repeat (2) { shift(src = a, dst = o); }", "'k' is outside"),
        ("temp t; out float p[$t_w$];", "'t' has no element or size yet"),
    ],
)
def test_a_name_out_of_its_place(load, text, message):
    with pytest.raises(gs.CompileError, match=message):
        load(ENDS + text)


@pytest.mark.parametrize(("own", "callees"), [("", "texture"), ("texture", "buffer")])
def test_what_a_callee_swaps_takes_the_callers_storage(load, gl, own, callees):
    flip = f"""inout {callees} float x[6]; temp {callees} float t[6];
    kernel k[6] {{ $t[gid.x] = $x[5 - gid.x]$$; }} swap(x, t);"""
    program = load(f'import "flip.tmpl"; inout {own} float a[6]; flip(x = a);', flip=flip)
    assert {each.storage for each in gs.compile(program).resources} == {own or "buffer"}
    assert gl.run(program, {"a": A})["a"].tolist() == list(A[::-1])


def test_a_function_over_objects_sees_only_what_is_above_it(run):
    text = """in float a[1]; out float o[1];
    float f(object m) { return step(1.0, $m[0]$) + 2.0; }
    const float step = 5.0;
    kernel k[1] { $o[0] = f($a$) + step$; }"""
    assert run(text, {"a": [3.0]})["o"].tolist() == [8]


def test_functions_over_objects(run):
    text = """param int N; in float a[N]; in float16_t b[2, 3]; out float o[N]; out int n[1] = 0;
    float at(object m, int i) { return $m[clamp(i, 0, $m_w$ * $m_h$ - 1)]$; }
    float at(object m, ivec2 p) { return at($m$, p.x + $m_w$ * p.y); }
    float at(int i) { return float(i); }
    void put(int i, object to, object a, out float old) { old = at($a$, i); $to[i] = old$; }
    void tally(object m) { atomicAdd($m[0]$, 1); }
    kernel k[N] {
      float old;
      put(gid.x, $o$, $b$, old);
      $o[gid.x] += old + at($a$, gid.x + 1) + at($b$, ivec2(1, 1)) + at(100)$;
      tally($n$);
    }"""
    outputs = run(text, {"a": A, "b": 10 * A.reshape(3, 2)})
    np.testing.assert_array_equal(outputs["o"], 20 * A + np.minimum(A + 1, 5) + 130)
    assert outputs["n"].tolist() == [6]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("$m[0] = 1.0$; return 0.0;", r"(?s):2:.*cannot write to 'a'.*:3:\d+: note"),
        ("return $m[0, 0]$;", r"(?s):2:.*has 1 size.*:3:\d+: note"),
        ("return f($m$);", "calls itself"),
    ],
)
def test_errors_in_functions_over_objects(body, message):
    text = f"in float a[1]; out float o[1];\nfloat f(object m) {{ {body} }}\nkernel k[1] {{ $o[0] = f($a$)$; }}"
    with pytest.raises(gs.CompileError, match=message):
        gs.loads(text)


def test_an_output_that_a_call_leaves_out_is_no_warning(load):
    assert not gs.check(load(f"{ENDS} count(src = a); scale(src = a, dst = o);"))


@pytest.mark.parametrize("seed", range(4))
def test_random_calls_of_repeats_swaps_and_device_grids(device, seed):
    CalledCase(seed).check(device, optimize=seed % 2)


@pytest.mark.parametrize("seed", range(4))
def test_generated_files_give_the_same_when_called(device, seed):
    call_generator.check(device, seed)
