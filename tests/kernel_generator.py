"""Random kernel files with defined results, for comparing the optimiser with the plain lowering.

    python tests/kernel_generator.py FIRST LAST [DEVICE] [--jobs N]

Floats hold small whole numbers, so regrouping their sums changes nothing, and all results are exact.
"""

import random
from functools import cache

import numpy as np
import seeds
from spellings import ACCUMULATIONS, LOOPS, STEP_AFTER_BODY, Accumulator

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.passes.schedule import KernelSchedule, Schedule, Tile

ACCUMULATORS = (
    Accumulator("sum", "int", "{} + {}", "+="),
    Accumulator("max", "int", "max({}, {})"),
)


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.rank = self.pick([1, 2, 2, 3, 3])
        self.size = [self.pick([1, 2, 3, 4, 5, 7, 8, 12, 13, 16]) for _ in range(self.rank)]
        self.grid = ", ".join("WHD"[: self.rank])
        self.own = ", ".join(f"gid.{axis}" for axis in "xyz"[: self.rank])
        self.names = 0
        self.helpers = []  # (name, whether it has side effects)
        self.readable, self.own_only, self.writable = ["a"], ["io"], ["io"]
        self.variables, self.assignable, self.floats = [], [], []
        self.jumps = []

    def chance(self, probability):
        return self.random.random() < probability

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def atom(self):
        axes = [f"gid.{axis}" for axis in "xyz"[: self.rank]]
        constants = [str(self.random.randint(0, 5)), "P", "Q", "W", "counter"]
        return self.pick([*self.variables[-4:] * 2, *axes, *constants[: 4 + self.chance(0.3)]])

    def load(self, depth):
        source = self.pick(self.readable)
        match self.random.randint(0, 7):
            case 0:
                return f"${self.pick(self.own_only + self.readable)}[{self.own}]$"
            case 1:
                axes = zip("xyz", "WHD"[: self.rank], strict=False)
                at = ", ".join(
                    f"clamp(gid.{a} + {self.random.randint(-1, 1)}, 0, {s} - 1)" for a, s in axes
                )
                return f"${source}[{at}]$"
            case 2:
                at = f"({self.atom()} - 2)"
                return f"({at} >= 0 && {at} < 16 ? $table[{at}]$ : -1)"
            case 3:
                return f"$quads[{self.expression(depth)} & 7].{self.pick('xyzw')}$"
            case 4:
                return f"PRIMES[{self.expression(depth)} & 3]"
            case 5:
                return f"$table[gid.x + {self.pick('0048')}]$"
        return f"$table[{self.expression(depth)} & 15]$"

    def expression(self, depth=2):
        if depth == 0 or self.chance(0.2):
            return self.atom()
        first, second = self.expression(depth - 1), self.expression(depth - 1)
        pure = [name for name, has_effects in self.helpers if not has_effects]
        match self.random.randint(0, 9):
            case 0 | 1 | 2:
                return self.load(depth - 1)
            case 3:
                return f"({self.condition(depth - 1)} ? {first} : {second})"
            case 4 if pure:
                return f"{self.pick(pure)}({first}, {second})"
            case 5:
                return self.pick(
                    [f"min({first}, {second})", f"(ivec2({first}, {second}) + gid.xy).yx.x"]
                )
        return f"({first} {self.pick('++-*^&')} {second})"

    def condition(self, depth=1):
        test = f"({self.expression(depth)} & 7) {self.pick(['<', '>', '==', '!='])} {self.random.randint(1, 5)}"
        return (
            f"({test} {self.pick(['&&', '||'])} {self.condition(depth - 1)})"
            if depth and self.chance(0.3)
            else test
        )

    def block(self, depth, jumps=None, variables=()):
        outer = self.variables, self.assignable, self.jumps
        self.variables, self.assignable = [*self.variables, *variables], list(self.assignable)
        self.jumps = self.jumps if jumps is None else jumps
        text = " ".join(self.statement(depth) for _ in range(self.random.randint(1, 3)))
        self.variables, self.assignable, self.jumps = outer
        return "{ " + text + " }\n"

    def loop(self, depth):
        counter, returns = self.name("i"), [j for j in self.jumps if j.startswith("return")]
        bound = self.pick(
            ["3", "2", "P", "11" if depth == 1 else "4", f"({self.expression(1)} & 3)"]
        )
        start = self.pick(["0", "0", f"({self.atom()} & 1)"])
        spelling = self.pick(LOOPS) if self.chance(0.5) else None
        jumps = ["break", *returns]
        if not (spelling and spelling.form in STEP_AFTER_BODY):
            jumps += ["continue", "continue"]
        body = self.block(depth - 1, jumps, [counter])
        if spelling:
            # These loops may never end if their count changes.
            rounds = self.name("n")
            return f"int {rounds} = {bound}; {spelling.text(counter, rounds, body)}"
        match self.random.randint(0, 6):
            case 0:
                return f"int {counter} = 0; while ({counter}++ < {bound}) {body}"
            case 1:
                return f"int {counter} = 0; do {body} while (++{counter} < {bound});"
            case 2:
                return f"for (int {counter} = {start}; {counter} < {bound}; ++{counter}, {self.assignable[0]} += 2) {body}"
        return f"for (int {counter} = {start}; {counter} < {bound}; ++{counter}) {body}"

    def effect(self):
        cell = f"{self.pick(self.writable)}[{self.own}]"
        return self.pick(
            [
                f"${cell} {self.pick(['=', '+=', '^='])} {self.expression()}$;",
                f"atomicAdd($bins[{self.expression(1)} & 3]$, {self.expression(1)});",
                f"counter += {self.expression(1)};",
                f"{self.pick(self.assignable)} = ${cell}++$;",
            ]
        )

    def statement(self, depth):
        target = self.pick(self.assignable)
        impure = [name for name, has_effects in self.helpers if has_effects]
        match self.random.randint(0, 16):
            case 0 | 1:
                text = f"int {(name := self.name('v'))} = {self.expression()};"
                self.variables.append(name)
                self.assignable += [name] * self.chance(0.4)
                return text
            case 2 | 3 if depth:
                otherwise = f" else {self.block(depth - 1)}" if self.chance(0.4) else ""
                return f"if ({self.condition()}) {self.block(depth - 1)}{otherwise}"
            case 4 | 5 | 6 if depth:
                return self.loop(depth)
            case 7 | 8 if self.jumps:
                return f"if ({self.condition()}) {self.pick(self.jumps)};"
            case 9 if self.writable:
                return self.effect()
            case 10 if impure and self.writable:
                call = f"{self.pick(impure)}({self.expression(1)}, {target})"
                return self.pick(
                    [f"{call};", f"if ({self.condition(0)} && {call} > 2) {target} += 1;"]
                )
            case 11 if self.floats:
                a, b = (f"$reals[{self.expression(1)} & 7]$" for _ in range(2))
                forms = [
                    f"f.x += dot({a}, {b});",
                    f"f += {a} * {b}.x + {b} * 2.0;",
                    f"f += {a} * mat4({a}, {b}, {b}, {a});",
                ]
                return self.pick(forms)
            case 12 if self.floats:
                return f"pair.items[{self.expression(1)} & 1] += {self.expression(1)};"
            case 13 if depth and self.chance(0.4):
                first, second = (
                    self.block(0, [j for j in self.jumps if j != "continue"]) for _ in range(2)
                )
                return f"switch ({self.expression(1)} & 3) {{ case 0: {first} case 1: {target}++; break; default: {second} }}"
            case 14 | 15:
                spelling = self.pick(list(ACCUMULATIONS))
                return self.pick(ACCUMULATORS).text(spelling, target, self.expression())
        return f"{target} {self.pick(['+=', '+=', '^=', '='])} {self.expression()};"

    def helper(self):
        name, has_effects = self.name("h"), self.chance(0.4)
        self.variables, self.assignable, self.floats = ["p", "q"], ["q"], []
        self.writable, self.jumps = ["io"] * has_effects, ["return p + q"]
        body = self.block(1) if has_effects or self.chance(0.6) else ""
        text = f"int {name}(int p, {'inout ' * has_effects}int q) {{ {body} return {self.expression()}; }}\n"
        self.helpers.append((name, has_effects))
        return text

    def kernel(self, result, is_last):
        self.variables, self.assignable, self.floats = ["r", "s"], ["r", "s"], ["f"]
        self.writable, self.jumps = (
            ["io"] if self.chance(0.6) else [],
            ["return"] * self.chance(0.5),
        )
        body = " ".join(
            self.statement(3 if is_last else 1) for _ in range(self.random.randint(1, 4))
        )
        passed = "".join(f" + ${name}[{self.own}]$" for name in self.own_only[1:])
        return f"""kernel {self.name("k")}[{self.grid}] {{
          int r = 1, s = {self.pick(["0", "gid.x"])}; vec4 f = vec4(0.0); Pair pair = Pair(int[](1, 2));
          {body}
          ${result}[{self.own}] = r + 3 * s + int(f.x + f.y - f.w) + pair.items[0] - pair.items[1]{passed}$;
        }}\n"""

    def file(self):
        storage = ["", "", "", "texture"]
        text = "".join(
            f"param int {name} = {size};" for name, size in zip("WHD", self.size, strict=False)
        )
        text += f"""param int P = 3; param int Q = -2;
        in int a[{self.grid}]; in int table[32]; in {self.pick(["ivec4", "i8vec4"])} quads[8]; in vec4 reals[8];
        inout {self.pick(storage)} int io[{self.grid}]; out int bins[4] = 0; out int o[{self.grid}] = 0;
        const int PRIMES[4] = int[](2, 3, 5, 7); struct Pair {{ int items[2]; }}; int counter = 1;\n"""
        text += "".join(accumulator.helpers() for accumulator in ACCUMULATORS)
        text += "".join(self.helper() for _ in range(self.random.randint(0, 3)))
        for _ in range(self.pick([0, 0, 1, 2])):
            temp = self.name("t")
            text += (
                f"temp {self.pick(['int', 'int', 'int8_t'])} {temp}[{self.grid}] = 7;\n"
                + self.kernel(temp, False)
            )
            self.own_only.append(temp)
            self.readable += [temp] * self.chance(0.3)
        return text + self.kernel("o", True)

    def schedule(self):
        sides = [self.pick([1, 2, 2, 3, 4, 4]) if axis < self.rank else 1 for axis in range(3)]
        while np.prod(sides) > 8:
            sides[self.random.randrange(3)] = 1
        group = self.pick([(8, 4, 2), (32, 1, 1), (3, 5, 1), (1, 1, 1)])
        return KernelSchedule(
            Tile(tuple(sides), sides[0] > 1 and self.chance(0.5)), group, self.pick([1, 2, 4])
        )


