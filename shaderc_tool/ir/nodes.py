"""The nodes of the IR.

Expressions are pure, and carry their type, precision and span. Every effect is a statement. Names
are resolved to symbols, so a pass can move code without capturing one. Nodes never change, so a
pass builds new ones, and what an analysis found out about a node stays true. `verify.py` has the
rules in full.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir.elements import Element
from shaderc_tool.ir.types import Struct, Type, precision_of

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform

    T = TypeVar("T")

    @dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
    def record(cls: type[T]) -> type[T]: ...

else:
    # Only the type checker holds nodes frozen, since frozen instances are slow to make.
    record = dataclass(eq=False, repr=False, slots=True)

Triple = tuple[int, int, int]
Facts = dict[object, Any]


class Kind(Enum):
    LOCAL = auto()  # a function's parameters too
    GLOBAL = auto()
    SHARED = auto()
    PARAM = auto()
    BUILTIN = auto()
    FUNCTION = auto()


@record
class Symbol:
    """One declaration. Its name is a wish: the printer renames it where two would collide."""

    name: str
    kind: Kind
    type: Type  # for a function, the result's
    qualifiers: tuple[str, ...] = ()
    span: Span | None = None  # None if generated
    constant: Expr | None = None  # the initialiser of a `const`
    facts: Facts = field(default_factory=dict, init=False)

    @property
    def precision(self) -> str | None:
        return precision_of(self.type, self.qualifiers)

    @property
    def mode(self) -> str:
        """How a function's parameter is passed: in, out or inout."""
        return next((word for word in self.qualifiers if word in ("out", "inout")), "in")


@record
class Object:
    """An array in device memory."""

    name: str
    role: str
    storage: str | None  # as declared
    element: Element  # as stored
    size: tuple[Expr, ...]
    clear: int | float | None = None
    span: Span | None = None
    is_halved: bool = False  # it was declared with 32-bit floats, and --half narrows them
    precision: str = "highp"  # of what an access gives
    view_of: Object | None = None  # the object whose memory it sees with another element
    is_saved_temp: bool = False  # it was declared `temp`, and is `out` since the host wants it
    is_external: bool = False  # a texture that the platform fills, such as a camera's frame
    start: int | float | None = None  # of state: what it holds before the first execution

    @property
    def declared(self) -> Object:
        """The user's object, for a view too."""
        return self.view_of or self


@record
class Node:
    """What expressions and statements have in common."""

    span: Span | None = field(default=None, kw_only=True)

    @property
    def children(self) -> tuple[Node, ...]:
        """In the order in which they are evaluated."""
        return ()


# Expressions. Each spells out its children, as a generic way would double the compile time.


@record
class Expr(Node):
    """A value. Computing it changes nothing, unless it calls an extension's function."""

    type: Type = field(kw_only=True)
    # The least that the operation may be done at. A literal and a bool have none.
    precision: str | None = field(default=None, kw_only=True)

    @property
    def children(self) -> tuple[Expr, ...]:
        return ()

    def with_children(self, new: tuple[Expr, ...]) -> Expr:
        raise NotImplementedError

    def _like(self, kind: Any, *fields: object) -> Expr:
        made: Expr = kind(*fields, type=self.type, precision=self.precision, span=self.span)
        return made


@record
class Literal(Expr):
    """A scalar."""

    value: bool | int | float
    spelling: str | None = None


@record
class Name(Expr):
    """A variable."""

    symbol: Symbol


@record
class Load(Expr):
    """A value from an object's memory."""

    object: Object


@record
class Access(Load):
    """A cell of an object, by one `int` per axis, a linear `int`, or an `ivec`."""

    indices: tuple[Expr, ...]
    # Where this is false the first cell is read instead: a safe load that needs no branch.
    only_if: Expr | None = None

    @property
    def children(self) -> tuple[Expr, ...]:
        return (*self.indices, self.only_if) if self.only_if else self.indices

    def with_children(self, new: tuple[Expr, ...]) -> Expr:
        count = len(self.indices)
        return self._like(Access, self.object, new[:count], *new[count:])


@record
class Interpolate(Load):
    """`texture()` as the user wrote it. It is spelled out as soon as storage is chosen."""

    at: Expr  # from 0 to 1 along each axis
    wrap: str

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.at,)

    def with_children(self, new: tuple[Expr, ...]) -> Expr:
        return self._like(Interpolate, self.object, *new, self.wrap)


@record
class Sample(Load):
    """The hardware's blend of four cells, in a texture that the kernel does not write."""

    at: Expr  # u and v from 0 to 1, and then the number of an array's layer

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.at,)

    def with_children(self, new: tuple[Expr, ...]) -> Expr:
        return self._like(Sample, self.object, *new)


