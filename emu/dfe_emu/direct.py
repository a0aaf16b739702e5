"""The process of a direct run. `harness/direct_main.cpp` is the other end."""

import contextlib
import fcntl
import os
import struct
import subprocess
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from dfe_emu.children import ChildProcess, keep_from_forks

_MAX_STREAMS = 8
_HEADER = struct.Struct("=IIII")
_REPORT = 0xFFFF_FFFF
_PIPE_BYTES = 1 << 20


class DirectSettings(NamedTuple):
    """How a run starts, what it reads at its end, and the limits beyond which it gives up."""

    has_reset: bool
    is_prompt: bool
    """Whether input starts as the reset ends."""
    latency_cycles: int
    """The longest that the design around the kernel holds a beat back."""
    max_silence_cycles: int
    max_unfed_words: int
    max_unfed_cycles: int
    """These two are of outputs with no count, since the latest beat in."""
    results_address: int
    result_words: int


class ByteRows(NamedTuple):
    """Rows of one length, of one stream's bytes."""

    stream: int
    data: bytes | memoryview
    rows: int
    ends_frames: bool


class DirectProcess:
    """A model with the harness `direct`, which makes one run. A thread feeds each of its inputs."""

    def __init__(self, executable: Path, inputs: int) -> None:
        pipes = [os.pipe() for _ in range(inputs)]
        theirs = [reader for reader, _ in pipes]
        self._pipes: list[BinaryIO] = [os.fdopen(writer, "wb") for _, writer in pipes]
        keep_from_forks(*self._pipes)
        self._feeders: list[threading.Thread] = []
        self.report: list[int] | None = None
        """Its numbers, once the run has ended."""
        try:
            self._process = ChildProcess(
                [executable, *map(str, theirs)], theirs, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
        finally:
            for reader in theirs:
                os.close(reader)
        assert self._process.stdout
        for pipe in (*self._pipes, self._process.stdout):
            with contextlib.suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def run(
        self,
        settings: DirectSettings,
        counts: Sequence[int],
        scalars: Sequence[int],
        inputs: Sequence[Iterable[ByteRows]],
    ) -> Iterator[ByteRows]:
        """Gives the outputs as they come. If the run was given up, `report` is then None."""
        numbers = [*settings, *counts, *[0] * (_MAX_STREAMS - len(counts))]
        requests, replies = self._process.stdin, self._process.stdout
        assert requests
        assert replies
        with contextlib.suppress(BrokenPipeError), requests:
            requests.write(struct.pack(f"={len(numbers)}Q{len(scalars) or 1}I", *numbers, *(scalars or [0])))
        for feed in zip(self._pipes, inputs, strict=True):
            feeder = threading.Thread(target=_feed, args=feed, name="dfe-feed", daemon=True)
            feeder.start()
            self._feeders.append(feeder)
        while len(header := replies.read(_HEADER.size)) == _HEADER.size:
            stream, rows, row_bytes, ends_frames = _HEADER.unpack(header)
            if len(data := replies.read(rows * row_bytes)) < rows * row_bytes:
                return
            if stream == _REPORT:
                self.report = memoryview(data).cast("Q").tolist()
                return
            yield ByteRows(stream, data, rows, bool(ends_frames))

    def kill(self) -> None:
        """Ends the run. Safe from any thread."""
        self._process.kill()

    def close(self) -> None:
        """Ends the run, and waits until nothing reads the inputs."""
        self.kill()
        for feeder in self._feeders:
            feeder.join()
        for pipe in self._pipes:
            with contextlib.suppress(BrokenPipeError):
                pipe.close()
        with contextlib.suppress(BrokenPipeError), self._process:
            pass


def _feed(pipe: BinaryIO, blocks: Iterable[ByteRows]) -> None:
    """After an error the pipe closes with no end in it, at which the model gives up."""
    with contextlib.suppress(Exception), pipe:
        for stream, data, rows, ends_frames in blocks:
            pipe.write(_HEADER.pack(stream, rows, len(data) // rows, ends_frames))
            pipe.write(data)
        pipe.write(_HEADER.pack(0, 0, 0, 0))
