"""Sessions that keep every beat as it was given, for comparing one run with another."""

import zlib
from array import array
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
from numpy.typing import NDArray

from dfe.data import BeatBlock
from dfe.runtime.completion import StallReason
from dfe.runtime.output_limit import OutputLimit
from dfe.runtime.request import RunRequest
from dfe.runtime.session import SlotSession
from dfe.runtime.slot_registers import SlotLocation

Ending = Literal["done", "hang", "restless", "unrisen", "flood", "holes", "crash", "bus", "memory"]

LAST = 0x8000
"""In a beat's mark. The bits below count the bytes that `keep` leaves out."""


@dataclass(frozen=True, eq=False)
class RecordedBeats:
    """An output in a form that does not depend on how it was cut into packets."""

    data: NDArray[np.uint8]
    """A row for each beat. Bytes that were not kept are 0."""
    marks: NDArray[np.uint16]
    sidebands: NDArray[np.uint32]
    """A row of words for each beat."""

    def __len__(self) -> int:
        return len(self.marks)

    @property
    def frames(self) -> int:
        return int(np.count_nonzero(self.marks & LAST))

    def first_difference(self, other: "RecordedBeats") -> int | None:
        """Among the beats that both have."""
        both = min(len(self), len(other))
        differs = (self.data[:both] != other.data[:both]).any(axis=1)
        differs |= self.marks[:both] != other.marks[:both]
        differs |= (self.sidebands[:both] != other.sidebands[:both]).any(axis=1)
        return int(differs.argmax()) if differs.any() else None


class RecordingSession(SlotSession):
    """A run that notes how it ended and raises nothing. A count is the most that it takes."""

    ends_frames = True

    def __init__(self, request: RunRequest, place: SlotLocation) -> None:
        super().__init__(request, place)
        for channel, source in zip(self.in_channels, request.sources, strict=True):
            channel.queue(source, ends_frames=self.ends_frames)
        if self.ends_frames:
            self.frames_in = max((source.frames for source in request.main_sources), default=None)
        self.ending: Ending = "done"
        self._data = [bytearray() for _ in self.out_channels]
        self._marks = [array("H") for _ in self.out_channels]
        for log in filter(None, (channel.sidebands for channel in self.out_channels)):
            log.notes_sizes = True
        self._output_limit = OutputLimit()

    def outputs(self) -> list[RecordedBeats]:
        return [
            RecordedBeats(
                np.frombuffer(data, np.uint8).reshape(-1, channel.stream.beat_bytes),
                np.array(marks, np.uint16),
                channel.sidebands.words_of_beats()
                if channel.sidebands
                else np.empty((len(marks), 0), np.uint32),
            )
            for channel, data, marks in zip(self.out_channels, self._data, self._marks, strict=True)
        ]

    def results(self) -> dict[str, int]:
        """With the registers that were read at its end, each under its address, and its buffers."""
        results = self.scalars.results if self.scalars.result_words else {}
        if self.bus and not (self.is_unread or self.bus.is_pending):
            read = self.bus.values_of(self.request.register_reads)
            results |= self.bus.named_results | {hex(address): value for address, value in read.items()}
        buffers = self.buffers.values if self.buffers else {}
        return results | {f"the CRC of buffer {key}": zlib.crc32(array) for key, array in buffers.items()}

    @property
    def _is_library_kernel_done(self) -> bool:
        """A check takes nothing on trust."""
        return False

    def _looks_done(self) -> bool:
        """The counters are read at every exchange, so that a caller can stop at any beat."""
        return True

    def _deliver(self, output: int, piece: BeatBlock) -> None:
        beat_bytes = self.out_channels[output].stream.beat_bytes
        rows, size = piece.rows.shape
        if not size:
            # A beat with no bytes can still end the frame of the beat before it.
            if piece.last and self._marks[output]:
                self._marks[output][-1] |= LAST
            return
        missing = -size % beat_bytes
        marks = np.zeros((rows, (size + missing) // beat_bytes), np.uint16)
        marks[:, -1] = missing | LAST * piece.last
        self._data[output] += np.pad(piece.rows, ((0, 0), (0, missing))).tobytes()
        self._marks[output].frombytes(marks.tobytes())

    def _check_faults(self) -> None:
        if any(channel.flag("holes") for channel in self.out_channels):
            self.ending, self.is_over = "holes", True
        if self.bus and self.bus.fault:
            self.ending, self.is_over = "bus", True
        if self.windows and self.windows.fault:
            self.ending, self.is_over = "memory", True

    def _review(self) -> None:
        if self.is_over:
            return
        if verdict := self.verdict():
            is_stalled = isinstance(verdict, StallReason) and verdict.kind != "short"
            self.ending = cast(Ending, verdict[0]) if is_stalled else "done"
            self.conclude(lambda: setattr(self, "is_over", True))
        elif self._output_limit.sees_flood(self):
            self.ending, self.is_over = "flood", True
        else:
            self.resume()


class OpenFrameSession(RecordingSession):
    """A recorded run whose inputs never end their frames."""

    ends_frames = False


class InterruptedSession(RecordingSession):
    """A recorded run that ends as soon as it is seen to have started."""

    def _review(self) -> None:
        super()._review()
        self.is_over |= self.cycles > 0
