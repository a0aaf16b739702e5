"""Fetches a job's result. A large one starts to come while the job still runs."""

import io
import itertools
import math
from collections.abc import Iterator, Mapping
from http.client import HTTPConnection, HTTPResponse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfe.board import Result
from dfe.data.disk import BLOCK_BYTES
from dfe.data.media import MediaInfo
from dfe.data.npy import read_header
from dfe.data.output_file import OutputFile
from dfe.data.wav import wav_warnings
from dfe.graph import GraphResult
from dfe.runtime.memory.port_buffers import buffer_name
from dfe.runtime.preparation import output_paths
from dfe.service.wire.messages import GraphHead, JobStatus, Problem, ResultHead
from dfe.service.wire.parcel import PARTS_HEADER, result_of
from dfe.transport.relay.connection import DaemonConnection, UnreachableError, error_of

_LARGE = 100_000
"""Elements of a job. A smaller one is not worth a further request."""
_CUT_SHORT = "the daemon stopped in the middle of a result"


class ResultDownload:
    """The transfer of one job's result, which can go on after a timeout."""

    def __init__(self, connection: DaemonConnection, status: JobStatus, output: object) -> None:
        self._connection, self._status, self._output = connection, status, output
        self._is_following = output is None and status.size >= _LARGE
        self._early, self._early_bytes, self._parts = bytearray(), 0, 0

    def go_on(self, wait_s: float) -> Result | GraphResult | None:
        """May be called again after `UnreachableError`."""
        del self._early[self._early_bytes :]
        if self._is_following:
            with self._connection.finish(self._ask("parts", wait_s)) as response:
                for block in _blocks(response, response.length or 0):
                    self._early += block
                self._early_bytes = len(self._early)
                self._parts += int(response.headers.get(PARTS_HEADER, 0))
            if response.status == 200:
                return None
            self._is_following = False
        with self._connection.finish(self._ask("result", wait_s)) as response:
            return None if response.status == 202 else self._whole(response)

    def _ask(self, what: str, wait_s: float) -> HTTPConnection:
        return self._connection.start(
            "GET", f"/jobs/{self._status.id}/{what}?wait={wait_s:.3f}&skip={self._parts}"
        )

    def _whole(self, response: HTTPResponse) -> Result | GraphResult:
        if not (first := response.readline()).endswith(b"\n"):
            raise UnreachableError(_CUT_SHORT)
        if not self._status.is_graph:
            return self._result(ResultHead.model_validate_json(first), response)
        head = GraphHead.model_validate_json(first)
        outcomes = {
            name: error_of(one.kind, one.message)
            if isinstance(one, Problem)
            else self._result(one, response)
            if one
            else None
            for name, one in head.tasks.items()
        }
        return GraphResult(head.schedule, outcomes, None, head.warnings)

    def _result(self, head: ResultHead, response: HTTPResponse) -> Result:
        buffers = [buffer_name(one.key) for one in head.buffers]
        named = head.outputs + buffers * (isinstance(self._output, Mapping) or not head.outputs)
        files = {} if self._output is None else output_paths(self._status.name, named, self._output)
        headers = (_header(response) for _ in range(2 * len(head.outputs)))
        paths = (path for name in head.outputs for path in (files.get(name), None))
        arrays: list[Any] = []
        names, warnings = (name for name in head.outputs for _ in range(2)), list(head.warnings)
        for (shape, dtype), path, name in zip(headers, paths, names, strict=True):
            content = bytearray() if arrays or self._status.is_graph else self._early
            blocks = _blocks(response, math.prod(shape) * dtype.itemsize - len(content))
            if path:
                media = head.media.get(name, MediaInfo())
                arrays.append(_written(OutputFile(path, dtype, media), shape, blocks))
                warnings += wav_warnings(path, shape, media)
                continue
            for block in blocks:
                content += block
            arrays.append((shape, dtype, content))
        for _ in range(2 * len(head.sidebands)):
            shape, dtype = _header(response)
            arrays.append((shape, dtype, b"".join(_blocks(response, math.prod(shape) * dtype.itemsize))))
        for one, name in zip(head.buffers, buffers, strict=True):
            shape, dtype = _header(response)
            blocks = _blocks(response, math.prod(shape) * dtype.itemsize)
            if (path := files.get(name)) and not one.repeats:
                arrays.append(_written(OutputFile(path, dtype), shape, blocks))
                continue
            arrays.append((shape, dtype, content := bytearray().join(blocks)))
            if path and one.repeats:
                copies = itertools.repeat(bytes(content), one.repeats)
                _written(OutputFile(path, dtype), (one.repeats, *shape), copies)
        head = head.model_copy(update={"warnings": warnings})
        # Only now, since a buffer that has an array on it cannot be cut back.
        return result_of(head, [np.ndarray(*one) if isinstance(one, tuple) else one for one in arrays])


def _blocks(response: HTTPResponse, size: int) -> Iterator[bytes]:
    for start in range(0, size, BLOCK_BYTES):
        wanted = min(BLOCK_BYTES, size - start)
        if len(block := response.read(wanted)) < wanted:
            raise UnreachableError(_CUT_SHORT)
        yield block


def _header(response: HTTPResponse) -> tuple[tuple[int, ...], np.dtype[Any]]:
    front = b"".join(_blocks(response, 10))
    rest = b"".join(_blocks(response, int.from_bytes(front[-2:], "little")))
    shape, _, dtype = read_header(io.BytesIO(front + rest), "the daemon's answer")
    return shape, dtype


def _written(file: OutputFile, shape: tuple[int, ...], blocks: Iterator[bytes]) -> NDArray[Any]:
    try:
        for block in blocks:
            file.append(block)
        return file.finish(shape)
    finally:
        file.discard()
