"""`dfe.sweep`: cycles and area for each combination of a kernel's parameters, and a plot of them."""

import itertools
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Unpack

from dfe.board import run
from dfe.errors import Error, InputError, KernelError
from dfe.runtime.option_types import documented
from dfe.runtime.options import KernelOptions, RunOptions
from dfe.runtime.preparation import KernelLike, as_kernel
from dfe.runtime.result import issue_warnings
from dfe.sizing.single_build import board_target, build

MAX_POINTS = 1000
AREA_KEYS = ("luts", "flip_flops", "ram", "multipliers")
FIGURES = ("cycles", *AREA_KEYS, "mhz", "error")
"""The keys of a row, after its parameters."""
_MAX_LABELS = 30

Row = dict[str, Any]


@documented(RunOptions, without=("wave", "output"))
def sweep(
    kernel: KernelLike,
    values: Mapping[str, Iterable[object]],
    /,
    *inputs: object,
    target: str | None = None,
    place: bool = True,
    **options: Unpack[RunOptions],
) -> list[Row]:
    """Runs and builds a kernel for each combination of values of its parameters.

    An input or an option may be a function. It is called with each combination's parameters as keywords.

    Args:
        kernel: As for `run`, but not a `Kernel`, whose parameters are fixed.
        values: For each parameter to vary, its values.
        inputs: As for `run`. The runs are in the emulator.
        target: The kind of board to build for. With none, the rows have only cycles.
        place: As for `build`.

    Returns:
        For each combination a dict: its parameters, `cycles`, the kernel's own `luts`, `flip_flops`, `ram`
        and `multipliers`, `mhz`, and `error`. That is None, or says why the design could not be placed.
    """
    points = _points(values, options)
    if target is not None:
        board_target(target, place=place)
    rows, kernels = [], []
    for point in points:
        own: Any = {name: _at(point, value) for name, value in options.items()}
        own["parameters"] = {**(own.get("parameters") or {}), **point}
        try:
            kernels.append(as_kernel(kernel, own, has_inputs=bool(inputs)))
            plain = {name: value for name, value in own.items() if name not in KernelOptions.__annotations__}
            result = run(kernels[-1], *(_at(point, data) for data in inputs), board="emu", **plain)
        except Error as error:
            error.args = (f"with {label(point)}: {error}",)
            raise
        rows.append(point | dict.fromkeys(FIGURES) | {"cycles": result.cycles})
    if target is None:
        return rows

    def add_build(row: Row, made: KernelLike) -> None:
        built = build(made, target=target, place=False)
        row.update({key: getattr(built, key) for key in AREA_KEYS})
        try:
            row["mhz"] = build(made, target=target).mhz if place else None
        except KernelError as error:
            row["error"] = str(error)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(add_build, rows, kernels))
    pairs = zip(points, rows, strict=True)
    issue_warnings([f"with {label(point)}: {row['error']}" for point, row in pairs if row["error"]])
    return rows


def label(row: Mapping[str, object]) -> str:
    """A row's parameters, as in `TAPS=4, WIDTH=8`."""
    return ", ".join(f"{name}={value}" for name, value in row.items() if name not in FIGURES)


def plot_sweep(rows: Sequence[Row], title: str, path: Path) -> None:
    """Draws cycles against LUTs. Those rows that no other beats in both are joined by a line."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes, best = figure.subplots(), list[Row]()
    for row in sorted(rows, key=lambda row: (row["luts"], row["cycles"])):
        if not row["error"] and (not best or row["cycles"] < best[-1]["cycles"]):
            best.append(row)
        axes.plot(
            row["luts"], row["cycles"], "x" if row["error"] else "o", color="C3" if row["error"] else "C0"
        )
    axes.plot([row["luts"] for row in best], [row["cycles"] for row in best], color="C0", alpha=0.5)
    for row in rows if len(rows) <= _MAX_LABELS else best:
        place = row["luts"], row["cycles"]
        axes.annotate(label(row), place, (5, 5), textcoords="offset points", fontsize=8, parse_math=False)
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="LUTs of the kernel alone", ylabel="cycles, emulated")
    axes.margins(0.12)
    figure.savefig(path)


def _points(values: object, options: Mapping[str, Any]) -> list[Row]:
    for name in ("wave", "output"):
        if options.get(name) is not None:
            raise InputError(
                f"a sweep takes no {name}, since each run would overwrite the last. Leave it out"
            )
    if not isinstance(values, Mapping) or not values:
        raise InputError('give the values to try by parameter, as in {"TAPS": [4, 8, 16]}')
    lists, fixed = {}, options.get("parameters")
    for name, given in values.items():
        if isinstance(given, str | bytes) or not isinstance(given, Iterable):
            raise InputError(f"give {name} a list of values, not {given!r:.80}")
        if name in FIGURES or (isinstance(fixed, Mapping) and name in fixed):
            raise InputError(f"{name} cannot be varied: it is also in parameters, or is the name of a figure")
        # NumPy's integers become Python's, so that rows can be written as JSON.
        lists[name] = [getattr(v, "tolist", lambda v=v: v)() for v in itertools.islice(given, MAX_POINTS + 1)]
    if not 0 < math.prod(map(len, lists.values())) <= MAX_POINTS:
        raise InputError(f"a sweep has 1 to {MAX_POINTS:,} combinations of values. Give other lists")
    return [dict(zip(lists, one, strict=True)) for one in itertools.product(*lists.values())]


def _at(point: Row, given: object) -> object:
    """A type, such as `np.int16`, is a value and no function."""
    return given(**point) if callable(given) and not isinstance(given, type) else given
