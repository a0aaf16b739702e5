"""`dfe sweep`: cycles against area, for several values of a kernel's parameters."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from dfe.cli import flags, report
from dfe.errors import InputError
from dfe.runtime.options import RunOptions


@click.command()
@flags.unread_kernel
@flags.inputs
@click.option(
    "--vary",
    metavar="NAME=A,B,...",
    multiple=True,
    required=True,
    help="A parameter and its values. With several, every combination is tried.",
)
@click.option("--target", metavar="NAME", help="The kind of board. With none, only cycles are measured.")
@click.option(
    "--no-place", is_flag=True, help="Stop after synthesis, which takes seconds and gives no clock."
)
@click.option("--plot", metavar="FILE", help="Draw cycles against LUTs: .png, .svg or .pdf.")
@flags.options(RunOptions, without=["wave", "output"])
@flags.as_json
def sweep(
    source: Any,
    inputs: Sequence[Path],
    vary: Sequence[str],
    target: str | None,
    no_place: bool,
    plot: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Run and build a kernel for several values of its parameters."""
    from dfe.manager.timeline import picture_path
    from dfe.sizing import sweeps

    if plot and not target:
        raise InputError("--plot draws cycles against area, which needs --target")
    picture = picture_path(plot) if plot else None
    rows = sweeps.sweep(source, _values(vary), *inputs, target=target, place=not no_place, **options)
    if picture:
        name = Path(source if isinstance(source, str) else source[0]).stem
        sweeps.plot_sweep(rows, f"{name} on {target}", picture)
    if as_json:
        print(json.dumps(rows))
        return
    keys = [key for key in rows[0] if key != "error" and any(row[key] is not None for row in rows)]
    report.table(
        keys, [["-" if row[key] is None else row[key] for key in keys] for row in rows], figures=keys
    )
    report.print_notes([f"with {sweeps.label(row)}: {row['error']}" for row in rows if row["error"]])


def _values(texts: Sequence[str]) -> dict[str, list[object]]:
    values: dict[str, list[object]] = {}
    for text in texts:
        name, _, listed = (part.strip() for part in text.partition("="))
        parts = [part.strip() for part in listed.split(",")]
        if not name or not all(parts) or name in values:
            raise InputError(f"--vary takes NAME=A,B,... once for each parameter, not {text!r}")
        values[name] = [int(part) if part.isascii() and part.isdigit() else part for part in parts]
    return values
