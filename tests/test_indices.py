"""The forms of indices: their strides, and the footprints that follow from them."""

import pytest

import shaderc_tool as gs
from shaderc_tool import api, pipeline
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.walk import walk

TEXT = """
param int W = 100; param int STEP = 3;
in float a[W, 50]; in int table[8]; out float o[8, 4];
%s
kernel f[8, 4] {
  float sum = 0.0;
  int x = 2 * gid.x + 1, moving = 0;
  for (int k = 0; k < 5; ++k) { sum += %s; moving += k; }
  $o[gid.xy] = sum$;
}"""


class Load:
    """The load from `a` in the kernel above, with the parameters at their defaults."""

    def __init__(self, value, helper=""):
        compilation = api.compilation(gs.loads(TEXT % (helper, value)), None, None)
        kernel = pipeline.count_loops(compilation.module.kernels[0], None)
        self.values = {param.symbol: param.value for param in compilation.params}
        self.indices = indices_in(kernel)
        accesses = (node for node in walk(kernel) if isinstance(node, n.Access))
        self.access = next(access for access in accesses if access.object.name == "a")

    def described(self, form):
        """The strides by axis, the offset, and what the rest depends on."""
        strides = {
            name_of(axis): evaluate(self.indices.expression(stride), self.values)
            for axis, stride in form.strides.items()
        }
        return strides, form.offset, set(map(name_of, form.irregular))

    def address(self):
        return self.described(self.indices.address(self.access, self.access.object.size))


def name_of(axis):
    if axis is None:
        return "data"
    return axis.name if isinstance(axis, n.Symbol) else "xyz"[axis]


@pytest.mark.parametrize(
    ("index", "strides", "irregular"),
    [
        ("gid.xy", {"x": 1, "y": 100}, set()),
        ("gid.yx + 1", {"x": 100, "y": 1}, set()),
        ("gid.x + gid.y * W", {"x": 1, "y": 100}, set()),
        ("x + k, 2", {"x": 2, "k": 1}, set()),
        ("(gid.x + k) * STEP, 4 - k", {"x": 3, "k": -97}, set()),
        ("gid.x + k - gid.x, gid.z", {"k": 1}, set()),
        ("7, 0", {}, set()),
        ("k, clamp(gid.y, 0, 2)", {"k": 1}, {"y"}),
        ("gid.x * k, 0", {}, {"x", "k"}),
        ("gid.x / 2 + k, 0", {"k": 1}, {"x"}),
        ("$table[k]$, gid.y", {"y": 100}, {"data", "k"}),
        ("moving, gid.y", {"y": 100}, {"data"}),
    ],
)
def test_strides_through_memory(index, strides, irregular):
    found_strides, _, found_irregular = Load(f"$a[{index}]$").address()
    assert (found_strides, found_irregular) == (strides, irregular)


def test_each_axis_of_the_object_has_its_own_form():
    load = Load("$a[x + k, gid.y - 1]$")
    assert [load.described(form) for form in load.indices.of(load.access)] == [
        ({"x": 2, "k": 1}, 1, set()),
        ({"y": 1}, -1, set()),
    ]


def test_a_helper_has_the_index_on_which_its_callers_agree():
    helper = "float at(int i) { return $a[i, 0]$; }"
    assert Load("at(x + k) * at(k + x)", helper).address() == ({"x": 2, "k": 1}, 1, set())
    assert Load("at(x) * at(k)", helper).address() == ({}, 0, {"data"})


@pytest.mark.parametrize(
    ("index", "cells"),
    [
        ("3, 3", 1),
        ("gid.xy", 8 * 4),
        ("gid.x + k, gid.y", 12 * 4),
        ("gid.x * STEP, 4 - k", 22 * 5),
        ("gid.x + W * gid.y", 308),
        ("gid.x * 1000, 0", 100),  # no more than the object has
        ("gid.x, $table[k]$", 8 * 50),  # any row
    ],
)
def test_footprint(index, cells):
    load = Load(f"$a[{index}]$")
    assert load.indices.footprint(load.access, [100, 50], load.values) == cells
