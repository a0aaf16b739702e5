"""Cycles on the emulator's word-wide port, which repeat exactly."""

import numpy as np

import dfe
from dfe_emu.build import build
from dfe_emu.process import ModelProcess
from tests.bench import wire
from tests.bench.figure import Figure


def measure():
    x = np.arange(10_000_000, dtype=np.uint32)
    with dfe.Board() as board:
        assert np.array_equal(board.submit("loopback", x).result().data, x)
        cycles = board._connection.cycles
    yield Figure(
        "Payload words a cycle each way, over all of the board's cycles", len(x) / cycles, least=0.95
    )
    yield Figure("Cycles that the shell adds to a one-word round trip", round_trip_cycles(), most=40)


def round_trip_cycles():
    """From the header going in to the word coming out, less the kernel's own cycle."""
    model = ModelProcess(build(wire.DESIGN))
    start, route = wire.opening()
    model.begin(4096, [start])
    model.finish()
    to_send, received, cycles = [wire.data_words(np.array([42]), route).tobytes()], b"", 0
    while len(received) < 8:
        model.begin(1, to_send)
        to_send, received, cycles = [], received + model.finish()[0], cycles + 1
    model.close()
    assert wire.payload(np.frombuffer(received, np.uint32)).tolist() == [42]
    kernel_cycles = dfe.run("loopback", [42]).cycles - 1
    return cycles - 1 - kernel_cycles
