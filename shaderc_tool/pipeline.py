"""Every pass, in order. `compiler/variant.py` takes each kernel through these stages.

NORMALISE → OPTIMISE → fusion → RESHAPE → FLATTEN → SCHEDULE → WORK_AROUND → LEGALISE → a printer

`-O0` runs only the first stage and the last two. Fusion joins kernels, so it is in no list.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from shaderc_tool.ir import nodes as n
from shaderc_tool.passes.context import Context, Pass
from shaderc_tool.passes.legalise.addresses import compute_addresses
from shaderc_tool.passes.legalise.booleans import hold_booleans_as_words
from shaderc_tool.passes.legalise.captures import capture_globals, capture_group_variables
from shaderc_tool.passes.legalise.choices import spell_out_choices
from shaderc_tool.passes.legalise.constant_errors import avoid_constant_errors, evaluate_constants
from shaderc_tool.passes.legalise.constants import compute_initialisers, tame_subscripts
from shaderc_tool.passes.legalise.depth import name_deep_expressions, split_long_chains
from shaderc_tool.passes.legalise.device_grids import load_device_grid
from shaderc_tool.passes.legalise.entry import add_entry
from shaderc_tool.passes.legalise.equality import spell_out_equality
from shaderc_tool.passes.legalise.fences import drop_fences, fence_objects
from shaderc_tool.passes.legalise.fields import store_fields_apart
from shaderc_tool.passes.legalise.functions import (
    convert_out_arguments,
    copy_written_parameters,
    end_with_returns,
)
from shaderc_tool.passes.legalise.halves import compute_in_halves
from shaderc_tool.passes.legalise.integer_dots import spell_out_integer_dots
from shaderc_tool.passes.legalise.integer_mixes import spell_out_integer_mixes
from shaderc_tool.passes.legalise.matrices import (
    keep_to_linear_algebra,
    spell_out_matrices,
    spell_out_variable_matrices,
)
from shaderc_tool.passes.legalise.operands import match_operands
from shaderc_tool.passes.legalise.packed_cells import unpack_cells
from shaderc_tool.passes.legalise.packed_dots import pack_dots
from shaderc_tool.passes.legalise.padded_constants import build_padded_constants
from shaderc_tool.passes.legalise.padded_parameters import read_padded_parameters
from shaderc_tool.passes.legalise.precise import pin_precise_results
from shaderc_tool.passes.legalise.precision import (
    restore_precisions,
    return_through_precise_variables,
    widen_narrow_results,
)
from shaderc_tool.passes.legalise.scalar_memory import (
    access_by_scalars,
    copy_parameters_by_parts,
    copy_shared_by_parts,
)
from shaderc_tool.passes.legalise.steps import simplify_steps
from shaderc_tool.passes.legalise.subgroup_ids import number_by_subgroups
from shaderc_tool.passes.legalise.switches import separate_cases
from shaderc_tool.passes.legalise.swizzles import split_swizzle_stores, subscript_whole_vectors
from shaderc_tool.passes.legalise.texels import access_whole_texels, fence_twin_images
from shaderc_tool.passes.legalise.undefined import (
    multiply_out_powers,
    saturate_tanh,
    truncate_remainders,
)
from shaderc_tool.passes.legalise.uniform_barriers import make_barriers_uniform
from shaderc_tool.passes.legalise.vectors import compute_local_index, spell_out_vectors
from shaderc_tool.passes.legalise.whole_cells import store_whole_cells
from shaderc_tool.passes.legalise.whole_words import access_whole_words
from shaderc_tool.passes.legalise.wrapping import wrap_signed_arithmetic
from shaderc_tool.passes.normalise.accumulating_cells import hold_cells_in_variables
from shaderc_tool.passes.normalise.accumulators import respell_accumulations
from shaderc_tool.passes.normalise.aggregates import split_aggregates
from shaderc_tool.passes.normalise.copied_rows import forward_copied_rows
from shaderc_tool.passes.normalise.counted_loops import count_loops
from shaderc_tool.passes.normalise.flags import gather_flags
from shaderc_tool.passes.normalise.flat_grids import unflatten_grid
from shaderc_tool.passes.normalise.interpolation import spell_out_interpolation
from shaderc_tool.passes.normalise.joined_tests import join_loop_tests
from shaderc_tool.passes.normalise.reductions import mark_reductions
from shaderc_tool.passes.normalise.running_indices import compute_running_indices
from shaderc_tool.passes.normalise.searches import respell_searches
from shaderc_tool.passes.normalise.specialise import specialise
from shaderc_tool.passes.normalise.stored_cells import forward_stored_cells
from shaderc_tool.passes.optimise.byte_products import group_byte_products
from shaderc_tool.passes.optimise.components import split_coordinates
from shaderc_tool.passes.optimise.inline import inline_calls, inline_helpers, remove_jumps
from shaderc_tool.passes.optimise.multiply_adds import chain_multiply_adds
from shaderc_tool.passes.optimise.repeated_indices import name_repeated_indices
from shaderc_tool.passes.optimise.simplify import simplify
from shaderc_tool.passes.records.buffers import access_records_as_words
from shaderc_tool.passes.records.parameters import unpack_parameters
from shaderc_tool.passes.schedule import Sharing
from shaderc_tool.passes.schedule.bins import count_in_shared_memory
from shaderc_tool.passes.schedule.blocks import stage_operands
from shaderc_tool.passes.schedule.lines import stage_lines
from shaderc_tool.passes.schedule.matrices.multiply import multiply_matrices
from shaderc_tool.passes.schedule.matrices.precisions import raise_precisions
from shaderc_tool.passes.schedule.packing import shift_rows
from shaderc_tool.passes.schedule.product_grid import regrid_as_product
from shaderc_tool.passes.schedule.sink import sink_loads
from shaderc_tool.passes.schedule.slide import slide_loops
from shaderc_tool.passes.schedule.speculate import speculate_loads
from shaderc_tool.passes.schedule.team import share_among_teams
from shaderc_tool.passes.schedule.tile import gather_loads, tile
from shaderc_tool.passes.schedule.turn import turn_loads
from shaderc_tool.passes.schedule.unroll import unroll_long_loops, unroll_short_loops
from shaderc_tool.passes.schedule.widen import widen
from shaderc_tool.passes.schedule.window import shift_window_rows, slide_window
from shaderc_tool.passes.workarounds.dead_ends import add_dead_ends
from shaderc_tool.passes.workarounds.fragile_folding import (
    copy_tables_of_atomics,
    floor_foldable_indices,
    hide_choices_of_atomics,
    hide_negated_bounds,
    pick_components_first,
)
from shaderc_tool.passes.workarounds.guessed_counts import hide_guessed_counts
from shaderc_tool.passes.workarounds.half_conversions import convert_halves_as_floats
from shaderc_tool.passes.workarounds.local_subscripts import (
    copy_subscripts,
    hide_falling_subscripts,
)
from shaderc_tool.passes.workarounds.loop_budget import watch_loop_budget
from shaderc_tool.passes.workarounds.loop_exits import leave_loops_at_the_top, split_compound_steps
from shaderc_tool.passes.workarounds.narrow_groups import launch_as_row, widen_pair
from shaderc_tool.passes.workarounds.rejoin import rejoin, rejoin_uneven_loops
from shaderc_tool.passes.workarounds.wide_loops import hide_wide_counts
from shaderc_tool.passes.workarounds.wrapping_abs import spell_out_abs
from shaderc_tool.passes.workarounds.wrapping_counters import hide_steps


class Step(NamedTuple):
    run: Pass
    when: Callable[[Context], object] = lambda _: True


def _for_quirk(name: str, run: Pass) -> Step:
    return Step(run, lambda context: context.profile.quirk(name))


def _if_target_needs(run: Pass) -> Step:
    return Step(run, lambda context: run in context.legalisations)


def _if_sharing(run: Pass, *kinds: Sharing) -> Step:
    return Step(run, lambda context: context.schedule.sharing in kinds)


def _for_feature(name: str, run: Pass) -> Step:
    return Step(run, lambda context: name in context.features)


def _is_tiled(context: Context) -> bool:
    return bool(context.schedule.tile.axes)


def _joins_narrow_cells(context: Context) -> bool:
    return context.optimises and unpack_cells in context.legalisations


NORMALISE = (
    Step(specialise),
    Step(count_loops),
    Step(mark_reductions),
)
# Once storage is chosen, at `-O0` too.
INTERPOLATE = (Step(spell_out_interpolation),)
OPTIMISE = (Step(simplify),)
# After fusion, which compares grids as they were written.
RESHAPE = (Step(unflatten_grid), Step(simplify))
# The cost model reads the result. Where it finds nothing to gain, the kernel keeps its functions.
FLATTEN = (
    Step(inline_calls),
    Step(split_coordinates),
    Step(simplify),
    Step(join_loop_tests),
    Step(count_loops),
    Step(forward_copied_rows),
    Step(hold_cells_in_variables),
    Step(forward_stored_cells),
    Step(respell_accumulations),
    Step(mark_reductions),
    Step(compute_running_indices),
    Step(split_aggregates),
    Step(gather_flags),
    Step(respell_searches),
    Step(remove_jumps),
    _for_feature("shaderIntegerDotProduct", group_byte_products),
    Step(simplify),
)
SCHEDULE = (
    _if_sharing(share_among_teams, Sharing.ROWS, Sharing.COLUMNS),
    Step(slide_loops, when=lambda context: _is_tiled(context) and not context.saves_registers),
    Step(simplify),
    Step(unroll_short_loops),
    Step(simplify),
    Step(unroll_long_loops),
    Step(simplify),
    Step(chain_multiply_adds),
    Step(shift_rows, when=_is_tiled),
    Step(tile, when=_is_tiled),
    Step(gather_loads, when=lambda context: context.is_flattened and not _is_tiled(context)),
    Step(speculate_loads),
    Step(simplify),
    Step(widen, when=_is_tiled),
    _if_sharing(count_in_shared_memory, Sharing.BINS),
    Step(simplify),
    Step(name_repeated_indices),
    Step(sink_loads, when=lambda context: context.saves_registers),
)
# For Sharing.BLOCKS, these two in place of SCHEDULE. Staging tiles and unrolls in its own way.
AS_PRODUCT = (Step(regrid_as_product), Step(simplify))
SCHEDULE_BLOCKS = (
    Step(stage_operands),
    Step(simplify),
    Step(chain_multiply_adds),
    Step(speculate_loads),
    Step(name_repeated_indices),
)
# For Sharing.MATRICES, in place of those two.
AS_MATRIX_PRODUCT = (Step(raise_precisions), *AS_PRODUCT)
SCHEDULE_MATRICES = (Step(multiply_matrices), Step(simplify), Step(speculate_loads))
# For Sharing.SQUARES, in place of SCHEDULE.
SCHEDULE_SQUARES = (Step(turn_loads), Step(simplify), Step(name_repeated_indices))
# A stencil takes these two in place of FLATTEN and SCHEDULE.
FLATTEN_STENCIL = (Step(inline_helpers), *FLATTEN[2:])  # a trace splits vectors itself
WINDOW = (
    Step(shift_window_rows, when=_is_tiled),
    Step(slide_window),
    Step(widen, when=_is_tiled),
    Step(simplify),
)
# For Sharing.LINES, in place of WINDOW.
WINDOW_ON_LINES = (Step(stage_lines), Step(widen, when=_is_tiled), Step(simplify))
WORK_AROUND = (
    Step(access_records_as_words),  # first, since drivers may trip over what it writes too
    _for_quirk("abs_is_never_negative", spell_out_abs),
    _for_quirk("reads_stale_subscripts", copy_subscripts),
    _for_quirk("misplaces_falling_subscripts", hide_falling_subscripts),
    _for_quirk("misconverts_halves", convert_halves_as_floats),
    _for_quirk("fragile_folding", pick_components_first),
    _for_quirk("fragile_folding", copy_tables_of_atomics),
    _for_quirk("fragile_folding", hide_choices_of_atomics),
    _for_quirk("fragile_folding", floor_foldable_indices),
    _for_quirk("miscounts_wide_loops", hide_wide_counts),
    _for_quirk("fragile_folding", hide_negated_bounds),
    _for_quirk("no_compound_steps", split_compound_steps),
    _for_quirk("waits_at_skipped_barriers", rejoin_uneven_loops),
    _for_quirk("exits_at_loop_top", leave_loops_at_the_top),
    _for_quirk("guesses_loop_counts", hide_guessed_counts),
    _for_quirk("overlooks_wrapping", hide_steps),
    _for_quirk("loop_budget", watch_loop_budget),
    _for_quirk("barriers_around_branches", widen_pair),
    _for_quirk("barriers_around_branches", rejoin),
)
LEGALISE = (
    Step(add_entry),
    Step(load_device_grid),
    Step(number_by_subgroups),
    _if_target_needs(launch_as_row),
    _if_target_needs(add_dead_ends),
    # These are for the user's arithmetic, and so come before that of addresses and packed cells.
    Step(compute_initialisers),
    _if_target_needs(evaluate_constants),
    _if_target_needs(convert_out_arguments),
    _if_target_needs(widen_narrow_results),
    _if_target_needs(wrap_signed_arithmetic),
    # Memory
    Step(store_fields_apart),
    Step(tame_subscripts),
    _if_target_needs(subscript_whole_vectors),
    _if_target_needs(drop_fences),
    _if_target_needs(split_long_chains),  # before barriers move, as it changes what is uniform
    _if_target_needs(make_barriers_uniform),
    _if_target_needs(fence_objects),
    Step(store_whole_cells),
    Step(access_whole_words, when=_joins_narrow_cells),
    Step(compute_addresses),
    _if_target_needs(fence_twin_images),
    Step(access_whole_texels),
    _for_feature("shaderIntegerDotProduct", pack_dots),
    _if_target_needs(unpack_cells),
    Step(unpack_parameters),
    _if_target_needs(read_padded_parameters),
    # Arithmetic
    Step(spell_out_integer_dots),
    _if_target_needs(spell_out_integer_mixes),
    Step(multiply_out_powers),
    Step(saturate_tanh),
    _if_target_needs(truncate_remainders),
    _if_target_needs(spell_out_matrices),
    _if_target_needs(spell_out_variable_matrices),
    _if_target_needs(keep_to_linear_algebra),
    _if_target_needs(spell_out_equality),
    _if_target_needs(build_padded_constants),
    _if_target_needs(compute_local_index),
    _if_target_needs(split_swizzle_stores),
    _if_target_needs(spell_out_vectors),
    _if_target_needs(pin_precise_results),
    _if_target_needs(match_operands),
    _if_target_needs(access_by_scalars),
    _if_target_needs(copy_parameters_by_parts),
    _if_target_needs(copy_shared_by_parts),
    _if_target_needs(hold_booleans_as_words),
    _if_target_needs(restore_precisions),
    _if_target_needs(return_through_precise_variables),
    # Structure
    Step(simplify_steps),
    _if_target_needs(separate_cases),
    _if_target_needs(spell_out_choices),
    _if_target_needs(split_long_chains),
    _if_target_needs(avoid_constant_errors),
    _if_target_needs(name_deep_expressions),
    _if_target_needs(copy_written_parameters),
    _if_target_needs(end_with_returns),
    _if_target_needs(capture_group_variables),
    _if_target_needs(capture_globals),
    _for_feature("shaderFloat16", compute_in_halves),
)


def run(stage: Sequence[Step], kernel: n.Kernel, context: Context) -> n.Kernel:
    for step in stage:
        if step.when(context):
            kernel = observed(step.run.__name__, step.run(kernel, context), context)
    return kernel


def observed(name: str, kernel: n.Kernel, context: Context) -> n.Kernel:
    """Shows the result of a pass to `--dump-ir`, and to the verifier where the tests ask for it."""
    if context.observer:
        context.observer(name, kernel)
    if os.environ.get("GPUSHADE_VERIFY"):
        from shaderc_tool.analysis.verify import verify

        verify(kernel, after=name)
    return kernel
