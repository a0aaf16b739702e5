"""The runner must never turn a bad simulation into a pass."""

import cocotb
import pytest
from cocotb.triggers import Timer

from tests.hdl.simulate import simulate

pytestmark = pytest.mark.slow

DESIGN = """
module probe #(parameter logic [99:0] VALUE = 0) (input wire trip, output wire [99:0] value);
  `include "body.svh"
  logic [63:0] never_written;
  always @(posedge trip) if ($time > 0) assert (0);
endmodule
"""


@cocotb.test()
async def sees_a_wide_parameter_and_a_random_register(dut):
    await Timer(1, "ns")
    assert dut.value.value == 2**90 + 5
    assert dut.never_written.value != 0


@cocotb.test()
async def fails_in_python(dut):
    raise AssertionError


@cocotb.test()
async def fails_in_verilog(dut):
    for level in (0, 1, 0):
        dut.trip.value = level
        await Timer(1, "ns")


@cocotb.test()
async def skips_itself(dut):
    pytest.skip()


@pytest.fixture
def run(tmp_path):
    includes = tmp_path / "with spaces/include"
    includes.mkdir(parents=True)
    (includes / "body.svh").write_text("assign value = VALUE;\n")
    source = includes.with_name("probe.sv")
    source.write_text(DESIGN)
    return lambda name: simulate(
        "probe", [source], __name__, parameters={"VALUE": 2**90 + 5}, includes=[includes], test_filter=name
    )


def test_a_passing_bench_passes_from_a_path_with_spaces(run):
    run("sees_a_wide_parameter")


@pytest.mark.parametrize("name", ["fails_in_python", "fails_in_verilog"])
def test_a_failing_bench_fails(run, name):
    with pytest.raises(pytest.fail.Exception, match="failed in simulation"):
        run(name)


@pytest.mark.parametrize("name", ["no_such_bench", "skips_itself"])
def test_running_no_bench_fails(run, name):
    with pytest.raises(pytest.fail.Exception, match="no cocotb test"):
        run(name)
