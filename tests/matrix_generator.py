"""product_generator.py's kernels under --half, as random tiles of cooperative matrices.

python tests/matrix_generator.py FIRST LAST vk [--jobs N]
"""

import random

import product_generator
import seeds

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.devices.capabilities import Capabilities, MatrixShape
from shaderc_tool.passes.schedule.matrices.layout import FEATURES, matrix_unit

SIZES = [[4, 6, 8, 16, 20], [1, 2, 3], [1, 2], [3, 8, 16, 17], [6, 8, 16, 21, 32]]
TERMS = [
    *product_generator.TERMS,
    *product_generator.TERMS[-3:],
    "s += {0} * {1};",
    "s += 0.5 * {0} * $old[d]$ * {1};",
    "s += ({0} * 1025.0 + 1.0) * {1};",
    "s += ({0} + 0.25) * (1.0 - {1});",
    "s += {0} * {1} - $planes[x, y, k]$ * $along[k, d, 1]$; u -= {0} * $along[k, d, 2]$;",
    "q.wy += {0} * vec2({1}, $along[k, d, 3]$);",
    "q += $slices[x, y, k]$ * {1}; s += {0};",
    "q += $slices[x, y, k]$ * $columns[d, k]$;",
    "q.xyz += max($columns[d, k + K]$.zyx, 0.0) * {0};",
]


def with_matrices(shape=(16, 16, 16), subgroups=(32, 32)):
    """The profile of a GPU that lists one shape, as m, n and k."""
    shapes = (MatrixShape(*shape, "float16_t", "float16_t", "float", "float"),)
    capabilities = Capabilities(
        (1, 3), FEATURES, frozenset({"basic"}), subgroups, frozenset(), shapes
    )
    return gs.profile("NVIDIA H100", "vulkan")._replace(capabilities=capabilities)


def check(device, seed, profile=None):
    """Gives what the optimiser says that it did."""
    rng, unit = random.Random(seed), matrix_unit(profile := profile or device.profile)
    text, inputs = product_generator.random_product(rng, seed, TERMS, SIZES)
    plain = device.run(program := gs.loads(text), inputs, optimize=0, half=True)
    options = device.options(inline=rng.random() < 0.6, half=True, mediump=seed % 5 == 4)
    compilation = api.compilation(program, profile, None, **options._asdict())
    tile = gs.Tile((rng.choice([1, 2]), rng.choice([1, 2, 4]), 1))
    group = unit.subgroup * rng.choice([1, 2]), rng.choice([1, 2]), rng.choice([1, 1, 2])
    rounds = unit.shape.depth * group[2] * rng.choice([1, 2])
    schedule = gs.KernelSchedule(tile, group, rng.choice([1, 2]), gs.Sharing.MATRICES, rounds)
    with product_generator.forced(rng, seed, schedule) as wishes:
        case = f"{schedule}:\n{text}"
        return seeds.compare_outputs(device, compilation, wishes, inputs, plain, case)


KINDS = {"matrices": "uses cooperative", "computed": "two halves", "splits": " parts, in "}

if __name__ == "__main__":
    seeds.main(check, KINDS)
