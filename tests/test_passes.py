"""Each pass by itself: a small kernel, and the dump that results. See docs/architecture.md."""

from textwrap import dedent

from matrix_generator import with_matrices

import shaderc_tool as gs
from shaderc_tool import api, pipeline
from shaderc_tool.analysis.dump import dump
from shaderc_tool.analysis.verify import verify
from shaderc_tool.devices.capabilities import Capabilities
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise import depth
from shaderc_tool.passes.normalise.specialise import constants_for
from shaderc_tool.passes.schedule import KernelSchedule, Sharing, Tile

STAGES = [steps for name, steps in vars(pipeline).items() if name.isupper()]
PASSES = {step.run.__name__: step.run for steps in STAGES for step in steps}

# What every case may use. A dump shows no parameters, objects or structs.
DECLARATIONS = """
param int N = 64; param int P = 3;
in float a[64]; in vec4 quads[64]; in float plane[N, 8]; inout float o[64]; inout int ints[64];
inout vec2 pairs[64]; inout f16vec2 halves[64]; inout texture i8vec2 image[8, 8];
struct Pair { int first; vec2 second; };
"""


def assert_gives(passes, text, expected, *, device=None, baked=(), contested=(), **facts):
    """Runs the named passes on the text's kernel. `facts` are further fields of the `Context`."""
    compilation = api.compilation(gs.loads(DECLARATIONS + text), device, None)
    objects, kernel = compilation.module.objects, compilation.module.kernels[-1]
    context = Context(
        compilation.profile,
        constants_for({p.symbol: p.value for p in compilation.params if p.name in baked}),
        legalisations=facts.pop("legalisations", frozenset()),
        notes=[],
        sizes={each: each.size for each in objects},
        textures={each for each in objects if each.storage == "texture"},
        contested={each for each in objects if each.name in contested},
        **facts,
    )
    for name in passes.split():
        kernel = PASSES[name](kernel, context)
        verify(kernel, after=name)
    assert dump(kernel) == dedent(expected).strip()


def test_every_pass_has_a_case():
    assert [name for name in PASSES if f"test_{name}" not in globals()] == []


# Normalising


def test_specialise():
    assert_gives(
        "specialise",
        "kernel k[N / 2] { $o[gid.x] = float($workload_x$ * P)$; }",
        """
        const int N = 64;
        kernel k[32] {
          $o[gid.x]$ = float(N / 2 * P);
        }
        """,
        baked=["N"],
    )


def test_count_loops():
    assert_gives(
        "count_loops",
        """
        kernel k[64] {
          int i = 0;
          while (i != N) { $ints[i] = 1$; i = i + 1; }
          for (int j = N - 1; j >= 0; --j) $ints[j] = 2$;
          for (int j = 1; j < N; j *= 2) $ints[j] = 3$;
        }
        """,
        """
        kernel k[64] {
          int i = 0;
          for i_2 in 0 .. N {
            $ints[i_2]$ = 1;
          }
          for round in 0 .. N {
            int j = N - 1 - round;
            $ints[j]$ = 2;
          }
          for (int j = 1; j < N; j *= 2) {
            $ints[j]$ = 3;
          }
        }
        """,
    )


def test_unflatten_grid():
    assert_gives(
        "unflatten_grid",
        "kernel k[8 * 16] { for (int i = 0; i < P; ++i) $o[gid.x] += $plane[gid.x % 16, gid.x / 16]$$; }",
        """
        kernel k[16, 8] {
          for (int i = 0; i < P; ++i) {
            $o[gid.x + 16 * gid.y]$ += $plane[gid.x, gid.y]$;
          }
        }
        """,
    )


def test_join_loop_tests():
    assert_gives(
        "count_loops join_loop_tests count_loops",
        """
        kernel k[64] {
          for (int t = 0; t < N && gid.x - t >= 0; ++t) $ints[t] = 1$;
          for (int t = 0; t < N; ++t) { if (gid.x + t >= 64) break; $ints[t] = 2$; }
          for (int t = 0; t < N; ++t) { if (P + t >= 64) break; $ints[t] = 3$; }
        }
        """,
        """
        kernel k[64] {
          for t in 0 .. min(N, gid.x + 1) {
            $ints[t]$ = 1;
          }
          for t in 0 .. min(N, 64 - gid.x) {
            $ints[t]$ = 2;
          }
          for t in 0 .. N {
            if (P + t >= 64) break;
            $ints[t]$ = 3;
          }
        }
        """,
    )


def test_forward_copied_rows():
    assert_gives(
        "count_loops forward_copied_rows simplify",
        """
        kernel k[64] {
          float row[64], stale[64], s = 0.0;
          for (int i = 0; i < 64; ++i) row[i] = 2.0 * $a[i]$;
          for (int i = 0; i < 64; ++i) stale[i] = s;
          for (int i = 0; i < 64; ++i) s += row[63 - i] * stale[i];
          $o[gid.x] = s$;
        }
        """,
        """
        kernel k[64] {
          float stale[64];
          float s = 0.0;
          for i in 0 .. 64 {
            stale[i] = s;
          }
          for i in 0 .. 64 {
            s += 2.0 * $a[63 - i]$ * stale[i];
          }
          $o[gid.x]$ = s;
        }
        """,
    )


def test_respell_searches():
    assert_gives(
        "count_loops respell_searches",
        """
        kernel k[1] {
          int at = 0;
          float last = 0.0;
          for (int i = 1; i < 64; ++i) if ($a[i]$ > $a[at]$) at = i;
          for (int i = 0; i < 64; ++i) if (i == P) last = $a[i]$;
          $o[at] = last$;
        }
        """,
        """
        kernel k[1] {
          int at = 0;
          float last = 0.0;
          float best = 1 < 64 ? $a[at]$ : 0.0;
          for i in 1 .. 64 {
            if ($a[i]$ > best) {
              best = $a[i]$;
              at = i;
            }
          }
          int found_in = -1;
          for i in 0 .. 64 {
            if (i == P) {
              if (i > found_in) {
                found_in = i;
                last = $a[i]$;
              }
            }
          }
          $o[at]$ = last;
        }
        """,
    )


def test_forward_stored_cells():
    assert_gives(
        "count_loops forward_stored_cells",
        """
        kernel k[1] {
          $o[0] = 1.0$;
          for (int i = 1; i < P; ++i) $o[i] = $o[i - 1]$ + $a[i]$$;
        }
        """,
        """
        kernel k[1] {
          float o_cell = 1.0;
          $o[0]$ = o_cell;
          float o_cell_2 = 1 < P ? o_cell : 0.0;
          for i in 1 .. P {
            o_cell_2 = o_cell_2 + $a[i]$;
            $o[i]$ = o_cell_2;
          }
        }
        """,
    )


def test_hold_cells_in_variables():
    assert_gives(
        "specialise count_loops hold_cells_in_variables",
        """
        kernel k[64] {
          $o[gid.x] = 0.0$;
          for (int i = 0; i < P; ++i) $o[gid.x] *= 2.0$;
          for (int i = 0; i < 64; ++i) { $ints[gid.x] += i$; $halves[gid.x] += vec2(0.1)$; }
          for (int i = 0; i < P; ++i) $pairs[gid.x] += vec2(1.0)$;
        }
        """,
        """
        kernel k[64] {
          float o_cell = 0.0;
          for i in 0 .. P {
            o_cell *= 2.0;
          }
          $o[gid.x]$ = o_cell;
          int ints_cell = 0;
          for i in 0 .. 64 {
            ints_cell += i;
            $halves[gid.x]$ += vec2(0.1);
          }
          $ints[gid.x]$ += ints_cell;
          for i in 0 .. P {
            $pairs[gid.x]$ += vec2(1.0);
          }
        }
        """,
    )


def test_respell_accumulations():
    assert_gives(
        "count_loops respell_accumulations",
        """
        kernel k[64] {
          float s = 0.0, top = 0.0, least = $a[0]$;
          for (int i = 0; i < N; ++i) {
            float x = $a[i]$, t = s;
            t += x;
            s = t;
            top = x > top ? x : top;
            least = x < least ? x : least;
          }
          $o[gid.x] = s + top + least$;
        }
        """,
        """
        kernel k[64] {
          float s = 0.0;
          float top = 0.0;
          float least = $a[0]$;
          for i in 0 .. N {
            float x = $a[i]$;
            s += x;
            top = max(top, x);
            if (x < least) least = x;
          }
          $o[gid.x]$ = s + top + least;
        }
        """,
    )


def test_compute_running_indices():
    assert_gives(
        "count_loops mark_reductions compute_running_indices simplify",
        """
        kernel k[64] {
          int at = gid.x;
          for (int i = 0; i < 8; ++i) { $ints[at] = 1$; at += P; }
          $ints[0] = at$;
        }
        """,
        """
        kernel k[64] {
          int at = gid.x;
          for i in 0 .. 8 {
            $ints[at + i * P]$ = 1;
          }
          reduce at += 8 * P;
          $ints[0]$ = at;
        }
        """,
    )


def test_split_aggregates():
    assert_gives(
        "count_loops split_aggregates",
        """
        kernel k[64] {
          mediump float moment[2] = float[](0.0, 1.0);
          Pair pair = Pair(0, vec2(0.0));
          for (int i = 0; i < N; ++i) {
            for (int j = 0; j < 2; ++j) moment[j] += $a[i + j]$;
            pair = Pair(pair.first + i, pair.second + 1.0);
          }
          $pairs[pair.first] = pair.second * moment[P]$;
        }
        """,
        """
        kernel k[64] {
          mediump float moment_0 = 0.0;
          mediump float moment_1 = 1.0;
          int pair_first = 0;
          vec2 pair_second = vec2(0.0);
          for i in 0 .. N {
            reduce moment_0 += $a[i]$;
            reduce moment_1 += $a[i + 1]$;
            reduce pair_first += i;
            reduce pair_second += 1.0;
          }
          $pairs[pair_first]$ = pair_second * (P == 0 ? moment_0 : moment_1);
        }
        """,
    )


