"""Small programs, about half of them ill-typed, on which the front end must agree with glslang.

python tests/glsl_generator.py FIRST LAST     compares a range of seeds
"""

import re
import sys
from random import Random
from typing import NamedTuple

import shaderc_tool as gs
from shaderc_tool.front.plain_shader import read_plain_shader
from shaderc_tool.front.sources import from_text
from shaderc_tool.ir.intrinsics import GLSL_FUNCTIONS
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.glsl.target import GLES
from shaderc_tool.targets.vulkan.target import VULKAN

DIALECTS = {"310 es": GLES.macros, "450": VULKAN.macros}

# The commoner types come more often. Each variable is named after its type.
TYPES = ["int", "uint", "float"] * 6 + ["bool", "vec2", "ivec2", "uvec2", "vec3"] * 2
TYPES += ["bvec2", "vec4", "ivec3", "mat2", "mat2", "mat3x2", "mat2x3", "double", "dvec2", "dmat2"]
TYPES += ["Pair", "int[2]", "float[2]", "float[3]"]
LITERALS = {"int": ["1", "0", "-1"], "uint": ["1u", "0u"], "float": ["1.5"], "bool": ["true"]}
LITERALS |= {"double": ["1.5lf"], "Pair": ["Pair(1, 2.0)"], "int[2]": ["int[2](1, 2)"]}
LITERALS |= {"float[2]": ["float[](1.0, 2.0)"], "float[3]": ["float[3](1.0, 2.0, 3.0)"]}
GLOBALS = {
    "Pair": "struct Pair { int first; float second; };",
    "nothing": "void nothing() {}",
    "shared_int": "shared int shared_int;",
    "shared_uvec2": "shared uvec2 shared_uvec2;",
    "shared_float": "shared float shared_float;",
    "TWO": "const int TWO = 2;",
}
ARITHMETIC = ["+", "-", "*", "*", "/", "%", "&", "|", "^", "<<", ">>"]
OPERATORS = [*ARITHMETIC, "<", ">=", "==", "!=", "&&", "^^"]
FIELDS = ["x", "y", "z", "xy", "yx", "xx", "xg", "rgb", "first", "second"]
QUALIFIERS = ["const", "highp", "mediump", "shared", "coherent"]


class Case(NamedTuple):
    top: str
    body: str

    def as_kernel_file(self):
        return f"{self.top}\nkernel k[1] workgroup(1) {{\n{self.body}\n}}\n"

    def as_plain_shader(self, version):
        head = f"#version {version}\nlayout(local_size_x = 1) in;"
        return f"{head}\n{self.top}\nvoid main() {{\n{self.body}\n}}\n"


def variable(type_):
    return "a_" + re.sub(r"\W", "", type_)


def literal(type_, random):
    return random.choice(LITERALS.get(type_, [f"{type_}(1)"]))


