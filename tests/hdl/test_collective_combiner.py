"""`dfe_combiner` and its float adder, against NumPy."""

import cocotb
import numpy as np
import pytest
from cocotb.triggers import FallingEdge

from dfe.protocol.collective import ReduceNumber, ReduceOperator
from tests.hdl import patterns
from tests.hdl.patterns import bench, coin, never
from tests.hdl.shell import simulate_module
from tests.hdl.streams import Sink, Source, is_gapless
from tests.support import floats

pytestmark = pytest.mark.slow

UFUNCS = {"sum": np.add, "min": np.minimum, "max": np.maximum}
UFUNCS |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


async def combine(dut, op, number, a, b, pattern):
    dut.op.value, dut.number.value = ReduceOperator[op.upper()], number
    source = Source(dut, fields=(), idle=pattern)
    await patterns.start(dut)
    sink = Sink(dut, stalls=pattern)
    source.queue += [()] * len(a)
    while source.queue:
        await FallingEdge(dut.clk)
        dut.a_axis_tdata.value, dut.b_axis_tdata.value = (
            int(a[-len(source.queue)]),
            int(b[-len(source.queue)]),
        )
    await sink.holding(len(a))
    assert pattern is not never or is_gapless(sink.beat_cycles())
    return [word for (word,) in sink.beats]


@bench
@cocotb.parametrize(op=list(UFUNCS), number=[ReduceNumber.UNSIGNED, ReduceNumber.SIGNED])
async def integers(dut, op, number):
    a, b = floats.pairs(100)[:, ::5]
    dtype = np.int32 if number == ReduceNumber.SIGNED else np.uint32
    expected = UFUNCS[op](a.view(dtype), b.view(dtype)).view(np.uint32)
    assert await combine(dut, op, number, a, b, coin) == expected.tolist()


@bench
@cocotb.parametrize(op=["sum", "min", "max"], pattern=[never, coin])
async def ieee_numbers(dut, op, pattern):
    a, b = floats.pairs(500)
    assert await combine(dut, op, ReduceNumber.FLOAT, a, b, pattern) == floats.combined(op, a, b).tolist()


@pytest.mark.parametrize("has_floats", [0, 1])
def test_a_combiner_agrees_with_numpy(has_floats):
    simulate_module("combiner", __name__, None if has_floats else "integers", FLOATS=has_floats)
