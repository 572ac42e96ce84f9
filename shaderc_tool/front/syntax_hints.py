"""Says what to write in place of a statement that the grammar refuses."""

from __future__ import annotations

import re
from collections.abc import Sequence

_ROLES = ("in", "out", "inout", "temp")
# Each pattern is for a whole statement up to the word that is refused, with spaces between words.
_AT_THE_TOP = {
    "for|while|do": "outside kernels, loop with `repeat (i : N) { … }`",
    "if|switch": "outside kernels, choose with `repeat (condition ? 1 : 0) { … }`",
    r"repeat( \( \w+| \( .* \))? \w+": "write `repeat (N) { … }` or `repeat (i : N) { … }`",
    "import .*": 'write `import <blur>;` for the library, or `import "blur.tmpl";` for a file',
    r"let (\w+ ){0,2}\S+|let .* ,": (
        "a `let` has one type, name and formula, as in `let int HALF = N / 2;`"
    ),
    r"(temp )?\w+ = \w+ \(": (
        "a call has no value: give what it writes as an argument, as in `blur(src = a, dst = b);`"
    ),
    r"kernel .*": "write `kernel name[X, Y] { … }`, with the sizes of its grid",
    r"param .* ,": "declare one parameter at a time, as in `param int W = 640; param int H = 480;`",
    rf"({'|'.join(_ROLES)}) .*([;,=(]|wrap|\] \[|\[ \])": (
        "declare one object, with its sizes, as in `temp vec4 t[W, H] wrap(repeat) = 0.0;`"
    ),
    r"\w+ \( (.* , )?\w+ :": "write an argument as `name = value`",
    r"\w+ \( .* = \{": "write an array or a struct with its type, as in `float[](1.0, 2.0)`",
}
_NOT_IN_GLSL = {
    "static": "GLSL has no `static`: leave it out",
    "typedef": "GLSL has no `typedef`: write `#define Color vec4`",
    "enum": "GLSL has no `enum`: write `const int A = 0, B = 1;`",
}
_CAST = re.compile(r"\( (float|u?int|bool|[iub]?vec[234]) \)")
_LONGEST = 200  # words of a statement that are worth matching


def hint_for(statement: Sequence[str], following: Sequence[str], *, is_top: bool) -> str | None:
    """The last word of `statement` is the one refused. `is_top` is outside all functions."""
    first, last = statement[0], statement[-1]
    if first in ("buffer", "texture"):
        return f"an object starts with its role, as in `in {first} vec4 src[W, H];`"
    if first in _ROLES and last in ("highp", "mediump", "lowp"):
        return f"remove `{last}`: an object's element decides its precision"
    if not is_top and first in ("repeat", "kernel"):
        return f"`{first}` stands outside kernels and functions; inside one, loop with `for`"
    if not is_top and first == "let":
        return "`let` stands outside kernels and functions; inside one, leave the word out"
    if first in _NOT_IN_GLSL:
        return _NOT_IN_GLSL[first]
    if len(statement) > 3 and _CAST.fullmatch(" ".join(statement[-4:-1])):
        return f"GLSL converts with a call, as in `{statement[-3]}(x)`"
    if is_top and len(statement) <= _LONGEST:
        is_assigned_a_call = last == "=" and following[1:] == ["("]
        text = " ".join([*statement, *following] if is_assigned_a_call else statement)
        for pattern in _AT_THE_TOP:
            if re.fullmatch(pattern, text):
                return _AT_THE_TOP[pattern]
    return None