class Generator:
    def __init__(self, seed):
        self.random = Random(seed)
        self.pick = self.random.choice
        self.top = []

    def near(self, type_):
        """Mostly the same type, else one of the same shape, else any."""
        roll = self.random.random()
        if roll < 0.6:
            return type_
        if roll < 0.85 and (size := re.fullmatch(r"\w?vec(\d)|u?int|float|double|bool", type_)):
            return self.pick(["vec2", "ivec2", "uvec2"] if size[1] else ["int", "uint", "float"])
        return self.pick(TYPES)

    def value(self, type_):
        roll = self.random.random()
        if roll < 0.01:
            return "nothing()"
        return variable(type_) if roll < 0.7 else literal(type_, self.random)

    def like(self, type_):
        return self.value(self.near(type_))

    def target(self, type_):
        others = ["TWO", "1", f"{variable(type_)}.{self.pick(FIELDS)}", f"(-{variable(type_)})"]
        return self.pick([variable(type_)] * 16 + others)

    def builtin(self):
        name = self.pick(sorted(GLSL_FUNCTIONS))
        overloads = list(GLSL_FUNCTIONS[name].overloads.values())
        common = [each for each in overloads if {*map(str, each.parameters)} <= {*TYPES}]
        chosen = self.pick(common or overloads)
        arguments = []
        for type_, mode in zip(map(str, chosen.parameters), chosen.modes, strict=True):
            if mode == "atomic":
                arguments.append(
                    self.pick(["shared_int", "shared_uvec2.x"] * 3 + ["shared_float", "a_int"])
                )
            elif type_ not in TYPES:
                arguments.append(literal(type_, self.random))
            else:
                arguments.append(
                    self.like(type_) if mode == "in" else self.target(self.near(type_))
                )
        if self.random.random() < 0.05:
            arguments = self.pick([arguments[1:], [*arguments, "1.0"]])
        return f"{name}({', '.join(arguments)})", str(chosen.result)

    def overloaded(self, type_):
        listed = [[self.near(type_), self.near("float")] for _ in range(self.pick([1, 2, 3]))]
        mode = self.pick(["", "", "", "out ", "inout "])
        for first, second in dict.fromkeys(map(tuple, listed)):
            self.top.append(f"{first} f({first} a, {mode}{second} b) {{ return a; }}")
        return f"f({self.like(type_)}, {self.target(self.near('float'))})"

    def expression(self, type_):
        """Its text, and the type that it may well have."""
        a, b, index = self.value(type_), self.like(type_), self.like("int")
        match self.pick(
            ["binary"] * 4
            + ["builtin"] * 4
            + ["update", "unary", "select", "part", "construct", "call"]
        ):
            case "binary":
                op = self.pick(OPERATORS)
                return f"{a} {op} {b}", type_ if op in ARITHMETIC else "bool"
            case "builtin":
                return self.builtin()
            case "update":
                return f"{self.target(type_)} {self.pick([*ARITHMETIC, '', '', ''])}= {b}", type_
            case "unary":
                target = self.target(type_)
                forms = [f"-({a})", f"!{a}", f"{target}++", f"--{target}"]
                if type_[-1] not in "]r" and a != "nothing()":  # glslang 12 overlooks those
                    forms += [f"+({a})", f"~{a}"]
                return self.pick(forms), type_
            case "select":
                # A vector as the condition between two structs crashes glslang 12.
                condition = "a_bool" if type_ == "Pair" else self.like("bool")
                return f"{condition} ? {a} : {b}", type_
            case "part":
                whole = variable(
                    self.pick([each for each in TYPES if each[-1] in "234]r"] + ["float"])
                )
                parts = [f"[{index}]", f"[{index}]", "[TWO]", f".{self.pick(FIELDS)}"]
                if "vec" not in whole and "mat" not in whole:  # kernels have those in GLSL ES too
                    parts.append(".length()")
                return whole + self.pick(parts), "float"
            case "construct":
                items = [
                    self.like(self.pick(["float", "float", "int", "vec2"]))
                    for _ in range(self.pick([1, 2, 2, 3]))
                ]
                return f"{type_}({', '.join(items)})", type_
        return self.overloaded(type_), type_

    def switch(self):
        labels = ["case 1:", "case 2:", "case 3:", "case 1u:", "case TWO:", "default:"] * 4
        labels += ["case 1.0:", "case a_int:", "case true:", "a_int++;", "{ case 7: break; }"]
        cases = " ".join(f"{self.pick(labels)} break;" for _ in range(self.pick([1, 2, 3])))
        return f"switch ({self.like('int')}) {{ {cases} }}"

    def declaration(self, type_):
        qualifiers = " ".join(self.random.sample(QUALIFIERS, self.pick([0, 1, 1, 1, 2])))
        declared = f"{qualifiers} {self.pick([type_] * 12 + ['void', 'int[]'])} x"
        value = self.pick(["", f" = {literal(self.near(type_), self.random)}"])
        match self.pick(["local", "local", "global", "member", "parameter"]):
            case "local":
                return f"{declared}{self.pick([value, f' = {self.like(type_)}'])};"
            case "global":
                self.top.append(f"{declared}{value};")
            case "member":
                self.top.append(f"struct S {{ {declared}; }};")
            case "parameter":
                self.top.append(f"void f({self.pick(['', 'in', 'out', 'inout'])} {declared}) {{}}")
        return ""

    def statement(self):
        type_ = self.pick(TYPES)
        match self.pick(
            ["expression"] * 9 + ["condition", "switch", "return", "declaration", "declaration"]
        ):
            case "expression":
                text, result = self.expression(type_)
                return f"{text};" if self.random.random() < 0.5 else f"{result} result = {text};"
            case "condition":
                forms = [
                    "if ({}) {{}}",
                    "while ({}) break;",
                    "do break; while ({});",
                    "for (; {};) break;",
                ]
                return self.pick(forms).format(self.like("bool"))
            case "switch":
                return self.switch()
            case "return":
                given = f"return {literal(self.near(type_), self.random)};"
                self.top.append(
                    f"{self.pick([type_] * 4 + ['void'])} f() {{ {self.pick([given] * 4 + ['return;', ''])} }}"
                )
                return self.pick(["f();"] * 8 + ["return 1;"])
        return self.declaration(type_)

    def case(self):
        statement = self.statement()
        used = set(re.findall(r"\w+", statement))
        locals_ = [
            f"{type_} {variable(type_)} = {literal(type_, self.random)};"
            for type_ in dict.fromkeys(TYPES)
            if variable(type_) in used
        ]
        body = "\n".join([*locals_, statement])
        used = set(re.findall(r"\w+", " ".join([body, *self.top])))
        return Case(
            "\n".join([text for name, text in GLOBALS.items() if name in used] + self.top), body
        )


def refusal(action, *arguments):
    try:
        action(*arguments)
    except gs.CompileError as error:
        return str(error)
    return ""


def verdicts(cases):
    """For each case and dialect: the text, our errors, those as a plain shader, and glslang's."""
    limits = gs.profile()
    texts = [case.as_plain_shader(version) for case in cases for version in DIALECTS]
    logs = dict(
        zip(texts, glslang.logs_of([glslang.Text.of(t, limits) for t in texts]), strict=True)
    )
    for case in cases:
        program = gs.Program(from_text("k.tmpl", case.as_kernel_file()), is_file=False)
        for version, macros in DIALECTS.items():
            text = case.as_plain_shader(version)
            as_plain = ""
            if not logs[text] and version == "450":
                as_plain = refusal(read_plain_shader, gs.loads(text, "k.comp").sources, {})
            # A kernel file may have a `const` with a run-time value under GLSL ES too.
            if "'non-constant initializer' : not supported with this profile" not in logs[text]:
                yield text, refusal(program.module, macros), as_plain, logs[text]


def disagreements(found):
    return [
        f"{text}ours: {ours or as_plain or 'valid'}\nglslang: {log.strip() or 'valid'}\n"
        for text, ours, as_plain, log in found
        if bool(ours) != bool(log) or as_plain
    ]


if __name__ == "__main__":
    first, last = map(int, sys.argv[1:])
    found = list(verdicts([Generator(seed).case() for seed in range(first, last)]))
    differing = disagreements(found)
    print(*differing, sep="\n")
    valid = sum(not log for *_, log in found)
    print(f"{len(found)} verdicts, {valid} of them valid; {len(differing)} disagree")
    sys.exit(bool(differing))
