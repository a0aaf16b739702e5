"""What cocotb benches of AXI-Stream modules share: patterns of pauses, a clock, bus models and a checker."""

import itertools
import logging
import random

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

PERIOD_NS = 10
RESET_CYCLES = 16


def never():
    return None


def coin():
    """Pauses in half of the cycles, at random."""
    return (random.random() < 0.5 for _ in itertools.count())


def bursts():
    """Pauses for long enough to fill or drain a pipeline, then runs flat out."""
    for paused in itertools.cycle((True, False)):
        yield from itertools.repeat(paused, random.randint(1, 20))


PATTERNS = (never, coin, bursts)

under_all_stalls = cocotb.parametrize(idle=PATTERNS, backpressure=PATTERNS)
"""Runs a test for every pair of patterns."""

bench = cocotb.test(timeout_time=100_000 * PERIOD_NS, timeout_unit="ns")
"""A cocotb test that fails, instead of waiting for ever, if the design hangs."""


def source(dut, prefix="s_axis", idle=never):
    """A bus model whose frames are lists of beats, or bytes if the stream has `tkeep`."""
    return _model(AxiStreamSource, dut, prefix, idle)


def sink(dut, prefix="m_axis", backpressure=never):
    """Like `source`, for an output. Fails the test if a beat changes or vanishes before it is taken."""
    model = _model(AxiStreamSink, dut, prefix, backpressure)
    cocotb.start_soon(_check_handshake(dut, model.bus))
    return model


async def start(dut):
    """Starts the clock and resets the design. Make the bus models first."""
    dut.rst.value = 1
    Clock(dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    await reset(dut)


async def reset(dut):
    dut.rst.value = 1
    await ClockCycles(dut.clk, RESET_CYCLES)
    dut.rst.value = 0
    await RisingEdge(dut.clk)


def send(model, frames):
    for frame in frames:
        model.send_nowait(frame if isinstance(frame, bytes) else [int(beat) for beat in frame])


async def receive(model, count):
    """The next `count` frames, each a list."""
    return [list((await model.recv()).tdata) for _ in range(count)]


async def expect(model, frames):
    """Checks that these frames come, and then no more."""
    for index, frame in enumerate(frames):
        (received,) = await receive(model, 1)
        wanted = [int(beat) for beat in frame]
        assert received == wanted, f"frame {index} is {received}, not {wanted}"
    await ClockCycles(model.clock, 30)
    assert model.empty(), "a frame too many came"
    assert model.idle(), "beats came after the last frame"


async def cycles_to_receive(model, count):
    """Cycles from now to the end of the next `count` frames."""
    began_ns = get_sim_time("ns")
    await receive(model, count)
    return round((get_sim_time("ns") - began_ns) / PERIOD_NS)


def _model(kind, dut, prefix, pattern):
    logging.getLogger(f"cocotb.{dut._name}.{prefix}").setLevel(logging.ERROR)
    bus = AxiStreamBus.from_prefix(dut, prefix)
    model = kind(bus, dut.clk, dut.rst, byte_lanes=None if hasattr(bus, "tkeep") else 1)
    model.set_pause_generator(pattern())
    return model


async def _check_handshake(dut, bus):
    signals = [getattr(bus, name) for name in ("tvalid", "tdata", "tkeep", "tlast") if hasattr(bus, name)]
    waiting = None
    while True:
        await RisingEdge(dut.clk)
        if waiting:
            assert [signal.value for signal in signals] == waiting, "a beat changed before it was taken"
        is_blocked = bus.tvalid.value and not bus.tready.value and not dut.rst.value
        waiting = [signal.value for signal in signals] if is_blocked else None
