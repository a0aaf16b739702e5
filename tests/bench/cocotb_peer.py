"""The peer that most people use today: cocotbext-axi's source and sink on the image's port."""

import logging
import time
from pathlib import Path

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, Timer
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from tests.bench import wire


@cocotb.test()
async def run_script(dut):
    words = np.fromfile("in.bin", np.uint32)
    source, sink = (
        end(AxiStreamBus.from_prefix(dut, prefix), dut.clk, dut.rst, byte_lanes=1)
        for end, prefix in ((AxiStreamSource, "s_axis"), (AxiStreamSink, "m_axis"))
    )
    for end in (source, sink):
        end.log.setLevel(logging.WARNING)
    Clock(dut.clk, 10, "ns", impl="gpi").start()
    dut.rst.value = 1
    await ClockCycles(dut.clk, 16)
    dut.rst.value = 0

    start = time.perf_counter()
    await source.write(words.tolist())
    await Timer(10 * wire.cycles_for(words), "ns")
    received = np.array(sink.read_nowait(), np.uint32)
    Path("seconds").write_text(str(time.perf_counter() - start))
    received.tofile("out.bin")
