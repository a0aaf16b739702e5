"""What every way to a board must do. A trial takes a board that holds `KERNELS`, and may raise."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfe.board import Board
from dfe.errors import BoardError, RunError
from dfe.protocol.frame import ESCAPE, FLAG

KERNELS = ("loopback", "scale")
LONG_WORDS = 5000
"""More than a real board's FIFOs hold."""


def one_word(board: Board) -> None:
    """Sends one word, and checks its cycles too."""
    result = board.run("loopback", np.array([0xDEAD_BEEF], np.uint32))
    _expect("the word", result.data, [0xDEAD_BEEF])
    _expect("its cycles", result.cycles, 2)


def every_byte_value(board: Board) -> None:
    """Sends every byte, with those that a link must escape wherever they fall in a frame."""
    ramp = np.arange(256, dtype=np.uint8)
    data = np.concatenate([ramp, ramp ^ FLAG, ramp ^ ESCAPE, np.full(257, FLAG, np.uint8)]).tobytes()
    _expect("the bytes", board.run("loopback", data).data, np.frombuffer(data, np.uint8))


def scalars_and_counters(board: Board) -> None:
    """Sets a scalar, and reads the streams' counters."""
    x = _words(100)
    result = board.run("scale", x, scalars={"gain": -3})
    _expect("the products", result.data, -3 * x)
    _expect("the beats", [stream.beats for stream in result.streams.values()], [len(x)] * 2)


def more_than_a_window(board: Board) -> None:
    """Sends so much that credit must come back."""
    x = _words(LONG_WORDS)
    _expect("the words", board.run("loopback", x).data, x)


def frames_and_emptiness(board: Board) -> None:
    """Sends several frames, no data at all, and a run that a count ends."""
    rows = _words(60).reshape(20, 3)
    _expect("the rows", board.run("loopback", rows).data, rows)
    _expect("no data", board.run("loopback", rows[0, :0]).data, [])
    _expect("a count", board.run("loopback", rows[0], count=2).data, rows[0, :2])


def slots_side_by_side(board: Board) -> None:
    """Runs two kernels at once."""
    x = _words(600)
    futures = [board.submit("loopback", x), board.submit("scale", x, scalars={"gain": 7})]
    _expect("both results", [future.result().data for future in futures], [x, 7 * x])


def an_open_stream(board: Board) -> None:
    """Writes to a stream and reads it, in turns."""
    with board.stream("scale", scalars={"gain": 2}) as stream:
        for x in np.split(_words(30), 3):
            stream.write(x, last=False)
            _expect("a piece", stream.read(len(x)), 2 * x)
        _expect("what is left", stream.finish().data, [])


def a_run_that_is_cut_short(board: Board) -> None:
    """Lets a run time out, and checks that the next ones are right."""
    try:
        board.run("loopback", _words(100 * LONG_WORDS), timeout=1e-4)
    except RunError:
        scalars_and_counters(board)
        one_word(board)
    else:
        raise BoardError("the run outlasted its timeout, and did not fail")


SHORT = (one_word, every_byte_value, scalars_and_counters, more_than_a_window)
ALL = (*SHORT, frames_and_emptiness, slots_side_by_side, an_open_stream, a_run_that_is_cut_short)


def _words(count: int) -> NDArray[np.int32]:
    return np.random.default_rng(count).integers(-(1 << 31), 1 << 31, count, np.int32)


def _expect(what: str, found: Any, wanted: Any) -> None:
    if not np.array_equal(found, wanted):
        raise BoardError(f"{what} came back wrong: {np.asarray(found)}, not {np.asarray(wanted)}")
