"""The report of a wrong value: where it is, the inputs before it, and a waveform from a replay."""

import math
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dfe.data import InputSource
from dfe.data.bits import WORD_BITS, Array
from dfe.data.output_format import OutputFormat
from dfe.errors import Error, MismatchError
from dfe.runtime.expectation import Difference, Expectation
from dfe.runtime.expected_values import as_numbers
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Result

WAVES = Path("dfe-check")
_BEFORE, _AFTER = 5, 2
"""How many values are shown on each side of the wrong one."""


@dataclass
class Mismatch:
    """What is known of a difference. Only one in an output stream has a beat, and so a cycle."""

    difference: Difference
    beat: int | None = None
    cycle: int | None = None
    wave: Path | None = None
    lines: list[str] = field(default_factory=list)
    """The details, for the lines after its headline."""

    def headline(self, other: str) -> str:
        """It takes no side. `other` names where the wanted values are from."""
        name, got, wanted, first, _, _, layout = self.difference
        if layout:
            return f"{name} has the values of {other}, but {layout}"
        if first == min(len(got), len(wanted)):
            return f"{name} has {len(got):,} values, and {other} has {len(wanted):,}. They agree that far"
        at = f" at beat {self.beat:,}" if self.beat is not None else ""
        at += f" (element {first:,})" if first != (self.beat or 0) or (not at and len(got) > 1) else ""
        return f"{name} is {_text(got[first])}{at}, and {other} has {_text(wanted[first])}"


def verify(request: RunRequest, expectation: Expectation, result: Result, *, replays: bool) -> None:
    """Raises `MismatchError` unless the result is as expected. If it `replays`, that has a waveform."""
    if not (differences := list(expectation.differences(result))):
        return
    found = examine(request, expectation.forms, result, differences[0], "expect", WAVES if replays else None)
    lines = [f"{request.kernel.name}: {found.headline('expect')}"]
    if found.cycle is not None:
        lines.append(f"at cycle {found.cycle:,}")
    lines += found.lines
    if others := [one.name for one in differences[1:]]:
        lines.append(f"also wrong: {', '.join(others)}")
    if found.wave:
        lines.append(f"waveform: {found.wave}" + " (see slot0.cycle)" * (found.cycle is not None))
    elif not replays and found.beat is not None:
        lines.append("for its cycle and a waveform, give the same to dfe.run")
    error = MismatchError("\n  ".join(lines))
    error.result, error.output, error.index = result, found.difference.name, found.difference.first
    error.wrong, error.beat, error.cycle, error.wave = (
        found.difference.wrong,
        found.beat,
        found.cycle,
        found.wave,
    )
    raise error


def examine(
    request: RunRequest,
    forms: Mapping[str, OutputFormat],
    result: Result,
    difference: Difference,
    other: str,
    waves: Path | None,
    suffix: str = ".fst",
) -> Mismatch:
    """With a folder for `waves`, the run is made again in the emulator, up to the wrong beat."""
    found, names = Mismatch(difference), list(forms)
    name, got, wanted, first, wrong, worst, layout = difference
    if layout:
        return found
    if wrong and max(len(got), len(wanted)) > 1:
        by = "" if math.isnan(worst) else f", by up to {worst:.6g}"
        found.lines.append(f"{wrong:,} of {min(len(got), len(wanted)):,} values differ{by}")
        if len(got) != len(wanted):
            found.lines.append(f"it has {len(got):,} values, and {other} has {len(wanted):,}")
    if max(len(got), len(wanted)) > 1:
        start = max(first - _BEFORE, 0)
        labels = f"{name} from element {start:,}", other
        for label, values in zip(labels, (got, wanted), strict=True):
            found.lines.append(f"{label:<{len(labels[0])}}  {_listed(values[start : first + _AFTER + 1])}")
    found.lines += _hints(difference, forms.get(name))
    if name in names and len(got):
        lanes = forms[name].lanes
        found.beat = _beat_of(min(first, len(got) - 1), result._frame_runs[name], lanes)
        # A board's own buffers may have changed since, and the emulator has none of them.
        if waves and not any(one.handle for one in request.used_buffers):
            try:
                _replay(found, request, names.index(name), waves, suffix)
            except (Error, OSError) as error:
                found.lines.append(f"no waveform could be made: {error}")
    return found


