import kernel_generator
import numpy as np
import pytest

import shaderc_tool as gs

GPU = "NVIDIA H100"


def compiled(text, **options):
    return gs.compile(gs.loads(text), **{"inline": True, **options})


def under(device, text, inputs, tile, unroll=1, strided=False):
    """The results and the plan with this schedule, after a comparison with the plain lowering."""
    program = gs.loads(text)
    wish = gs.KernelSchedule(gs.Tile(tile, strided), unroll=unroll)
    with device.prepare(
        program, inputs, schedule=gs.Schedule(kernels={"k": wish}), inline=True
    ) as prepared:
        results = prepared.run(inputs)
    for name, expected in device.run(program, inputs, optimize=0, validate=False).items():
        np.testing.assert_allclose(results[name], expected, 1e-5)
    return prepared.plan


@pytest.mark.parametrize("seed", range(40))
def test_random_kernels_under_random_schedules(device, seed):
    assert "work group" in kernel_generator.check(device, seed)


TRIPPED_POCL = [33, 45, 54, 63, 139, 171, 187, 251, 3117, 3310, 5072]


@pytest.mark.parametrize("seed", [*range(12), *TRIPPED_POCL])
def test_random_kernels_with_barriers(device, gl, seed):
    assert "work group" in kernel_generator.check(device, seed, kernel_generator.Grouped, gl)


@pytest.mark.parametrize("seed", range(10))
def test_random_kernels_with_barriers_in_switches_and_open_loops(device, gl, seed):
    assert "work group" in kernel_generator.check(device, seed, kernel_generator.Tangled, gl)


def test_folds_dead_branches_and_unrolls():
    plan = compiled("""param int mode = 1; param int n = 3; in float a[9]; in float unused[9]; out float o[9];
    kernel k[9] {
      float sum = 0.0;
      if (mode == 2) sum = $unused[0]$;
      for (int i = 0; i < n; ++i) { if (i == 1) continue; sum += $a[i * (n + 1)]$; }
      $o[gid.x] = sum$;
    }""")
    body = plan[0].source.partition("return;")[2]
    assert body.split() == [
        "float",
        "sum",
        "=",
        "0.0;",
        "sum",
        "+=",
        "a[0];",
        "sum",
        "+=",
        "a[8];",
        "o[gid.x]",
        "=",
        "sum;",
        "}",
    ]
    assert [binding.resource.name for binding in plan[0].bindings] == ["a", "o"]


CONVOLUTION = """in float a[37, 23]; in float w[15]; out float o[37, 23];
float at(int x, int y) { if (y < 0) return 0.0; return $a[x, y]$; }
kernel k[37, 23] {
  float sum = $w[gid.y / 2]$;  // with a load that a row shares, it is no plain stencil
  for (int i = 0; i < 15; ++i) {
    if (gid.y + i - 7 >= 23) continue;
    sum += at(gid.x, gid.y + i - 7) * $w[i]$;
  }
  $o[gid.xy] = sum$;
}"""


@pytest.mark.parametrize("strided", [False, True])
def test_cells_share_loads_through_helpers_and_continue(device, rng, strided):
    inputs = {"a": rng.random((23, 37)), "w": rng.random(15)}
    plan = under(device, CONVOLUTION, inputs, (2, 4, 1), strided=strided)
    assert "kernel k: tiled 2×4×1" + " strided" * strided in plan.explanation
    loads = sum(map(plan[0].source.count, ("w[i]", "? i : 0]", "w[select(0, i,")))
    assert loads == plan[0].source.count("for (") > 0


def test_neighbouring_cells_share_a_stencils_loads(device, rng):
    text = """in float a[64]; out float o[60];
    kernel k[60] { float s = 0.0; for (int i = 0; i < 5; ++i) s += $a[gid.x + i]$; $o[gid.x] = s$; }"""
    assert under(device, text, {"a": rng.random(64)}, (3, 1, 1))[0].source.count("= a[") == 7


@pytest.mark.parametrize("element", ["float", "float16_t", "uint8_t"])
def test_scalars_are_accessed_four_at_a_time(device, rng, element):
    text = f"""in {element} a[24, 5]; out {element} o[24, 5];
    kernel k[24, 5] {{ $o[gid.xy] = $a[gid.x, 4 - gid.y]$$; }}"""
    plan = under(device, text, {"a": rng.integers(0, 99, (5, 24))}, (4, 2, 1))
    assert sum("four cells at a time" in line for line in plan.explanation) == 2
    assert "atomic" not in plan[0].source


