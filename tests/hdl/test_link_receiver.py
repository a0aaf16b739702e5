from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge

from tests.hdl.patterns import PERIOD_NS, bench
from tests.hdl.shell import simulate_module


async def give(dut, words):
    for word in words:
        dut.word.value, dut.has_word.value = word, 1
        await RisingEdge(dut.clk)
    dut.has_word.value = 0
    await ClockCycles(dut.clk, 2)
    dut.has_ended.value = 1
    await RisingEdge(dut.clk)
    dut.has_ended.value = 0
    await ClockCycles(dut.clk, 2)


@bench
async def a_frame_that_finds_no_room_is_asked_for_again(dut):
    """It holds 256 words, and nobody reads them."""
    dut.up.value = dut.m_axis_tready.value = 0
    dut.is_good.value = 1
    Clock(dut.clk, PERIOD_NS, "ns").start()
    await give(dut, [])
    dut.up.value = 1
    for first, answer in ((0, (100, 0)), (100, (200, 0)), (200, (200, 1))):
        await give(dut, [first, *range(100)])
        assert (int(dut.ack.value), int(dut.wanted_attempt.value)) == answer


def test_a_receiver_acknowledges_only_what_it_holds():
    simulate_module("link_receiver", __name__, CHECK_WORDS=0)