def _replay(found: Mismatch, request: RunRequest, output: int, waves: Path, suffix: str) -> None:
    from dfe.runtime.experiments import replays
    from dfe.runtime.experiments.runner import KernelExperiment

    assert found.beat is not None
    experiment = KernelExperiment("again", replace(request, outputs={}, wave=None, commit_gate=None))
    trial = replays.up_to(experiment, output, found.beat)
    if len(trial.outputs) <= output or len(trial.outputs[output]) <= found.beat:
        found.lines.append("the emulator does not give that beat, so the board differs from it")
        return
    found.cycle = trial.out_channels[output].latest_cycle
    form, value = request.format(trial.out_channels[output].stream), found.difference.got
    beat = form.decode(trial.outputs[output].data[found.beat : found.beat + 1]).tobytes()
    again = map(_text, as_numbers(form, np.frombuffer(beat, form.element)))
    if _text(value[min(found.difference.first, len(value) - 1)]) not in again:
        found.lines.append("the emulator gives another value there, so the board differs from the waveform")
    for source, channel in zip(request.sources, trial.in_channels, strict=True):
        if taken := channel.stats.beats:
            start = max(taken - _BEFORE - _AFTER - 1, 0)
            values = _listed(_elements(source, request, start, taken))
            found.lines.append(f"input {source.stream.name}, beats {start:,} to {taken - 1:,}: {values}")
    if not (wave := request.wave):
        # Another failure of the same kernel must not overwrite it.
        mark = zlib.crc32(repr((request.kernel.digest, request.scalars, request.stall, found.lines)).encode())
        waves.mkdir(parents=True, exist_ok=True)
        wave = (
            waves
            / f"{re.sub(r'[^A-Za-z0-9_]', '_', request.kernel.name)}.beat{found.beat}.{mark:08x}{suffix}"
        )
        replays.write_wave(experiment, trial, found.cycle, wave.absolute())
    found.wave = wave


def _beat_of(element: int, frame_runs: Array, lanes: int) -> int:
    """Each frame begins a new beat. `frame_runs` has the length of frames, and how many in a row have it."""
    beat = 0
    for length, count in frame_runs.tolist() if lanes > 1 else ():
        whole = min(element // length, count) if length else count
        beat, element = beat + whole * -(-length // lanes), element - whole * length
        if whole < count:
            break
    return beat + element // lanes


def _elements(source: InputSource, request: RunRequest, first_beat: int, end_beat: int) -> Array:
    """The numbers in those beats."""
    array, lanes = source.values.array, source.lanes
    if not source.is_2d:
        return source.numbers(np.asarray(array[first_beat * lanes : end_beat * lanes]), request.formats)
    places = (divmod(beat, source.beats // source.frames) for beat in range(first_beat, end_beat))
    beats = [np.asarray(array[row : row + 1])[0, beat * lanes : (beat + 1) * lanes] for row, beat in places]
    return source.numbers(np.concatenate(beats), request.formats)


def _hints(difference: Difference, form: OutputFormat | None) -> Iterator[str]:
    """Two common causes that the values alone can show."""
    got, wanted = difference.got, difference.wanted
    if not (difference.wrong and _are_integers(got) and _are_integers(wanted)):
        return
    both, width = min(len(got), len(wanted)), form.width if form else 8 * got.itemsize
    pairs = zip(got[:both].flat, wanted[:both].flat, strict=True)
    if not any((int(own) - int(other)) % (1 << width) for own, other in pairs):
        cure = "dtype=" if width <= WORD_BITS else "`signed` on the port"
        yield f"the low {width} bits agree. Check the sign ({cure}), and overflow"
        return
    for shift in range(1, min(both // 4, 17)):
        for early, late, how in ((wanted, got, "late"), (got, wanted, "early")):
            if (
                np.array_equal(early[: both - shift], late[shift:both])
                and (early[: both - shift] != early[0]).any()
            ):
                yield f"all values agree, but they are shifted: the output is {shift} {how}"
                return


def _are_integers(values: Array) -> bool:
    kind = values.dtype.kind
    return kind in "iu" or (kind == "O" and all(isinstance(value, int) for value in values))


def _listed(values: Array) -> str:
    return " ".join(map(_text, values[:64])) or "nothing"


def _text(value: object) -> str:
    if isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.size > WORD_BITS // 8:
        value = int.from_bytes(value.tobytes(), "little")
    if isinstance(value, int) and value.bit_length() > WORD_BITS:
        return hex(value)
    if isinstance(value, np.void):
        return "(" + ", ".join(_text(value[name]) for name in value.dtype.names or ()) + ")"
    return str(value)
