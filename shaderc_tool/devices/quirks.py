"""Where a device wants other treatment than its limits say. Most are from LiteRT's GPU delegate."""

from __future__ import annotations

import re
from typing import NamedTuple

from shaderc_tool.devices.renderers import Identity


class Quirk(NamedTuple):
    value: bool | int
    reason: str


_NO_COMPOUND_STEPS = Quirk(
    True, "NVIDIA's GL driver may run the rest of a step such as `++i, ++j` after a `break`"
)

# Name, family or vendor, pattern on the model, quirk. A later row replaces an earlier of its name.
_TABLE = (
    (
        "no_readonly_buffers",
        "Mali",
        ".*",
        Quirk(True, "Mali drivers mishandle the readonly qualifier on storage blocks"),
    ),
    (
        "textures_for_inputs",
        "Adreno",
        ".*",
        Quirk(True, "Adreno reads constant data faster through its texture cache"),
    ),
    (
        "textures_for_fp16",
        "Adreno",
        ".*",
        Quirk(True, "Adreno is faster with fp16 intermediates in textures"),
    ),
    (
        "textures_for_intermediates",
        "Adreno",
        "630",
        Quirk(True, "the Adreno 630 is faster with intermediates in textures, in fp32 too"),
    ),
    (
        "textures_from_bytes",
        "Tesla",
        ".*",
        Quirk(
            480 << 20,
            "under GL, an H100 slows once a kernel's buffers near 512 MiB, but not its textures",
        ),
    ),
    (
        "clears_slowly_from",
        "nvidia",
        ".*",
        Quirk(64 << 10, "NVIDIA's GL clears at 30 to 60 GB/s, which a shader beats from 64 KiB"),
    ),
    (
        "flush_every",
        "Adreno",
        ".*",
        Quirk(1, "Adreno drivers hold work back until a flush"),
    ),
    (
        "flush_every",
        "Adreno",
        "630|505",
        Quirk(10, "the Adreno 630 and 505 do best with a flush after every tenth dispatch"),
    ),
    (
        "no_single_layer_arrays",
        "Adreno",
        r"[345]\d\d",
        Quirk(True, "OpenCL on Adreno 3xx to 5xx cannot use a texture array of one layer"),
    ),
    (
        "understated_group_limit",
        "nvidia",
        ".*",
        Quirk(True, "NVIDIA's OpenCL reports 256 for any kernel, but builds it to fit its group"),
    ),
    (
        "no_half_scalar_images",
        "PoCL",
        ".*",
        Quirk(True, "PoCL returns garbage from half images of one channel"),
    ),
    (
        "filters_slowly_from",
        "PoCL",
        ".*",
        Quirk(1, "PoCL's linear filter takes twice as long as blending a buffer's cells"),
    ),
    (
        "filters_slowly_from",
        "nvidia",
        ".*",
        Quirk(16, "an H100 filters cells of 16 bytes more slowly than it blends a buffer's"),
    ),
    (
        "misfilters_arrays",
        "PoCL",
        ".*",
        Quirk(True, "PoCL's linear filter gives wrong values from an array of images"),
    ),
    (
        "barriers_around_branches",
        "PoCL",
        ".*",
        Quirk(True, "PoCL miscompiles the branches around a barrier, and some before it"),
    ),
    (
        "unshares_variables",
        "PoCL",
        ".*",
        Quirk(True, "PoCL gives each invocation its own copy of a shared variable that all set"),
    ),
    (
        "no_narrow_groups",
        "PoCL",
        ".*",
        Quirk(True, "after a barrier, PoCL may run an invocation of a narrow group twice"),
    ),
    (
        "max_branch_depth",
        "llvmpipe",
        ".*",
        # The entry's guard, the accessors and the watch on loops add a few levels.
        Quirk(72, "llvmpipe ignores the conditions past about 80 levels, so results go wrong"),
    ),
    (
        "loop_budget",
        "llvmpipe",
        ".*",
        Quirk(65_535, "before Mesa 25, llvmpipe ends an invocation's loops after so many rounds"),
    ),
    (
        "exits_at_loop_top",
        "llvmpipe",
        ".*",
        Quirk(True, "llvmpipe loses a value that is loaded just before a loop is left"),
    ),
    (
        "guesses_loop_counts",
        "llvmpipe",
        ".*",
        Quirk(True, "Mesa may miscount a loop whose counter wraps, or starts on its bound"),
    ),
    (
        "waits_at_skipped_barriers",
        "llvmpipe",
        ".*",
        Quirk(True, "llvmpipe waits at a barrier even in a branch that no invocation takes"),
    ),
    (
        "reads_stale_subscripts",
        "llvmpipe",
        ".*",
        Quirk(True, "llvmpipe may subscript a local array by its variable's next value"),
    ),
    (
        "misconverts_halves",
        "llvmpipe",
        ".*",
        Quirk(True, "llvmpipe loses a constant that meets an integer made from a half"),
    ),
    (
        "abs_is_never_negative",
        "nvidia",
        ".*",
        Quirk(True, "NVIDIA's GL takes abs() of the lowest int to be positive, though it wraps"),
    ),
    (
        "miscounts_wide_loops",
        "nvidia",
        ".*",
        Quirk(True, "NVIDIA's compilers miscount a loop that spans over half of all ints"),
    ),
    (
        "overlooks_wrapping",
        "nvidia",
        ".*",
        Quirk(True, "NVIDIA's compilers miscount a loop whose counter wraps"),
    ),
    (
        "misplaces_falling_subscripts",
        "nvidia",
        ".*",
        Quirk(True, "NVIDIA's OpenCL may store to the wrong element as a loop goes down an array"),
    ),
    (
        "fragile_folding",
        "nvidia",
        ".*",
        Quirk(True, "NVIDIA's GL driver crashes on some valid code, or refuses it, as it folds"),
    ),
    (
        "barriers_order_stores",
        "nvidia",
        ".*",
        Quirk(True, "a barrier orders a group's stores (PTX memory model), and a fence is slow"),
    ),
    ("no_compound_steps", "nvidia", ".*", _NO_COMPOUND_STEPS),
    # A shader for an unknown device may run on NVIDIA's, and this rewrite costs nothing.
    ("no_compound_steps", "unknown", ".*", _NO_COMPOUND_STEPS),
    (
        "no_precise",
        "VideoCore",
        ".*",
        Quirk(True, "Mesa's V3D driver lacks gpu_shader5, which has `precise`"),
    ),
    (
        "no_compute",
        "Adreno",
        r"[123]\d\d",
        Quirk(True, "Adreno before 4xx stops short of OpenGL ES 3.1"),
    ),
    (
        "no_compute",
        "Mali",
        r"\d+",
        Quirk(True, "Mali Utgard stops at OpenGL ES 2.0"),
    ),
    (
        "no_compute",
        "PowerVR",
        "SGX.*",
        Quirk(True, "PowerVR SGX stops at OpenGL ES 2.0"),
    ),
)
NAMES = tuple(dict.fromkeys(row[0] for row in _TABLE))
# Results go wrong without these, so a saved profile keeps them unless it sets them to 0.
KEPT_UNLESS_ZERO = (
    "abs_is_never_negative",
    "barriers_around_branches",
    "exits_at_loop_top",
    "guesses_loop_counts",
    "fragile_folding",
    "loop_budget",
    "max_branch_depth",
    "misconverts_halves",
    "miscounts_wide_loops",
    "misfilters_arrays",
    "misplaces_falling_subscripts",
    "no_compound_steps",
    "no_half_scalar_images",
    "no_narrow_groups",
    "no_precise",
    "no_single_layer_arrays",
    "overlooks_wrapping",
    "reads_stale_subscripts",
    "unshares_variables",
    "waits_at_skipped_barriers",
)


def quirks_of(identity: Identity) -> dict[str, Quirk]:
    return {
        name: quirk
        for name, make, models, quirk in _TABLE
        if make in (identity.family, identity.vendor) and re.fullmatch(models, identity.model or "")
    }
