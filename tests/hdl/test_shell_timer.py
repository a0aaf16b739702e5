"""The run timer from reset. `test_shell_slot` times from the first beat."""

from cocotb.triggers import ClockCycles

from tests.hdl import patterns
from tests.hdl.patterns import bench
from tests.hdl.shell import simulate_module


@bench
async def counts_advancing_cycles_from_the_end_of_reset_to_the_latest_beat(dut):
    dut.running.value = dut.beat_in.value = dut.beat_out.value = dut.wrote.value = 0
    dut.from_reset.value = 1
    await patterns.start(dut)
    phases = (0, 1, 0, 5), (1, 1, 0, 8), (1, 0, 0, 7), (1, 1, 1, 2), (1, 1, 0, 5)
    for running, advancing, beat, cycles in phases:
        dut.running.value, dut.advancing.value, dut.beat_out.value = running, advancing, beat
        await ClockCycles(dut.clk, cycles)
    assert dut.cycles.value == 10


def test_a_run_can_be_timed_from_reset():
    simulate_module("run_timer", __name__)