class Grouped(Generator):
    """Its last kernel's invocations trade values through shared memory."""

    def __init__(self, seed):
        super().__init__(seed)
        self.group = [
            self.pick([s for s in (size, 4, 2, 1) if size % s == 0]) for size in self.size
        ]
        self.group[2:] = [1] * (self.rank - 2)

    def same_for_all(self):
        return f"(int(gl_WorkGroupID.x) + {self.pick('PQW')} & 3) {self.pick(['<', '>', '!='])} 1"

    def together(self, depth):
        """Statements that a group's invocations all reach, or none does."""
        match self.random.randint(0, 7):
            case 0 if depth:
                return f"if ({self.same_for_all()}) {self.phases(depth - 1)}"
            case 1 if depth:
                return f"if ({self.same_for_all()}) {self.phases(0)} else {self.phases(depth - 1)}"
            case 2 if depth:
                return f"for (int i = 0; i < {self.pick('12P')}; ++i) {self.phases(depth - 1)}"
            case 3:
                return f"if ({self.same_for_all()}) {self.pick(['return', 'r++', 'r++'])};"
            case 4:
                return f"s += traded({self.expression(1)});"
        return (
            f"barrier(); board[OWN] = r; barrier(); s += board[({self.expression(1)} & 255) % ALL];"
        )

    def phases(self, depth):
        count = self.random.randint(1, 2)
        return "{ " + "".join(self.together(depth) + self.block(1) for _ in range(count)) + " }"

    def kernel(self, result, is_last):
        if not is_last:
            return super().kernel(result, is_last)
        self.variables, self.assignable, self.floats = ["r", "s"], ["r", "s"], []
        self.writable, self.jumps = ["io"], []
        return f"""#define OWN int(gl_LocalInvocationIndex)
        const int ALL = {np.prod(self.group)}; shared int board[ALL];
        int traded(int v) {{
          if ({self.same_for_all()}) return 5;
          barrier(); board[OWN] = v; barrier();
          if ((v & 3) == 1) return 2;
          return OWN > 2 ? board[ALL - 1 - OWN] : v;
        }}
        kernel last[{self.grid}] workgroup({", ".join(map(str, self.group))}) {{
          int r = gid.x, s = 1;
          barrier(); {self.phases(2)}
          ${result}[{self.own}] = r + 3 * s$;
          {self.block(2, ["return"])} {self.block(1, ["return"])}
        }}\n"""


