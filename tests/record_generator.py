"""Random layouts of structs, with random reads, writes and atomics on them, against NumPy.

python tests/record_generator.py FIRST LAST [DEVICE] [--jobs N]

Every number is a small integer, so that floats are exact. Each statement is written twice: in the
kernel language, and in Python for one invocation.
"""

import random
from typing import NamedTuple

import numpy as np
import seeds

import shaderc_tool as gs
from shaderc_tool import api

CODES = {"float": "<f4", "int": "<i4", "uint": "<u4"}
PREFIXES = {"float": "", "int": "i", "uint": "u"}
NAMES = ["pos", "mass", "id", "x", "rgb", "length", "local", "at", "words", "value", "auto"]


class Type(NamedTuple):
    name: str  # of one item, where it is an array
    dtype: np.dtype
    shape: tuple = ()  # with the array's lengths first
    lengths: int = 0
    members: tuple = ()

    def declared(self, name):
        return f"{self.name} {name}" + "".join(f"[{n}]" for n in self.shape[: self.lengths])

    @property
    def base(self):
        return next(base for base, code in CODES.items() if self.dtype == code)

    def item(self):
        """What a subscript gives."""
        if self.lengths:
            return self._replace(shape=self.shape[1:], lengths=self.lengths - 1)
        return numbers(self.base, self.shape[1:])


def numbers(base, shape=()):
    names = [base, f"{PREFIXES[base]}vec{shape and shape[0]}", "mat" + "x".join(map(str, shape))]
    return Type(names[len(shape)], np.dtype(CODES[base]), shape)


