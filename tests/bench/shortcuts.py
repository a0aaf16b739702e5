"""What idle slots cost, and what the emulator gains by skipping a UART board's idle cycles."""

import os
import statistics
from unittest import mock

import numpy as np

import dfe
from dfe.board.direct_run import NO_SHORTCUTS
from tests.bench.figure import Figure, in_turns, median_ratio, seconds

ROUNDS = 5


def measure():
    x = np.arange(4_000_000, dtype=np.uint32)
    with dfe.Board() as one, dfe.Board() as four:
        one.load("loopback")
        four.load(*["loopback"] * 4)
        ways = {
            "run": lambda board: board.run("loopback", x),
            "submit": lambda board: board.submit("loopback", x).result(),
        }
        for name, way in ways.items():
            assert np.array_equal(way(four).data, x)
            timers = (lambda way=way, board=board: seconds(lambda: way(board)) for board in (one, four))
            ratio = median_ratio(*in_turns(ROUNDS, *timers))
            yield Figure(f"One busy slot of four, against one slot, by {name}", ratio, least=0.9)

    over_uart("")
    skipping, plain = in_turns(ROUNDS, lambda: over_uart(""), lambda: over_uart("1"))
    yield Figure("emu:ulx3s-85f: seconds for each of the board's", statistics.median(skipping))
    yield Figure("  against running every cycle", median_ratio(plain, skipping))


def over_uart(no_shortcuts):
    x, results = np.arange(30_000, dtype=np.int16), []
    with mock.patch.dict(os.environ, {NO_SHORTCUTS: no_shortcuts}):
        taken = seconds(lambda: results.append(dfe.run("fir", x, board="emu:ulx3s-85f")))
    return taken / results[0].seconds
