"""Results, jobs and tables, as several commands print them."""

import io
import os
import re
import sys
import time
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from dfe.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from dfe.board import Result
    from dfe.kernel import Kernel
    from dfe.manager import Job

_SCREENFUL = 1000
_UNLIMITED_COLUMNS = 10_000
_PADDING = re.compile(r" +(\x1b\[0m)?$", re.MULTILINE)


def check_not_source(kernel: "Kernel", output: str | None) -> None:
    """Raises `InputError` if the output would overwrite one of the kernel's files."""
    if output and Path(os.path.realpath(output)) in kernel.spec.sources:
        raise InputError(f"-o {output} would overwrite the kernel's source. Name another file")


def date(seconds: float | None) -> str:
    """A time in seconds since 1970, in the local time zone."""
    return "-" if seconds is None else time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def board_labels(numbers: Iterable[int], names: Mapping[str, str]) -> str:
    """Boards by their names, or else their numbers. `names` is by number, as JSON has it."""
    return " ".join(names.get(str(number), str(number)) for number in numbers)


def print_text(text: str, file: TextIO) -> None:
    """Prints whole lines, whatever characters the file's encoding has."""
    if text:
        encoding = file.encoding or "utf-8"
        print(text.removesuffix("\n").encode(encoding, "backslashreplace").decode(encoding), file=file)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], figures: Container[str] = ()) -> None:
    """Prints a table. The columns of `figures` are flush right."""
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(heading, justify="right" if heading in figures else "left") for heading in headings)
    made = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        made.add_row(*(printable(str(cell)) for cell in row))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Rich would cut figures short to fit a narrow terminal, and read [brackets] and :colons: in names.
    console = Console(width=_UNLIMITED_COLUMNS, markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        console.print(made)
    # Padded to one long reason, every row would wrap.
    print(_PADDING.sub(r"\1", captured.get()), end="")


def result_json(result: "Result", *, with_data: bool) -> dict[str, object]:
    """A result as `--json` has it."""
    import numpy as np

    return {
        "cycles": result.cycles,
        **result._times._asdict(),
        "link_is_limit": result.link_is_limit,
        "streams": {name: asdict(stats) for name, stats in result.streams.items()},
        "scalars": {name: _plain(np.asarray(value)) for name, value in result.scalars.items()},
        "registers": {hex(at): _plain(np.asarray(value)) for at, value in result.registers.items()},
        "pulses": dict(result.pulses),
        "sidebands": {
            name: result.sidebands[name].tolist()
            if with_data
            else {"values": runs.values.tolist(), "beats": runs.counts.tolist()}
            for name, runs in result.sidebands.runs.items()
        },
        "warnings": result.warnings,
        "outputs": {
            name: {"dtype": str(data.dtype), "shape": data.shape}
            | ({"data": _plain(data)} if with_data else {})
            for name, data in _arrays(result).items()
        },
    }


def _arrays(result: "Result") -> dict[str, "NDArray[Any]"]:
    """Its outputs, and then its buffers."""
    from dfe.runtime.memory.port_buffers import buffer_name

    return {**result.outputs, **{buffer_name(key): array for key, array in result.buffers.items()}}


def number_lines(result: "Result") -> list[str]:
    """A result's scalars and registers, for its summary."""
    highs = {name: f", active in {n:,} cycle{'s' * (n != 1)}" for name, n in result.pulses.items() if n}
    return [
        *(f"  {name} = {value}{highs.get(name, '')}" for name, value in result.scalars.items()),
        *(f"  register {address:#x} = {value}" for address, value in result.registers.items()),
    ]


def job_json(job: "Job") -> dict[str, object]:
    """A job as `--json` has it."""
    report: dict[str, object] = {
        "name": job.name,
        "state": job.state,
        "error": str(job.error) if job.error else None,
        "boards": job.boards,
        "arrived": job.arrived,
        "started": job.started,
        "finished": job.finished,
        "deadline": job.goal and job.goal.deadline_s,
        "throughput": job.goal and job.goal.throughput,
        "promised": job.promised,
        "offer": job.offer and {"deadline": job.offer.deadline_s, "throughput": job.offer.throughput},
        "met": job.met,
        "warnings": job.warnings,
        "history": [change._asdict() for change in job.history],
        "reloads": [reload._asdict() for reload in job.reloads],
    }
    return result_json(job.result(), with_data=False) | report if job.state == "done" else report


def _plain(data: "NDArray[Any]") -> object:
    """JSON has no complex numbers, NaN or infinity: the first become pairs, and the others null."""
    import numpy as np

    if data.dtype.names:
        return {name: _plain(data[name]) for name in data.dtype.names}
    if data.dtype.kind == "c":
        data = np.stack([data.real, data.imag], axis=-1)
    if data.dtype.kind == "f":
        return np.where(np.isfinite(data), data.astype(object), np.array(None)).tolist()
    return data.tolist()


def print_data(result: "Result") -> None:
    """Prints a result's outputs as text."""
    from dfe.data import write_text

    for name, data in (arrays := _arrays(result)).items():
        if len(arrays) > 1:
            print(f"# {name}")
        if sys.stdout.isatty() and data.size > _SCREENFUL:
            print(f"{data}\n({data.size:,} values: -o FILE or a pipe gets them all)")
        else:
            write_text(sys.stdout, data)
    sys.stdout.flush()


def result_notes(result: "Result", output: str | None) -> Iterator[str]:
    """The notes below a run's summary: a link that set its pace, the files if several, and its warnings."""
    from dfe.runtime.preparation import output_paths

    if result.link_is_limit:
        yield (
            f"the link is the limit, not the kernel: the data needs {result._times.link_seconds:.3g} s, "
            f"and the kernel {result._times.kernel_seconds:.3g} s"
        )
    if output and len(result.outputs) > 1:
        paths = output_paths("", list(result.outputs), output)
        yield f"wrote {', '.join(map(str, dict.fromkeys(paths.values())))}"
    yield from result.warnings


def print_notes(notes: Iterable[str]) -> None:
    """Prints indented notes on standard error."""
    for note in notes:
        print(f"  {printable(note)}", file=sys.stderr)


def printable(name: str) -> str:
    """A name that is safe to show on a terminal."""
    return name if name.isprintable() else repr(name)
