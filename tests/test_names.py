"""A user's name may be any that generated code, or the target's language, has a use for."""

import numpy as np
import pytest

from shaderc_tool.ir.intrinsics import FUNCTIONS

OTHERS = """imageLoad imageStore texelFetch sample filter input min_ length_ vload_half as_int
get_global_id half INTTYPE CLK_LOCAL_MEM_FENCE result at narrow_store"""
NAMES = [*FUNCTIONS, *OTHERS.split()]

# For each role: what stands before the kernel and in it, and a use that is worth 1.
ROLES = {
    "struct": ("struct @ { float v; };", "", "@($one[0]$).v"),
    "global": ("float @ = 0.0;", "@ += $one[0]$;", "@"),
    "param": ("param float @ = 1.0;", "", "@"),
    "function": ("float @(bool b[1]) { return b[0] ? $one[0]$ : 0.0; }", "", "@(bool[](N > 0))"),
    "local": ("", "float @ = $one[0]$;", "@"),
    "member": ("", "held.@ = $one[0]$;", "held.@"),
}


def for_each_name(pattern, between=" "):
    return between.join(pattern.replace("@", name) for name in NAMES)


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize("role", ROLES)
def test_a_name_hides_nothing_that_generated_code_needs(run, role, check):
    outside, inside, use = ROLES[role]
    text = f"""param int N = 2; param int M = -3; in float one[1];
    out i8vec2 narrow[N] = 0; inout texture f16vec4 texels[N, 1]; out float o[N];
    struct Held {{ {for_each_name("float @;")} }};
    {for_each_name(outside)}
    kernel k[N] {{
      Held held; {for_each_name(inside)}
      $narrow[gid.x].y = M % 2$;
      $texels[gid.x, 0].y += 1.0$;
      $o[gid.x] = {for_each_name(use, " + ")}$;
    }}"""
    results = run(text, {"one": [1.0], "texels": np.ones((1, 2, 4))}, check=check)
    assert results["o"].tolist() == [len(NAMES)] * 2
    assert results["narrow"].tolist() == [[0, -1]] * 2
    assert results["texels"].tolist() == [[[1, 2, 1, 1]] * 2]
