"""Random programs for a preprocessor, from a seed."""

import random

BINARY = "* / % + - << >> < > <= >= == != & ^ | && ||"
NUMBERS = ("0", "1", "2", "7", "31", "010", "0x7fffffff", "65537")


def condition(rng, depth=4):
    """In GLSL's own subset, with no division by zero, long shift or INT_MIN / -1."""
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([*NUMBERS, "defined(A)", "defined B", "A"])
    if rng.random() < 0.2:
        return f"{rng.choice('-~!+')} ({condition(rng, depth - 1)})"
    operator, left = rng.choice(BINARY.split()), condition(rng, depth - 1)
    if operator in ("/", "%", "<<", ">>"):
        return f"({left} {operator} {rng.choice((2, 3, 7, 31))})"
    text = f"{left} {operator} {condition(rng, depth - 1)}"
    return rng.choice([text, f"({text})"])


def conditions(seed, count=30):
    """Tests each of some bits of random expressions."""
    rng, lines = random.Random(seed), ["#define A (3 - 10)"]
    for number in range(count):
        text = condition(rng)
        for bit in (0, 1, 2, 16, 31):
            lines += [f"#if (({text}) >> {bit}) & 1", f"set_{number}_{bit}", "#endif"]
    return "\n".join([*lines, ""])


def macros(seed):
    """Definitions, calls and branches. Its names are new, so that programs can be joined."""
    rng = random.Random(seed)
    arities = {f"M{seed}_{i}": rng.choice([None, None, 0, 1, 2, "..."]) for i in range(6)}

    def text(names, parameters, depth):
        return " ".join(item(names, parameters, depth) for _ in range(rng.randint(0, 3)))

    def item(names, parameters, depth):
        if names and depth and rng.random() < 0.5:
            arity = arities[name := rng.choice(names)]
            if arity is None or rng.random() < 0.1:
                return f"{name} +"
            count = rng.randint(1, 3) if arity == "..." else arity
            return f"{name}({', '.join(text(names, parameters, depth - 1) for _ in range(count))})"
        uses = [f"({name})" if name == "__VA_ARGS__" else name for name in parameters]
        return rng.choice([*uses, *uses, "x", "1", "+", "(y, 2.5)"])

    lines = [f"#define CAT{seed}(a, b) a ## b", f"#define CALL{seed}(f, a) f(a)"]
    for name, arity in arities.items():
        parameters = ["a", "__VA_ARGS__"] if arity == "..." else ["a", "b"][: arity or 0]
        header = "" if arity is None else f"({', '.join(parameters)})".replace("__VA_ARGS__", "...")
        body = text([*arities], parameters, 2)
        lines.append(f"#define {name}{header} " + rng.choice(["", "\\\n", "/*\n*/"]) + body)
    for name, arity in arities.items():
        lines += [
            f"#if{rng.choice(['def', 'ndef'])} {rng.choice([name, 'OTHER'])}",
            f"{text([*arities], [], 3)};",
            f"#elif {rng.randint(0, 1)}",
            f"CAT{seed}({name[:2]}, {name[2:]}) CAT{seed}(, z) CAT{seed}(p q,\n r s);",
            "#else",
            f"CALL{seed}({name}, 4);" if arity == 1 else f"#undef {name}",
            "#endif",
        ]
    return "\n".join([*lines, ""])
