"""GLSL's types. What gpushade does not know is `Opaque`, and is printed back unchanged."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from shaderc_tool.diagnostics.source import Span
    from shaderc_tool.ir.nodes import Expr

# In the order of desktop GLSL's implicit conversions.
VECTOR_PREFIXES = {"bool": "b", "int": "i", "uint": "u", "float": "", "double": "d"}
REDUCED = ("mediump", "lowp")  # phones have one 16-bit format for both


class Numeric(NamedTuple):
    """A scalar, a vector (of `rows` components) or a matrix."""

    base: str
    rows: int = 1
    columns: int = 1

    @property
    def components(self) -> int:
        return self.rows * self.columns

    @property
    def is_scalar(self) -> bool:
        return self.rows == 1

    @property
    def is_matrix(self) -> bool:
        return self.columns > 1

    @property
    def is_integer(self) -> bool:
        return self.base in ("int", "uint")

    def __str__(self) -> str:
        prefix = VECTOR_PREFIXES[self.base]
        if not self.is_matrix:
            return self.base if self.is_scalar else f"{prefix}vec{self.rows}"
        return f"{prefix}mat{self.columns}" + (f"x{self.rows}" if self.rows != self.columns else "")


class Array(NamedTuple):
    element: Type
    # An expression where the length depends on gl_WorkGroupSize; None for `[]`.
    length: int | Expr | None

    def __str__(self) -> str:
        element, lengths = dimensions(self)
        return str(element) + "".join(f"[{n if isinstance(n, int) else ''}]" for n in lengths)


class Member(NamedTuple):
    type: Type
    qualifiers: tuple[str, ...] = ()


class Struct:
    """Equal only to itself, since two scopes may each declare a struct of one name."""

    def __init__(self, name: str, members: dict[str, Member], span: Span | None = None) -> None:
        self.name = name
        self.members = members
        self.span = span
        elements = (dimensions(member.type)[0] for member in members.values())
        self.all_members: int = sum(
            1 + e.all_members if isinstance(e, Struct) else 1 for e in elements
        )

    def __str__(self) -> str:
        return self.name


class Opaque(NamedTuple):
    name: str

    def __str__(self) -> str:
        return self.name


Type = Numeric | Array | Struct | Opaque

BOOL, INT, UINT, FLOAT, DOUBLE = map(Numeric, VECTOR_PREFIXES)
IVEC3, UVEC3 = Numeric("int", 3), Numeric("uint", 3)
VOID = Opaque("void")
UNKNOWN = Opaque("?")

_MATRICES = [Numeric(b, r, c) for b in ("float", "double") for r in (2, 3, 4) for c in (2, 3, 4)]
_VECTORS = [Numeric(base, rows) for base in VECTOR_PREFIXES for rows in (1, 2, 3, 4)]
BUILTIN_TYPES: dict[str, Type] = {
    "void": VOID,
    **{str(type_): type_ for type_ in _VECTORS + _MATRICES},
    **{f"{matrix}x{matrix.rows}": matrix for matrix in _MATRICES if matrix.rows == matrix.columns},
}


def dimensions(type_: Type) -> tuple[Type, list[int | Expr | None]]:
    """An array's innermost element, and its lengths from the outermost in."""
    lengths = []
    while isinstance(type_, Array):
        lengths.append(type_.length)
        type_ = type_.element
    return type_, lengths


def words_of(type_: Type) -> int:
    """The registers that a value takes. Where that is not known, it is a guess."""
    if isinstance(type_, Array):
        return (type_.length if isinstance(type_.length, int) else 64) * words_of(type_.element)
    if isinstance(type_, Struct):
        return sum(words_of(member.type) for member in type_.members.values())
    return type_.components if isinstance(type_, Numeric) else 4


def base_of(type_: Type) -> str | None:
    """`float` for a `vec4[3]`; None for a struct or an opaque type."""
    while isinstance(type_, Array):
        type_ = type_.element
    return type_.base if isinstance(type_, Numeric) else None


def precision_of(type_: Type, qualifiers: tuple[str, ...]) -> str | None:
    """Of a variable or a member. The front end spells out every default but `highp`."""
    if base_of(type_) not in ("float", "int", "uint"):
        return None
    return "mediump" if "mediump" in qualifiers else "lowp" if "lowp" in qualifiers else "highp"


def is_vector(type_: Type) -> bool:
    return isinstance(type_, Numeric) and not (type_.is_scalar or type_.is_matrix)


def is_foreign(type_: Type) -> bool:
    """Whether it is an extension's type, or that of a faulty expression: nothing is checked."""
    return isinstance(type_, Opaque) and type_ != VOID


def has_qualified_member(type_: Type, words: tuple[str, ...]) -> bool:
    element = dimensions(type_)[0]
    return isinstance(element, Struct) and any(
        not set(qualifiers).isdisjoint(words) or has_qualified_member(inner, words)
        for inner, qualifiers in element.members.values()
    )


def common_base(*bases: str) -> str:
    return max(bases, key=list(VECTOR_PREFIXES).index)


def converts(source: Type, target: Type) -> bool:
    """Whether desktop GLSL accepts a `source` where a `target` is due."""
    if isinstance(source, Numeric) and isinstance(target, Numeric) and source.base != "bool":
        return source._replace(base=common_base(source.base, target.base)) == target
    return source == target
