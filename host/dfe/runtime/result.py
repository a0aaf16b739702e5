"""What a run gives back."""

import sys
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dfe import notebook
from dfe.data.media import MediaInfo
from dfe.data.output_sidebands import Sidebands
from dfe.errors import InputError, RunWarning, unknown_name

if TYPE_CHECKING:
    from dfe.runtime.waveform import Signals

Ending = Literal["frames", "count", "until", "cycles", "idle"]


@dataclass(frozen=True)
class StreamStats:
    """The handshake at the kernel's ports, as the shell's counters saw it."""

    beats: int
    starved: int
    """Cycles with `ready` and no `valid`, between the first beat and the last."""
    blocked: int
    """Cycles with `valid` and no `ready`."""


class RunTimes(NamedTuple):
    """Where a run's time went, by its board's clock."""

    seconds: float = 0.0
    link_seconds: float = 0.0
    """What the data alone takes on the host's link, in the busier direction."""
    kernel_seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class Result:
    """What a run gave: its data, scalar results, cycles and counters."""

    outputs: Mapping[str, NDArray[Any]]
    """Each output stream's data, in the order of the ports."""
    scalars: Mapping[str, Any]
    """Each scalar output, an integer unless it has a format. With chunks, an array with one for each."""
    cycles: int
    """The kernel's own, from the first beat in to the last beat out, both counted."""
    streams: Mapping[str, StreamStats]
    ended: Ending
    _frame_runs: Mapping[str, NDArray[np.int64]] = field(repr=False)
    warnings: list[str] = field(default_factory=list)
    """What is right about the run, and may still surprise."""
    registers: Mapping[int, Any] = field(default_factory=dict, kw_only=True)
    """The unsigned value at each address of `read`. With chunks, an array with one for each."""
    _media: Mapping[str, MediaInfo] = field(default_factory=dict, repr=False)
    _times: RunTimes = field(default=RunTimes(), repr=False)
    sidebands: Sidebands = field(default_factory=Sidebands, kw_only=True)
    """Each output's `tuser`, `tid` and the like, by the name of the port, with a value for each beat."""
    pulses: Mapping[str, int] = field(default_factory=dict, kw_only=True)
    """For each one-bit result, the cycles in which it was high. For an error, those with one."""
    buffers: Mapping[Any, Any] = field(default_factory=dict, kw_only=True)
    """Each of `buffers` as the run left it, and the `Buffer` of each output that went to one."""
    _wave: tuple[Path, int] | None = field(default=None, repr=False, kw_only=True)
    """Its waveform, and when that was written, in ns."""
    _unissued: list[str] = field(default_factory=list, init=False, repr=False)

    def __post_init__(self) -> None:
        self._unissued.extend(self.warnings)

    @property
    def data(self) -> NDArray[Any]:
        """The first output, or an empty array if the kernel has none."""
        if not self.outputs and self.buffers.keys() & self.streams:
            raise InputError("this run's output is in its Buffer. Take it with that one's read()")
        return next(iter(self.outputs.values()), np.empty(0, np.uint8))

    @property
    def seconds(self) -> float:
        """The time that the run took, link included. On an emulated board it is that board's own time."""
        return self._times.seconds

    @property
    def link_is_limit(self) -> bool:
        """Whether the data takes longer on the host's link than the kernel takes over it."""
        return self._times.link_seconds > self._times.kernel_seconds

    @cached_property
    def signals(self) -> "Signals":
        """The kernel's inner signals, each with a value for each of its `cycles`. The run needs `wave`."""
        from dfe.runtime.waveform import Signals

        if not self._wave:
            raise InputError(
                'signals are read from a waveform. Give the run wave="run.fst", or open one with dfe.Signals'
            )
        path, written_ns = self._wave
        return Signals(path, self.cycles, written_ns=written_ns)

    def _with_wave(self, wave: Path | None) -> Self:
        """Once that file is complete."""
        return replace(self, _wave=(wave, wave.stat().st_mtime_ns)) if wave and wave.is_file() else self

    def frames(self, stream: str | None = None) -> list[NDArray[Any]]:
        """An output cut at each `tlast`, for frames of unequal length. What follows the last comes too."""
        name = stream or next(iter(self.outputs), "")
        if name not in self.outputs:
            raise InputError(unknown_name("output stream", name, self.outputs))
        data, runs = self.outputs[name], self._frame_runs[name]
        lengths = np.repeat(runs[:, 0], runs[:, 1])
        if self._has_rows(name):
            return list(data)
        if self._frame_shape(name):
            return [line for image in data for line in image]
        *whole, rest = np.split(data, lengths.cumsum())
        return [*whole, rest] if len(rest) else whole

    def _repr_html_(self) -> str:
        streams = [[name, *astuple(stats)] for name, stats in self.streams.items()]
        texts = {name: np.array2string(data, threshold=12) for name, data in self.outputs.items()}
        values = [*texts.items(), *self.scalars.items(), *(("warning", text) for text in self.warnings)]
        return (
            notebook.table(f"{self.cycles:,} cycles", ["stream", "beats", "starved", "blocked"], streams)
            + notebook.table("", ["result", "value"], values)
            + notebook.plot(self.outputs)
        )

    def _warned(self) -> Self:
        """Issues each warning as a Python warning, once. For whoever hands a user the result."""
        issue_warnings(self._unissued)
        return self

    def _frame_shape(self, name: str) -> tuple[int, ...]:
        """The axes of that output that count its frames: one, two for the lines of images, or none."""
        shape, runs = self.outputs[name].shape, self._frame_runs[name]
        if self._has_rows(name):
            return shape[:1]
        is_video = len(shape) > 2 and len(runs) == 1 and (shape[2], shape[0] * shape[1]) == tuple(runs[0])
        return shape[:2] if is_video else ()

    def _has_rows(self, name: str) -> bool:
        """Whether each row of that output is a frame."""
        data, runs = self.outputs[name], self._frame_runs[name]
        return len(runs) == 1 and data.shape[:2] == (runs[0, 1], runs[0, 0])


def issue_warnings(texts: list[str]) -> None:
    """Empties the list, into Python warnings."""
    while texts:
        with suppress(IndexError):  # Another thread may have taken the last.
            warnings.warn(texts.pop(0), RunWarning, stacklevel=_caller_level())


def _caller_level() -> int:
    """The `stacklevel` of the nearest frame outside this package, for the function that calls this."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "dfe":
        frame, level = frame.f_back, level + 1
    return level
