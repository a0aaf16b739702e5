"""The values of outputs' sidebands, kept as runs of beats so that a constant takes no memory."""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dfe.data import bits
from dfe.data.bits import Array
from dfe.data.sideband_layout import ByteRows, SidebandLayout, changes, number_of
from dfe.errors import unknown_name
from dfe.kernel.interface import StreamPorts


@dataclass(frozen=True, eq=False)
class SidebandRuns:
    """One sideband of one output."""

    values: Array
    """Unsigned integers, or over 64 bits rows of bytes."""
    counts: NDArray[np.int64]
    """How many beats in a row have each."""
    frames: tuple[int, ...] = ()
    """The shape of its frames, if the output's data has a row for each."""

    @classmethod
    def of(cls, values: Array, counts: NDArray[np.int64]) -> "SidebandRuns":
        """With no empty run, and no two alike in a row."""
        values, counts = values[counts > 0], counts[counts > 0]
        starts = np.flatnonzero(changes(values))
        return cls(values[starts], np.add.reduceat(counts, starts) if len(starts) else counts)

    @classmethod
    def joined(cls, parts: Sequence["SidebandRuns"]) -> "SidebandRuns":
        """Several, one after another."""
        return cls.of(np.concatenate([p.values for p in parts]), np.concatenate([p.counts for p in parts]))

    @property
    def beats(self) -> int:
        """How many it covers."""
        return int(self.counts.sum())

    @property
    def rows(self) -> ByteRows:
        """The bytes of each run's value."""
        return self.values if self.values.ndim > 1 else self.values[:, None].view(np.uint8)

    def between(self, start: int, stop: int) -> "SidebandRuns":
        """Those of a slice of the beats."""
        return self.of(self.values, np.diff(self.counts.cumsum().clip(start, stop), prepend=start))

    def expanded(self) -> Array:
        """A value for each beat."""
        flat = np.repeat(self.values, self.counts, axis=0)
        return flat.reshape(*self.frames, -1, *flat.shape[1:]) if self.frames else flat