def test_gather_flags():
    assert_gives(
        "count_loops gather_flags",
        """
        kernel k[64] {
          bool is_sorted = true, is_valid = true;
          for (int i = 1; i < N; ++i) is_sorted = is_sorted && $plane[i, 0]$ < $a[i]$;
          for (int i = 0; i < N; ++i) is_valid = is_valid && $a[$ints[i]$]$ > 0.0;
          $ints[0] = int(is_sorted && is_valid)$;
        }
        """,
        """
        kernel k[64] {
          bool is_sorted = true;
          bool is_valid = true;
          int is_sorted_hits = 0;
          for i in 1 .. N {
            reduce is_sorted_hits |= int(is_sorted && !($plane[i, 0]$ < (uint(i) < uint(64) ? $a[i]$ : 0.0)));
          }
          if (is_sorted_hits != 0) is_sorted = false;
          for i in 0 .. N {
            is_valid = is_valid && $a[$ints[i]$]$ > 0.0;
          }
          $ints[0]$ = int(is_sorted && is_valid);
        }
        """,
    )


def test_simplify_takes_the_case_of_a_constant_switch():
    assert_gives(
        "simplify",
        """
        kernel k[64] {
          switch (1) { case 0: $ints[0] = 0$; case 1: $ints[1] = 1$; default: $ints[2] = 2$; break; }
        }
        """,
        """
        kernel k[64] {
          $ints[1]$ = 1;
          $ints[2]$ = 2;
        }
        """,
    )


def test_mark_reductions():
    assert_gives(
        "count_loops mark_reductions",
        """
        kernel k[64] {
          float sum = 0.0, top = 0.0, decayed = 0.0;
          for (int i = 0; i < N; ++i) {
            sum = $a[i]$ + sum;
            top = max(top, $a[i]$);
            decayed = decayed * 0.5 + $a[i]$;
          }
        }
        """,
        """
        kernel k[64] {
          float sum = 0.0;
          float top = 0.0;
          float decayed = 0.0;
          for i in 0 .. N {
            reduce sum += $a[i]$;
            reduce top max= $a[i]$;
            decayed = decayed * 0.5 + $a[i]$;
          }
        }
        """,
    )


# Optimising and flattening


def test_simplify():
    assert_gives(
        "simplify",
        """
        kernel k[64] {
          const int n = 2;
          float unread = $a[0]$;
          if (n > 4) $o[0] = 1.0$;
          $ints[gid.x] = (gid.x + n) + 1$;
        }
        """,
        """
        kernel k[64] {
          $ints[gid.x]$ = gid.x + 3;
        }
        """,
    )


def test_inline_calls():
    assert_gives(
        "inline_calls",
        """
        float at(int i) { return $a[i]$; }
        float twice(float x) { return x + x; }
        kernel k[64] {
          $o[gid.x] = twice(at(gid.x))$;
        }
        """,
        """
        float twice(float x) {
          return x + x;
        }
        kernel k[64] {
          int i = gid.x;
          float at = $a[i]$;
          $o[gid.x]$ = twice(at);
        }
        """,
    )


def test_inline_helpers():
    assert_gives(
        "inline_helpers simplify",
        "float at(int x) { return $a[x]$; } kernel k[63] { $o[gid.x] = at(gid.x + 1)$; }",
        """
        kernel k[63] {
          int x = gid.x + 1;
          float at = $a[x]$;
          $o[gid.x]$ = at;
        }
        """,
    )


def test_split_coordinates():
    assert_gives(
        "split_coordinates",
        """
        kernel k[8, 8] {
          ivec2 p = max(gid.xy - 1, 0), moving = p;
          for (int i = 0; i < N; ++i) moving.x += $ints[i + p.y]$ * int(uvec3(gid)[1]);
          $ints[p.x] = moving.x$;
        }
        """,
        """
        kernel k[8, 8] {
          int p_x = max(gid.x - 1, 0);
          int p_y = max(gid.y - 1, 0);
          ivec2 moving = ivec2(p_x, p_y);
          for (int i = 0; i < N; ++i) {
            moving.x += $ints[i + p_y]$ * int(uint(gid.y));
          }
          $ints[p_x]$ = moving.x;
        }
        """,
    )


def test_remove_jumps():
    assert_gives(
        "count_loops remove_jumps simplify",
        """
        kernel k[64] {
          for (int i = 0; i < N; ++i) {
            if ($a[i]$ < 0.0) continue;
            if ($a[i]$ > 9.0) break;
            $o[gid.x] += 1.0$;
          }
        }
        """,
        """
        kernel k[64] {
          {
            int i = 0;
            bool looping = true;
            for (; looping && i < N; ++i) {
              if (!($a[i]$ < 0.0)) {
                if ($a[i]$ > 9.0) {
                  looping = false;
                } else {
                  $o[gid.x]$ += 1.0;
                }
              }
            }
          }
        }
        """,
    )


# Scheduling


def test_unroll_short_loops():
    assert_gives(
        "count_loops unroll_short_loops",
        "kernel k[64] { for (int i = 0; i < 2; ++i) $o[gid.x] += $a[i]$$; }",
        """
        kernel k[64] {
          $o[gid.x]$ += $a[0]$;
          $o[gid.x]$ += $a[1]$;
        }
        """,
    )


def test_unroll_long_loops():
    assert_gives(
        "count_loops unroll_long_loops",
        "kernel k[64] { for (int i = 0; i < N; ++i) $o[gid.x] += $a[i]$$; }",
        """
        kernel k[64] {
          int first = 0;
          int blocks = N > first ? (N - first) / 2 : 0;
          for block in 0 .. blocks {
            int i = first + block * 2;
            $o[gid.x]$ += $a[i]$;
            $o[gid.x]$ += $a[i + 1]$;
          }
          for i in first + blocks * 2 .. N {
            $o[gid.x]$ += $a[i]$;
          }
        }
        """,
        schedule=KernelSchedule(unroll=2),
    )


def test_chain_multiply_adds():
    assert_gives(
        "chain_multiply_adds",
        """
        kernel k[64] {
          float sum = 1.0;
          sum += dot($quads[0]$.xy, $pairs[gid.x]$);
        }
        """,
        """
        kernel k[64] {
          float sum = 1.0;
          vec2 operand = $quads[0]$.xy;
          vec2 pairs = $pairs[gid.x]$;
          sum = sum + operand.x * pairs.x + operand.y * pairs.y;
        }
        """,
    )


def test_slide_loops():
    assert_gives(
        "count_loops mark_reductions slide_loops",
        """
        kernel k[8, 2] {
          float s = 0.0;
          for (int j = 0; j < 5; ++j) for (int i = 0; i < P; ++i) s += $plane[gid.x + i, gid.y + j]$;
          $o[gid.x + 8 * gid.y] = s$;
        }
        """,
        """
        kernel k[8, 2] {
          float s = 0.0;
          for i in 0 .. P {
            reduce s += $plane[gid.x + i, gid.y + 0]$;
            reduce s += $plane[gid.x + i, gid.y + 1]$;
            reduce s += $plane[gid.x + i, gid.y + 2]$;
            reduce s += $plane[gid.x + i, gid.y + 3]$;
            reduce s += $plane[gid.x + i, gid.y + 4]$;
          }
          $o[gid.x + 8 * gid.y]$ = s;
        }
        """,
        schedule=KernelSchedule(Tile((1, 2, 1))),
    )


def test_tile():
    assert_gives(
        "count_loops tile simplify",
        """
        kernel k[64] {
          float sum = 0.0;
          for (int i = 0; i < N; ++i) sum += $a[i]$ * $plane[gid.x, 0]$;
          $o[gid.x] = sum$;
        }
        """,
        """
        kernel k[32] {
          int x0 = gid.x * 2;
          int x1 = x0 + 1;
          float sum_x0 = 0.0;
          float sum_x1 = 0.0;
          for i in 0 .. N {
            float a = $a[i]$;
            float plane = $plane[x0, 0]$;
            float plane_2 = $plane[x1, 0]$;
            sum_x0 += a * plane;
            sum_x1 += a * plane_2;
          }
          $o[x0]$ = sum_x0;
          $o[x1]$ = sum_x1;
        }
        """,
        schedule=KernelSchedule(Tile((2, 1, 1))),
    )


def test_gather_loads():
    assert_gives(
        "gather_loads",
        "kernel k[64] { $o[gid.x] = $a[gid.x]$ * $a[gid.x]$$; }",
        """
        kernel k[64] {
          float a = $a[gid.x]$;
          $o[gid.x]$ = a * a;
        }
        """,
    )


def test_speculate_loads():
    assert_gives(
        "speculate_loads",
        "kernel k[64] workgroup(8) { $o[gid.x] = gid.x > 0 ? $a[gid.x - 1]$ : 0.0$; }",
        """
        kernel k[64] workgroup(8, 1, 1) {
          float a = $a[gid.x - 1 if gid.x > 0]$;
          $o[gid.x]$ = gid.x > 0 ? a : 0.0;
        }
        """,
    )


