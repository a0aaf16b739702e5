"""An array of pipeline registers does not keep the memory before it out of block RAM."""

import json

import pytest

import dfe
from dfe.bitstream.synthesis import NETLIST, synthesize
from dfe.bitstream.workspace import BuildWorkspace
from dfe.image import Image, find_target
from dfe.image.image import BOARD_TOP

pytestmark = pytest.mark.slow

DELAY_LINE = """
    module line (input clk, input [15:0] s_tdata, input s_tvalid, output [15:0] m_tdata, output m_tvalid);
      reg [15:0] words[0:1023], stages[0:1];
      reg [9:0] write_at = 0, read_at = 5;
      integer i;
      always @(posedge clk) if (s_tvalid) begin
        words[write_at] <= s_tdata;
        for (i = 1; i > 0; i = i - 1) stages[i] <= stages[i-1];
        stages[0] <= words[read_at];
        write_at <= write_at + 1;
        read_at <= read_at + 1;
      end
      assign {m_tdata, m_tvalid} = {stages[1], s_tvalid};
    endmodule"""


def test_a_memory_that_is_read_into_an_array_is_block_ram(tmp_path):
    (tmp_path / "line.v").write_text(DELAY_LINE)
    image = Image(find_target("ulx3s-25f"), (dfe.Kernel(tmp_path / "line.v"),))
    synthesize(BuildWorkspace(image, image.target.hardware, tmp_path, None))
    cells = json.loads((tmp_path / NETLIST).read_text())["modules"][BOARD_TOP]["cells"]
    kinds = {name: cell["type"] for name, cell in cells.items() if "kernel.words" in name}
    assert "DP16KD" in kinds.values()
    assert "TRELLIS_DPR16X4" not in kinds.values()
