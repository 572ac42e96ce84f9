"""Random chains of kernels that filter each other's results, compared with NumPy.

python tests/texture_generator.py FIRST LAST [DEVICE]
"""

import random
from typing import NamedTuple

import numpy as np
import seeds
from filtering import HARDWARE_ERROR, WRAPS, centres, texture

import shaderc_tool as gs
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.runtime.device import Device

# Those that every target's textures hold, and then the others.
ELEMENTS_BY_WIDTH = {
    1: (["float"], ["unorm8", "float16_t"]),
    2: ([], ["vec2", "unorm8vec2"]),
    3: ([], ["vec3", "f16vec3"]),
    4: (["vec4", "vec4", "f16vec4", "unorm8vec4"], []),
}


class Object(NamedTuple):
    name: str
    size: list[int]
    wrap: str
    cells: np.ndarray  # with a last axis of components, even for one


class Generator:
    """Each form of kernel gives its statements, which set `v`, and what they compute."""

    def __init__(self, seed):
        self.random, self.data = random.Random(seed), np.random.default_rng(seed)
        self.pick = self.random.choice
        self.rank, self.width = self.pick([1, 2, 2, 2, 3]), self.pick([1, 1, 2, 3, 4, 4, 4])
        self.type = "float" if self.width == 1 else f"vec{self.width}"
        self.point = "float" if self.rank == 1 else f"vec{self.rank}"
        self.gid = "gid." + "xyz"[: self.rank]
        self.lines = [f"{self.type} at(object m, {self.point} p) {{ return texture($m$, p); }}"]
        self.is_narrow = False

    def size(self):
        return [
            self.pick([1, 2, 5, 8, 16, 19][: 4 if axis == 2 else 6]) for axis in range(self.rank)
        ]

    def declare(self, role, name, size):
        """Gives its wrap mode and its element."""
        common, others = ELEMENTS_BY_WIDTH[self.width]
        element, wrap = self.pick(common + others), self.pick(WRAPS)
        storages = ["", "buffer"]
        if element in common or (role == "in" and self.width != 3):
            storages += ["texture", "texture"]
            if role == "in" and self.rank == 2:
                storages.append("external")
        self.lines.append(f"{role} {self.pick(storages)} {element} {name}{size} wrap({wrap});")
        self.is_narrow |= ELEMENTS[element].is_narrow
        return wrap, ELEMENTS[element]

    def coordinates(self, size):
        scale, shift = self.pick([(1.0, 0.0), (1.0, 0.0), (0.5, 0.25), (2.75, -1.125), (-1.5, 0.5)])
        text = f"({self.point}({self.gid}) + 0.5) / {self.point}({str(size)[1:-1]})"
        return f"({text} * {scale} + {shift})", centres(*size) * scale + shift

    def resampled(self, src, size):
        text, uv = self.coordinates(size)
        function = self.pick(["texture", "at"])
        return f"v = {function}(${src.name}$, {text});", texture(src.cells, uv, src.wrap)

    def guarded(self, src, size):
        text, cells = self.resampled(src, size)
        return f"if (gid.x % 3 != 1) {text}", cells * (np.arange(size[0]) % 3 != 1)[:, None]

    def taps(self, src, size):
        (text, uv), count = self.coordinates(size), self.pick([2, 5, 96])
        tap = f"texture(${src.name}$, {text} + float(i) / 16.0)"
        cells = np.mean([texture(src.cells, uv + i / 16, src.wrap) for i in range(count)], 0)
        return f"for (int i = 0; i < {count}; ++i) v += {tap}; v /= {count}.0;", cells

    def product(self, src, size):
        """One factor follows x and the other y, as in a product of matrices."""
        if self.rank != 2:
            return self.taps(src, size)
        (width, height), uv, total = src.size, centres(*size), 0.0
        for i in range(64):
            filtered = texture(src.cells, uv * [0, 1] + [i / 64, 0], src.wrap)
            total = total + filtered * src.cells[i % height, np.arange(size[0]) % width]
        first = f"texture(${src.name}$, vec2(float(i) / 64.0, (float(gid.y) + 0.5) / {size[1]}.0))"
        second = f"${src.name}[gid.x % {width}, i % {height}]$"
        return f"for (int i = 0; i < 64; ++i) v += {first} * {second}; v /= 64.0;", total / 64

    # These are for a grid of the source's size.

    def pointwise(self, src, size):
        return f"v = 1.0 - ${src.name}[{self.gid}]$;", 1 - src.cells

    def own_and_filtered(self, src, size):
        text, cells = self.resampled(src, size)
        return f"{text} v = 0.5 * (v + ${src.name}[{self.gid}]$);", (cells + src.cells) / 2

    def stencil(self, src, size):
        rest = ", gid.y, gid.z"[: 7 * (self.rank - 1)]
        tap = f"${src.name}[clamp(gid.x + i, 0, {size[0] - 1}){rest}]$"
        columns = (np.clip(np.arange(size[0]) + i, 0, size[0] - 1) for i in (-1, 0, 1))
        cells = np.mean([src.cells[..., each, :] for each in columns], 0)
        return f"for (int i = -1; i <= 1; ++i) v += {tap}; v /= 3.0;", cells

    def file(self):
        """Its text, its input `a0`, and what `result` should hold."""
        size = self.size()
        wrap, _ = self.declare("in", "a0", size)
        # Fifths are exact in unorm8.
        cells = self.data.integers(0, 6, (*size[::-1], self.width)) / 5
        objects, self.count = [Object("a0", size, wrap, cells)], self.pick([1, 2, 2, 3, 3])
        for number in range(1, self.count + 1):
            src, is_last = objects[-1], number == self.count
            keeping = [self.pointwise, self.own_and_filtered, self.stencil]
            form = self.pick(
                [*keeping, self.guarded, self.taps, self.product, *[self.resampled] * 3]
            )
            size = src.size if form in keeping else self.pick([src.size, self.size()])
            name = "result" if is_last else f"a{number}"
            wrap, self.element = self.declare("out" if is_last else "temp", name, size)
            body, cells = form(src, size)
            self.lines.append(
                f"kernel k{number}{size} {{ {self.type} v = {self.type}(0.0);\n"
                f"  {body}\n  ${name}[{self.gid}] = v$; }}"
            )
            objects.append(Object(name, size, wrap, cells))
        given, expected = (objects[at].cells for at in (0, -1))
        if self.width == 1:
            given, expected = given[..., 0], expected[..., 0]
        return "\n".join(self.lines), given, expected

    def options(self):
        choices = [{}, {}, {"optimize": 0}, {"storage": "auto"}, {"storage": "texture"}]
        return self.pick([*choices, {"samplers": True}])

    def schedule(self):
        tile = gs.Tile((self.pick([1, 2, 4]), self.pick([1, 2]) if self.rank > 1 else 1, 1))
        return self.pick([None, None, gs.Schedule(kernels={"k1": gs.KernelSchedule(tile)})])


def check(device, seed):
    """Gives the optimiser's account, and the shaders."""
    generator = Generator(seed)
    text, given, expected = generator.file()
    if like := generator.pick([None, "NVIDIA H100", "Mali-G76"]):
        device = Device(device.name, device.driver, gs.profile(like))
    options, schedule = generator.options(), generator.schedule()
    with device.prepare(gs.loads(text), schedule=schedule, validate=False, **options) as prepared:
        actual, plan = prepared.run({"a0": given})["result"], prepared.plan
    if actual.dtype == np.uint8:
        actual = actual / 255
    is_rough = generator.is_narrow or any(resource.wrap for resource in plan.resources)
    error = 2 * HARDWARE_ERROR * generator.count if is_rough else 1e-4
    np.testing.assert_allclose(actual, expected, atol=error, err_msg=f"{like} {options}\n{text}")
    return "\n".join([*plan.explanation, str(plan)])


if __name__ == "__main__":
    kinds = {"sampled": "linear filter", "fused": ": fused with", "recomputed": "is recomputed"}
    seeds.main(check, kinds)