def test_share_among_teams():
    assert_gives(
        "count_loops mark_reductions share_among_teams simplify",
        "kernel k[8] { float s = 1.0; for (int i = 0; i < 30; ++i) s += $plane[i, gid.x]$; $o[gid.x] = s$; }",
        """
        shared float s_of_lane[4];
        kernel k[8] workgroup(4, 1, 1) {
          int lane = int(gl_LocalInvocationID.x);
          int cell = int(gl_WorkGroupID.x);
          float s = 1.0;
          if (lane != 0) s = 0.0;
          for turn in 0 .. 7 {
            int i = turn * 4 + lane;
            reduce s += $plane[i, cell]$;
          }
          if (lane < 2) {
            int i = lane + 28;
            reduce s += $plane[i, cell]$;
          }
          s_of_lane[lane] = s;
          barrier();
          s = s_of_lane[0];
          s += s_of_lane[1];
          s += s_of_lane[2];
          s += s_of_lane[3];
          if (lane == 0) $o[cell]$ = s;
        }
        """,
        schedule=KernelSchedule(Tile(), (4, 1, 1), sharing=Sharing.ROWS),
    )


def test_regrid_as_product():
    assert_gives(
        "count_loops mark_reductions regrid_as_product simplify",
        "kernel k[2, 3 * P] { float s = 0.0; for (int i = 0; i < 8; ++i) s += $plane[gid.x + 2 * (gid.y / P), i]$ * $a[i + gid.y % P]$; $o[gid.x + 2 * gid.y] = s$; }",
        """
        kernel k[2, P, 3] {
          float s = 0.0;
          for i in 0 .. 8 {
            reduce s += $plane[gid.x + 2 * gid.z, i]$ * $a[i + gid.y]$;
          }
          $o[gid.x + 2 * (gid.y + P * gid.z)]$ = s;
        }
        """,
        values={},
    )


def test_raise_precisions():
    assert_gives(
        "raise_precisions",
        """
        mediump float twice(lowp float x) { return x + x; }
        kernel k[64] { mediump float s = $a[gid.x]$; $o[gid.x] = twice(s)$; }
        """,
        """
        float twice(float x) {
          return x + x;
        }
        kernel k[64] {
          float s = $a[gid.x]$;
          $o[gid.x]$ = twice(s);
        }
        """,
    )


def test_multiply_matrices():
    assert_gives(
        "count_loops mark_reductions multiply_matrices simplify",
        """
        in float16_t left[16, 8]; in float16_t right[8, 16];
        kernel k[8, 8] {
          float s = 0.0;
          for (int i = 0; i < 16; ++i) s += $left[i, gid.y]$ * $right[gid.x, i]$;
          $o[gid.x + 8 * gid.y] = s$;
        }
        """,
        """
        shared uvec4 strips[32];
        kernel k[1] workgroup(8, 1, 1) {
          int member = int(gl_LocalInvocationID.y) * 8 + int(gl_LocalInvocationID.x);
          int subgroup_y = int(gl_SubgroupID);
          uvec4 next_right;
          uvec4 next_left;
          coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator> sums_0_0 = coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>(0.0);
          next_right = $right[member]$;
          {
            int at = member * 2;
            next_left = $left[at]$;
          }
          for batch in 0 .. 2 {
            barrier();
            strips[member] = next_right;
            strips[member + 8] = next_left;
            int following = min(batch + 1, 1);
            {
              int step = following * 8 + member;
              next_right = $right[step]$;
            }
            {
              int at = member * 2 + following;
              next_left = $left[at]$;
            }
            barrier();
            {
              coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseA> left_0;
              coopMatLoad(left_0, strips, uint(subgroup_y * 8 + 8), 1u, gl_CooperativeMatrixLayoutRowMajor);
              coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseB> right_0;
              coopMatLoad(right_0, strips, 0u, 1u, gl_CooperativeMatrixLayoutRowMajor);
              sums_0_0 = coopMatMulAdd(left_0, right_0, sums_0_0);
            }
          }
          barrier();
          coopMatStore(sums_0_0, strips, uint(subgroup_y * 32), 4u, gl_CooperativeMatrixLayoutRowMajor);
          barrier();
          int column = member & 1;
          int row = member >> 1;
          uvec4 sums = strips[row * 4 + column];
          float s = uintBitsToFloat(sums.x);
          float s_2 = uintBitsToFloat(sums.y);
          float s_3 = uintBitsToFloat(sums.z);
          float s_4 = uintBitsToFloat(sums.w);
          int column_2 = (member + 8) & 1;
          int row_2 = (member + 8) >> 1;
          uvec4 sums_2 = strips[row_2 * 4 + column_2];
          float s_5 = uintBitsToFloat(sums_2.x);
          float s_6 = uintBitsToFloat(sums_2.y);
          float s_7 = uintBitsToFloat(sums_2.z);
          float s_8 = uintBitsToFloat(sums_2.w);
          {
            float s_9 = 0.0;
            s_9 += s;
            float result = s_9;
            float s_10 = 0.0;
            s_10 += s_2;
            float result_2 = s_10;
            float s_11 = 0.0;
            s_11 += s_3;
            float result_3 = s_11;
            float s_12 = 0.0;
            s_12 += s_4;
            float result_4 = s_12;
            $o[(column * 4 + 3 + 8 * row) >> 2]$ = vec4(result, result_2, result_3, result_4);
          }
          {
            float s_13 = 0.0;
            s_13 += s_5;
            float result = s_13;
            float s_14 = 0.0;
            s_14 += s_6;
            float result_5 = s_14;
            float s_15 = 0.0;
            s_15 += s_7;
            float result_6 = s_15;
            float s_16 = 0.0;
            s_16 += s_8;
            float result_7 = s_16;
            $o[(column_2 * 4 + 3 + 8 * row_2) >> 2]$ = vec4(result, result_5, result_6, result_7);
          }
        }
        """,
        device=with_matrices((8, 8, 8), (8, 8)),
        schedule=KernelSchedule(Tile(), (8, 1, 1), 1, Sharing.MATRICES, 8),
    )


def test_stage_operands():
    assert_gives(
        "count_loops mark_reductions stage_operands simplify",
        "kernel k[2, 2] { float s = 0.0; for (int i = 0; i < 8; ++i) s += $plane[gid.x, i]$ * $a[i + gid.y * 8]$; $o[gid.x + 2 * gid.y] = s$; }",
        """
        shared float plane_block[6];
        shared float a_block[6];
        kernel k[1] workgroup(2, 2, 1) {
          int member = int(gl_LocalInvocationID.y) * 2 + int(gl_LocalInvocationID.x);
          int lane_x = (member >> 1) & 1;
          int lane_y = (member >> 1 >> 1) * 2 + (member & 1);
          float s = 0.0;
          {
            int step = member >> 1;
            int place = member & 1;
            int at = step * 2 + place;
            float next_plane;
            int step_2 = member & 1;
            int place_2 = member >> 1;
            int at_2 = step_2 * 3 + place_2;
            float next_a;
            next_plane = $plane[place, step]$;
            next_a = $a[step_2 + place_2 * 8]$;
            for batch in 0 .. 4 {
              barrier();
              plane_block[at] = next_plane;
              a_block[at_2] = next_a;
              {
                int first_round = min(batch + 1, 3) * 2;
                int i = first_round + step;
                next_plane = $plane[place, i]$;
                int i_2 = first_round + step_2;
                next_a = $a[i_2 + place_2 * 8]$;
              }
              barrier();
              for step_3 in 0 .. 2 {
                int row = step_3 * 2 + lane_x;
                float plane = plane_block[row];
                int row_2 = step_3 * 3 + lane_y;
                float a = a_block[row_2];
                s += plane * a;
              }
            }
          }
          {
            float s_2 = 0.0;
            s_2 += s;
            $o[lane_x + 2 * lane_y]$ = s_2;
          }
        }
        """,
        schedule=KernelSchedule(Tile(), (2, 2, 1), 1, Sharing.BLOCKS, 2),
    )


def test_turn_loads():
    assert_gives(
        "turn_loads simplify",
        "kernel k[7, 8] { $o[gid.x + 7 * gid.y] = $a[gid.y + 8 * gid.x]$$; }",
        """
        shared float a_square[6];
        kernel k[16] workgroup(2, 2, 1) {
          int column = int(gl_LocalInvocationID.x);
          int row = int(gl_LocalInvocationID.y);
          int x = int(gl_WorkGroupID.x) % 4;
          int y = int(gl_WorkGroupID.x) / 4;
          int first_stored = x * 2;
          int first_loaded = y * 2;
          float a = $a[first_loaded + column + 8 * min(first_stored + row, 6)]$;
          a_square[column + 3 * row] = a;
          barrier();
          if (first_stored + column < 7) $o[first_stored + column + 7 * (first_loaded + row)]$ = a_square[row + 3 * column];
        }
        """,
        schedule=KernelSchedule(workgroup=(2, 2, 1), sharing=Sharing.SQUARES),
    )


def test_count_in_shared_memory():
    assert_gives(
        "count_in_shared_memory simplify",
        "kernel k[64] { atomicAdd($ints[int($a[gid.x]$)]$, 1); }",
        """
        shared int ints_of_group[64];
        kernel k[2] workgroup(8, 1, 1) {
          int lane = int(gl_LocalInvocationID.x);
          for bin in lane .. 64 by 8 {
            ints_of_group[bin] = 0;
          }
          barrier();
          for turn in 0 .. 4 {
            int cell = (turn * 2 + int(gl_WorkGroupID.x)) * 8 + lane;
            int bin = int($a[cell]$);
            if (uint(bin) < 64u) {
              atomicAdd(ints_of_group[bin], 1);
            } else {
              atomicAdd($ints[int($a[cell]$)]$, 1);
            }
          }
          barrier();
          for bin in lane .. 64 by 8 {
            if (ints_of_group[bin] != 0) atomicAdd($ints[bin]$, ints_of_group[bin]);
          }
        }
        """,
        schedule=KernelSchedule(Tile(), (8, 1, 1), 1, Sharing.BINS, 4),
    )