class Tangled(Grouped):
    """Its barriers also stand in switches and in loops that leave early."""

    def together(self, depth):
        count = self.name("n")
        match self.random.randint(0, 9):
            case 0 if depth:
                first, second = self.phases(0), self.phases(depth - 1)
                return f"""switch (int(gl_WorkGroupID.x) + P & 3) {{
                  case 0: {first} case 2: if ({self.same_for_all()}) break;
                  default: {second} break; case 1: r++; }}"""
            case 1 if depth:
                return f"""int {count} = 0;
                do {{ {self.phases(depth - 1)} if ({self.condition()}) continue; r++; }}
                while (++{count} < P);"""
            case 2 if depth:
                return f"""for (int {count} = 0; ; ++{count}) {{ {self.phases(depth - 1)}
                  if ({count} > 1 || {self.same_for_all()}) break; }}"""
            case 3:
                cases = " ".join(f"case {value}: {self.block(1)} break;" for value in range(4))
                return f"switch ({self.expression(1)} & 3) {{ {cases} }}"
        return super().together(depth)


def check(device, seed, kind=Generator, reference=None):
    """Runs one file under a random schedule, and at -O0. Gives the optimiser's account."""
    generator = kind(seed)
    program, rng = gs.loads(text := generator.file()), np.random.default_rng(seed)
    shapes = {
        "a": generator.size[::-1],
        "io": generator.size[::-1],
        "table": [32],
        "quads": [8, 4],
        "reals": [8, 4],
    }
    inputs = {name: rng.integers(-3, 9, shape) for name, shape in shapes.items()}
    try:
        expected = (reference or device).run(program, inputs, optimize=0, validate=False)
    except gs.CompileError as error:
        if "C5025" not in str(error):  # NVIDIA refuses some valid subscripts
            raise
        return ": refused by the driver at -O0"
    options = device.options(inline=generator.chance(0.5), validate=False)
    # Unlike `prepare`, this can leave sizes as uniforms.
    compilation = api.compilation(program, device, None, **options._asdict())
    kernels = {name: generator.schedule() for name in compilation.variant(Schedule()).kernels}
    wishes, case = Schedule(kernels=kernels), f"{kernels}:\n{text}"
    return seeds.compare_outputs(device, compilation, wishes, inputs, expected, case)


def check_against_gl(device, seed):
    """PoCL may be wrong about barriers at -O0 too."""
    kind = Generator if seed % 3 else Tangled if seed % 12 == 6 else Grouped
    return check(device, seed, kind, opened_gl())


opened_gl = cache(lambda: gs.open_device("gl"))

if __name__ == "__main__":
    seeds.main(check_against_gl, {word: f": {word} " for word in ("tiled", "fused", "refused")})
