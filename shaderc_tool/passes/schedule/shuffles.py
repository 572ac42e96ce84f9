"""Lets a team's lanes merge their results within subgroups, which needs no barrier.

    for (d = 1, 2, 4, …) s += subgroupShuffleXor(s, d);

Vulkan does not say which invocations share a subgroup, nor that subgroups are full. So this code
runs under `FILLS_SUBGROUPS`, where `legalise/subgroup_ids.py` makes neighbouring invocations share
one. The steps are those of the device's smallest subgroup, so larger ones give the same bits.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.devices.profile import Profile
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.types import BOOL, UINT
from shaderc_tool.passes.schedule.groups import Output

# Whether the group consists of full subgroups, of at least the profile's least size.
FILLS_SUBGROUPS = n.Symbol("fills_subgroups", n.Kind.BUILTIN, BOOL)
SUBGROUP_INVOCATION = n.Symbol("gl_SubgroupInvocationID", n.Kind.BUILTIN, UINT)

Results = dict[n.Symbol, n.Expr]  # a lane's value of each variable
Merge = Callable[[Results], n.Body]  # adds in another lane's


def least_subgroup(profile: Profile) -> int:
    """1 if there are none that can shuffle."""
    capabilities = profile.capabilities
    can_shuffle = capabilities.subgroup_operations >= {"basic", "shuffle"}
    return min(capabilities.subgroup_sizes, default=1) if can_shuffle else 1


class Cluster(NamedTuple):
    """Consecutive lanes of a team that are sure to share a subgroup."""

    lanes: int
    spacing: int  # from one to the next, in invocations

    def merged(self, variables: Sequence[n.Symbol], merge: Merge) -> Output:
        """Afterwards its first lane has the result. All of the group must run this."""
        output: Output = []
        for step in range(self.lanes.bit_length() - 1):
            distance = to_expr(self.spacing << step, UINT)
            output += merge(_fetched("subgroupShuffleXor", variables, distance, output))
        return output

    def spread(self, variables: Sequence[n.Symbol]) -> Output:
        """Gives all lanes the first's values. Their own may differ, in rounding or over a NaN."""
        output: Output = []
        if self.lanes > 1:
            lane_bits = to_expr((self.lanes - 1) * self.spacing, UINT)
            first = build.binary("&", SUBGROUP_INVOCATION, build.unary("~", lane_bits))
            values = _fetched("subgroupShuffle", variables, first, output)
            output += (build.store(variable, value) for variable, value in values.items())
        return output


def cluster_for(lanes: int, spacing: int, group_size: int, profile: Profile) -> Cluster | None:
    """The largest, for a team whose lanes are so many invocations apart."""
    subgroup = least_subgroup(profile)
    fits_a_row = group_size <= profile.limit("max_group_size_x")
    if group_size % subgroup or subgroup % (2 * spacing) or not fits_a_row:
        return None
    return Cluster(min(lanes, subgroup // spacing), spacing)


def _fetched(shuffle: str, variables: Sequence[n.Symbol], lane: n.Expr, output: Output) -> Results:
    values = {}
    for variable in variables:
        other = replace(variable, name=f"other_{variable.name}", span=None)
        output.append(n.Invoke(build.builtin(shuffle, variable, lane), other))
        values[variable] = build.expr(other)
    return values