def test_stage_lines():
    assert_gives(
        "stage_lines simplify",
        """
        in float s[64, 8];
        out float d[64, 8];
        kernel k[64, 8] {
          int left = max(gid.x - 1, 0), above = max(gid.y - 1, 0);
          float here = $s[left, gid.y]$ + $s[gid.xy]$;
          $d[gid.xy] = here - ($s[left, above]$ + $s[gid.x, above]$)$;
        }
        """,
        """
        shared float s_lines[33];
        kernel k[64, 2] workgroup(32, 1, 1) {
          int x0 = gid.x;
          int lane = int(gl_LocalInvocationID.x);
          int first_x = gid.x - lane;
          int column = clamp(first_x + lane - 1, 0, 63);
          int column_2 = clamp(first_x + 31, 0, 63);
          float next_s;
          float next_s_2;
          int top = gid.y * 4;
          int bottom = min(top + 4, 8);
          float value = 0.0;
          next_s = $s[column, min(max(top - 1, 0), 7)]$;
          next_s_2 = $s[column_2, min(max(top - 1, 0), 7)]$;
          for y0 in top - 1 .. bottom {
            barrier();
            s_lines[lane] = next_s;
            if (lane < 1) s_lines[lane * 33 + 32] = next_s_2;
            if (y0 + 1 < bottom) {
              next_s = $s[column, min(max(y0 + 1, 0), 7)]$;
              next_s_2 = $s[column_2, min(max(y0 + 1, 0), 7)]$;
            }
            barrier();
            float s = s_lines[lane];
            float s_2 = s_lines[lane + 1];
            float here = s + s_2;
            if (y0 >= top) {
              float value_2 = here - value;
              if (y0 >= 0 && y0 < 8) $d[ivec2(x0, y0)]$ = value_2;
            }
            value = here;
          }
        }
        """,
        schedule=KernelSchedule(Tile((1, 4, 1)), (32, 1, 1), 1, Sharing.LINES),
    )


def test_slide_window():
    assert_gives(
        "slide_window simplify",
        "kernel k[62] { $o[gid.x] = $a[gid.x]$ + $a[gid.x + 1]$$; }",
        """
        kernel k[31] {
          int x0 = gid.x * 2;
          int index = x0 + 1;
          float a = $a[x0]$;
          float a_2 = $a[index]$;
          float value = a + a_2;
          float a_3 = $a[x0 + 2]$;
          float value_2 = a_2 + a_3;
          $o[x0]$ = value;
          $o[index]$ = value_2;
        }
        """,
        schedule=KernelSchedule(Tile((2, 1, 1))),
    )


def test_widen():
    assert_gives(
        "tile simplify widen",
        "kernel k[64] { $o[gid.x] = $a[gid.x]$ + 1.0$; }",
        """
        kernel k[16] {
          int x0 = gid.x * 4;
          int x1 = x0 + 1;
          int x2 = x0 + 2;
          int x3 = x0 + 3;
          vec4 a_quad = $a[x0 >> 2]$;
          float a = a_quad.x;
          float a_2 = a_quad.y;
          float a_3 = a_quad.z;
          float a_4 = a_quad.w;
          $o[x0 >> 2]$ = vec4(a + 1.0, a_2 + 1.0, a_3 + 1.0, a_4 + 1.0);
        }
        """,
        schedule=KernelSchedule(Tile((4, 1, 1))),
    )


def test_shift_rows():
    assert_gives(
        "shift_rows",
        "out uint8_t bytes[N, 8]; kernel k[N, 8] { $bytes[gid.xy] = 1u$; }",
        """
        kernel k[N + 3, 8] {
          int row_start = 0 + N * gid.y;
          int shift = row_start - (row_start >> 2) * 4;
          int x = gid.x - shift;
          if (uint(x) < uint(N)) $bytes[ivec2(x, gid.y)]$ = 1u;
        }
        """,
        schedule=KernelSchedule(Tile((4, 1, 1))),
        legalisations={PASSES["unpack_cells"]},
    )


def test_shift_window_rows():
    assert_gives(
        "shift_window_rows",
        "inout uint8_t bytes[N, 8]; kernel k[N, 8] { $bytes[gid.xy] += 1u$; }",
        """
        kernel k[N, 8] {
          ++$bytes[gid.xy]$;
        }
        """,
        schedule=KernelSchedule(Tile((4, 1, 1))),
        legalisations={PASSES["unpack_cells"]},
    )


def test_sink_loads():
    assert_gives(
        "sink_loads",
        """kernel k[64] {
          float first = $a[0]$, second = $a[1]$, old = $o[0]$;
          $o[0] = first$;
          $o[1] = second + old$;
        }""",
        """
        kernel k[64] {
          float first = $a[0]$;
          float old = $o[0]$;
          $o[0]$ = first;
          float second = $a[1]$;
          $o[1]$ = second + old;
        }
        """,
    )


def test_sink_loads_under_their_guards():
    assert_gives(
        "count_loops tile simplify sink_loads",
        """kernel k[8, 8] {
          float s = 0.0;
          for (int i = 0; i < N; ++i) if (i > gid.y) s += $plane[i, gid.y]$;
          $o[gid.x + 8 * gid.y] = s$;
        }""",
        """
        kernel k[8, 4] {
          int y0 = gid.y * 2;
          int y1 = y0 + 1;
          float s_y0 = 0.0;
          float s_y1 = 0.0;
          for i in 0 .. N {
            bool taken = i > y0;
            bool taken_2 = i > y1;
            if (taken) {
              float plane = $plane[i, y0]$;
              s_y0 += plane;
            }
            if (taken_2) {
              float plane = $plane[i, y1]$;
              s_y1 += plane;
            }
          }
          $o[gid.x + 8 * y0]$ = s_y0;
          $o[gid.x + 8 * y1]$ = s_y1;
        }
        """,
        schedule=KernelSchedule(Tile((1, 2, 1))),
    )


def test_name_repeated_indices():
    assert_gives(
        "name_repeated_indices",
        "kernel k[64] { $o[gid.x] = $a[gid.x / 8 * P]$ + $a[gid.x / 8 * P + 1]$$; }",
        """
        kernel k[64] {
          int offset = gid.x / 8 * P;
          $o[gid.x]$ = $a[offset]$ + $a[offset + 1]$;
        }
        """,
    )


# Working around drivers' faults


def test_split_compound_steps():
    assert_gives(
        "split_compound_steps",
        "kernel k[64] { for (int i = 0, j = 0; i < N; ++i, j += 2) if (j > P) break; }",
        """
        kernel k[64] {
          for (int i = 0, j = 0; i < N; ) {
            if (j > P) break;
            ++i;
            j += 2;
          }
        }
        """,
    )


def test_leave_loops_at_the_top():
    assert_gives(
        "count_loops leave_loops_at_the_top",
        """
        kernel k[64] {
          float x = 0.0;
          for (int i = 0; i < N; ++i) { x = $a[i]$; if (x > 0.0) break; }
        }
        """,
        """
        kernel k[64] {
          float x = 0.0;
          {
            int i = 0;
            bool looping = true;
            for (; looping && i < N; ++i) {
              bool going = true;
              x = $a[i]$;
              if (x > 0.0) {
                looping = false;
                going = false;
              }
            }
          }
        }
        """,
    )


def test_watch_loop_budget():
    assert_gives(
        "count_loops watch_loop_budget",
        "kernel k[64] { for (int i = 0; i < N; ++i) $ints[gid.x] += i$; }",
        """
        void kernel_body() {
          for i in 0 .. N {
            $ints[gid.x]$ += i;
          }
        }
        kernel k[64] {
          kernel_body();
          int rounds = 0;
          int due = $loops cut short[0]$ + 2;
          while (rounds < due) {
            ++rounds;
          }
          if (rounds < due) $loops cut short[0]$ = 1;
        }
        """,
    )


def test_pick_components_first():
    assert_gives(
        "pick_components_first",
        "kernel k[8] { for (int i = 0; i < P; ++i) $ints[gid.x]$ += (ivec2(i, P) + gid.xy).yx.x; }",
        """
        kernel k[8] {
          for (int i = 0; i < P; ++i) {
            $ints[gid.x]$ += P + gid.y;
          }
        }
        """,
    )


def test_copy_tables_of_atomics():
    assert_gives(
        "count_loops copy_tables_of_atomics",
        "const int T[2] = int[](5, 7); kernel k[8] { for (int i = 0; i < 2; ++i) atomicAdd($ints[T[i]]$, T[gid.x & 1]); }",
        """
        int T_copy[2] = int[2](5, 7);
        const int T[2] = int[2](5, 7);
        kernel k[8] {
          for i in 0 .. 2 {
            atomicAdd($ints[T_copy[i]]$, T[gid.x & 1]);
          }
        }
        """,
    )


def test_spell_out_interpolation():
    assert_gives(
        "spell_out_interpolation",
        "kernel k[8] { $o[gid.x] = texture($a$, 0.3)$; }",
        """
        float a_at(float uv) {
          float x = uv * float(64) - 0.5;
          x = clamp(x, 0.0, float(64 - 1));
          int x0 = clamp(int(x), 0, 64 - 1);
          int x1 = min(x0 + 1, 64 - 1);
          float tx = x - float(x0);
          float value = mix($a[x0]$, $a[x1]$, tx);
          return value;
        }
        kernel k[8] {
          $o[gid.x]$ = a_at(0.3);
        }
        """,
    )


def test_load_device_grid():
    assert_gives(
        "load_device_grid",
        "kernel k[min($ints[0]$, 64)] { $o[gid.x] = 1.0$; }",
        """
        kernel k[grid_x] {
          int grid_x = $k_grid[3]$;
          $o[gid.x]$ = 1.0;
        }
        """,
    )


