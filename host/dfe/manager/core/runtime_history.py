"""How long chunks take, learned from those that have run."""

import math
from dataclasses import dataclass, replace

from cachetools import LRUCache

from dfe.manager.board_spec import BoardSpec
from dfe.manager.work.interface import ChunkedWork
from dfe.schedule import ChunkSpeed

MEMORY_CHUNKS = 16
FIRST_SPREAD = 0.1
"""How far chunks are taken to vary, as a part of their time, until they show otherwise."""
SIGMAS = 2.0
NOTICEABLE = 0.04
"""A policy is not told of a smaller change, so every margin includes this much."""
MAX_PROFILES = 4096
SET_UP_CYCLES = 3 * 4096
"""The most that a chunk costs beyond its own cycles."""


@dataclass
class MovingEstimate:
    """A moving mean, which starts again after two chunks in a row that are far off on the same side."""

    mean_s: float
    variance: float = FIRST_SPREAD**2
    """Of a chunk's time over the mean."""
    weight: int = 1
    chunks: int = 1
    _stray: float = 0.0
    _last_s: float = 0.0

    def is_far_from(self, time_s: float) -> bool:
        return abs(time_s / self.mean_s - 1) > self._reach

    def add(self, time_s: float) -> None:
        error = time_s / self.mean_s - 1
        stray = error if self.is_far_from(time_s) else 0.0
        if stray * self._stray > 0:
            self.mean_s, self.weight, stray = (time_s + self._last_s) / 2, 2, 0.0
        else:
            self.chunks, self.weight = (
                min(self.chunks + 1, MEMORY_CHUNKS),
                min(self.weight + 1, MEMORY_CHUNKS),
            )
            self.variance += (min(abs(error), self._reach) ** 2 - self.variance) / self.chunks
            self.mean_s += (time_s - self.mean_s) / self.weight
        self._stray, self._last_s = stray, time_s

    def speed(self) -> ChunkSpeed:
        noise_s = SIGMAS * math.sqrt(self.variance) * self.mean_s
        return ChunkSpeed(self.mean_s, NOTICEABLE * self.mean_s + noise_s / math.sqrt(self.weight), noise_s)

    @property
    def _reach(self) -> float:
        return max(3 * math.sqrt(self.variance), 0.15)


def differ(old: ChunkSpeed, new: ChunkSpeed) -> bool:
    """Whether a speed has changed by enough to tell the policy."""
    limit_s = NOTICEABLE * old.chunk_s
    return abs(new.chunk_s - old.chunk_s) > limit_s or abs(new.doubt_s - old.doubt_s) > limit_s


@dataclass
class _RuntimeSample:
    """The measured time of chunks of about one size."""

    beats: int
    estimate: MovingEstimate
    link_bytes: float


class RuntimeHistory:
    """The chunk times of earlier jobs: by profile, kind of board, and the power of two of the beats."""

    def __init__(self) -> None:
        self._samples: LRUCache[tuple[object, str], dict[int, _RuntimeSample]] = LRUCache(MAX_PROFILES)

    def add(self, work: ChunkedWork, kind: str, time_s: float, link_bytes: float) -> bool:
        """Returns whether nothing like it was known."""
        beats, key = max(work.chunk_beats, 1), (work.profile_key, kind)
        samples = self._samples.setdefault(key, {})
        if sample := samples.get(beats.bit_length()):
            sample.estimate.add(time_s * sample.beats / beats)
        else:
            samples[beats.bit_length()] = _RuntimeSample(beats, MovingEstimate(time_s), link_bytes)
        return not sample

    def recall(self, work: ChunkedWork, board: BoardSpec) -> tuple[MovingEstimate, float] | None:
        """An estimate that is worth one chunk of the job's own, and the bytes that a chunk moves."""
        beats, samples = max(work.chunk_beats, 1), self._samples.get((work.profile_key, board.kind))
        if not samples:
            return None
        sample = min(samples.values(), key=lambda sample: abs(math.log(beats / sample.beats)))
        scale, known_s, set_up_s = (
            beats / sample.beats,
            sample.estimate.mean_s,
            SET_UP_CYCLES / board.clock_hz,
        )
        if scale > 2 and known_s < 10 * set_up_s:
            return None  # Those chunks were mostly set-up, and say little of longer ones.
        mean_s = known_s * scale if scale >= 1 else min(known_s * scale + set_up_s, known_s)
        return replace(sample.estimate, mean_s=mean_s, weight=1, _stray=0.0), sample.link_bytes * scale
