"""The Tang Nano's bitstream: what its cells compute, and how it is loaded."""

import contextlib
import json
import re
from collections import Counter

import numpy as np
import pytest

import dfe
from dfe.bitstream import build, tools
from dfe.bitstream.families import synthesis
from dfe.bitstream.synthesis import NETLIST
from dfe.image import find_target
from dfe.image.image import BOARD_TOP
from dfe.transport import open_transport
from tests.support import gate_level
from tests.support.wires import image_of, needs, virtual
from tests.system.conftest import KERNELS
from tests.system.test_command import command

pytestmark = pytest.mark.slow

TARGET, KERNEL = "tang-nano-9k", KERNELS / "mapped.v"
X = np.random.default_rng(1).integers(0, 1 << 32, 300, np.uint32)


SUMS = """
module dfe_top (input [7:0] a, b, input [3:0] c, d, input e, output [99:0] y);
  wire [11:0] first = {c, a} + {d, b}, second = {d, a} + {c, b};
  wire [8:0] carried = a + b + e, many = a + b + c - d;
  wire [7:0] either = e ? a - b : a + b, soft_product = a[2:0] * b;
  wire [9:0] difference = $signed(a) - $signed(c), negative = -c, next = a + 1;
  wire less = $signed(a) < $signed(d), at_least = a >= b, above = $signed(b) > -8'sd5;
  assign y = {first, second, carried, many, either, soft_product, difference, negative, next,
              less, at_least, above};
endmodule
"""


def test_carry_chains_are_proved_right_and_none_takes_its_carry_from_logic(tmp_path):
    (tmp_path / "sums.v").write_text(SUMS)
    mapping = synthesis(find_target(TARGET).hardware, tmp_path, BOARD_TOP)
    script = (
        f"read_verilog sums.v; {mapping} -json {NETLIST}; write_verilog -noattr cells.v; "
        "design -reset; read_verilog sums.v; rename dfe_top source; read_verilog cells.v; "
        "read_verilog -nowb -defer +/gowin/cells_sim.v; hierarchy; proc; flatten; "
        "miter -equiv -flatten -make_assert source dfe_top miter; sat -verify -prove-asserts miter"
    )
    assert not tools.find("yosys").run(tmp_path, "-q", "-p", script)
    cells = json.loads((tmp_path / NETLIST).read_text())["modules"][BOARD_TOP]["cells"].values()

    def nets(kind, port):
        return [cell["connections"][port][0] for cell in cells if cell["type"] == kind]

    uses = Counter(net for cell in cells for bits in cell["connections"].values() for net in bits)
    inner = set(nets("ALU", "CIN")) - {*nets("VCC", "V"), *nets("GND", "G")}
    assert len(inner) > 50
    assert inner <= set(nets("ALU", "COUT"))
    assert {uses[net] for net in inner} == {2}


def mapped(words):
    def signed(value, bits):
        return value - (value >> bits - 1 << bits)

    history = [0x8000 + 7 * i for i in range(512)]
    for count, x in enumerate(words.tolist(), 0xA6):
        wide, at = 0 if x >> 31 else (x & 255) * 0x9E3779B1, x >> 20 & 511
        product = signed(x & 0xFFFFFF, 24) * signed(x >> 12, 20) >> 12 ^ (x & 0x3FFFF) * (x >> 14)
        yield (wide ^ product ^ count << 24 ^ (x >> 8 & 2047) % 13 << 16 ^ history[at]) & 0xFFFFFFFF
        history[at] = (x if x >> 30 & 1 else history[at]) & 0xFF00 | x & 255


def test_the_cells_hold_tables_and_initial_values_and_multiply_as_python_does(tmp_path, monkeypatch):
    # Gate by gate, on a busy machine, one frame can take longer than a real board may be silent.
    monkeypatch.setattr("dfe.transport.link_session.STALL_TIMEOUT_S", 120)
    image = image_of(TARGET, KERNEL)
    built = build(image)
    assert built.report.mhz >= 18
    assert built.report.multipliers.used > 1
    cells = json.loads(built.bitstream.path.with_name(NETLIST).read_text())["modules"][BOARD_TOP]["cells"]
    kinds = {re.sub(r"^DFF\w*", "DFF", cell["type"]) for cell in cells.values()} - {"$scopeinfo"}
    assert kinds == {
        "LUT4",
        "ALU",
        "DFF",
        "SDPB",
        "SDPX9B",
        "MULT18X18",
        "rPLL",
        "IBUF",
        "OBUF",
        "VCC",
        "GND",
    }
    (pll,) = (cell["parameters"] for cell in cells.values() if cell["type"] == "rPLL")
    assert 27e6 * (int(pll["FBDIV_SEL"], 2) + 1) / (int(pll["IDIV_SEL"], 2) + 1) == image.target.clock_hz
    with virtual(image, design=gate_level.gowin_netlist(built, tmp_path)) as (board,):
        assert dfe.run(KERNEL, X, board=board.address, count=len(X)).data.tolist() == list(mapped(X))


@needs("openFPGALoader", "openfpgaloader")
def test_the_loader_takes_the_file_to_a_9k_and_not_to_a_20k(tmp_path):
    file, image = tmp_path / "image.fs", image_of(TARGET, KERNEL)
    assert json.loads(command("build", KERNEL, "--target", TARGET, "-o", file, "--json").stdout)["hash"]
    with virtual(image, is_blank=True) as (board,):
        done = command("flash", file, "--board", board.address, "--json")
        assert json.loads(done.stdout or "{}").get("hash") == image.hash, done.stderr
        assert dfe.run(KERNEL, X, board=board.address, count=len(X)).data.tolist() == list(mapped(X))
        assert board.loads == 1
    with virtual(image_of("tang-nano-20k", KERNEL), is_blank=True) as (other,):
        with (
            contextlib.closing(open_transport(other.address.replace("20k", "9k"))) as transport,
            pytest.raises(dfe.BoardError, match="for another part"),
        ):
            transport.flash(build(image).bitstream, "it")
        assert other.loads == 0