def beats_before(frame_runs: NDArray[np.int64], element: int, lanes: int) -> int:
    """The beats that hold so many elements, in frames with these lengths and numbers of each."""
    lengths = np.repeat(frame_runs[:, 0], frame_runs[:, 1])
    lengths = lengths[lengths.cumsum() <= element]
    return int((-(-lengths // lanes)).sum() + -(-(element - lengths.sum()) // lanes))


class Sidebands(Mapping[str, Array]):
    """Outputs' sidebands by the name of the port, each with a value for every beat."""

    def __init__(self, runs: Mapping[str, SidebandRuns] | None = None) -> None:
        self.runs = dict(runs or {})
        self._arrays: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self.runs:
            raise KeyError(unknown_name("sideband", str(name), self.runs))
        if name not in self._arrays:
            self._arrays[name] = self.runs[name].expanded()
        return self._arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self.runs

    def __iter__(self) -> Iterator[str]:
        return iter(self.runs)

    def __len__(self) -> int:
        return len(self.runs)

    def __repr__(self) -> str:
        return f"<Sidebands {', '.join(self.runs) or 'none'}>"

    def framed(self, stream: StreamPorts, frames: tuple[int, ...], beats: int) -> "Sidebands":
        """With a row for each frame of that stream, if its sidebands have just so many beats."""
        own = {port.name for port in stream.sidebands.values()}
        return Sidebands(
            {
                name: replace(runs, frames=frames) if name in own and runs.beats == beats > 0 else runs
                for name, runs in self.runs.items()
            }
        )


class SidebandLog:
    """Gathers the sidebands of one output from its packets."""

    def __init__(self, stream: StreamPorts) -> None:
        self.layout = SidebandLayout(stream)
        self.notes_sizes = stream.strb is not None
        """Whether it keeps the bytes that each beat has."""
        self._beat_bytes = stream.beat_bytes
        self._latest = self.layout.words({}, 1)
        self._seen = self._latest.copy()
        self._rows, self._counts = bytearray(), array("q")
        """For each run, its words and then the bytes of each of its beats; and how many those are."""
        self._taken_ahead = 0
        """The elements that are unread, though `take` has given their beat."""

    def expects(self, rows: NDArray[np.uint32]) -> bool:
        """Whether its slot could have sent these SIDEBAND packets."""
        return rows.shape[1:] == (len(self.layout.tags),)

    def announce(self, rows: NDArray[np.uint32]) -> None:
        """Takes SIDEBAND packets. The last holds for the DATA packets that follow."""
        self._latest = rows[-1:].copy()
        self._seen |= np.bitwise_or.reduce(rows)

    def seen(self, role: str) -> int:
        """The bits of a sideband that any beat has had. Of a strobe, those that were low for a kept byte."""
        return number_of(self.layout.values(self._seen, role))

    def add(self, packets: int, size: int) -> None:
        """Notes DATA packets that have so many bytes each. One with none is an empty beat."""
        whole, tail = divmod(size, self._beat_bytes)
        runs = [(self._beat_bytes, whole)] * bool(whole) + [(tail, 1)] * bool(tail or not whole)
        if not self.notes_sizes:
            runs = [(self._beat_bytes, sum(beats for _, beats in runs))]
        rows = b"".join(self._latest.tobytes() + kept.to_bytes(4, "little") for kept, _ in runs)
        if len(runs) > 1:
            self._rows += rows * packets
            self._counts.extend(array("q", [beats for _, beats in runs]) * packets)
        elif self._rows.endswith(rows):
            self._counts[-1] += packets * runs[0][1]
        else:
            self._rows += rows
            self._counts.append(packets * runs[0][1])

    def add_each(self, words: NDArray[np.uint32], sizes: NDArray[np.int64]) -> None:
        """Notes DATA packets that each have sidebands and a size of their own."""
        self.announce(words)
        whole, tails = np.divmod(sizes, self._beat_bytes)
        rows = np.empty((len(words), 2, words.shape[1] + 1), "<u4")
        rows[..., :-1], rows[:, 0, -1], rows[:, 1, -1] = words[:, None], self._beat_bytes, tails
        counts = np.column_stack([whole, (tails > 0) | (whole == 0)])
        self._rows += rows[counts > 0].tobytes()
        self._counts.frombytes(counts[counts > 0].tobytes())

    def _table(self) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        rows = np.frombuffer(bytes(self._rows), "<u4").reshape(-1, len(self.layout.tags) + 1)
        return rows, np.array(self._counts, np.int64)

    def runs(self) -> dict[str, SidebandRuns]:
        """All that has not been taken, by the name of the port."""
        return self._runs(*self._table())

    def words_of_beats(self) -> NDArray[np.uint32]:
        """A row for each beat that has bytes."""
        rows, counts = self._table()
        return np.repeat(rows[:, :-1], counts * (rows[:, -1] > 0), axis=0)

    def take(self, elements: int, count_of: Callable[[int], int]) -> dict[str, SidebandRuns]:
        """Removes the oldest beats, up to the last that begins among so many elements.

        `count_of` gives the elements in so many bytes.
        """
        rows, counts = self._table()
        sizes, places = np.unique(rows[:, -1], return_inverse=True)
        each = np.array([count_of(int(size)) for size in sizes], np.int64)[places]
        wanted = elements - self._taken_ahead - ((each * counts).cumsum() - each * counts)
        taken = np.where(
            each > 0, np.clip(-(-wanted // np.maximum(each, 1)), 0, counts), counts * (wanted > 0)
        )
        self._taken_ahead += int(taken @ each) - elements
        is_left = taken < counts
        self._rows, self._counts = bytearray(rows[is_left].tobytes()), array("q")
        self._counts.frombytes((counts - taken)[is_left].tobytes())
        return self._runs(rows, taken)

    def _runs(self, rows: NDArray[np.uint32], counts: NDArray[np.int64]) -> dict[str, SidebandRuns]:
        found = {}
        for role, port in self.layout.ports.items():
            values = self.layout.values(rows, role)
            if role == "strb":
                values = values ^ np.packbits(np.arange(port.width) < rows[:, -1:], axis=1, bitorder="little")
            if port.width <= bits.WORD_BITS:
                values = bits.words_of_bytes(values, port.width)[:, 0]
            found[port.name] = SidebandRuns.of(values, counts)
        return found
