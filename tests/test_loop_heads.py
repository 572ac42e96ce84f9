"""Random loop heads against plain Python. `-O0` is no reference here, as it counts loops too.

python tests/test_loop_heads.py FIRST LAST [DEVICE]
"""

import operator
import random
import sys

import numpy as np
import pytest

import shaderc_tool as gs

TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "!=": operator.ne,
}
FORMS = {
    "for": "for (; {test}; {step}) {{ {body} }}",
    "while": "while ({test}) {{ {body} {step}; }}",
    "break": "for (;; {step}) {{ if (!({test})) break; {body} }}",
    "step first": "while ({test}) {{ {step}; {body} }}",
    "step in the test": "while ({stepping_test}) {{ {body} }}",
    "step after the test": "while ({old_test}) {{ {body} }}",
    "do": "do {{ {body} {step}; }} while ({test});",
    "do, step in the test": "do {{ {body} }} while ({stepping_test});",
}
EXTRAS = {
    "": "",
    "continue": "if ((rounds & 3) == 2) continue;",
    "break": "if (rounds == 5) break;",
    "bound": "if (rounds == 2) end = end - {one};",
    "counter": "if (rounds == 2) k = k + {one};",
    "start": "start = start + {one};",
}
LANDMARKS = (0, 0, 0, 0, 0, 2**30, -(2**30), 2**31, 2**31, 2**31)
MOST_ROUNDS = 60


class Head:
    """A loop that leaves a hash of its counter's values, its rounds, and maybe the counter."""

    def __init__(self, random):
        pick = self.pick = random.choice
        self.type, self.form = pick(["int", "uint"]), pick(list(FORMS))
        self.op, self.extra = pick(list(TESTS)), pick([*EXTRAS, "", "", "", "break"])
        self.reads_counter = random.random() < 0.15
        # Most steps lead towards the bound.
        self.sign = pick([1, -1, *[-1 if ">" in self.op else 1] * 4 * (self.op != "!=")])
        self.amount = pick([1, 1, 1, 1, 1, 2, 3, 7, 1000, 2**26, 2**30])
        if self.form == "step after the test":
            self.amount = 1
        near = pick(LANDMARKS)
        self.start, self.end = (
            self.wrapped(pick([near, near, near, pick(LANDMARKS)]) + pick([0, 0, 1, -1, offset]))
            for offset in (random.randint(-20, 20), random.randint(-20, 20))
        )
        if random.random() < 0.3:
            self.start, self.end = pick([(self.start, 0), (0, self.end), (self.start, self.start)])
            self.end = self.wrapped(self.end + pick([0, 1, self.sign * self.amount * 9]))

    def wrapped(self, value):
        return value % 2**32 if self.type == "uint" else (value + 2**31) % 2**32 - 2**31

    def expected(self):
        """None if it runs for long."""
        k, end, digest, rounds = self.start, self.end, 0, 0
        while rounds < MOST_ROUNDS:
            stepped = self.wrapped(k + self.sign * self.amount)
            is_tested = rounds or not self.form.startswith("do")
            if is_tested and "step in the test" in self.form:
                k = stepped
            goes_on = not is_tested or TESTS[self.op](k, end)
            if self.form == "step after the test" or (goes_on and self.form == "step first"):
                k = stepped
            if not goes_on:
                break
            rounds += 1
            if self.extra == "break" and rounds == 5:
                break
            if self.extra == "bound" and rounds == 2:
                end = self.wrapped(end - 1)
            if self.extra == "counter" and rounds == 2:
                k = self.wrapped(k + 1)
            continues = self.extra == "continue" and rounds & 3 == 2
            if not continues:
                digest = (digest * 31 + k) % 2**32
            if self.form in ("for", "break") or (self.form in ("while", "do") and not continues):
                k = self.wrapped(k + self.sign * self.amount)
        else:
            return None
        return digest, rounds, k % 2**32 if self.reads_counter else 0, 0

    def _operand(self, value, data):
        """Of which the compiler knows the value, the range, or nothing."""
        bits = value % 2**32
        data.append(bits)
        loaded = f"$data[{len(data) - 1}]$"
        return self.pick(
            [
                f"{self.type}({bits}u)",
                f"{self.type}({bits}u)",
                f"({self.type}({bits & ~15}u) + {self.type}({loaded} & 15u))",
                f"{self.type}({loaded})",
            ]
        )

    def text(self, at, data):
        one, sign = f"{self.type}(1)", "+" if self.sign > 0 else "-"
        amount = f"{self.type}({self.amount})"
        steps = [f"k {sign}= {amount}", f"k = k {sign} {amount}"]
        steps += [f"k += -{amount}"] if sign == "-" else [f"k = {amount} + k"]
        step = self.pick([*steps, f"{sign}{sign}k"] if self.amount == 1 else steps)
        extra = EXTRAS[self.extra].format(one=one)
        loop = FORMS[self.form].format(
            test=f"k {self.op} end",
            stepping_test=f"({step}) {self.op} end",
            old_test=f"k{sign}{sign} {self.op} end",
            step=step,
            body=f"++rounds; {extra} digest = digest * 31u + uint(k);",
        )
        first = "start"
        if self.wrapped(self.end - 1) == self.start:
            first = self.pick([first, f"end - {one}"])
        return f"""{{
          {self.type} start = {self._operand(self.start, data)}, end = {self._operand(self.end, data)};
          uint digest = 0u; int rounds = 0; {self.type} k = {first};
          {loop}
          $o[{at}] = uvec4(digest, rounds, {"k" if self.reads_counter else "0"}, 0)$;
        }}"""


