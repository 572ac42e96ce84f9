"""Names that GLSL keeps for itself, in any version (GLSL ES 3.20 and GLSL 4.60, chapters 3, 8)."""

from __future__ import annotations

import re

from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.ir.intrinsics import FUNCTIONS

_WORDS = """active asm atomic_uint attribute break buffer case cast centroid class coherent common
const continue default discard do else enum extern external false filter fixed flat for goto half
highp if in inline inout input interface invariant layout long lowp main mediump namespace noinline
noperspective out output packed partition patch precise precision public readonly resource restrict
return sample shared short sizeof smooth static struct subroutine superp switch template this true
typedef uniform union unsigned using varying volatile while writeonly VULKAN"""
_KEYWORD = re.compile(
    r"[hf]vec[234]|GL_\w+|[iu]?(sampler|image|texture)(\dD|Cube|Buffer|External)\w*"
    r"|sampler(Shadow)?|[iu]?subpassInput\w*"
    # Those of the extensions that passes turn on.
    r"|f16mat[234](x[234])?|subgroupShuffle(Xor)?|dot(Signed|Unsigned|Mixed)4x8|spirv_[a-z_]+"
)
_UNLISTED_FUNCTION = re.compile(
    r"texture(Size|Lod|Proj|Grad|Offset|Gather|Query|Samples|$)\w*|texelFetch\w*|shadow\dD\w*"
    r"|image(Load|Store|Size|Samples|Atomic\w+)|dFd[xy]\w*|fwidth\w*|interpolateAt\w+|ftransform"
    r"|atomicCounter\w*|(Emit|End)(Stream)?(Vertex|Primitive)"
)
_KEYWORDS = frozenset(_WORDS.split()) | {name for name in ELEMENTS if "unorm" not in name}


def in_glsl(name: str, *, is_global: bool) -> bool:
    """A local may hide a built-in function, but GLSL ES lets no global do so."""
    if name in _KEYWORDS or _KEYWORD.fullmatch(name):
        return True
    return is_global and (name in FUNCTIONS or _UNLISTED_FUNCTION.fullmatch(name) is not None)