def test_matmul_in_blocks(device, examples, rng):
    text = (examples / "matmul.tmpl").read_text().replace("kernel matmul", "kernel k")
    for depth in (24, 27):
        inputs = {"a": rng.random((10, depth)), "b": rng.random((depth, 16))}
        plan = under(device, text, inputs, (4, 4, 1), unroll=4)
        assert ("kernel k: 'a' is accessed four cells at a time" in plan.explanation) == (
            depth == 24
        )


def test_dots_become_multiply_adds_but_other_sums_keep_their_grouping():
    text = """in vec4 a[2]; out float o[1];
    kernel k[1] {{ {0} float s = $a[0].x$, t = $a[0].y$; s += {1}; $o[0] = s$; }}"""
    assert "dot(" not in str(compiled(text.format("", "dot($a[0]$, $a[1]$)")))
    assert "dot(" in str(compiled(text.format("precise", "dot($a[0]$, $a[1]$)"), target="gl"))
    assert "s += t - 1e8 + t;" in str(compiled(text.format("", "(t - 1e8) + t"))).replace(
        "100000000.0", "1e8"
    )


@pytest.mark.parametrize(
    ("device_name", "most"), [(None, 16), ("Mali-G76", 16), ("Adreno (TM) 740", 16), (GPU, 64)]
)
def test_untuned_tiles_suit_the_device(examples, device_name, most):
    params = dict.fromkeys("MNK", 2048)
    plan = gs.compile(gs.load(examples / "matmul.tmpl"), device=device_name, params=params)
    (dispatch,) = gs.manifest(plan)["dispatches"]
    assert 2048**2 // np.prod(dispatch["workgroup"] + dispatch["groups"]) == most


def test_a_memory_bound_kernel_is_left_alone(examples):
    plan = gs.compile(gs.load(examples / "add.tmpl"), device=GPU, params={"W": 1024, "H": 1024})
    assert any("not tiled: its cells share too little" in line for line in plan.explanation)


CHAIN = """param int W; param int H; in vec4 a[W, H]; out vec4 o[W, H];
temp f16vec4 t1[W, H]; temp unorm8vec4 t2[W, H]; temp i8vec4 t3[W, H] = 3;
kernel one[W, H] { $t1[gid.xy] = $a[gid.xy]$ / 3.0$; }
kernel two[W, H] { int x = gid.x; $t2[x, gid.y] = 4.0 * $t1[x, gid.y]$$; if (x > 2) return; $t2[gid.xy].w = 0.0$; }
kernel three[W, H] { $t3[gid.y * W + gid.x] += ivec4(255.1 * $t2[gid.xy]$)$; }
kernel four[W, H] { $o[gid.xy] = vec4($t3[gid.xy]$) + $t1[gid.xy]$$; }"""


def test_a_chain_is_one_dispatch_that_keeps_its_rounding(run, rng):
    manifest = gs.manifest(gs.compile(gs.loads(CHAIN)))
    assert [dispatch["kernels"] for dispatch in manifest["dispatches"]] == [
        ["one", "two", "three", "four"]
    ]
    assert [object_["name"] for object_ in manifest["objects"]] == ["a", "o"]
    inputs = {"a": rng.integers(0, 16, (5, 7, 4)) * 3 / 64}
    fused, plain = (run(CHAIN, inputs, optimize=level)["o"] for level in (1, 0))
    np.testing.assert_array_equal(fused, plain)
    assert 127 <= fused.max() < 128


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (
            "[8] { for (int i = 0; i < $a[0]$; ++i) $t[gid.x] = i$; }",
            "[8] { $o[gid.x] = $t[7 - gid.x]$$; }",
            "'t' is touched at another cell",
        ),
        ("[7] { $t[gid.x] = 1$; }", "[6] { $o[gid.x] = $t[gid.x]$$; }", "their grids differ"),
        (
            "[8] { $t[gid.x] = $o[0]$$; }",
            "[8] { $o[gid.x] = $t[gid.x]$$; }",
            "'o' is touched at another cell",
        ),
        (
            "[8] { int i = gid.x; i = 7 - i; $t[i] = 1$; }",
            "[8] { $o[gid.x] = $t[gid.x]$$; }",
            "another cell",
        ),
        (
            "[8] workgroup(8) { $t[gid.x] = 1$; }",
            "[8] { $o[gid.x] = $t[gid.x]$$; }",
            "fixes its work group",
        ),
        (
            "[8] { $t[gid.x] = $a[0]$ + $b[0]$ + $c[0]$$; }",
            "[8] { $o[gid.x] = $t[gid.x]$ + $d[0]$$; }",
            "limit of 4",
        ),
    ],
)
def test_explain_says_why_kernels_stay_apart(cli, folder, first, second, reason):
    objects = "in int a[1]; in int b[1]; in int c[1]; in int d[1]; temp int t[8]; inout int o[8];"
    (folder / "k.tmpl").write_text(f"{objects} kernel p{first} kernel q{second}")
    result = cli("compile", "k.tmpl", "--explain", "--no-validate")
    assert result.stdout.count("#version") == 2
    assert "kernel q: not fused with p" in result.stderr
    assert reason in result.stderr


