"""Rewrites legal Verilog that Verilator or Yosys would get wrong or refuse, into a form that it takes."""

from typing import Any

from dfe.kernel.verilog.edits import SourceEdits
from dfe.kernel.verilog.rewrites import (
    arrays,
    blocks,
    early_resets,
    indices,
    nets,
    races,
    scratch,
    shifts,
    tables,
)


def rewrite(body: Any, edits: SourceEdits, *, is_for_synthesis: bool) -> None:
    """`body` is that of the elaborated top module."""
    indices.bound_indices(body, edits, is_for_synthesis)
    if is_for_synthesis:
        blocks.make_initial_assignments_blocking(body, edits)
        blocks.drop_reports(body, edits)
        blocks.add_missing_var(body, edits)
        blocks.make_subroutines_automatic(body, edits)
        scratch.make_scratch_variables_local(body, edits)
        blocks.flatten_long_chains(body, edits)
        blocks.spell_out_resets(body, edits)
        races.make_writes_nonblocking(body, edits)
        nets.use_plain_net_types(body, edits)
        nets.assign_to_wired_nets(body, edits)
        nets.mark_pulls(body, edits)
        arrays.flatten_arrays(body, edits, replaced=tables.evaluate_tables(body, edits))
    else:
        blocks.run_implicit_blocks_at_start(body, edits)
        early_resets.give_early_resets_an_edge(body, edits)
        races.defer_blocking_writes(body, edits)
        nets.widen_drivers_of_wired_nets(body, edits)
        shifts.bound_shifts(body, edits)