@record
class Index(Expr):
    """An element of an array, a column of a matrix or a component of a vector."""

    base: Expr
    index: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.base, self.index

    def with_children(self, new: tuple[Expr, ...]) -> Expr:
        return self._like(Index, *new)


@record
class Field(Expr):
    """A struct's member, a swizzle, or `length()`."""

    base: Expr
    name: str

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.base,)

    def with_children(self, new: tuple[Expr, ...]) -> Expr:
        return self._like(Field, new[0], self.name)


@record
class Construct(Expr):
    """A conversion, or a value made from its parts."""

    arguments: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.arguments

    def with_children(self, new: tuple[Expr, ...]) -> Expr:
        return self._like(Construct, new)


@record
class Call(Expr):
    """Of an intrinsic, a function or an extension's. One with effects stands only in `Invoke`."""

    name: str
    arguments: tuple[Expr, ...]
    modes: tuple[str, ...]  # per argument: in, out, inout or atomic
    # The kernel's functions that may be meant: none for an intrinsic, several if a type is opaque.
    callees: tuple[Symbol, ...] = ()

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.arguments

    def with_children(self, new: tuple[Expr, ...]) -> Expr:
        return self._like(Call, self.name, new, self.modes, self.callees)


MESSAGE = "message()"  # the name of such a call, which no function can have


@record
class Message(Call):
    """`printf`, or `assert` with its condition first. Only the kernels of a checked run have it."""

    format: str = ""
    is_assertion: bool = False

    def with_children(self, new: tuple[Expr, ...]) -> Expr:
        return self._like(Message, self.name, new, self.modes, (), self.format, self.is_assertion)


@record
class Unary(Expr):
    """`-x`, `+x`, `!x` or `~x`."""

    op: str
    operand: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.operand,)

    def with_children(self, new: tuple[Expr, ...]) -> Expr:
        return self._like(Unary, self.op, *new)


@record
class Binary(Expr):
    """`&&` and `||` evaluate their right side only if it matters."""

    op: str
    left: Expr
    right: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.left, self.right

    def with_children(self, new: tuple[Expr, ...]) -> Expr:
        return self._like(Binary, self.op, *new)


@record
class Select(Expr):
    """`?:`, which evaluates only the arm that it takes."""

    condition: Expr
    then: Expr
    otherwise: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.condition, self.then, self.otherwise

    def with_children(self, new: tuple[Expr, ...]) -> Expr:
        return self._like(Select, *new)


# Statements. Each names the fields that hold its children.


@record
class Statement(Node):
    """Something that is done."""

    facts: Facts = field(default_factory=dict, init=False)  # what analyses found out about it

    parts: ClassVar[tuple[str, ...]] = ()

    @property
    def children(self) -> tuple[Node, ...]:
        found: tuple[Node, ...] = ()
        for name in self.parts:
            if part := getattr(self, name):
                found += part if isinstance(part, tuple) else (part,)
        return found


Body = tuple[Statement, ...]


@record
class Declare(Statement):
    """The one declaration of a variable."""

    symbol: Symbol
    value: Expr | None = None

    parts = ("value",)


@record
class Assign(Statement):
    """`target = value`, or with an operator `target += value`, which finds the target once."""

    target: Expr
    value: Expr
    op: str = ""

    parts = ("target", "value")


@record
class Reduce(Assign):
    """An accumulation into a local, which may be regrouped with others by the same operator.

    The value does not read the local. The operator may also be `min` or `max`.
    """


@record
class Invoke(Statement):
    """A call with effects. It declares `result`. Each `out` argument is a local of its own."""

    call: Call
    result: Symbol | None = None

    parts = ("call",)


@record
class Block(Statement):
    """A scope, which lets its variables keep their names."""

    body: Body

    parts = ("body",)


@record
class If(Statement):
    """`else if` is an `If` that stands alone in `otherwise`."""

    condition: Expr
    then: Body
    otherwise: Body = ()

    parts = ("condition", "then", "otherwise")


@record
class For(Statement):
    """The one form of counted loop: `for (int counter = start; counter < end; counter += step)`.

    It declares its counter. The body changes neither that, nor what `end` and `step` read.
    """

    counter: Symbol
    start: Expr
    end: Expr
    step: Expr
    body: Body

    parts = ("start", "end", "step", "body")


@record
class Loop(Statement):
    """Any other loop. `step` runs after the body and after `continue`; `do` tests last."""

    start: Body
    condition: Expr
    body: Body
    step: Body = ()
    tests_last: bool = False

    parts = ("start", "condition", "body", "step")


