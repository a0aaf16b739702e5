"""Compares a kernel in the emulator with the same kernel as synthesis reads it."""

import json
import shutil
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dfe.bitstream.bus_stimulus import with_made_accesses
from dfe.bitstream.equivalence_bench import WAVE, EquivalenceBench, OutputMismatch
from dfe.bitstream.kernel_netlist import cached, netlist_kernel, optimized_netlist
from dfe.bitstream.mismatch_source import likely_cause
from dfe.bitstream.stimulus import ComparisonStimulus, given_trial, made_trials
from dfe.bitstream.yosys_json import Json
from dfe.data import InputSource
from dfe.errors import KernelError
from dfe.kernel import Kernel

_CELL_CYCLES = 1 << 25
"""The length of a trial, times the size of its netlist. So a comparison costs about the same at any size."""
_MIN_CYCLES, _MAX_CYCLES = 1 << 12, 1 << 19
_GIVEN_TRIALS = 8
"""How many times longer a trial on the user's data is."""
_WAVE_CYCLES = 2000
_MAX_CONSTANTS = 4096
_COMPARISONS = ("$eq", "$ne", "$lt", "$le", "$gt", "$ge")
_VERDICT = "difference.json"


@dataclass(frozen=True)
class NetlistDifference:
    """A difference between a kernel and its netlist, in the user's terms."""

    text: str
    trial: str
    """What the kernel was given: "on random data, with gain = 3"."""
    cycle: int
    cause: str
    wave: Path
    """A VCD file in the cache, of the cycles that lead up to it."""


def check_netlist(kernel: Kernel, cancelled: threading.Event | None = None) -> None:
    """Raises `KernelError` if a board would not compute what the emulator shows."""
    if found := compare(kernel, cancelled=cancelled):
        raise KernelError(
            f"{kernel.name} would not compute on a board what it does in the emulator: {found.text}\n"
            f"  at cycle {found.cycle:,}, {found.trial}\n"
            f"  likely cause: {found.cause}\n"
            "Run it with --board netlist to see what synthesis makes of it"
        )


def compare(
    kernel: Kernel,
    given: tuple[Sequence[InputSource], Mapping[str, int]] | None = None,
    cancelled: threading.Event | None = None,
    accesses: str = "",
) -> NetlistDifference | None:
    """The first difference on the `given` inputs and scalars, with those `accesses`, or else on made-up ones.

    Raises `KernelError` if the kernel cannot be synthesized.
    """
    netlist = optimized_netlist(kernel, cancelled)
    (module,) = json.loads(netlist.read_text(errors="replace"))["modules"].values()
    cycles = min(max(_CELL_CYCLES // (len(module["cells"]) + 1), _MIN_CYCLES), _MAX_CYCLES)
    bench = EquivalenceBench(kernel, netlist_kernel(kernel, cancelled), cancelled)

    def first_difference(
        trials: Iterable[ComparisonStimulus], cycles: int, *key: str | bytes
    ) -> NetlistDifference | None:
        def fill(folder: Path) -> None:
            with tempfile.TemporaryDirectory(dir=folder) as name:
                scratch = Path(name)
                for trial in trials:
                    if mismatch := bench.run(trial, cycles, scratch):
                        bench.run(trial, cycles, scratch, wave_from=max(mismatch.cycle - _WAVE_CYCLES, 0))
                        shutil.copyfile(scratch / WAVE, folder / WAVE, follow_symlinks=False)
                        cause = likely_cause(kernel, module, mismatch.port, folder / WAVE)
                        found = [_described(mismatch), _trial_text(trial), mismatch.cycle, cause]
                        (folder / _VERDICT).write_text(json.dumps(found))
                        return

        folder = cached("trials", kernel, fill, cancelled, "comparison", *key)
        if not (folder / _VERDICT).exists():
            return None
        text, trial, cycle, cause = json.loads((folder / _VERDICT).read_text())
        return NetlistDifference(text, trial, cycle, cause, folder / WAVE)

    if given:
        own = replace(given_trial(*given, max_beats=_GIVEN_TRIALS * cycles), accesses=accesses)
        if found := first_difference(
            [own], _GIVEN_TRIALS * cycles, repr(own.scalars) + accesses, *own.inputs
        ):
            return found
    constants = _constants(module)
    made = made_trials(kernel.interface, constants, cycles // 2)
    if bus := kernel.interface.bus:
        made = with_made_accesses(made, bus, constants)
    return first_difference(made, cycles)


def _constants(module: Json) -> list[int]:
    """Those that the netlist compares something with."""
    tests = (cell for cell in module["cells"].values() if cell["type"] in _COMPARISONS)
    sides = (cell["connections"][pin] for cell in tests for pin in "AB")
    values = {int("".join(reversed(bits)), 2) for bits in sides if bits and set(bits) <= {"0", "1"}}
    return sorted(values)[-_MAX_CONSTANTS:]


def _described(mismatch: OutputMismatch) -> str:
    port, stream = mismatch.port, mismatch.stream

    def shown(value: int) -> str:
        if port.width > 64:
            return hex(value)
        return str(value - (1 << port.width) if port.signed and value >> port.width - 1 else value)

    what = f"at beat {mismatch.beat:,} of {stream.name}, {port.name}" if stream else f"result {port.name}"
    return (
        f"{what} is {shown(mismatch.netlist)} in the netlist, and {shown(mismatch.emulated)} in the emulator"
    )


def _trial_text(trial: ComparisonStimulus) -> str:
    scalars = ", ".join(f"{name} = {value}" for name, value in trial.scalars.items())
    return ", ".join(
        filter(None, [trial.name if trial.inputs else "from reset", scalars and f"with {scalars}"])
    )