def test_hide_choices_of_atomics():
    assert_gives(
        "hide_choices_of_atomics",
        "shared int s[2]; kernel k[8] workgroup(8) { atomicAdd($ints[int(gid.x > 2)]$, 1); atomicAdd(s[gid.x > 2 ? 1 : 0], 1); atomicAdd(s[gid.x & 1], 1); }",
        """
        shared int s[2];
        kernel k[8] workgroup(8, 1, 1) {
          atomicAdd($ints[int(gid.x > 2) ^ int(gl_WorkGroupID.y >> 31u)]$, 1);
          atomicAdd(s[(gid.x > 2 ? 1 : 0) ^ int(gl_WorkGroupID.y >> 31u)], 1);
          atomicAdd(s[gid.x & 1], 1);
        }
        """,
    )


def test_a_table_that_only_the_driver_can_compute_is_not_copied():
    text = """const int T[2] = int[](1, int(length(refract(vec2(1, 0), vec2(0, 1), 0.5))));
    inout int counts[8];
    kernel k[8] workgroup(8) { for (int i = 0; i < 2; ++i) atomicAdd($counts[T[i]]$, 1); }"""
    assert "T_copy" not in gs.compile(gs.loads(text), device="NVIDIA H100").shaders[0].source


def test_floor_foldable_indices():
    assert_gives(
        "floor_foldable_indices",
        "float at(int i) { return i < 0 ? 0.0 : $a[i]$; } kernel k[8] { $o[gid.x] = at(-1) + $a[gid.x - P]$$; }",
        """
        float at(int i) {
          return i < 0 ? 0.0 : $a[max(i, 0)]$;
        }
        kernel k[8] {
          $o[gid.x]$ = at(-1) + $a[gid.x - P]$;
        }
        """,
    )


def test_spell_out_abs():
    assert_gives(
        "spell_out_abs",
        "kernel k[64] { $ints[abs(gid.x - 9)] = abs(P)$; }",
        """
        int wrapping_abs(int x) { return (x ^ (x >> 31)) - (x >> 31); }
        kernel k[64] {
          $ints[abs(gid.x - 9)]$ = wrapping_abs(P);
        }
        """,
    )


def test_convert_halves_as_floats():
    assert_gives(
        "convert_halves_as_floats",
        "kernel k[64] { $ints[gid.x] = int($halves[gid.x].x$) + int(2.5)$; }",
        """
        kernel k[64] {
          $ints[gid.x]$ = int(max($halves[gid.x]$.x, -2147483600.0)) + int(2.5);
        }
        """,
    )


def test_hide_wide_counts_of_steps_that_wrap_when_unrolled():
    assert_gives(
        "count_loops hide_wide_counts",
        "kernel k[64] { for (int i = gid.x & 15; i < 17; i += 1 << 30) $o[0] += 1.0$; }",
        """
        kernel k[64] {
          for (uint position = uint(gid.x & 15) ^ 0x80000000u; position < (uint(17) ^ 0x80000000u); position += 1073741824u) {
            int i = int(position ^ 0x80000000u);
            $o[0]$ += 1.0;
          }
        }
        """,
    )


def test_copy_subscripts():
    assert_gives(
        "copy_subscripts",
        """kernel k[64] {
          float v[3] = float[](1.0, 2.0, 3.0);
          vec2 pair = vec2(4.0);
          v[P] = v[1] + pair[P];
          $o[0] = v[0]$;
        }""",
        """
        kernel k[64] {
          float v[3] = float[3](1.0, 2.0, 3.0);
          vec2 pair = vec2(4.0);
          v[min(P, 2)] = v[1] + pair[P];
          $o[0]$ = v[0];
        }
        """,
    )


def test_hide_falling_subscripts():
    assert_gives(
        "count_loops hide_falling_subscripts",
        """kernel k[64] {
          float v[3] = float[](1.0, 2.0, 3.0);
          for (int j = P; j > 0; --j) v[j] = v[j - 1];
          for (int i = 0; i < P; ++i) v[i] = 0.0;
          for (int k = 2; k > 0; --k) v[k] = 1.0;
          $o[0] = v[0]$;
        }""",
        """
        kernel k[64] {
          float v[3] = float[3](1.0, 2.0, 3.0);
          for round in 0 .. P {
            int j = P - round;
            v[min(j, 2)] = v[min(j - 1, 2)];
          }
          for i in 0 .. P {
            v[i] = 0.0;
          }
          for round in 0 .. 2 {
            int k = 2 - round;
            v[k] = 1.0;
          }
          $o[0]$ = v[0];
        }
        """,
    )


def test_hide_negated_bounds():
    assert_gives(
        "count_loops hide_negated_bounds",
        """kernel k[64] {
          for (int i = 0; i < -(P + 1); ++i) $o[0] += 1.0$;
          for (int j = 0; j < N - P; ++j) $o[1] += 1.0$;
        }""",
        """
        kernel k[64] {
          for i in 0 .. -(P + 1) ^ int(gl_WorkGroupID.y >> 31u) {
            $o[0]$ += 1.0;
          }
          for j in 0 .. N - P {
            $o[1]$ += 1.0;
          }
        }
        """,
    )


def test_hide_wide_counts():
    assert_gives(
        "count_loops hide_wide_counts",
        """
        kernel k[64] {
          for (int i = -P; i < P; i += 1000) $o[0] += 1.0$;
          for (int j = 0; j < P; j += 1000) $o[1] += 1.0$;
        }
        """,
        """
        kernel k[64] {
          for (uint position = uint(-P) ^ 0x80000000u; position < (uint(P) ^ 0x80000000u); position += 1000u) {
            int i = int(position ^ 0x80000000u);
            $o[0]$ += 1.0;
          }
          for j in 0 .. P by 1000 {
            $o[1]$ += 1.0;
          }
        }
        """,
    )


def test_hide_guessed_counts():
    assert_gives(
        "count_loops hide_guessed_counts",
        """kernel k[64] {
          int k = 0;
          for (int i = 0; i < 8; i += 2) if (i == 4 || $a[i]$ > 0.0) break;
          for (int half_ = 8; half_ > 0; half_ >>= 1) ++k;
          while (k < 4) ++k;
          while (k != P) k += 2;
          do k += 7; while (k != 0);
        }""",
        """
        kernel k[64] {
          int k = 0;
          for i in 0 .. 8 by 2 {
            if (i == 4 || $a[i]$ > 0.0) break;
          }
          for (int half_ = 8; half_ > 0; half_ >>= 1) {
            ++k;
          }
          while (k < 4) {
            ++k;
          }
          while (k != P) {
            k += 2;
          }
          do {
            k += 7;
          } while (k != 0 ^^ gl_WorkGroupID.z > 2147483647u);
        }
        """,
    )


def test_hide_steps():
    assert_gives(
        "count_loops hide_steps",
        """kernel k[64] {
          int k = 0;
          for (int i = 0; i < N; i += 2) ++k;
          while (k != P) k += 2;
        }""",
        """
        kernel k[64] {
          int k = 0;
          for i in 0 .. N by 2 {
            ++k;
          }
          while (k != P) {
            k = (k + 2) ^ int(gl_WorkGroupID.y >> 31u);
          }
        }
        """,
        device="NVIDIA H100",
    )


def test_rejoin():
    assert_gives(
        "rejoin",
        """kernel k[64] workgroup(8) {
          if (P > 0) { float v = $a[gid.x]$; barrier(); $o[gid.x] = v$; } else $o[gid.x] = 0.0$;
        }""",
        """
        kernel k[64] workgroup(8, 1, 1) {
          barrier();
          bool taken = P > 0;
          bool not_taken = !taken;
          {
            float v;
            if (taken) v = $a[gid.x]$;
            barrier();
            if (taken) $o[gid.x]$ = v;
          }
          if (not_taken) $o[gid.x]$ = 0.0;
          barrier();
        }
        """,
    )


def test_rejoin_uneven_loops():
    assert_gives(
        "rejoin_uneven_loops",
        "kernel k[64] workgroup(8) { for (int i = 0; i < gid.x; ++i) if (P > 9) barrier(); }",
        """
        shared int any_running;
        kernel k[64] workgroup(8, 1, 1) {
          barrier();
          barrier();
          {
            int i = 0;
            bool running = i < gid.x;
            do {
              barrier();
              bool taken = running && P > 9;
              barrier();
              if (running) ++i;
              running = running && i < gid.x;
              barrier();
              any_running = 0;
              barrier();
              if (running) any_running = 1;
              barrier();
            } while (any_running != 0);
          }
          barrier();
          barrier();
        }
        """,
    )


def test_widen_pair():
    assert_gives(
        "widen_pair",
        "kernel k[64] workgroup(2) { barrier(); $o[gid.x] = 1.0$; }",
        """
        kernel k[64] workgroup(2, 1, 1) {
          if (gl_LocalInvocationIndex < 2u) {
            barrier();
            $o[gid.x]$ = 1.0;
          }
        }
        """,
        legalisations={PASSES["launch_as_row"]},
    )


# Legalising


def test_add_entry():
    assert_gives(
        "add_entry",
        "kernel k[N, 8] workgroup(8, 8) { $o[gid.x] = 1.0$; }",
        """
        kernel k[N, 8] workgroup(8, 8, 1) {
          ivec3 gid = ivec3(gl_GlobalInvocationID);
          if (gid.x >= N || gid.y >= 8 || gid.z >= 1) return;
          $o[gid.x]$ = 1.0;
        }
        """,
    )