@record
class Switch(Statement):
    """Its body has `Case` labels among its statements, as in C."""

    selector: Expr
    body: Body

    parts = ("selector", "body")


@record
class Case(Statement):
    """A label in a `Switch`; `default` has no value."""

    value: Expr | None

    parts = ("value",)


@record
class Jump(Statement):
    """`break`, `continue` or `return`."""

    keyword: str
    value: Expr | None = None

    parts = ("value",)


@record
class Function(Statement):
    """The definition of a function."""

    symbol: Symbol
    parameters: tuple[Symbol, ...]
    body: Body
    # What it takes as further arguments, for a target that has no global variables.
    captures: tuple[Symbol | Object, ...] = ()

    parts = ("body",)


class DeviceSide(NamedTuple):
    """A size of a grid that objects decide."""

    symbol: Symbol  # stands for it in the kernel, as a parameter would
    value: Expr  # from 0 to `bound`
    bound: Expr
    cell: Access  # where it is stored


class DeviceGrid(NamedTuple):
    """See front/device_grids.py."""

    reader: str  # the kernel that stores the sizes
    object: Object  # that holds them, after the three counts of groups
    sides: tuple[DeviceSide, ...]


@record
class Kernel(Statement):
    """A body that runs for each cell of a grid, with what it reaches. Callees come first."""

    name: str
    grid: tuple[Expr, ...]
    workgroup: Triple | None  # None until it is scheduled, unless the author fixed it
    globals: tuple[Declare, ...]
    functions: tuple[Function, ...]
    body: Body
    fixes_group: bool = False  # the author's code relies on `workgroup`
    whole_groups: bool = False  # invocations past the grid's edge run too, as barriers need
    shares_objects: bool = True  # one invocation may touch a cell that another wrote
    counts_groups: bool = False  # `grid` counts groups, and the body makes no use of `gid`
    was_flat: bool = False  # any axes that passes gave `grid` are free of the limits on groups
    runs_backwards: bool = False  # the groups take the grid's last axis from its end
    fused: tuple[str, ...] = ()  # the file's kernels that it runs, if there are several
    # The functions that stand for a fused `temp`'s cells, each with its producer's grid.
    recomputed: dict[Symbol, tuple[Expr, ...]] = field(default_factory=dict)
    sizes: frozenset[Symbol] = frozenset()  # parameters that are sizes, and so never negative
    cell_number: Symbol | None = None  # the local that a schedule has in place of `gid`
    counter_to_unroll: Symbol | None = None  # of a loop that the driver is asked to unroll
    launched_as: Triple | None = None  # the group that the host asks for, if not `workgroup`
    device_grid: DeviceGrid | None = None
    only_if: Expr | None = None  # a test of the parameters, without which it has no groups
    quad_sizes: tuple[Symbol, ...] = ()  # those that `only_if` holds to multiples of four
    # What the last of its groups is to run once they are scheduled, and the counter for that.
    finisher: tuple[Kernel, Object] | None = None
    subgroup_size: int = 0  # if it is right only with full subgroups of this size
    extensions: tuple[str, ...] = ()  # of GLSL, that the code of passes needs

    parts = ("globals", "functions", "body")

    @property
    def members(self) -> tuple[str, ...]:
        """The file's kernels that it runs."""
        return self.fused or (self.name,)


class Repeat(NamedTuple):
    counter: Symbol  # all repeats at one depth have the same
    rounds: Expr
    body: tuple[Stage, ...]


class Swap(NamedTuple):
    first: Object
    second: Object
    span: Span | None = None


Stage = Kernel | Repeat | Swap  # what a file runs; stages.py walks them


def kernels_in(stages: Iterable[Stage]) -> list[Kernel]:
    kernels = []
    for stage in stages:
        if isinstance(stage, Kernel):
            kernels.append(stage)
        elif isinstance(stage, Repeat):
            kernels += kernels_in(stage.body)
    return kernels


class Param(NamedTuple):
    symbol: Symbol
    default: Expr | None


class SizeCheck(NamedTuple):
    """Two sizes that a call or a swap needs to be equal, where that depends on the parameters."""

    what: str  # the difference, in words
    difference: Expr
    span: Span
    counts: tuple[Expr, ...] = ()  # of the repeats around the call


class Module(NamedTuple):
    """A kernel file, with its calls expanded."""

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
    size_checks: tuple[SizeCheck, ...] = ()

    @property
    def kernels(self) -> list[Kernel]:
        return kernels_in(self.stages)
