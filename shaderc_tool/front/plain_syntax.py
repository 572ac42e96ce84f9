"""Rewrites the syntax of Vulkan's extensions, which only plain shaders use, into our grammar's.

glslang judges the shader as it was written. These tokens are for the lints alone.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from shaderc_tool.front.lexer import IDENTIFIER, NUMBER, Token

# Qualifiers that no lint asks about. `nonuniformEXT(i)` leaves `(i)`.
_IGNORED = re.compile(
    r"restrict|nonprivate|nontemporal|nonuniformEXT|invariant|spirv_by_reference|spirv_literal"
    r"|(device|queuefamily|workgroup|subgroup|shadercall)coherent"
)
_TEMPLATES = re.compile(r"[fiu]?coop(mat|vec)(NV|EXT)?|tensor(Layout|View)?(NV|ARM)|vector")
_BARRIERS = {"gl_ScopeWorkgroup": "barrier", "gl_ScopeSubgroup": "subgroupBarrier"}
_CLOSERS = {"(": ")", "<": ">", "[": "]"}

_SYNONYMS = {"int32_t": "int", "uint32_t": "uint", "float32_t": "float", "float64_t": "double"}
_SYNONYM_PREFIXES = {"i32": "i", "u32": "u", "f32": "", "f64": "d"}
_SIZED_TYPE = re.compile(r"([iuf]32|f64)(vec[234]|mat[234](?:x[234])?)")


def in_our_grammar(tokens: Sequence[Token]) -> list[Token]:
    texts = [token.value for token in tokens] + ["", ""]
    kept: list[Token] = []
    at = 0
    while at < len(tokens):
        token, text, end = tokens[at], texts[at], at + 1
        if text in ("spirv_instruction", "spirv_execution_mode") and ";" in texts[at:]:
            end = texts.index(";", at)  # its calls are then those of an extension's function
        elif text.startswith("spirv_") and texts[end] == "(":
            end = _after_group(texts, end)
        elif text == "[" and texts[end] == "[":
            end = _after_group(texts, at)  # attributes, which may also stand by a function
        elif texts[end] == "<" and _TEMPLATES.fullmatch(text):
            end = _after_group(texts, end)
            kept.append(token._replace(value="".join(texts[at:end]), kind=IDENTIFIER))
        elif text in ("buffer", "uniform") and ";" in texts[end : end + 2]:
            # `layout(std430) buffer;` and `layout(buffer_reference) buffer Later;` declare nothing.
            end = texts.index(";", at)
            while kept and kept[-1].value not in (";", "}"):
                kept.pop()
        elif text == "layout" and texts[end] == "(" and texts[_after_group(texts, end)] == ";":
            end = _after_group(texts, end)
        elif text == "controlBarrier" and texts[end] == "(" and texts[end + 1] in _BARRIERS:
            name = token._replace(value=_BARRIERS[texts[end + 1]])
            end = _after_group(texts, end)
            kept += [name, tokens[at + 1], tokens[end - 1]]
        elif text.startswith('"'):  # the format of debugPrintfEXT
            kept.append(token._replace(value="0", kind=NUMBER))
        elif not _IGNORED.fullmatch(text):
            kept.append(_by_its_common_name(token))
        at = end
    return kept


def _after_group(texts: Sequence[str], start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    expected: list[str] = []
    for at in range(start, len(texts)):
        if expected and texts[at] == expected[-1]:
            expected.pop()
        elif at == start or texts[at] in ("(", "["):
            expected.append(_CLOSERS[texts[at]])
        if not expected:
            return at + 1
    return start + 1  # it is never closed, which the parser will tell


def _by_its_common_name(token: Token) -> Token:
    """`uint32_t` is `uint`, and `f32vec4` is `vec4`."""
    if sized := _SIZED_TYPE.fullmatch(token.value):
        return token._replace(value=_SYNONYM_PREFIXES[sized[1]] + sized[2])
    return token._replace(value=_SYNONYMS[token.value]) if token.value in _SYNONYMS else token