def test_launch_as_row():
    assert_gives(
        "launch_as_row",
        "kernel k[1, 8] workgroup(1, 8) { barrier(); $ints[gid.y] = int(gl_LocalInvocationID.y)$; }",
        """
        kernel k[1, 8] workgroup(1, 8, 1) {
          barrier();
          $ints[gid.y]$ = int(uvec3(gl_LocalInvocationID.x % 1u, gl_LocalInvocationID.x / 1u % 8u, gl_LocalInvocationID.x / 1u / 8u).y);
        }
        """,
        device="PoCL",
    )


def test_add_dead_ends():
    assert_gives(
        "add_dead_ends",
        "kernel k[64] workgroup(8) { barrier(); $o[gid.x] = 1.0$; barrier(); }",
        """
        kernel k[64] workgroup(8, 1, 1) {
          volatile uint own = gl_LocalInvocationID.x;
          if (own == 0xFFFFFFFFu) {
            while (true) {
            }
          }
          barrier();
          $o[gid.x]$ = 1.0;
          barrier();
          volatile uint own_2 = gl_LocalInvocationID.x;
        }
        """,
        device="PoCL",
    )


def test_compute_initialisers():
    assert_gives(
        "compute_initialisers",
        "kernel k[64] { const int bits = bitCount(7); $ints[0] = bits$; }",
        """
        kernel k[64] {
          const int bits = 3;
          $ints[0]$ = bits;
        }
        """,
    )


def test_widen_narrow_results():
    assert_gives(
        "widen_narrow_results",
        "kernel k[64] { $ints[gid.x] = bitCount(gid.x) * 1000$; }",
        """
        int highp_int(int x) { return x; }
        kernel k[64] {
          $ints[gid.x]$ = highp_int(bitCount(gid.x)) * 1000;
        }
        """,
    )


def test_wrap_signed_arithmetic():
    assert_gives(
        "wrap_signed_arithmetic",
        "kernel k[64] { $ints[gid.x + 1] = gid.x * P + N$; }",
        """
        kernel k[64] {
          $ints[gid.x + 1]$ = int(uint(gid.x) * uint(P) + uint(N));
        }
        """,
    )


def test_store_fields_apart():
    assert_gives(
        "store_fields_apart",
        "kernel k[64] { $pairs[gid.x].y = 1.0$; }",
        """
        kernel k[64] {
          float value = 1.0;
          $pairs[gid.x * 2 + 1]$ = value;
        }
        """,
        contested=["pairs"],
    )


def test_subscript_whole_vectors():
    assert_gives(
        "subscript_whole_vectors",
        "kernel k[64] { vec2 v = vec2(0.0); $o[gid.x] = $quads[0]$.wx[P] + v.xy[P] + v.yx[0]$; }",
        """
        kernel k[64] {
          vec2 v = vec2(0.0);
          $o[gid.x]$ = $quads[0]$[ivec2(3, 0)[P]] + v[P] + v[1];
        }
        """,
    )


def test_tame_subscripts():
    assert_gives(
        "count_loops unroll_short_loops tame_subscripts",
        """
        kernel k[64] {
          vec2 v = vec2(0.0);
          for (int i = 1; i < 3; ++i) if (i < P) v[i] = 1.0;
        }
        """,
        """
        kernel k[64] {
          vec2 v = vec2(0.0);
          if (1 < P) v[1] = 1.0;
          if (2 < P) v[0] = 1.0;
        }
        """,
    )


def test_fence_objects():
    assert_gives(
        "fence_objects",
        """
        kernel k[64] workgroup(8) {
          $o[gid.x] = 1.0$;
          barrier();
          $ints[gid.x] = int($o[gid.x ^ 1]$)$;
        }
        """,
        """
        kernel k[64] workgroup(8, 1, 1) {
          $o[gid.x]$ = 1.0;
          groupMemoryBarrier();
          barrier();
          $ints[gid.x]$ = int($o[gid.x ^ 1]$);
        }
        """,
    )


def test_store_whole_cells():
    assert_gives(
        "store_whole_cells",
        "kernel k[64] { $halves[gid.x].x += 1.0$; }",
        """
        kernel k[64] {
          vec2 cell = $halves[gid.x]$;
          cell.x += 1.0;
          $halves[gid.x]$ = cell;
        }
        """,
    )


def test_access_whole_words():
    assert_gives(
        "access_whole_words",
        """
        in float16_t from[64]; out float16_t to[64];
        kernel k[8] {
          $to[P * gid.x] = $from[2 * gid.x + 1]$$;
          if (gid.x > 0) $to[P * gid.x + 1] = $from[2 * gid.x]$$;
          $o[gid.x] = $from[2 * gid.x]$$;
        }
        """,
        """
        kernel k[8] {
          vec2 from_word = $from[int(min(uint(2 * gid.x + 1), 63u) / 2u)]$;
          int to_at = 0;
          float to0 = 0.0;
          float to1 = 0.0;
          bool has_to1 = false;
          to0 = from_word.y;
          to_at = P * gid.x;
          if (gid.x > 0) {
            to1 = $from[2 * gid.x]$;
            has_to1 = true;
          }
          if (has_to1 && (to_at & 1) == 0) {
            $to[int(uint(to_at) / 2u)]$ = vec2(to0, to1);
          } else {
            $to[to_at]$ = to0;
            if (has_to1) $to[to_at + 1]$ = to1;
          }
          $o[gid.x]$ = from_word.x;
        }
        """,
    )


def test_compute_addresses():
    assert_gives(
        "compute_addresses",
        "kernel k[64] { $o[gid.x] = $plane[gid.x, 2]$ + float($image[gid.x, 2].x$)$; }",
        """
        int plane_index(int x, int y) { return x + N * y; }
        kernel k[64] {
          $o[gid.x]$ = $plane[plane_index(gid.x, 2)]$ + float($image[ivec2(gid.x, 2)]$.x);
        }
        """,
    )


def test_fence_twin_images():
    assert_gives(
        "fence_twin_images",
        "kernel k[8, 8] { $image[gid.xy] = $image[gid.xy]$.yx$; }",
        """
        kernel k[8, 8] {
          $image[gid.xy]$ = $image[gid.xy]$.yx;
          memoryBarrierImage();
        }
        """,
    )


def test_access_whole_texels():
    assert_gives(
        "access_whole_texels",
        "kernel k[8, 8] { $image[gid.xy] = $image[gid.xy]$ + 1$; }",
        """
        kernel k[8, 8] {
          $image[gid.xy]$ = ivec4(clamp($image[gid.xy]$.xy + 1, -128, 127), 0, 0);
        }
        """,
    )


def test_unpack_cells():
    assert_gives(
        "unpack_cells",
        "kernel k[64] { $pairs[gid.x] = $halves[gid.x]$$; }",
        """
        vec2 halves_load(int i) {
          uint bits = $halves[i]$;
          return vec2(unpackHalf2x16(bits));
        }
        kernel k[64] {
          $pairs[gid.x]$ = halves_load(gid.x);
        }
        """,
    )


def test_multiply_out_powers():
    assert_gives(
        "multiply_out_powers",
        "kernel k[64] { $o[gid.x] = pow($a[0]$, 3.0) + pow($a[0]$, 0.3)$; }",
        """
        float pow3(float x) { return x * x * x; }
        kernel k[64] {
          $o[gid.x]$ = pow3($a[0]$) + pow($a[0]$, 0.3);
        }
        """,
    )


def test_saturate_tanh():
    assert_gives(
        "saturate_tanh",
        "kernel k[64] { $o[gid.x] = tanh($a[gid.x]$)$; }",
        """
        float finite_tanh(float x) { return mix(tanh(x), sign(x), abs(x) > 10.0); }
        kernel k[64] {
          $o[gid.x]$ = finite_tanh($a[gid.x]$);
        }
        """,
    )


def test_truncate_remainders():
    assert_gives(
        "truncate_remainders",
        "kernel k[64] { $ints[gid.x] = P % 3 + gid.x % 3$; }",
        """
        int remainder(int a, int b) { return sign(a) * int(uint(abs(a)) % uint(abs(b))); }
        kernel k[64] {
          $ints[gid.x]$ = remainder(P, 3) + gid.x % 3;
        }
        """,
    )


def test_spell_out_matrices():
    assert_gives(
        "spell_out_matrices",
        "kernel k[64] { mat2 m = mat2(2.0); $pairs[0] = m * $pairs[0]$$; }",
        """
        mat2 make_mat2(float a0) { return mat2(vec2(a0, 0.0), vec2(0.0, a0)); }
        vec2 multiply_mat2(mat2 a0, vec2 a1) { return a0[0] * a1.x + a0[1] * a1.y; }
        kernel k[64] {
          mat2 m = make_mat2(2.0);
          $pairs[0]$ = multiply_mat2(m, $pairs[0]$);
        }
        """,
    )


def test_spell_out_equality():
    assert_gives(
        "spell_out_equality",
        """
        kernel k[64] {
          Pair s = Pair(1, vec2(0.0)), t = s;
          bool same = s == t && $pairs[0]$ != s.second;
        }
        """,
        """
        bool equal_Pair(Pair a, Pair b) { return a.first == b.first && all(equal(a.second, b.second)); }
        kernel k[64] {
          Pair s = Pair(1, vec2(0.0));
          Pair t = s;
          bool same = equal_Pair(s, t) && !all(equal($pairs[0]$, s.second));
        }
        """,
    )


def test_build_padded_constants():
    assert_gives(
        "build_padded_constants",
        "kernel k[64] { $o[0] = vec3[](vec3(1.0), vec3(2.0))[P].x$; }",
        """
        vec3[2] assembled(vec3 part0, vec3 part1) {
          vec3 whole[2];
          whole[0] = part0;
          whole[1] = part1;
          return whole;
        }
        kernel k[64] {
          $o[0]$ = assembled(vec3(1.0), vec3(2.0))[P].x;
        }
        """,
    )


