"""A driver with no board, and the packets that its slot would send."""

import struct
from functools import cache

import numpy as np

from dfe.protocol import packet
from dfe.protocol.identity import BoardIdentity
from dfe.protocol.registers import RESULTS_ADDRESS, STATE, SlotRegisterMap
from dfe.runtime.driver import BoardDriver
from dfe.runtime.preparation import prepare_run
from dfe.runtime.run_session import RunSession
from dfe.transport import LinkTiming

BEATS = 16
ROUTE = packet.ROUTE.pack(host=1, epoch=1)
RESULTS = packet.write(ROUTE, RESULTS_ADDRESS, [0])


def words(*values):
    return struct.pack(f"<{len(values)}I", *values)


@cache
def small_request():
    """One frame of `BEATS`, for a kernel with an input, an output and a scalar result."""
    return prepare_run("sobel", [np.zeros(BEATS, np.uint8)], {}, copy=False)


def started_run():
    driver = BoardDriver("b", BoardIdentity("", 1, 64, 512, has_stalls=False), 1_000_000, LinkTiming())
    run = driver.open(RunSession, small_request(), 0)
    driver.transmit()
    return driver, run


def output_packet(content=b"abcd", route=ROUTE, **fields):
    return words(packet.DATA_HEADER.pack(kind=packet.PacketKind.DATA, route=route, **fields)) + content


def counters(quiet=0, taken=BEATS, state=0):
    return packet.write(ROUTE, 0, [0, state, quiet, *[0] * 5, 0, taken, *[0] * 14])


def status(quiet=0, taken=BEATS, **state):
    """All the replies to one look."""
    word = STATE.pack(**state)
    return counters(quiet, taken, word) + RESULTS + packet.write(ROUTE, SlotRegisterMap.STATE, [word])
