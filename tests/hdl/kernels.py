"""What the benches of the library's kernels share."""

import random

import numpy as np
from cocotb.triggers import ClockCycles

from dfe.resources import HDL
from tests.hdl import patterns
from tests.hdl.simulate import simulate


def source_file(name):
    return HDL / "kernels" / f"dfe_{name}.sv"


def simulate_kernel(name, test_module, **parameters):
    simulate(f"dfe_{name}", [source_file(name)], test_module, parameters=parameters)


def random_frames(bits, lengths=(1, 1, 2, 40, 3, 17, 1)):
    """Frames of unsigned beats, rich in the extremes of both signed and unsigned numbers."""
    extremes = (0, 2 ** (bits - 1) - 1, 2 ** (bits - 1), 2**bits - 1)

    def beat():
        return random.choice(extremes) if random.random() < 0.25 else random.getrandbits(bits)

    return [np.array([beat() for _ in range(length)], f"uint{bits}") for length in lengths]


async def start(dut, idle=patterns.never, backpressure=patterns.never):
    """The source and sink of a kernel with one stream each way, just out of reset."""
    models = patterns.source(dut, idle=idle), patterns.sink(dut, backpressure=backpressure)
    await patterns.start(dut)
    return models


async def interrupt(dut, source, sink, frames, cycles):
    """Resets the kernel after `cycles` of work on frames whose results nobody takes."""
    sink.pause = True
    patterns.send(source, frames)
    await ClockCycles(dut.clk, cycles)
    source.clear()
    await patterns.reset(dut)
    sink.pause = False
