"""`dfe run`: one run, with its cycles and stalls."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from dfe.cli import flags

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from dfe.board import Result
    from dfe.kernel import Kernel

_SCREENFUL = 1000


def run(
    kernel: flags.KernelName,
    inputs: flags.Inputs = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write the data here, not to standard output."),
    ] = None,
    scalars: flags.Scalars = None,
    parameters: flags.Parameters = None,
    top: flags.Top = None,
    includes: flags.Includes = None,
    defines: flags.Defines = None,
    ports: flags.Ports = None,
    lanes: flags.Lanes = None,
    dtype: flags.Dtypes = None,
    count: flags.Counts = None,
    idle: flags.Idle = None,
    sof: flags.Sof = False,
    stall: Annotated[
        float, Option(metavar="CHANCE", help="Random gaps and back-pressure, from 0 to below 1.")
    ] = 0,
    seed: Annotated[int, Option(metavar="N", help="The seed of those stalls.")] = 0,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Fail after this much board time.")
    ] = None,
    wave: Annotated[Path | None, Option(metavar="FILE", help="Write a waveform, .fst or .vcd.")] = None,
    board: Annotated[str, Option(metavar="ADDRESS", help="The board.")] = "emu",
    target: Annotated[str | None, Option(metavar="NAME", help="The kind of board.")] = None,
    as_json: flags.Json = False,
) -> None:
    """Run a kernel once, and report its cycles and stalls."""
    from dfe.board import run

    read = flags.read_kernel(kernel, top, parameters, includes, defines, ports)
    given = flags.assignments("--set", scalars, flags.number)
    options: dict[str, Any] = {
        "lanes": flags.by_stream("--lanes", lanes, int),
        "dtype": flags.by_stream("--dtype", dtype, str),
        "count": flags.by_stream("--count", count, flags.number),
    }
    result = run(
        read,
        *inputs or (),
        board=board,
        target=target,
        scalars=given,
        idle=idle,
        sof=sof,
        stall=stall,
        seed=seed,
        timeout=timeout,
        wave=wave,
        output=output,
        **options,
    )
    if as_json:
        print(json.dumps(_as_json(read, result, with_data=output is None)))
        return
    if output is None:
        _print_data(result)
    unset = [s.port.name for s in read.interface.scalars if s.port.name not in given and not s.default]
    print(_summary(read, result, unset), file=sys.stderr)


def _as_json(kernel: "Kernel", result: "Result", with_data: bool) -> dict[str, object]:
    outputs = {
        name: {"dtype": str(data.dtype), "shape": data.shape} | ({"data": _plain(data)} if with_data else {})
        for name, data in result.outputs.items()
    }
    return {
        "kernel": kernel.name,
        "cycles": result.cycles,
        "emulated": True,
        "ended": result.ended,
        "streams": {name: asdict(stats) for name, stats in result.streams.items()},
        "scalars": result.scalars,
        "outputs": outputs,
    }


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


def _print_data(result: "Result") -> None:
    from dfe.data import write_text

    for name, data in result.outputs.items():
        if len(result.outputs) > 1:
            print(f"# {name}")
        if sys.stdout.isatty() and data.size > _SCREENFUL:
            print(f"{data}\n({data.size:,} values: -o FILE or a pipe gets them all)")
        else:
            write_text(sys.stdout, data)
    sys.stdout.flush()


def _summary(kernel: "Kernel", result: "Result", unset: list[str]) -> str:
    endings = {"frames": "every frame came back", "count": "the count was reached", "idle": "nothing moved"}
    lines = [f"{kernel.name}: {result.cycles:,} cycles, emulated; ended when {endings[result.ended]}"]
    width = max(len("stream"), *map(len, result.streams))
    lines.append(f"  {'stream':<{width + 4}}{'beats':>14}{'starved':>14}{'blocked':>14}")
    for stream in kernel.interface.streams:
        counts = "".join(f"{value:>14,}" for value in asdict(result.streams[stream.name]).values())
        lines.append(f"  {'in ' if stream.is_input else 'out'} {stream.name:<{width}}{counts}")
    lines += [f"  {name} = {value}" for name, value in result.scalars.items()]
    if unset:
        lines.append(f"  not set, so 0: {', '.join(unset)} (--set NAME=V)")
    if result.ended == "idle" and any(result.streams[name].beats == 0 for name in result.outputs):
        lines.append("  an output gave nothing: if the kernel needs longer to answer, raise --idle")
    return "\n".join(lines)