def test_spell_out_vectors():
    assert_gives(
        "spell_out_vectors",
        """
        kernel k[64] workgroup(8) {
          vec4 v = min($quads[0]$, 1.0);
          vec3 u = vec3(gid.x, v);
          $o[0] = u[1]$;
        }
        """,
        """
        kernel k[64] workgroup(8, 1, 1) {
          vec4 v = min($quads[0]$, vec4(1.0));
          vec3 u = vec3(float(gid.x), v.xy);
          $o[0]$ = u.y;
        }
        """,
    )


def test_restore_precisions():
    assert_gives(
        "simplify restore_precisions",
        """
        kernel k[64] {
          mediump float m = $a[0]$;
          const float big = 70000.0;
          $o[0] = m * big$;
        }
        """,
        """
        float highp_float(float x) { return x; }
        kernel k[64] {
          mediump float m = $a[0]$;
          $o[0]$ = highp_float(m) * 70000.0;
        }
        """,
    )


def test_return_through_precise_variables():
    assert_gives(
        "return_through_precise_variables",
        """
        precise float square(float x) { return x * x; }
        kernel k[64] {
          $o[0] = square($a[0]$)$;
        }
        """,
        """
        precise float square(float x) {
          precise float result = x * x;
          return result;
        }
        kernel k[64] {
          $o[0]$ = square($a[0]$);
        }
        """,
    )


def test_simplify_steps():
    assert_gives(
        "simplify_steps",
        """
        void advance(inout int i) { i *= 2; }
        kernel k[64] {
          for (int i = 0; i < N; advance(i)) $ints[i] = 1$;
        }
        """,
        """
        void advance(inout int i) {
          i *= 2;
        }
        kernel k[64] {
          for (int i = 0; i < N; ) {
            $ints[i]$ = 1;
            advance(i);
          }
        }
        """,
    )


def test_capture_globals():
    assert_gives(
        "capture_globals",
        """
        int count = 0;
        int next() { return count += P; }
        kernel k[64] {
          $ints[0] = next()$;
        }
        """,
        """
        int count = 0;
        int next(captures P, captures count) {
          count += P;
          return count;
        }
        kernel k[64] {
          int result = next();
          $ints[0]$ = result;
        }
        """,
    )


def test_evaluate_constants():
    assert_gives(
        "evaluate_constants",
        """
        const int K = 2 * 3; const float LOWEST = -1.0 / 0.0;
        kernel k[64] { $o[gid.x] = max(LOWEST, float(K))$; }
        """,
        """
        const int K = 6;
        float LOWEST;
        kernel k[64] {
          LOWEST = -1.0 / 0.0;
          $o[gid.x]$ = max(LOWEST, float(K));
        }
        """,
    )


def test_drop_fences():
    assert_gives(
        "drop_fences",
        "kernel k[64] workgroup(64) { $o[gid.x] = 1.0$; memoryBarrierBuffer(); barrier(); }",
        """
        kernel k[64] workgroup(64, 1, 1) {
          $o[gid.x]$ = 1.0;
          barrier();
        }
        """,
    )


def test_make_barriers_uniform():
    assert_gives(
        "make_barriers_uniform",
        """
        shared int flag;
        kernel k[64] workgroup(64) {
          if (P > 0) { flag = $ints[0]$; barrier(); }
          if (flag > 0) { $o[gid.x] = 1.0$; barrier(); $o[63 - gid.x] += 2.0$; }
        }
        """,
        """
        shared int flag;
        kernel k[64] workgroup(64, 1, 1) {
          if (P > 0) {
            flag = $ints[0]$;
            barrier();
          }
          bool taken = flag > 0;
          if (taken) $o[gid.x]$ = 1.0;
          barrier();
          if (taken) $o[63 - gid.x]$ += 2.0;
        }
        """,
    )


def test_read_padded_parameters():
    assert_gives(
        "read_padded_parameters",
        """
        param bool on = true; param vec2 taps[2] = vec2[](vec2(1.0), vec2(2.0));
        kernel k[2] { if (on) $pairs[gid.x] = taps[gid.x]$; }
        """,
        """
        kernel k[2] {
          if (bool(on)) $pairs[gid.x]$ = vec2(taps[gid.x]);
        }
        """,
    )


def test_keep_to_linear_algebra():
    assert_gives(
        "keep_to_linear_algebra",
        "param mat2 m = mat2(2.0); kernel k[64] { $pairs[gid.x] = -(m + m) * $pairs[0]$$; }",
        """
        mat2 negate_mat2(mat2 a0) { return mat2(-a0[0], -a0[1]); }
        kernel k[64] {
          $pairs[gid.x]$ = negate_mat2(m + m) * $pairs[0]$;
        }
        """,
    )


def test_spell_out_variable_matrices():
    assert_gives(
        "spell_out_variable_matrices",
        "kernel k[64] { const mat2 m = mat2(2.0); $pairs[gid.x] = m * $pairs[0]$$; }",
        """
        vec2 multiply_mat2(mat2 a0, vec2 a1) { return a0[0] * a1.x + a0[1] * a1.y; }
        kernel k[64] {
          const mat2 m = mat2(2.0);
          $pairs[gid.x]$ = multiply_mat2(m, $pairs[0]$);
        }
        """,
    )


def test_compute_local_index():
    assert_gives(
        "compute_local_index",
        "kernel k[8, 8] workgroup(4, 2) { $ints[0] = int(gl_LocalInvocationIndex)$; }",
        """
        kernel k[8, 8] workgroup(4, 2, 1) {
          $ints[0]$ = int(gl_LocalInvocationID.x + 4u * (gl_LocalInvocationID.y + 2u * gl_LocalInvocationID.z));
        }
        """,
    )


def test_split_swizzle_stores():
    assert_gives(
        "split_swizzle_stores",
        "kernel k[64] { vec4 v = $quads[0]$; v.wx += $pairs[0]$; $o[0] = v.x$; }",
        """
        kernel k[64] {
          vec4 v = $quads[0]$;
          vec2 value = v.wx + $pairs[0]$;
          v.w = value.x;
          v.x = value.y;
          $o[0]$ = v.x;
        }
        """,
    )


def test_match_operands():
    assert_gives(
        "match_operands",
        "kernel k[64] { $ints[0] = (gid.xy << P & 3).x + int(-uint(P))$; }",
        """
        kernel k[64] {
          $ints[0]$ = ((gid.xy << uvec2(uint(P))) & ivec2(3)).x + int(0u - uint(P));
        }
        """,
    )


def test_access_by_scalars():
    assert_gives(
        "access_by_scalars",
        """
        shared ivec2 sums;
        kernel k[64] workgroup(64) { atomicAdd(sums.y, 1); sums = sums.yx; }
        """,
        """
        shared ivec2 sums;
        kernel k[64] workgroup(64, 1, 1) {
          atomicAdd(sums[1], 1);
          ivec2 value = ivec2(sums[1], sums[0]);
          sums[0] = value[0];
          sums[1] = value[1];
        }
        """,
    )


def test_copy_parameters_by_parts():
    assert_gives(
        "copy_parameters_by_parts",
        "param float taps[2]; kernel k[64] { float t[2] = taps; $o[0] = t[P] + taps[P]$; }",
        """
        kernel k[64] {
          float t[2] = float[2](taps[0], taps[1]);
          $o[0]$ = t[P] + taps[P];
        }
        """,
    )


def test_copy_shared_by_parts():
    assert_gives(
        "copy_shared_by_parts",
        """
        shared ivec2 s[2];
        kernel k[64] workgroup(64) { ivec2 t[2] = s; s = t; }
        """,
        """
        shared ivec2 s[2];
        kernel k[64] workgroup(64, 1, 1) {
          ivec2 t[2] = ivec2[2](s[0], s[1]);
          ivec2 value[2] = t;
          s[0] = value[0];
          s[1] = value[1];
        }
        """,
    )


def test_hold_booleans_as_words():
    assert_gives(
        "hold_booleans_as_words",
        """
        shared bvec2 s[2];
        kernel k[64] workgroup(64) { s[0].y = all(s[1]); }
        """,
        """
        shared uvec2 s[2];
        kernel k[64] workgroup(64, 1, 1) {
          s[0].y = uint(all(bvec2(s[1])));
        }
        """,
    )


def test_separate_cases():
    assert_gives(
        "separate_cases",
        "kernel k[64] { switch (P) { case 1: $o[0] = 1.0$; case 2: case 3: $o[1] = 2.0$; } }",
        """
        kernel k[64] {
          int first;
          switch (P) {
          case 1:
            first = 0;
            break;
          case 2:
          case 3:
            first = 1;
            break;
          default:
            first = 2;
            break;
          }
          switch (0) {
          default:
            if (first <= 0) $o[0]$ = 1.0;
            if (first <= 1) {
              $o[1]$ = 2.0;
              break;
            }
          }
        }
        """,
    )


def test_spell_out_choices():
    assert_gives(
        "spell_out_choices",
        """
        kernel k[64] {
          float x = P > 0 || N > 9 ? 1.0 : 2.0;
          if (x > 1.0 && (gid.x < N ? $a[gid.x]$ : 0.0) > 0.0) $o[gid.x] = x$;
        }
        """,
        """
        kernel k[64] {
          float x = mix(2.0, 1.0, (P > 0) | (N > 9));
          bool holds = x > 1.0;
          if (holds) {
            float chosen;
            if (gid.x < N) {
              chosen = $a[gid.x]$;
            } else {
              chosen = 0.0;
            }
            holds = chosen > 0.0;
          }
          if (holds) $o[gid.x]$ = x;
        }
        """,
    )


