"""The run timer of a kernel without inputs. `test_shell_slot` has the other kind."""

from cocotb.triggers import ClockCycles

from tests.hdl import patterns
from tests.hdl.patterns import bench
from tests.hdl.shell import simulate_module


@bench
async def counts_from_the_end_of_reset_to_the_latest_beat(dut):
    dut.running.value = dut.beat_in.value = dut.beat_out.value = 0
    await patterns.start(dut)
    for running, beat, cycles in ((0, 0, 5), (1, 0, 8), (1, 1, 2), (1, 0, 5)):
        dut.running.value, dut.beat_out.value = running, beat
        await ClockCycles(dut.clk, cycles)
    assert dut.cycles.value == 10


def test_a_kernel_without_inputs_is_timed_from_reset():
    simulate_module("run_timer", __name__, HAS_INPUT=0)
