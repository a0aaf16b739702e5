"""From a task's features to its time on a real board and on the CPU, and so to the device."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from dfe.graph.predict.trained_model import Features, KernelRates, TrainedModel, shipped
from dfe.image.target import Target
from dfe.image.target_memory import Sdram

BUILD_S = 60.0
VIVADO_BUILD_S = 600.0
"""Assumed: Vivado has not been run."""
_PAYLOAD_SHARE = {"uart": 0.93, "ethernet": 0.926, "pcie": 0.87}
"""Of the link's rate, as emulated."""
_SET_UP_S = {"uart": 0.034, "ethernet": 220e-6, "pcie": 12e-6}
"""What a run of one beat takes, as emulated."""
_JOINED_SET_UP_S = {"uart": 0.068, "ethernet": 500e-6, "pcie": 190e-6}
"""The same for tasks that start together."""
_ROUND_TRIP_SET_UPS = 0.6
"""The time in which an input's credit comes back, as emulated."""
_MEMORY_SHARE = 0.92
"""Of the memory's peak, as emulated."""
_WORD_BYTES = 4
_WORD_PORT_SET_UP_CYCLES = 2 * 4096


@dataclass(frozen=True)
class BoardTime:
    """The parts of a task's time on a board."""

    kernel_s: float
    link_s: float
    """In the busier direction. The link and the kernel work at the same time."""
    set_up_s: float
    reload_s: float
    build_s: float

    @property
    def total_s(self) -> float:
        """The time from the start of the build to the end of the run."""
        return self.build_s + self.reload_s + self.set_up_s + max(self.kernel_s, self.link_s)


@dataclass(frozen=True)
class TimePrediction:
    """A task's predicted time on a board and on the CPU."""

    rates: KernelRates
    board: BoardTime
    cpu_s: float | None
    """None without a twin."""

    @property
    def device(self) -> Literal["board", "cpu"]:
        """The faster device."""
        return "cpu" if self.cpu_s is not None and self.cpu_s <= self.board.total_s else "board"


def pacing_beats(inputs: Iterable[tuple[float, bool]]) -> float:
    """The beats that a kernel's rates apply to, from those of each input and whether it is whole.

    Inputs go in side by side, the whole ones before the others.
    """
    longest = {True: 0.0, False: 0.0}
    for beats, is_whole in inputs:
        longest[is_whole] = max(longest[is_whole], beats)
    return sum(longest.values())


def with_input_bytes(rates: KernelRates, sent_bytes: float | None, beats: float) -> KernelRates:
    """For inputs that have so many bytes in all. A kernel's own rates take them to be of one length."""
    return replace(rates, input_bytes=sent_bytes / beats) if sent_bytes and beats else rates


def predict(
    kernel: Features,
    twin: Features | None,
    beats: int,
    target: Target,
    *,
    is_loaded: bool = False,
    model: TrainedModel | None = None,
    sent_bytes: int | None = None,
) -> TimePrediction:
    """A task's time on each device. `beats` are the `pacing_beats`, or else those of the output."""
    model = model or shipped()
    rates = with_input_bytes(model.rates(kernel), sent_bytes, beats)
    board = board_time(rates, beats, target, is_loaded=is_loaded)
    return TimePrediction(rates, board, None if twin is None else model.cpu_s(twin, beats))


def board_time(
    rates: KernelRates, beats: int, target: Target, *, is_loaded: bool = False, is_built: bool = True
) -> BoardTime:
    """A task's time on a board, from rates that are predicted or measured. A loaded image needs no build."""
    if hardware := target.hardware:
        bytes_per_s = hardware.port.bytes_per_s * _PAYLOAD_SHARE[hardware.port.name]
        set_up_s = _SET_UP_S[hardware.port.name]
    else:
        bytes_per_s = _WORD_BYTES * target.clock_hz
        set_up_s = _WORD_PORT_SET_UP_CYCLES / target.clock_hz
    return BoardTime(
        kernel_s=beats * rates.cycles_per_beat / target.clock_hz,
        link_s=beats * max(rates.input_bytes, rates.output_bytes) / bytes_per_s,
        set_up_s=set_up_s,
        reload_s=0.0 if is_loaded else target.reload_s,
        build_s=0.0 if is_loaded or is_built else build_s(target),
    )


def joined_set_up_s(target: Target) -> float:
    """What it takes to start tasks together, and to see that all have ended."""
    if hardware := target.hardware:
        return _JOINED_SET_UP_S[hardware.port.name]
    return _WORD_PORT_SET_UP_CYCLES / target.clock_hz


def credit_s(size_bytes: float, window_words: int, target: Target) -> float:
    """The least time in which the host can send one input, at a window for each round trip."""
    if not (hardware := target.hardware):
        return 0.0
    return size_bytes / (_WORD_BYTES * window_words) * _ROUND_TRIP_SET_UPS * _SET_UP_S[hardware.port.name]


def memory_s(size_bytes: float, target: Target) -> float:
    """The time that the board's memory takes to read or write so much, in long bursts."""
    memory = target.hardware.memory if target.hardware else None
    bytes_per_cycle = memory.bytes_per_cycle if isinstance(memory, Sdram) else _WORD_BYTES
    return size_bytes / (_MEMORY_SHARE * bytes_per_cycle * target.clock_hz)


def build_s(target: Target) -> float:
    """The time to build an image. In virtual time, building for `emu` is free."""
    return VIVADO_BUILD_S if target.is_pcie else BUILD_S if target.hardware else 0.0