def check(device, seed, optimize):
    """Gives how many of the loops became a `For`."""
    generator, heads, data = random.Random(seed), [], []
    while len(heads) < 25:
        if (head := Head(generator)).expected():
            heads.append(head)
    loops = [head.text(at, data) for at, head in enumerate(heads)]
    program = gs.loads(
        f"in uint data[{len(data)}]; out uvec4 o[{len(loops)}]; kernel f[1] {{ {''.join(loops)} }}"
    )
    inputs = {"data": np.array(data, np.uint32)}
    results = device.run(program, inputs, optimize=optimize, validate=False)["o"]
    for head, loop, result in zip(heads, loops, results.tolist(), strict=True):
        assert tuple(result) == head.expected(), f"from {head.start} to {head.end}: {loop}"
    dump = gs.compile(program, optimize=0, validate=False, dump_ir=True).dump
    return dump.partition("after count_loops")[2].partition("after mark_")[0].count(" .. ")


@pytest.mark.parametrize("optimize", [0, 1])
def test_loops_run_as_they_were_typed(gl, optimize):
    counted = sum(check(gl, seed, optimize) for seed in range(optimize, 8, 2))
    assert counted > 10, "too few of the loops are rewritten to test the pass"


def test_loops_keep_their_meaning_under_nvidias_workarounds(device):
    with gs.open_device(device.name, like="NVIDIA H100") as imitation:
        assert check(imitation, seed=2, optimize=1) > 0


@pytest.mark.parametrize(
    ("head", "rounds"),
    [
        ("int k = int(X); k > 5; --k", 0),  # the distance to the bound wraps
        ("int k = int(X); k >= 1000; k -= 3", 0),
        ("uint k = 7u; k >= 4294967295u; --k", 0),
        ("uint k = X; k < X + 3u; ++k", 3),
        ("uint k = 0u; k < X; k += 1u << 28", 9),
        ("uint k = X - 2049u; k < X; k += 1024u", 3),
        ("uint k = 4u; k < X; k -= 1u << 26", 1),  # only wrapping ends it
    ],
)
def test_counters_far_from_zero(device, head, rounds):
    text = f"""param uint X = 2147483649u; out int o[1];
    kernel f[1] {{ int rounds = 0; for ({head}) ++rounds; $o[0] = rounds$; }}"""
    assert device.run(gs.loads(text), validate=False)["o"] == [rounds]


@pytest.mark.parametrize("optimize", [0, 1])
@pytest.mark.parametrize(
    ("loop", "rounds"),
    [
        ("int k = 0; do { if (++rounds == 5) break; k += 7; } while (k != 0);", 5),
        ("float x = 0.0; do { if (++rounds == 5) break; x += 1.0; } while (x != 0.0);", 5),
        ("for (int k = 0; k < 8; ++k) if (++rounds == 0) break;", 8),
        ("for (int k = 0; k < 8; ++k) { ++rounds; if (k + 1 <= 0) break; }", 8),
        ("for (int k = -2147483647; k < 2147483640; --k) ++rounds;", 2),
        ("for (uint k = 3u << 30; k >= 1u << 31; k += 1u << 30) ++rounds;", 1),
        ("for (uint k = 4294967278u; k > 5u; ++k) ++rounds;", 18),
        ("for (int k = 0; k != -2147483648; --k) if (++rounds == 3) break;", 3),
    ],
)
def test_counters_that_wrap_or_start_on_their_bound(run, loop, rounds, optimize):
    text = f"out int o[1]; kernel f[1] {{ int rounds = 0; {loop} $o[0] = rounds$; }}"
    assert run(text, optimize=optimize)["o"] == [rounds]


def test_a_start_in_shared_memory_is_read_once(device):
    text = """out int o[64]; shared int count;
    kernel f[64] workgroup(64) {
      if (gid.x == 0) count = 3;
      barrier();
      int sum = 0;
      for (int k = count; k > 0; --k) { barrier(); if (k > 0) sum += k; }
      if (gid.x == 0) count = 100;
      $o[gid.x] = sum$;
    }"""
    assert device.run(gs.loads(text), validate=False)["o"].tolist() == [6] * 64
    assert "count - round" not in gs.compile(gs.loads(text), validate=False, dump_ir=True).dump


if __name__ == "__main__":
    with gs.open_device(*sys.argv[3:]) as opened:
        seeds = range(int(sys.argv[1]), int(sys.argv[2]))
        print(sum(check(opened, seed, seed % 2) for seed in seeds), "loops were counted")