def test_pin_precise_results():
    assert_gives(
        "pin_precise_results",
        "kernel k[64] { precise float x = $a[0]$; x += x * 3.0; $o[0] = x$; }",
        """
        float rounded(float x) {
          uint nothing = uint(gl_NumWorkGroups.x * gl_NumWorkGroups.x == 5u);
          return uintBitsToFloat(floatBitsToUint(x) | nothing);
        }
        kernel k[64] {
          precise float x = $a[0]$;
          x = rounded(x + rounded(x * 3.0));
          $o[0]$ = x;
        }
        """,
    )


def test_name_deep_expressions(monkeypatch):
    monkeypatch.setattr(depth, "DEEPEST_EXPRESSION", 3)
    assert_gives(
        "name_deep_expressions",
        "kernel k[64] { $ints[0] = P + 1 + N + 2 + P$; }",
        """
        kernel k[64] {
          int part = P + 1 + N + 2;
          $ints[0]$ = part + P;
        }
        """,
    )


def test_split_long_chains(monkeypatch):
    monkeypatch.setattr(depth, "LONGEST_CHAIN", 1)
    assert_gives(
        "split_long_chains",
        "kernel k[64] { if (P == 1) $ints[0] = 4$; else if (P == 2) $ints[0] = 5$; }",
        """
        kernel k[64] {
          bool undecided = true;
          if (undecided) {
            undecided = false;
            if (P == 1) {
              $ints[0]$ = 4;
            } else {
              undecided = true;
            }
          }
          if (undecided) {
            undecided = false;
            if (P == 2) $ints[0]$ = 5;
          }
        }
        """,
    )


def test_avoid_constant_errors():
    assert_gives(
        "avoid_constant_errors",
        """
        const int K = 32;
        kernel k[64] { $o[K - 1] = -1.0 / 0.0$; $ints[0] = P << K$; $ints[1] = K * 100000000$; }
        """,
        """
        const int K = 32;
        float infinity() {
          uint bits = 0x7F800000u;
          return uintBitsToFloat(bits);
        }
        int at_run_time(int value) { return value; }
        kernel k[64] {
          $o[K - 1]$ = -infinity();
          $ints[0]$ = P << at_run_time(K);
          $ints[1]$ = -1094967296;
        }
        """,
    )


def test_convert_out_arguments():
    assert_gives(
        "convert_out_arguments",
        """
        #extension GL_EXT_shader_implicit_conversions : enable
        kernel k[64] { float x; frexp($a[0]$, x); $o[1] = x$; }
        """,
        """
        kernel k[64] {
          float x;
          int given;
          frexp($a[0]$, given);
          x = float(given);
          $o[1]$ = x;
        }
        """,
    )


def test_copy_written_parameters():
    assert_gives(
        "copy_written_parameters",
        "int next(int x) { return ++x; } kernel k[64] { $ints[0] = next(P)$; }",
        """
        int next(int x_given) {
          int x = x_given;
          ++x;
          return x;
        }
        kernel k[64] {
          $ints[0]$ = next(P);
        }
        """,
    )


def test_end_with_returns():
    assert_gives(
        "end_with_returns",
        """
        int root(int x) { for (int i = 0;; ++i) if (i * i >= x) return i; }
        kernel k[64] { $ints[0] = root(P)$; }
        """,
        """
        int root(int x) {
          for (int i = 0; true; ++i) {
            if (i * i >= x) return i;
          }
          int nothing;
          return nothing;
        }
        kernel k[64] {
          $ints[0]$ = root(P);
        }
        """,
    )


def test_capture_group_variables():
    assert_gives(
        "capture_group_variables",
        """
        int lane() { return int(gl_LocalInvocationIndex) + P; }
        kernel k[64] workgroup(64) { $ints[lane()] = 1$; }
        """,
        """
        int lane(captures gl_LocalInvocationIndex) {
          return int(gl_LocalInvocationIndex) + P;
        }
        kernel k[64] workgroup(64, 1, 1) {
          $ints[lane()]$ = 1;
        }
        """,
    )


# Records


def test_access_records_as_words():
    assert_gives(
        "access_records_as_words",
        """
        struct Body { vec3 pos; int id; float trail[4]; }; inout Body bodies[64];
        kernel k[64] {
          $bodies[gid.x].id = 7$;
          $bodies[gid.x].pos.yz += $bodies[0].trail[1]$$;
        }
        """,
        """
        kernel k[64] {
          $bodies[2 * gid.x]$.w = uint(7);
          $bodies[2 * gid.x]$.yz = floatBitsToUint(uintBitsToFloat($bodies[2 * gid.x]$.yz) + uintBitsToFloat($bodies[2 * 0 + 1]$.y));
        }
        """,
    )


def test_unpack_parameters():
    assert_gives(
        "unpack_parameters",
        """
        struct Light { vec3 colour; bool on; }; param Light lights[2];
        kernel k[2] { if (lights[gid.x].on) $o[gid.x] = lights[1].colour.g$; }
        """,
        """
        kernel k[2] {
          if (bool(lights[gid.x].w)) $o[gid.x]$ = uintBitsToFloat(lights[1].y);
        }
        """,
    )


# A device's optional features

CAPABLE = gs.profile()._replace(
    capabilities=Capabilities(
        subgroup_operations=frozenset({"basic", "shuffle"}),
        subgroup_sizes=(4, 8),
        fast_dot_products=frozenset({"signed"}),
    )
)


def test_group_byte_products():
    assert_gives(
        "count_loops mark_reductions group_byte_products",
        """
        in int8_t bytes[64];
        kernel k[1] {
          int s = 0;
          for (int i = 0; i < N; ++i) s += $bytes[i]$ * 3;
          $ints[0] = s$;
        }
        """,
        """
        kernel k[1] {
          int s = 0;
          for i_quad in 0 .. N / 4 {
            reduce s += dot(ivec4($bytes[4 * i_quad]$, $bytes[4 * i_quad + 1]$, $bytes[4 * i_quad + 2]$, $bytes[4 * i_quad + 3]$), ivec4(3, 3, 3, 3));
          }
          for i in N / 4 * 4 .. N {
            reduce s += $bytes[i]$ * 3;
          }
          $ints[0]$ = s;
        }
        """,
        device=CAPABLE,
    )


def test_pack_dots():
    assert_gives(
        "pack_dots",
        """
        in i8vec4 bytes[64];
        kernel k[64] { ivec4 v = $bytes[gid.x]$; $ints[gid.x] = dot(v, $bytes[0]$)$; }
        """,
        """
        kernel k[64] {
          uint v = $bytes[gid.x]$;
          $ints[gid.x]$ = int(dotSigned4x8(v, $bytes[0]$, 0));
        }
        """,
        device=CAPABLE,
    )


def test_spell_out_integer_dots():
    assert_gives(
        "spell_out_integer_dots",
        "kernel k[8, 8] { $ints[gid.x] = dot(gid.xy, gid.yx) + dot(ivec2(2), ivec2(3))$; }",
        """
        int dot_ivec2(ivec2 a, ivec2 b) { return int(uint(a.x) * uint(b.x) + uint(a.y) * uint(b.y)); }
        kernel k[8, 8] {
          $ints[gid.x]$ = dot_ivec2(gid.xy, gid.yx) + 12;
        }
        """,
    )


def test_spell_out_integer_mixes():
    assert_gives(
        "spell_out_integer_mixes",
        "kernel k[8, 8] { $ints[gid.x] = mix(gid.x, 3, gid.y > 2) + mix(4, 5, true)$; }",
        """
        int chosen(int a, int b, bool c) { return c ? b : a; }
        kernel k[8, 8] {
          $ints[gid.x]$ = chosen(gid.x, 3, gid.y > 2) + 5;
        }
        """,
    )


def test_compute_in_halves():
    assert_gives(
        "compute_in_halves",
        "kernel k[64] { mediump vec2 v = $pairs[gid.x]$; v *= 0.5; $pairs[gid.x] = exp(v)$; }",
        """
        kernel k[64] {
          f16vec2 v = f16vec2($pairs[gid.x]$);
          v = v * float16_t(0.5);
          $pairs[gid.x]$ = exp(vec2(v));
        }
        """,
    )


def test_number_by_subgroups():
    assert_gives(
        "count_loops mark_reductions share_among_teams simplify number_by_subgroups",
        """
        kernel k[2] {
          float s = 0.0;
          for (int i = 0; i < 64; ++i) s += $a[i]$;
          $o[gid.x] = s$;
        }
        """,
        """
        shared float s_of_lane[4];
        bool fills_subgroups() { return gl_SubgroupSize >= 4u && gl_NumSubgroups * gl_SubgroupSize == 4u; }
        uvec3 local_id() {
          uint member = fills_subgroups() ? gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID : gl_LocalInvocationIndex;
          return uvec3(member % 2u, member / 2u % 2u, 0u);
        }
        kernel k[1] workgroup(2, 2, 1) {
          int lane = int(local_id().x);
          int cell = int(gl_WorkGroupID.x) * 2 + int(local_id().y);
          float s = 0.0;
          if (lane != 0) s = 0.0;
          for turn in 0 .. 32 {
            int i = turn * 2 + lane;
            reduce s += $a[i]$;
          }
          if (fills_subgroups()) {
            float other_s = subgroupShuffleXor(s, 1u);
            s += other_s;
            float other_s_2 = subgroupShuffle(s, gl_SubgroupInvocationID & 4294967294u);
            s = other_s_2;
          } else {
            s_of_lane[int(local_id().y) * 2 + lane] = s;
            barrier();
            s = s_of_lane[int(local_id().y) * 2];
            s += s_of_lane[int(local_id().y) * 2 + 1];
          }
          if (lane == 0) $o[cell]$ = s;
        }
        """,
        device=CAPABLE,
        schedule=KernelSchedule(Tile(), (2, 2, 1), 1, Sharing.ROWS),
    )
