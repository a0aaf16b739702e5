"""The values of an input's sidebands, for each of its beats."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfe.data import bits
from dfe.data.sideband_layout import ByteRows, SidebandLayout, changes


class SidebandValues(NamedTuple):
    """The values of one sideband. A lone one is for every beat, and none are known yet of a link."""

    rows: ByteRows
    beats_each: int = 1

    def at(self, beats: NDArray[np.int64]) -> ByteRows:
        """The value of each of these beats."""
        return self.rows[np.minimum(beats // self.beats_each, len(self.rows) - 1)]


@dataclass(frozen=True, eq=False)
class InputSidebands:
    """What one input's sidebands carry. Those that it does not name are 0, but a strobe is 1."""

    values: Mapping[str, SidebandValues] = field(default_factory=dict)
    """By role."""
    image_beats: int = 0
    """Unless it is 0, bit 0 of `tuser` is raised once in so many beats."""
    first_beat: int = 0
    """Of a chunk, in the whole input."""

    def __bool__(self) -> bool:
        return bool(self.values or self.image_beats)

    def after(self, beats: int) -> "InputSidebands":
        """Without so many beats at the start."""
        return replace(self, first_beat=self.first_beat + beats) if self else self

    def packets(
        self, layout: SidebandLayout, start: int, count: int, *, continues_image: bool = False
    ) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
        """Among `count` beats from `start`, the first and each with new values; and their words."""
        start += self.first_beat
        places = [np.zeros(1, np.int64)]
        for rows, beats_each in self.values.values():
            first, last = start // beats_each, (start + count - 1) // beats_each
            places.append((first + np.flatnonzero(changes(rows[first : last + 1]))[1:]) * beats_each - start)
        if period := self.image_beats:
            places += [np.arange((beat - start) % period, count, period) for beat in (0, 1)]
        found = np.unique(np.concatenate(places))
        values = {role: own.at(start + found) for role, own in self.values.items()}
        if "strb" in values:
            values["strb"] = bits.masked(~values["strb"], layout.ports["strb"].width)
        words = layout.words(values, len(found))
        if period:
            is_start = ((start + found) % period == 0) & ((start + found > 0) | (not continues_image))
            words[:, layout.words_of("user").start] |= is_start
        is_new = changes(words)
        return found[is_new], words[is_new]
