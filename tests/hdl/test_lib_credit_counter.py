import random

from cocotb.triggers import ClockCycles, RisingEdge

from tests.hdl import patterns
from tests.hdl.patterns import bench
from tests.hdl.shell import simulate_module


async def start(dut, words):
    """Leaves the counter wanting a packet of this many words."""
    dut.grant.value = dut.spend.value = 0
    dut.want.value, dut.length.value = 1, words - 1
    await patterns.start(dut)


async def pulse(dut, *, grant=0, spend=0):
    """Returns `enough` once it has had time to follow."""
    dut.grant.value, dut.spend.value = grant > 0, spend
    dut.grant_words.value = grant or random.getrandbits(17)
    await RisingEdge(dut.clk)
    dut.grant.value = dut.spend.value = 0
    await ClockCycles(dut.clk, 2)
    return bool(dut.enough.value)


@bench
async def affords_exactly_what_was_granted(dut):
    words, credit = 1, 0
    await start(dut, words)
    for _ in range(300):
        grant, spend = random.choice((0, 0, 1, 3)), credit >= words
        assert await pulse(dut, grant=grant, spend=spend) == (credit + grant - spend * words >= words)
        credit += grant - spend * words


@bench
async def a_packet_waits_for_its_last_word_of_credit(dut):
    await start(dut, 256)
    assert not await pulse(dut, grant=255)
    assert await pulse(dut, grant=1)
    assert not await pulse(dut, grant=255, spend=1)


@bench
async def holds_the_largest_window(dut):
    await start(dut, 256)
    await pulse(dut, grant=65536)
    assert [await pulse(dut, spend=1) for _ in range(256)] == [True] * 255 + [False]


def test_a_credit_counter_counts_words():
    simulate_module("credit_counter", __name__)
