"""Spells out cooperative matrices in plain GLSL, since lavapipe has only one shape.

An operand is only its place in shared memory, and the lanes take a matrix's sums in turn. Addresses
follow the extension's specification: the first element and the stride count the array's elements.
"""

import re
from contextlib import contextmanager
from unittest import mock

from shaderc_tool.targets.glsl import glslang

_PRELUDE = """
struct Place { uint first, stride; bool byRows; };
uint number(Place p, uint row, uint column, uint inElement) {
  return (p.first + (p.byRows ? row : column) * p.stride) * inElement + (p.byRows ? column : row);
}
float entry(Place p, uint row, uint column) {
  uint n = number(p, row, column, 8u);
  return unpackHalf2x16(strips[n / 8u][n % 8u / 2u])[n % 2u];
}
const uint LANES = 8u, OWN = ROWS * COLUMNS / LANES;
#define CELL (i * LANES + gl_SubgroupInvocationID)
// With a bound that the driver does not know, it leaves the loop rolled and compiles it quickly.
#define FOR(i, count) for (uint i = 0u; i < count * gl_NumWorkGroups.z; ++i)
#define coopMatLoad(m, array, first, stride, byRows) m = Place(first, stride, byRows)
#define coopMatStore(m, array, first, stride, byRows) FOR(i, OWN) { \\
  uint n = number(Place(first, stride, byRows), CELL / COLUMNS, CELL % COLUMNS, 4u); \\
  array[n / 4u][n % 4u] = floatBitsToUint(m[i]); }
#define coopMatMulAdd(a, b, c) FOR(i, OWN) FOR(k, DEPTH) \\
  c[i] += entry(a, CELL / COLUMNS, k) * entry(b, k, CELL % COLUMNS)
"""
_SPELLINGS = {
    r"coopmat<float16_t[^>]*>": "Place",
    r"coopmat<float,[^>]*> (\w+)[^;]*": r"float \1[OWN]; FOR(i, OWN) \1[i] = 0.0",
    r"\w+ = (?=coopMatMulAdd)": "",
    "gl_CooperativeMatrixLayoutRowMajor": "true",
    "gl_CooperativeMatrixLayoutColumnMajor": "false",
}


def _spelled_out(source, shape):
    if "coopmat<" not in source:
        return source
    for pattern, spelling in _SPELLINGS.items():
        source = re.sub(pattern, spelling, source)
    sizes = "const uint ROWS = {}u, COLUMNS = {}u, DEPTH = {}u;".format(*shape)
    return source.replace("void main()", f"{sizes}{_PRELUDE}void main()")


@contextmanager
def of_shape(shape):
    """Meanwhile glslang is given such shaders. The shape is m, n and k."""
    usual = glslang.Text.of
    with mock.patch.object(
        glslang.Text, "of", lambda source, profile: usual(_spelled_out(source, shape), profile)
    ):
        yield
