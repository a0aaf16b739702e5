import random

import cocotb
from cocotb.triggers import ClockCycles

from dfe.resources import HDL
from tests.hdl import patterns
from tests.hdl.patterns import bench, coin, never
from tests.hdl.simulate import simulate
from tests.hdl.streams import Sink, Source, is_gapless

WIDTH = 33
FIELDS = ("tdata", "tlast")
TWO_READERS = f"""module two_readers (input clk, rst,
  input [{WIDTH - 1}:0] s_axis_tdata, input s_axis_tlast, s_axis_tvalid, output s_axis_tready,
  output [{WIDTH - 1}:0] next_tdata, copy_tdata, output next_tlast, copy_tlast, next_tvalid, copy_tvalid,
  input next_tready, copy_tready);
  dfe_fork #({WIDTH}) dut (.*, .m_axis_tdata({{copy_tdata, next_tdata}}),
    .m_axis_tlast({{copy_tlast, next_tlast}}),
    .m_axis_tvalid({{copy_tvalid, next_tvalid}}), .m_axis_tready({{copy_tready, next_tready}}));
endmodule"""


@bench
@cocotb.parametrize(idle=(never, coin), next_stalls=(never, coin), copy_stalls=(never, coin))
async def both_readers_get_each_beat_once(dut, idle, next_stalls, copy_stalls):
    source = Source(dut, fields=FIELDS, idle=idle)
    await patterns.start(dut)
    sinks = Sink(dut, "next", FIELDS, next_stalls), Sink(dut, "copy", FIELDS, copy_stalls)
    beats = [(random.getrandbits(WIDTH), random.getrandbits(1)) for _ in range(100)]
    source.queue += beats
    await source.drained()
    await ClockCycles(dut.clk, 10)
    assert [sink.beats for sink in sinks] == [beats, beats]
    assert is_gapless(source.beat_cycles()) == (idle is next_stalls is copy_stalls is never)


def test_a_fork_copies_a_stream(tmp_path):
    (top := tmp_path / "two_readers.sv").write_text(TWO_READERS)
    simulate("two_readers", [HDL / "graph/dfe_fork.sv", top], __name__)
