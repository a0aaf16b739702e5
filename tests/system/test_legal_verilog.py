"""Legal Verilog that one of the tools gets wrong by itself is right in the emulator and in the netlist.

Each module of a file in `kernels/legal` gives one byte of one kernel's output, since each kernel is a build.
"""

import functools
import re
import subprocess

import numpy as np
import pytest

import dfe
from dfe.bitstream.comparison import compare
from tests.support.wires import needs
from tests.system.conftest import KERNELS

pytestmark = pytest.mark.slow

LEGAL = KERNELS / "legal"
X = np.concatenate([np.arange(40), np.random.default_rng(1).integers(0, 256, 200)]).astype(np.uint8)
REFEREED = ["refereed.v", "old_styles.v", "pulls.v", "buses.v"]


def modules(file):
    return re.findall(r"module (\w+) \(`PORTS\)", (LEGAL / file).read_text())


def late(values, cycles):
    return np.concatenate([[0] * cycles, values[:-cycles]])


def frame_buffer():
    pixels = {}
    for x in X.tolist():
        yield pixels.get((1 + x % 2, x >> 1 & 15), 0)
        if x % 16 < 12:
            pixels[x >> 6, x % 16] = x


RIGHT = {
    "block_without_inputs": X + 8,
    "blocking_stages": late(X, 2),
    "blocking_chain": late(X, 3),
    "blocking_and_read_back": late(2 * X, 2),
    "dont_cares": np.where(X & 1, X & 15, np.where(X & 2, 0, X)),
    "read_outside": np.array([11, 21, 31, 41, 51, 1, 0, 0])[X % 8],
    "write_past_a_row": np.arange(len(X)) > 0,
    "frame_buffer": np.array(list(frame_buffer())),
    "floating_buses": (X & 240) * (X & 1) + np.select([X % 4 == 1, X % 4 == 2], [X >> 4, ~X >> 4]),
    "division_by_zero": np.array([0, 200, 100, 66, 50, 40, 33, 28])[X % 8],
    "never_reset": np.arange(len(X)) > 3,
    "file_with_remarks": np.array([0x11, 0x22, 0x33, 0x40])[X % 4],
    "file_into_rows": np.array([0x11, 0x22, 0x33, 0x44])[X % 4],
    "file_from_a_later_row": np.array([0xA1, 0xA2, 0xA3, 0xA4])[X % 4],
    "clock_set_by_initial": np.arange(len(X)) // 2,
    "reset_from_power_up": (5 + np.arange(len(X)) // 2) % 16 * 16 + (9 + np.arange(len(X)) // 2) % 16,
    "clock_set_by_logic": np.arange(len(X)) // 4 * 2 + (np.arange(len(X)) % 4 < 2),
}


class Gathered:
    """All the modules of a file as one kernel. They are held in reset except during beats."""

    def __init__(self, file, folder):
        self.names, self._folder = modules(file), folder
        self._sources = [LEGAL / file, folder / "the top.v"]
        parts = (f"{name} u{n} (clk, idle, x, m_data[{8 * n}+:8]);" for n, name in enumerate(self.names))
        self._sources[1].write_text(f"""
            module top (input clk, rst, s_valid, input [7:0] s_data,
                        output m_valid, output [{8 * len(self.names) - 1}:0] m_data);
              wire [7:0] x = s_valid ? s_data : 8'd0;
              wire idle = rst || !s_valid;
              assign m_valid = s_valid;
              {" ".join(parts)}
            endmodule""")
        self.kernel = dfe.Kernel(self._sources, top="top")
        self.on = functools.cache(self._on)

    def _on(self, board):
        if board == "icarus":
            rows = self._by_icarus()
        else:
            options = {"lanes": {"m": len(self.names)}, "dtype": np.uint8}
            rows = dfe.run(self.kernel, X, board=board, **options).data.reshape(len(X), -1)
        return dict(zip(self.names, np.transpose(rows).tolist(), strict=True))

    def _by_icarus(self):
        beats = "".join(f'x <= {value}; valid <= 1; @(posedge clk) $display("> %h", y);\n' for value in X)
        (self._folder / "bench.v").write_text(f"""
            module bench;
              reg clk = 0, valid = 0;
              reg [7:0] x = 0;
              wire [{8 * len(self.names) - 1}:0] y;
              always #5 clk = !clk;
              top kernel (clk, 1'b0, valid, x, , y);
              initial begin repeat (4) @(posedge clk); {beats} $finish; end
            endmodule""")
        program = self._folder / "bench.vvp"
        subprocess.run(
            ["iverilog", "-s", "bench", "-o", program, *self._sources, self._folder / "bench.v"], check=True
        )
        printed = subprocess.run(
            ["vvp", "-n", program], cwd=LEGAL, check=True, capture_output=True, text=True
        )
        return [list(bytes.fromhex(row)[::-1]) for row in re.findall(r"(?m)^> (\w+)", printed.stdout)]


@pytest.fixture(scope="module")
def gathered(tmp_path_factory):
    return functools.cache(lambda file: Gathered(file, tmp_path_factory.mktemp("legal")))


@needs("iverilog", "iverilog")
@pytest.mark.parametrize("board", ["emu", "netlist"])
@pytest.mark.parametrize("file", REFEREED)
def test_it_gives_what_icarus_gives(gathered, file, board):
    assert gathered(file).on(board) == gathered(file).on("icarus")


@pytest.mark.parametrize("board", ["emu", "netlist"])
def test_it_gives_what_hardware_does_where_the_standard_leaves_it_open(gathered, board):
    right = {name: values.astype(int).tolist() for name, values in RIGHT.items()}
    assert gathered("unrefereed.sv").on(board) == right


@pytest.mark.parametrize("file", [*REFEREED, "unrefereed.sv"])
def test_a_build_would_take_it(gathered, file):
    assert compare(gathered(file).kernel) is None
