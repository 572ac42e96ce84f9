"""Kernels with barriers that drivers get wrong unless gpushade helps them."""

import numpy as np
import pytest

A = np.random.default_rng(1).integers(0, 9, 16)
OWN, MIRRORED = np.arange(16), A[::-1]
TRADE = "barrier(); board[gid.x] = v; barrier(); v = board[15 - gid.x];"

# Each is a body that changes v, which starts as the invocation's cell of A, and what it leaves.
CASES = {
    "a switch that lists every value": (
        f"""switch (v & 3) {{
          case 0: v = $a[gid.x ^ 1]$; break;
          case 1: $cells[gid.x] = 4$; break;
          case 2: v = $a[gid.x ^ 2]$ / 3; $cells[gid.x] = v$; break;
          case 3: atomicAdd($cells[gid.x]$, 9); v = 7; break;
        }} {TRADE}""",
        np.choose(A & 3, [A[OWN ^ 1], A, A[OWN ^ 2] // 3, 7])[::-1],
    ),
    "a shared flag that all clear": (
        "flag = 0; barrier(); if (gid.x == 5) flag = 1; barrier(); v += flag;",
        A + 1,
    ),
    "a cell that is read again": (
        """if (gid.x == 0) $cells[0] = 2$;
        barrier(); v += $cells[0]$; barrier();
        if (gid.x == 5) $cells[0] = 10$;
        barrier(); v += $cells[0]$;""",
        A + 12,
    ),
    "branches after a barrier in a branch": (
        f"if (P > 0) {{ {TRADE} if (v > 4) v = $a[v]$; else if (v > 1) $cells[gid.x] = v++$; }}",
        np.where(MIRRORED > 4, A[MIRRORED], MIRRORED + (MIRRORED > 1)),
    ),
    "a switch that falls through barriers": (
        f"""switch (P) {{
          case 1: v = 0; default: v += 10; case 2: {TRADE} if (P > 0) break; case 4: v = -1;
        }}""",
        MIRRORED + 10,
    ),
    "a function that a branch skips": (
        "int w = 1; if (P > 9) trade(v + 1, w); else if (P > 0) v = trade(v, w); v += w;",
        MIRRORED + A,
    ),
    "a loop in a branch": (
        f"if (P > 0) for (int i = 0; ; ++i) {{ {TRADE} if (i == P - 1) break; v += gid.x; }}",
        MIRRORED + 15,
    ),
    "a barrier that never runs, in a loop whose count varies": (
        f"for (int i = 0; i < gid.x / 8 * P; ++i) {{ if (P > 9) barrier(); v++; }} {TRADE}",
        (A + OWN // 8 * 3)[::-1],
    ),
}


@pytest.mark.parametrize("optimize", [0, 1])
@pytest.mark.parametrize("case", CASES)
def test_gives_what_the_source_says(run, case, optimize):
    body, expected = CASES[case]
    text = f"""param int P = 3; in int a[16]; out int cells[16] = 0; out int o[16];
    shared int flag; shared int board[16];
    int trade(int v, out int before) {{ before = v; {TRADE} return v; }}
    kernel k[16] workgroup(16) {{ int v = $a[gid.x]$; {body} $o[gid.x] = v$; }}"""
    assert run(text, {"a": A}, optimize=optimize)["o"].tolist() == expected.tolist()
