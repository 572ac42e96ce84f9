"""The typed tree. Names are resolved to symbols, so a pass can move code without capturing one."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir.elements import Element
from shaderc_tool.ir.types import Struct, Type


class Kind(Enum):
    LOCAL = auto()  # a function's arguments too
    GLOBAL = auto()
    SHARED = auto()
    PARAM = auto()
    BUILTIN = auto()
    FUNCTION = auto()


@dataclass(frozen=True, eq=False)
class Symbol:
    """One declaration. Its name is a wish: the printer renames it where two would collide."""

    name: str
    kind: Kind
    type: Type  # for a function, the result's
    qualifiers: tuple[str, ...] = ()
    span: Span | None = None  # None if generated
    constant: Expr | None = None  # the initialiser of a `const`
    is_temporary: bool = False  # generated, so its precision must suit what it holds


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    span: Span | None = field(default=None, kw_only=True)


@dataclass(frozen=True, eq=False, repr=False)
class Expr(Node):
    type: Type = field(kw_only=True)
    precision: str | None = field(default=None, kw_only=True)  # as written, where they are mixed


@dataclass(frozen=True, eq=False, repr=False)
class Literal(Expr):
    value: bool | int | float
    spelling: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Name(Expr):
    symbol: Symbol


@dataclass(frozen=True, eq=False, repr=False)
class Access(Expr):
    """A cell of an object, by one `int` per axis, a linear `int`, or an `ivec`."""

    object: Object
    indices: tuple[Expr, ...]
    # Where this is false the first cell is read instead: a safe load that needs no branch.
    only_if: Expr | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Index(Expr):
    base: Expr
    index: Expr


@dataclass(frozen=True, eq=False, repr=False)
class Field(Expr):
    """A struct's member, a swizzle, or `length()`."""

    base: Expr
    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Construct(Expr):
    arguments: tuple[Expr, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Call(Expr):
    name: str
    arguments: tuple[Expr, ...]
    modes: tuple[str, ...]  # per argument: in, out, inout or atomic
    # The user's functions that may be meant: none for a built-in, several if a type is opaque.
    callees: tuple[Symbol, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Unary(Expr):
    op: str
    operand: Expr


@dataclass(frozen=True, eq=False, repr=False)
class Binary(Expr):
    op: str
    left: Expr
    right: Expr


@dataclass(frozen=True, eq=False, repr=False)
class Select(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(frozen=True, eq=False, repr=False)
class Assign(Expr):
    op: str  # "" for a plain `=`, "+" for `+=`
    target: Expr
    value: Expr


@dataclass(frozen=True, eq=False, repr=False)
class Increment(Expr):
    op: str  # "+" or "-"
    target: Expr
    postfix: bool


@dataclass(frozen=True, eq=False, repr=False)
class Declare(Node):
    symbol: Symbol
    value: Expr | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluate(Node):
    expression: Expr


@dataclass(frozen=True, eq=False, repr=False)
class Block(Node):
    body: Body


@dataclass(frozen=True, eq=False, repr=False)
class If(Node):
    condition: Expr
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True, eq=False, repr=False)
class Loop(Node):
    """`for`; `while`, with no start or step; or `do`, which tests last."""

    start: Body
    condition: Expr
    step: Expr | None
    body: Body
    tests_last: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Switch(Node):
    selector: Expr
    body: Body


@dataclass(frozen=True, eq=False, repr=False)
class Case(Node):
    value: Expr | None  # None for `default`


@dataclass(frozen=True, eq=False, repr=False)
class Jump(Node):
    keyword: str  # break, continue or return
    value: Expr | None = None


Statement = Declare | Evaluate | Block | If | Loop | Switch | Case | Jump
Body = tuple[Statement, ...]
Triple = tuple[int, int, int]


@dataclass(frozen=True, eq=False, repr=False)
class Function(Node):
    symbol: Symbol
    parameters: tuple[Symbol, ...]
    body: Body


@dataclass(frozen=True, eq=False, repr=False)
class Kernel(Node):
    """A kernel, with the globals and functions that it reaches, callees first."""

    name: str
    grid: tuple[Expr, ...]
    workgroup: Triple | None
    globals: tuple[Declare, ...]
    functions: tuple[Function, ...]
    body: Body
    whole_groups: bool = False  # as written, it reaches a barrier or a subgroup operation
    parts: tuple[str, ...] = ()  # the kernels that were fused into it
    launched_as: Triple | None = None  # the group that the host asks for, if not `workgroup`
    mixes_precisions: bool = False


class Stage(NamedTuple):
    """Kernels that run in order: once, or `repeat` times."""

    kernels: tuple[Kernel, ...]
    repeat: Expr | None = None


@dataclass(frozen=True, eq=False)
class Object:
    name: str
    role: str
    storage: str | None
    element: Element
    size: tuple[Expr, ...]
    clear: int | float | None = None
    span: Span | None = None
    view_of: Object | None = None  # the object whose memory it sees with a wider element


class Param(NamedTuple):
    symbol: Symbol
    default: Expr | None


class Module(NamedTuple):
    extensions: tuple[tuple[str, Span], ...]  # the text after each `#extension`
    structs: tuple[Struct, ...]
    params: tuple[Param, ...]
    tunables: dict[str, tuple[int, ...]]
    objects: tuple[Object, ...]
    globals: tuple[Declare, ...]
    functions: tuple[Function, ...]
    stages: tuple[Stage, ...]
    identifiers: frozenset[str]  # all that the user wrote, which generated names avoid
    es_errors: tuple[Diagnostic, ...] = ()  # where it is valid only as desktop GLSL

    @property
    def kernels(self) -> list[Kernel]:
        return [kernel for stage in self.stages for kernel in stage.kernels]
