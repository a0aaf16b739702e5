"""A routed design's clock is lowered only to a rate that it meets, and just as if it was built for that."""

import json
import re
from dataclasses import replace

import pytest

from dfe.bitstream import tools
from dfe.bitstream.signoff import sign_off
from dfe.bitstream.slowing import hold_in_luts, slowed
from dfe.bitstream.synthesis import LOWER
from dfe.bitstream.timing.graph import read_graph
from dfe.errors import BoardError
from dfe.image.target import BOARDS
from dfe.image.target_clocks import SlowClock
from tests.support.wires import image_of

pytestmark = pytest.mark.slow

FULL = SlowClock(24, 10, 20)
TOP = """
    module held (input clk, output reg [4:0] setting);
      always @(posedge clk) setting <= setting;
    endmodule
    module inner (input clk, output [4:0] cycles);
      held symbol_length (clk, cycles);
    endmodule
    module top (input clk_pin, input [7:0] x, output reg [7:0] y, output [4:0] cycles);
      wire clk;
      reg [7:0] a;
      dfe_ecp5_clock clock (clk_pin, clk, );
      inner image (clk, cycles);
      always @(posedge clk) {a, y} <= {x, 8'd250 / a};
    endmodule"""


def routed(folder, clock):
    """The layout, the timing graph and the constraints of a design that is built for that clock."""
    pll = (BOARDS / "dfe_ecp5_clock.sv").read_text()
    for output, divider in (("CLKOP", clock.feedback_divider), ("CLKOS", clock.output_divider)):
        pll = re.sub(rf"({output}_DIV *)\(\d+", rf"\1({divider}", pll)
        pll = re.sub(rf"({output}_CPHASE)\(\d+", rf"\1({divider - 1}", pll)
    (folder / "top.sv").write_text(pll + TOP)
    (folder / "pins.lpf").write_text('FREQUENCY PORT "clk_pin" 25 MHZ;')
    yosys = tools.find("yosys")
    assert not yosys.run(
        folder, "-p", f"read_verilog -sv top.sv; hierarchy -top top; {LOWER}; write_json a.json"
    )
    design = json.loads((folder / "a.json").read_text())
    hold_in_luts(design, clock.symbol_cycles)
    (folder / "a.json").write_text(json.dumps(design))
    assert not yosys.run(folder, "-p", "read_json a.json; synth_ecp5 -nowidelut -top top -json b.json")
    flags = (
        "--25k --package CABGA381 --lpf pins.lpf --lpf-allow-unconstrained --json b.json --no-tmdriv "
        "--timing-allow-fail --textcfg layout --write routed --sdf delays --report report"
    )
    assert not tools.find("nextpnr-ecp5").run(folder, *flags.split())
    layout, cells, delays, report = (
        (folder / n).read_text() for n in ("layout", "routed", "delays", "report")
    )
    return layout, lambda: read_graph(delays, json.loads(cells)), json.loads(report)["fmax"]


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return routed(tmp_path_factory.mktemp("full"), FULL)


def settings(layout):
    """Wires are left out: the router's choice follows the clock's period."""
    pll = re.findall(r"(?m)^(?:word|enum): (?:CLK(?:I|FB|O[PS])\w*|ICP\w*|LPF\w*) .*", layout)
    tiles = re.findall(r"(?m)^\.tile (\S+)\n((?:.+\n)*)", layout)
    constants = [(tile, re.findall(r"(\S+INIT) (0{16}|1{16})", text)) for tile, text in tiles]
    return pll, [pair for pair in constants if pair[1]]


def test_a_slowed_layout_has_the_settings_that_nextpnr_gives_that_clock(full, tmp_path):
    layout, graph, _ = full
    clock = SlowClock(29, 22, 11)
    wanted = settings(routed(tmp_path, clock)[0])
    changed = slowed(layout, graph().cells, FULL.symbol_cycles, clock)
    assert settings(changed) == wanted
    assert all(before != after for before, after in zip(settings(layout), wanted, strict=True))
    # Four words of the PLL, and each of the five bits in which 20 and 11 differ.
    assert sum(a != b for a, b in zip(layout.splitlines(), changed.splitlines(), strict=True)) == 9


def test_a_layout_that_does_not_hold_the_expected_setting_is_refused(full):
    layout, graph, _ = full
    with pytest.raises(BoardError, match="cannot be lowered"):
        slowed(layout, graph().cells, 21, SlowClock(29, 22, 11))


def verdict(full, *, edges=False, **changes):
    image = image_of("ulx3s-25f", "loopback", edges=edges)
    return sign_off(image, replace(image.target.hardware, **changes), full[1](), full[2], {})


def test_the_clock_is_the_fastest_that_the_design_meets(full):
    found = verdict(full)
    rates_mhz = [clock.hz / 1e6 for clock in image_of("ulx3s-25f", "fir").target.hardware.slow_clocks(False)]
    assert found.failure is None
    assert found.slow_clock.hz / 1e6 == max(mhz for mhz in rates_mhz if mhz <= found.mhz)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edges": True}, "the boards of a ring must share one rate"),
        ({"min_clock_hz": None}, "has no min_clock_mhz"),
        ({"min_clock_hz": 56_000_000}, "goes no lower than 56.8 MHz"),
        ({"min_clock_hz": 59_000_000}, "no rate from min_clock_mhz up suits"),
    ],
)
def test_a_clock_that_cannot_be_lowered_enough_is_refused_with_the_reason(full, changes, message):
    found = verdict(full, **changes)
    assert message in found.failure
    assert found.slow_clock is None