def test_a_temp_that_carries_values_between_rounds_stays(run):
    text = """temp int t[4] = 0; out int o[4];
    repeat (3) { kernel p[4] { $t[gid.x] += gid.x$; } kernel q[4] { $o[gid.x] = $t[gid.x]$$; } }"""
    assert len(compiled(text)) == 1
    assert run(text)["o"].tolist() == [0, 3, 6, 9]


GROUPED = """in int a[50]; inout int o[64]; shared int s[64];
int after(int i) {{ return i + 1 < 50 ? $a[i + 1]$ : -1; }}
int digits(int i) {{ int count = 1; while ((i /= 10) > 0) ++count; return count; }}
kernel k[64, 1] workgroup(64, {rows}) {{
  int x = gid.x, sum = 0;
  if (gid.y == 0) s[x] = x;
  barrier();
  {body}
  if (gid.y == 0) $o[x] = sum$;
}}"""


def grouped(device, rng, body, rows=1, unroll=1):
    inputs = {"a": rng.integers(0, 50, 50), "o": rng.integers(0, 9, 64)}
    return under(device, GROUPED.format(body=body, rows=rows), inputs, (1, 1, 1), unroll)


@pytest.mark.parametrize(
    ("body", "moved"),
    [
        ("sum = x < 50 ? $a[x]$ : 7;", "1 load"),
        ("sum = x >= 50 ? 0 : x > 3 ? $a[x - 4]$ + $a[x]$ : after(x);", "3 loads"),
        ("switch (x) { case 3: sum += x < 50 ? $a[x]$ : 0; }", "1 load"),
        ("for (int i = x < 50 ? $a[x]$ : 0; i < 3; ++i) ++sum;", None),
        ("sum = x < 50 ? $a[x++]$ : 0; x = gid.x;", None),
        ("sum = x > 0 ? $a[49 / x]$ : 0;", None),
        ("sum = x < 50 && $a[x]$ > 9 ? $a[$a[x]$]$ : 0;", None),
        ("sum = x < 50 ? $o[x]$ : 0;", None),
    ],
)
def test_loads_leave_their_branches_where_that_is_safe(device, rng, body, moved):
    taken = [line for line in grouped(device, rng, body).explanation if "branches" in line]
    assert taken == [f"kernel k: took {moved} out of branches"] * bool(moved)


def test_loops_over_shared_memory_are_unrolled(gl, rng):
    plan = grouped(gl, rng, "for (int i = x; i < 64; ++i) sum += s[i];", unroll=4)
    assert plan[0].source.count("sum += s[") == 5


def test_an_array_indexed_through_a_variable_gets_constant_subscripts(gl, rng):
    body = """int v[12];
    for (int i = 0; i < 12; ++i) { int back = 11 - i; v[back] = s[i] * digits(x); }
    sum = v[0] - v[7];"""
    assert "v[7] = s[4] * digits(x);" in grouped(gl, rng, body)[0].source


@pytest.mark.parametrize("rows", [1, 2])
def test_a_flat_axis_is_zero_unless_the_group_overhangs_it(device, rng, rows):
    assert ("gid.y == 0" in grouped(device, rng, "sum = s[63 - x];", rows)[0].source) == (rows > 1)