class Path(NamedTuple):
    glsl: str
    python: str
    type: Type


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.structs = []
        self.bases = self.pick([list(CODES), list(CODES), ["float"], ["int"]])
        self.is_aligned, self.is_static = self.chance(0.5), self.chance(0.5)
        self.cell = self.matrix() if self.chance(0.1) else self.struct(2)
        self.width, self.height = self.pick([1, 4, 7, 16]), self.pick([1, 3, 4])
        self.python = []

    def chance(self, probability):
        return self.random.random() < probability

    def matrix(self):
        return numbers("float", (self.pick([2, 3, 4]), self.pick([2, 3, 4])))

    def member(self, depth):
        if depth and self.chance(0.15):
            type_ = self.struct(depth - 1)
        elif "float" in self.bases and self.chance(0.1):
            type_ = self.matrix()
        else:
            type_ = numbers(self.pick(self.bases), self.pick([(), (), (2,), (3,), (4,)]))
        while type_.lengths < 2 and self.chance(0.15):
            length = 67 if not type_.shape and not type_.members and self.chance(0.3) else None
            shape = (length or self.pick([1, 2, 3]), *type_.shape)
            type_ = type_._replace(shape=shape, lengths=type_.lengths + 1)
        return type_

    def struct(self, depth):
        names = self.random.sample(NAMES, self.random.randint(1, 4))
        members = [(name, self.member(depth)) for name in names]
        words = np.dtype([(name, t.dtype, t.shape) for name, t in members]).itemsize // 4
        if self.is_aligned and (spare := -words % 4):
            members.append(("spare", numbers(self.bases[0], (spare,) if spare > 1 else ())))
        name = f"S{len(self.structs)}"
        self.structs.append(
            f"struct {name} {{ {' '.join(t.declared(n) + ';' for n, t in members)} }};"
        )
        dtype = np.dtype([(name, t.dtype, t.shape) for name, t in members])
        return Type(name, dtype, members=tuple(members))

    def path(self, *, to_scalar=False):
        """Some steps into a cell. In Python, `[...]` then gives a view to write through."""
        glsl, python, type_ = "", "", self.cell
        while (type_.shape or type_.members) and (to_scalar or self.chance(0.75)):
            is_vector = len(type_.shape) == 1 and not type_.lengths
            if is_vector and not to_scalar and self.chance(0.5):
                lanes = self.random.sample(range(type_.shape[0]), 2)
                letters = "".join("xyzw"[lane] for lane in lanes)
                return Path(f"{glsl}.{letters}", f"{python}[{lanes}]", numbers(type_.base, (2,)))
            if type_.shape:
                at = self.random.randrange(type_.shape[0])
                if not self.is_static and self.chance(0.5):
                    at = f"({self.pick(['x', 'y', 'r', 'P'])} + {at}) % {type_.shape[0]}"
                glsl, python, type_ = f"{glsl}[{at}]", f"{python}[{at}]", type_.item()
            else:
                name, type_ = self.pick(type_.members)
                glsl, python = f"{glsl}.{name}", f"{python}['{name}']"
        return Path(glsl, python, type_)

    def source(self, path, column="x"):
        """A read of the path in some record, in both languages."""
        roots = [
            (f"$a[{column}, y]", f"a[y, {column}]"),
            (f"$a[{column} + W * y]", f"a[y, {column}]"),
            (f"$t[{column}, y]", f"t[y, {column}]"),
            (f"$t[min({column} + 1, W - 1), y]", f"t[y, min({column} + 1, W - 1)]"),
            (f"$a[{column}, 0]", f"a[0, {column}]"),
            ("$o[x, y]", "o[y, x]"),
            ("$given[1]", "given[1]"),
            ("$given[x % 2]", "given[x % 2]"),
        ]
        glsl, python = self.pick(roots)
        return f"{glsl}{path.glsl}$", python + path.python

    def condition(self):
        return self.pick(["x % 2 == 0", "r % 3 != 1", "P > 2", "y < 2"])

    def statement(self):
        path, scalar = self.path(), self.path(to_scalar=True)
        target, own = f"$o[x, y]{path.glsl}$", f"o[y, x]{path.python}"
        glsl, python = self.source(path)
        number, value = self.source(scalar)
        match self.random.randrange(9):
            case 0 | 1 if not (path.type.members or path.type.lengths):
                return f"{target} += {glsl};", f"{own} += {python}"
            case 2:
                return f"r += int({number});", f"r += int({value})"
            case 3:
                other, theirs = self.source(path)
                same = f"np.array_equal({python}, {theirs})"
                return f"if ({glsl} == {other}) r += 1;", f"r += int({same})"
            case 4:
                number, value = self.source(scalar, "k")
                loop = f"for (int k = 0; k < W; ++k) r += int({number});"
                return loop, f"for k in range(W): r += int({value})"
            case 5:
                test, (glsl, python) = self.condition(), self.statement()
                return f"if ({test}) {{ {glsl} }}", f"if {test}: exec({python!r}, scope)"
            case 6:
                return "bump($o[x, y]$);", f"o[y, x]{self.bumped.python} += 1"
            case 7:
                field, base = f"$o[x, y]{scalar.glsl}", scalar.type.base
                return f"{field} = {base}(r % 9)$;", f"o[y, x]{scalar.python} = r % 9"
        return f"{target} = {glsl};", f"{own} = np.copy({python})"

    def atomic(self):
        """On a cell that all invocations share, each field by one operation."""
        path = self.path(to_scalar=True)
        if path.type.base == "float" or "%" in path.glsl or path.glsl in self.atomic_fields:
            return "", ""
        self.atomic_fields.add(path.glsl)
        name, function = self.pick([("Add", "np.add"), ("Min", "min"), ("Max", "max")])
        value = "x - 2 * y" if path.type.base == "int" else "x + 2 * y"
        own = f"tally[0]{path.python}"
        glsl = f"atomic{name}($tally[0]{path.glsl}$, {path.type.base}({value}));"
        return glsl, f"{own} = {function}({own}, {value})"

    def file(self):
        was_static, self.is_static = self.is_static, True
        self.bumped, self.atomic_fields = self.path(to_scalar=True), set()
        self.is_static = was_static
        pairs = [self.statement() for _ in range(self.random.randint(1, 7))]
        pairs += [self.atomic() for _ in range(self.pick([0, 0, 4]))]
        self.python = [python for _, python in pairs]
        self.first = self.path()
        if not self.is_static or "[[" in self.first.python:
            self.first = Path("", "", self.cell)
        name, body = self.cell.name, "\n".join(glsl for glsl, _ in pairs)
        clear = " = 0" if self.first.glsl else ""
        return f"""{" ".join(self.structs)}
        param int W = {self.width}; param int H = {self.height}; param int P = 3;
        param {name} given[2];
        in {name} a[W, H]; temp {name} t[W, H]{clear}; inout {name} o[W, H]; inout {name} tally[1];
        out int sums[W, H];
        void bump(inout {name} s) {{ s{self.bumped.glsl}++; }}
        kernel first[W, H] {{ $t[gid.xy]{self.first.glsl} = $a[gid.xy]{self.first.glsl}$$; }}
        kernel k[W, H] {{ int x = gid.x, y = gid.y, r = x + y;\n{body}\n$sums[x, y] = r$; }}
        """

    def records(self, shape, data):
        def fill(array):
            for name in array.dtype.names or ():
                fill(array[name])
            if not array.dtype.names:
                array[...] = data.integers(0, 3, array.shape)
            return array

        return fill(np.zeros((*shape, *self.cell.shape), self.cell.dtype))

    def expected(self, inputs, given):
        scope = {name: array.copy() for name, array in inputs.items()}
        sums = np.zeros((self.height, self.width), int)
        scope |= {"np": np, "scope": scope, "given": given, "W": self.width, "P": 3}
        scope["t"] = np.zeros_like(inputs["a"])
        for y, x in np.ndindex(sums.shape):
            exec(f"t[{y}, {x}]{self.first.python} = a[{y}, {x}]{self.first.python}", scope)
        for y, x in np.ndindex(sums.shape):
            scope |= {"x": x, "y": y, "r": x + y}
            exec("\n".join(self.python), scope)
            sums[y, x] = scope["r"]
        return {"o": scope["o"], "tally": scope["tally"], "sums": sums}

    def schedule(self):
        tile = gs.Tile((self.pick([1, 2, 4]), self.pick([1, 1, 2]), 1), self.chance(0.2))
        sharing = self.pick([*gs.Sharing, *[gs.Sharing.NONE] * 5])
        return gs.KernelSchedule(
            tile, self.pick([(8, 4, 1), (4, 4, 1)]), self.pick([1, 4]), sharing
        )


def check(device, seed, compare=seeds.compare):
    """Gives the optimiser's account, and the shaders."""
    generator, data = Generator(seed), np.random.default_rng(seed)
    program, grid = gs.loads(text := generator.file()), (generator.height, generator.width)
    shapes = {"a": grid, "o": grid, "tally": (1,)}
    inputs = {name: generator.records(shape, data) for name, shape in shapes.items()}
    given = generator.records((2,), data)
    expected = generator.expected(inputs, given)
    level = generator.pick([0, 1, 1, 1])
    options = device.options(inline=generator.chance(0.3), optimize=level, validate=False)
    compilation = api.compilation(program, device, {"given": given}, **options._asdict())
    names = compilation.variant(gs.Schedule()).kernels if generator.chance(0.7) else ()
    wishes = gs.Schedule(kernels={name: generator.schedule() for name in names})
    account = compare(device, compilation, wishes, inputs, expected, f"{wishes}:\n{text}")
    return account + str(compilation.plan(wishes))


KINDS = {"tiled": "tiled", "fused": "fused with", "teams": "a team of", "quads": "vec4 o[]"}

if __name__ == "__main__":
    seeds.main(check, KINDS)
