"""`temp` objects that share memory in a header and a manifest, whatever the parameters' values."""

import json
import subprocess

import numpy as np
import pytest
from test_header import build

import shaderc_tool as gs
from shaderc_tool.artifacts.manifest import manifest

SIZES = {"A": lambda a, b: a, "B": lambda a, b: b, "A * B": lambda a, b: a * b}


def random_pipeline(seed, *, has_swaps=False):
    """Its text, and its result as a function of the parameters.

    Each step makes a temp from the last one and another. It follows the data, so nothing is fused.
    """
    rng = np.random.default_rng(seed)
    lines, steps = ["param int A = 9; param int B = 2; param int R = 2; in uint t0[A];"], []
    sizes, kernels = ["A"], []
    for now in range(1, 13):
        form = rng.choice(["plain", "texture", "cleared", "repeated"], p=[0.4, 0.3, 0.1, 0.2])
        size, other = rng.choice(list(SIZES)), int(rng.integers(max(0, now - 3), now))
        role, storage = "out" if now == 12 else "temp", "texture" if form == "texture" else "buffer"
        sizes.append(size)
        is_swapped = has_swaps and now % 3 == 0
        steps.append((form, size, other, is_swapped))
        clear = " = 7" if form == "cleared" else ""
        lines.append(f"{role} {storage} uint t{now}[{size}]{clear};")
        index = f"int($t{other}[gid.x % ({sizes[other]})]$ % uint({sizes[now - 1]}))"
        value = f"$t{now - 1}[{index}]$ * 3u + uint(gid.x)"
        op = "+=" if form == "cleared" else "="
        kernels.append(f"kernel k{now}[{size}] {{ $t{now}[gid.x] {op} {value}$; }}")
        if form == "repeated":
            kernels.append(
                f"repeat (R) {{ kernel r{now}[{size}] {{ $t{now}[gid.x] += {value}$; }} }}"
            )
        if is_swapped:
            lines.append(f"temp {storage} uint s{now}[{size}];")
            kernels.append(f"""repeat (R) {{
              kernel w{now}[{size}] {{ $s{now}[gid.x] = $t{now}[{size} - 1 - gid.x]$ + 1u$; }}
              swap(s{now}, t{now});
            }}""")

    def expected(first, a, b, rounds):
        temps = [first]
        for form, size, other, is_swapped in steps:
            cells = np.arange(SIZES[size](a, b), dtype=np.uint32)
            index = temps[other][cells % len(temps[other])] % len(temps[-1])
            value = temps[-1][index] * 3 + cells
            times = 1 + rounds if form == "repeated" else 1
            temps.append(value * times + (7 if form == "cleared" else 0))
            for _ in range(rounds if is_swapped else 0):
                temps[-1] = temps[-1][::-1] + 1
        return temps[-1]

    return "\n".join(lines + kernels), expected


@pytest.mark.parametrize(("target", "seed"), [("gles", 0), ("gl", 1), ("opencl", 2), ("vulkan", 3)])
def test_results_hold_when_other_temps_become_the_largest(tmp_path, target, seed):
    text, expected = random_pipeline(seed, has_swaps=True)
    objects = manifest(gs.compile(gs.loads(text), target=target, validate=False))["objects"]
    assert len({each["memory"] for each in objects}) < len(objects) - 2
    app = build(tmp_path, "run_once.c", {"k": gs.loads(text)}, target)
    for a, b, rounds in [(9, 2, 2), (1, 300, 0), (40, 41, 3)]:
        first = np.arange(a, dtype=np.uint32) * 11 + 5
        arguments = map(str, ["A", a, "B", b, "R", rounds])
        result = subprocess.run([app, *arguments], input=first.tobytes(), capture_output=True)
        assert result.returncode == 0, result.stderr
        assert (np.frombuffer(result.stdout, np.uint32) == expected(first, a, b, rounds)).all()


@pytest.mark.parametrize("seed", range(8))
def test_a_barrier_stands_between_conflicting_uses_of_a_memory(seed):
    """A driver here runs dispatches in order, so only the manifest can show this."""
    document = manifest(gs.compile(gs.loads(random_pipeline(seed)[0]), validate=False))
    objects = {each["name"]: each for each in document["objects"]}
    bits = {
        "buffer": "GL_SHADER_STORAGE_BARRIER_BIT",
        "image": "GL_SHADER_IMAGE_ACCESS_BARRIER_BIT",
    }
    repeated = {repeat["first"] for repeat in document["repeats"]}
    for rounds in range(3):
        uses = {
            bit: {} for bit in bits.values()
        }  # since that barrier: whether a memory was written
        for index, dispatch in enumerate(document["dispatches"]):
            for _ in range(rounds if index in repeated else 1):
                for bit in dispatch["barrier_bits"]:
                    uses[bit] = {}
                for name in dispatch["bindings"]:
                    seen, memory = uses[bits[objects[name]["bind_as"]]], objects[name]["memory"]
                    writes = name in dispatch["writes"]
                    assert memory not in seen or not (writes or seen[memory]), (index, name)
                    seen[memory] = writes


def test_independent_kernels_wait_for_the_memory_that_they_take_over(cli):
    text = """param int N = 64; in uint a[N];
    temp buffer uint s[N]; temp buffer uint t[N]; out uint x[N]; out uint y[N];
    kernel k1[N] { $s[gid.x] = $a[int($a[gid.x]$)]$$; }
    kernel k2[N] { $x[gid.x] = $s[int($s[gid.x]$)]$$; }
    kernel k3[N + 1] { if (gid.x < N) $t[gid.x] = $a[int($a[gid.x]$)]$ + 1u$; }
    kernel k4[N] { $y[gid.x] = $t[int($t[gid.x]$)]$$; }"""
    shared, apart = (
        json.loads(cli("compile", "-", "--json", level, stdin=text).stdout)
        for level in ("-O1", "-O0")
    )
    assert [each["memory"] for each in shared["objects"]] == ["a", "s", "s", "x", "y"]
    assert [each["barrier_before"] for each in shared["dispatches"]] == [False, True, True, True]
    assert all(each["memory"] == each["name"] for each in apart["objects"])


def test_textures_share_only_if_their_sizes_stay_equal(cli):
    text = """param int A = 8; param int B = 8; in uint a[A]; out uint o[A];
    temp texture uint s[A]; temp texture uint t[A]; temp texture uint u[B]; temp texture uint v[A];
    kernel k1[A] { $s[gid.x] = $a[int($a[gid.x]$)]$$; }
    kernel k2[A] { $t[gid.x] = $s[int($s[gid.x]$)]$$; }
    kernel k3[B] { $u[gid.x] = $t[int($t[gid.x]$)]$$; }
    kernel k4[A] { $v[gid.x] = $u[int($u[gid.x]$)]$$; }
    kernel k5[A] { $o[gid.x] = $v[int($v[gid.x]$)]$$; }"""
    objects = json.loads(cli("compile", "-", "--json", stdin=text).stdout)["objects"]
    assert [each["memory"] for each in objects] == ["a", "o", "s", "t", "u", "s"]
