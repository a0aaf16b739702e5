"""Reads a trial for the first thing that went wrong in it. Nothing here runs a model."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dfe.data.sideband_layout import SidebandLayout, number_of
from dfe.kernel.interface import StreamPorts
from dfe.runtime.completion import WAYS_TO_END
from dfe.runtime.experiments.recording import LAST, RecordedBeats
from dfe.runtime.experiments.runner import ExperimentResult
from dfe.runtime.request import RunRequest

Kind = Literal[
    "lint",
    "handshake",
    "keep",
    "bus",
    "memory",
    "timing",
    "hang",
    "flood",
    "crash",
    "silent",
    "reset",
    "power-up",
    "netlist",
    "twin",
    "expect",
]

_BEATS_TO_TELL = 8
"""Under heavy back-pressure, a sound output gives this many without a wait less than once in 300,000."""
_MAX_LANES_SHOWN = 8
_HANG = "it waits for something that never comes. See what holds its ready low"
_FLOOD = "valid is not lowered once a beat has been taken. If endless output is meant, pass --count"


@dataclass(frozen=True)
class FaultSymptom:
    """The first thing that went wrong in a run."""

    kind: Kind
    text: str
    cause: str = ""
    """Empty if it depends on which experiments show the symptom."""
    cycle: int | None = None
    output: int | None = None
    beat: int | None = None
    """Of that output, where the cycle is yet to be found. With no beat, the first that has holes."""


def fault(trial: ExperimentResult) -> FaultSymptom | None:
    """What is wrong with a trial whatever it should have given."""
    if trial.ending == "crash":
        return FaultSymptom(
            "crash", trial.crash, "the message says why, and the waveform shows what led up to it"
        )
    if trial.ending == "bus":
        cause = (
            "the address is not in its register map, or its slave breaks the bus's handshake. "
            "A Wishbone slave may need its mode, as `wishbone` in ports="
        )
        return FaultSymptom("bus", f"the kernel {trial.crash}", cause, max(trial.cycles, 1))
    if trial.ending == "memory":
        cause = "a length or pointer does not suit its buffers, or it breaks AXI's rules"
        return FaultSymptom("memory", f"the kernel {trial.crash}", cause, max(trial.cycles, 1))
    if trial.ending == "restless":
        text = "the kernel's state goes on changing, and no beat moves"
        return FaultSymptom(
            "hang", text, f"OpenDFE cannot tell whether it has more to give. {WAYS_TO_END}", trial.cycles
        )
    if trial.ending == "unrisen":
        cause = "it must rise, or be high, once all input is taken"
        return FaultSymptom("hang", "the result that --until names never rises", cause, max(trial.cycles, 1))
    violators = [
        channel for channel in trial.out_channels if channel.flag("dropped") or channel.flag("changed")
    ]
    if violators:
        channel = min(violators, key=lambda channel: channel.violation_cycle)
        if channel.flag("dropped"):
            text, cause = "withdraws a beat", "valid is lowered without waiting for ready"
        else:
            text, cause = (
                "changes a beat",
                "data, keep, last or a sideband is loaded while valid waits for ready",
            )
        return FaultSymptom(
            "handshake",
            f"{channel.stream.name} {text} before it is taken",
            cause,
            channel.violation_cycle,
        )
    for index, channel in enumerate(trial.out_channels):
        name = channel.stream.name
        if channel.flag("holes"):
            cause = "the bytes that are kept must lie together at the low end of the beat"
            return FaultSymptom("keep", f"{name} has a hole in its keep", cause, output=index)
    return None


def dead_end(trial: ExperimentResult) -> FaultSymptom | None:
    """A hang, a flood, or no output at all, in a trial that has no reference."""
    if trial.ending == "hang":
        return _hang(trial)
    if trial.ending == "flood":
        output = int(np.argmax([len(beats) for beats in trial.outputs]))
        taken = max((channel.stats.beats for channel in trial.in_channels), default=0)
        beat = min(taken, len(trial.outputs[output]) - 1)
        text = f"{trial.out_channels[output].stream.name} goes on without end after {taken:,} beats of input"
        return FaultSymptom("flood", text, _FLOOD, output=output, beat=beat)
    if not any(map(len, trial.outputs)) and (trial.out_channels or not trial.results):
        cause = "valid never rises: it may need a scalar (--set), or other data"
        if keeps := [d.stream.keep.name for d in trial.out_channels if d.stream.keep and d.stats.beats]:
            cause = f"{keeps[0]} is always 0, so the beats hold no data. It needs a 1 for each byte"
        elif not trial.out_channels:
            cause = "no port was taken for an output stream or a result"
        return FaultSymptom("silent", "the kernel gives no output", cause, max(trial.cycles, 1))
    return None


def waits_for_ready(trial: ExperimentResult) -> FaultSymptom | None:
    """The symptom of an output whose `valid` waits for `ready`.

    For a trial under heavy back-pressure. Such an output never withdraws a beat that a monitor can see.
    """
    for index, channel in enumerate(trial.out_channels):
        # A FIFO may be written only while it is not full.
        has_ready = (ready := channel.stream.ready) and not ready.name.endswith("_full_n")
        if has_ready and channel.stats.beats >= _BEATS_TO_TELL and not channel.stats.blocked:
            text = f"{channel.stream.name} raises valid only while ready is high"
            cause = "valid depends on ready, which deadlocks with a reader whose ready waits for valid"
            return FaultSymptom("handshake", text, cause, output=index, beat=0)
    return None


def difference(
    trial: ExperimentResult, reference: ExperimentResult, request: RunRequest, ignored: Collection[str]
) -> FaultSymptom | None:
    """How a trial departs from the calm run, in its streams or else in the results that are not ignored."""
    found = _stream_difference(trial, reference, request)
    if trial.ending == "flood" and found:
        return replace(found, kind="flood", text=f"{found.text}, and output goes on and on", cause=_FLOOD)
    if trial.ending == "hang" and (found or reference.ending != "hang"):
        return _hang(trial)
    if found:
        return found
    for name, value in trial.results.items():
        if name not in ignored and value != reference.results.get(name, value):
            text = f"result {name} ends as {value}, not {reference.results[name]}"
            return FaultSymptom("timing", text, cycle=trial.cycles)
    return None


def _hang(trial: ExperimentResult) -> FaultSymptom:
    channel = next(channel for channel in trial.in_channels if channel.stats.beats < channel.beats)
    name, taken = channel.stream.name, channel.stats.beats
    text = f"{name} takes {taken:,} of {channel.beats:,} beats, and then nothing moves"
    return FaultSymptom("hang", text, _HANG, max(trial.cycles, 1))


def _stream_difference(
    trial: ExperimentResult, reference: ExperimentResult, request: RunRequest
) -> FaultSymptom | None:
    for index, (channel, got, baseline) in enumerate(
        zip(trial.out_channels, trial.outputs, reference.outputs, strict=True)
    ):
        stream = channel.stream
        if (beat := got.first_difference(baseline)) is not None:
            text = f"{stream.name} beat {beat:,} {_contrast(got, baseline, beat, stream, request)}"
            return FaultSymptom("timing", text, output=index, beat=beat)
        if len(got) > len(baseline):
            text = f"{stream.name} gives more than its {len(baseline):,} beats"
            return FaultSymptom("timing", text, output=index, beat=len(baseline))
        if len(got) < len(baseline) and trial.ending != "flood":
            text = f"{stream.name} stops after {len(got):,} of its {len(baseline):,} beats"
            return FaultSymptom("timing", text, cycle=max(channel.latest_cycle, 1))
    return None


def _contrast(
    got: RecordedBeats, baseline: RecordedBeats, beat: int, stream: StreamPorts, request: RunRequest
) -> str:
    kept, baseline_kept = (
        min(stream.beat_bytes - int(beats.marks[beat]) % LAST, -(-stream.width // 8))
        for beats in (got, baseline)
    )
    if kept != baseline_kept:
        return f"keeps {kept} bytes, not {baseline_kept}"
    if (got.data[beat] != baseline.data[beat]).any():
        return f"is {_shown(got, beat, stream, request)}, not {_shown(baseline, beat, stream, request)}"
    layout = SidebandLayout(stream)
    for role, port in stream.sidebands.items():
        value, expected = (
            number_of(layout.values(b.sidebands[beat : beat + 1], role)) for b in (got, baseline)
        )
        if value != expected:
            return (
                f"has another {port.name}" if role == "strb" else f"has {port.name} {value}, not {expected}"
            )
    return "ends a frame too soon" if got.marks[beat] & LAST else "does not end its frame"


def _shown(beats: RecordedBeats, beat: int, stream: StreamPorts, request: RunRequest) -> str:
    """As `dfe run` would give the beat, or in hexadecimal if that is a long row."""
    form, row = request.format(stream), beats.data[beat : beat + 1]
    if form.width > 64 or form.lanes > _MAX_LANES_SHOWN:
        return hex(int.from_bytes(row.tobytes(), "little"))
    values = np.frombuffer(form.decode(row).tobytes(), form.element)
    return str(values[0] if form.lanes == 1 else values.tolist())
