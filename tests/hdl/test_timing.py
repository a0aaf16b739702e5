"""A routed design is accepted only if every register takes the value that it takes in a simulation."""

import re

import pytest

import dfe
from dfe.bitstream.path_locator import PathLocator
from dfe.bitstream.signoff import sign_off
from dfe.bitstream.timing.analysis import analyse
from dfe.bitstream.timing.cells import add_missing_delays
from dfe.bitstream.timing.graph import (
    ClockToOutput,
    SetupHoldCheck,
    TimingArc,
    TimingGraph,
    UntimedError,
    read_graph,
)
from dfe.bitstream.timing.sdram_pins import slowest_pin
from tests.hdl.place import PARTS, route, yosys
from tests.support.wires import image_of

pytestmark = pytest.mark.slow

TARGETS = {"up5k": "icebreaker", "ecp5": "ulx3s-25f"}
QUOTIENT = "8'd250 / (a[7:0] | 8'd1)"
"""On an UP5K it takes more than a cycle."""


def routed(body, part="up5k"):
    text = f"""
        module top (input clk, other, go, input [7:0] x, output logic [15:0] y, output logic ticks);
          logic [15:0] a, b;
          logic wanted, is_open;
          always_ff @(posedge clk) {{a, wanted, ticks}} <= {{a[7:0], x, go, !ticks}};
          {body}
        endmodule"""
    return route(yosys({"top.sv": text}, "top", f"{PARTS[part].synthesis} -json result.json"), part)


def verdict(body, part="up5k"):
    graph, report = routed(body, part)
    image = image_of(TARGETS[part], "loopback")
    return sign_off(image, image.target.hardware, graph, report["fmax"], {})


def nextpnr_mhz(body, part="up5k"):
    return min(clock["achieved"] for clock in routed(body, part)[1]["fmax"].values())


@pytest.mark.parametrize(
    ("body", "part"),
    [
        (f"always_ff @(posedge clk) y <= {QUOTIENT};", "up5k"),
        ("always_ff @(negedge clk) y <= a + y;", "up5k"),
        ("always_ff @(posedge clk) y <= a * y + 1;", "ecp5"),
    ],
    ids=["one edge", "both edges", "an ECP5's multiplier"],
)
def test_where_nextpnr_times_every_path_the_two_agree(body, part):
    assert verdict(body, part).mhz == pytest.approx(nextpnr_mhz(body, part), rel=1e-3)


def test_a_path_through_dsp_blocks_counts_them():
    body = "always_ff @(posedge clk) y <= 16'(16'(16'(16'(a * y) * a) * a) * a) * a;"
    found = verdict(body)
    assert nextpnr_mhz(body) > 24
    assert found.mhz < 1e3 / (5 * 5.3)
    assert re.search(r"reaches [\d.]+ MHz on icebreaker, whose full rate is 24", found.failure)


def test_the_registers_inside_a_dsp_block_meet_their_hold_times():
    body = """logic [31:0] sum;
        always_ff @(posedge clk) b <= a;
        always_ff @(posedge clk) sum <= sum + a * b;
        assign y = sum[31:16];"""
    (block,) = (cell for cell in routed(body)[0].cells.values() if cell["type"] == "ICESTORM_DSP")
    assert block["parameters"]["TOPOUTPUT_SELECT"] == "01"
    found = verdict(body)
    assert found.failure is None
    assert found.mhz < 1e3 / 10.5


def test_what_is_written_to_lut_ram_is_timed_to_its_readers():
    graph, _ = routed(
        """logic [15:0] ram[16];
        always_ff @(posedge clk) ram[a[3:0]] <= a;
        always_ff @(posedge clk) y <= ram[x[3:0]] / 7;""",
        "ecp5",
    )
    (slowest,) = analyse(graph).slowest.values()
    assert graph.cells[slowest.pins[0][0]]["parameters"]["MODE"] == "DPRAM"


@pytest.mark.parametrize(
    ("part", "clear", "is_timed"),
    [("up5k", "y[15:8] == 7", True), ("ecp5", "y[15:8] == 7", True), ("up5k", "!released[1]", False)],
)
def test_a_path_goes_through_an_asynchronous_reset_that_is_the_kernels_own(part, clear, is_timed):
    graph, _ = routed(
        f"""logic [1:0] released;
        always_ff @(posedge clk or posedge other)
          if (other) released <= 0; else released <= {{released[0], 1'b1}};
        wire clear = {clear};
        always_ff @(posedge clk or posedge clear) if (clear) b <= 0; else b <= a;
        always_ff @(posedge clk) y <= y + b;""",
        part,
    )
    (slowest,) = analyse(graph).slowest.values()
    assert any(port in ("SR", "LSR") for _, port in slowest.pins[:-1]) == is_timed


GATE = "always_ff @(negedge clk) is_open <= wanted; wire gated = clk & is_open;"
HALF = "logic half = 0; always_ff @(posedge clk) half <= !half;"


@pytest.mark.parametrize(
    ("body", "failure"),
    [
        (f"{GATE} always_ff @(posedge gated) y <= {QUOTIENT};", "too slow"),
        (f"{GATE} always_ff @(posedge gated) y <= a;", "at any clock rate.*hold time"),
        (f"{GATE} always_ff @(posedge gated) y <= y + 1;", None),
        ("wire gated = clk | !wanted; always_ff @(posedge gated) y <= y + 1;", None),
        ("wire gated = clk | 16'(a * a) * a > 999; always_ff @(posedge gated) y <= y + 1;", "too slow"),
        (f"{HALF} always_ff @(posedge half) y <= a + y;", "at any clock rate.*the edge that makes its clock"),
        (
            f"{HALF} always_ff @(posedge half) b <= b + 1;"
            "always_ff @(posedge clk) y <= 8'd250 / (b[7:0] | 8'd1);",
            "too slow",
        ),
    ],
    ids=[
        "slow into a gate",
        "quick into a gate",
        "behind an AND gate",
        "behind an OR gate",
        "a gate's slow enable",
        "into a divider",
        "slow out of a divider",
    ],
)
def test_a_clock_that_logic_makes_is_timed_against_its_source(body, failure):
    found = verdict(body).failure
    assert re.search(failure, found or "") if failure else found is None, found


def test_a_path_behind_a_divider_has_two_cycles():
    found = verdict(f"{HALF} always_ff @(posedge half) y <= x + 6'd61 / (y[5:0] | 6'd1);")
    assert found.failure is None
    assert 24 < found.mhz < 48


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("wire gated = clk & wanted; always_ff @(posedge gated) y <= y + 1;", "while the gate is open"),
        ("wire tick = a[3:0] == 5; always_ff @(posedge tick) y <= y + 1;", "logic that can glitch"),
        ("wire flipped = clk ^ wanted; always_ff @(posedge flipped) y <= y + 1;", "logic that can glitch"),
        ("always_ff @(posedge other) y <= y + a;", "clk.* and other.*, which are not related"),
        ("assign b = {b[0], b[15:1]} & a ^ x; always_ff @(posedge clk) y <= b;", "combinational loop"),
        ("assign b = 16'(b * a) ^ x; always_ff @(posedge clk) y <= b;", "combinational loop"),
    ],
)
def test_what_cannot_be_timed_is_refused(body, message):
    with pytest.raises(dfe.KernelError, match=f"cannot be timed on icebreaker: .*{message}"):
        verdict(body)


def between_registers(kind, parameters, into, out_of):
    """A cell between two registers, which like the wires take no time."""
    directions = {"CLK": "input", into: "input", out_of: "output"}
    cell = {"type": kind, "parameters": parameters, "port_directions": directions, "connections": {}}
    register = {
        "type": "FF",
        "port_directions": {"CLK": "input", "D": "input", "Q": "output"},
        "connections": {},
    }
    pad = {"type": "SB_IO", "port_directions": {"O": "output"}, "connections": {}}
    graph = TimingGraph({"it": cell, "register": register, "pad": pad}, {})
    clock = "register", "CLK"
    for sink, source in (
        (clock, ("pad", "O")),
        (("it", "CLK"), ("pad", "O")),
        (("it", into), ("register", "Q")),
        (("register", "D"), ("it", out_of)),
    ):
        graph.arcs[sink].append(TimingArc(source, 0, 0))
    graph.launches["register", "Q"] = ClockToOutput(clock, False, 0, 0)
    graph.checks["register"].append(SetupHoldCheck(("register", "D"), clock, False, 0, None))
    return graph


PRODUCT = {"TOPOUTPUT_SELECT": "11", "BOTOUTPUT_SELECT": "11"}
SUM = {"TOPADDSUB_UPPERINPUT": "1", "BOTADDSUB_UPPERINPUT": "1"}
OF_PRODUCT = {"TOPADDSUB_LOWERINPUT": "10", "BOTADDSUB_LOWERINPUT": "10"}
ACCUMULATED = {"TOPOUTPUT_SELECT": "01", "BOTOUTPUT_SELECT": "01"}


@pytest.mark.parametrize(
    ("parameters", "out_of", "icestorm_ps"),
    [
        (PRODUCT, "O_31", 9050),
        (PRODUCT, "O_7", 4438),
        (PRODUCT | {"A_REG": "1", "B_REG": "1"}, "O_31", 9050),
        (PRODUCT | {"PIPELINE_16x16_MULT_REG2": "1"}, "O_31", 6504),
        ({"TOPOUTPUT_SELECT": "10", "BOTOUTPUT_SELECT": "10"}, "O_15", 5959),
        (SUM, "O_31", 5263),
        (OF_PRODUCT | ACCUMULATED, "CO", 11232),
        (OF_PRODUCT | ACCUMULATED | {"B_REG": "1"}, "O_31", 10509),
        (PRODUCT | {"B_REG": "1", "NEG_TRIGGER": "1"}, "O_31", 2 * 9050),
    ],
)
def test_a_dsp_block_is_no_quicker_than_icestorm_says(parameters, out_of, icestorm_ps):
    """With a register, the figure is that of the logic before or after it."""
    (slowest,) = analyse(between_registers("ICESTORM_DSP", parameters, "B_1", out_of)).slowest.values()
    assert icestorm_ps <= slowest.needed_ps / slowest.cycles <= 1.2 * icestorm_ps


def test_a_cell_with_no_delays_is_refused():
    with pytest.raises(UntimedError, match="no delays for its ALU54B"):
        analyse(between_registers("ALU54B", {}, "A0", "R0"))


def test_a_cell_may_be_named_after_any_path():
    cell = {"connections": {}}
    cells = {"$and$/my dir/a b.v:3": cell, "x[0] (y)": cell}
    sdf = r"(INTERCONNECT \$and\$/my dir/a b.v\:3/O x\[0\] (y)/I0 (1:2:3) (2:3:4.2))"
    graph = read_graph(sdf, {"modules": {"top": {"cells": cells, "netnames": {}, "ports": {}}}})
    assert graph.arcs == {("x[0] (y)", "I0"): [TimingArc(("$and$/my dir/a b.v:3", "O"), 1, 4)]}


def test_a_path_is_found_in_the_kernel_though_its_nets_have_the_shells_names():
    start, end = ("image.slot0.scalars.word_FF", "Q"), ("image.slot0.packer.beat_FF", "D")
    cells = {name: {"connections": {port: [net]}} for net, (name, port) in enumerate((start, end))}
    graph = TimingGraph(cells, {0: "image.slot0.scalars.word[9]", 1: "image.slot0.packer.beat_FF_D"})
    wires = {
        "image.slot0.scalars.word": {"bits": [70, 71], "offset": 8, "attributes": {}},
        "image.slot0.kernel.gain": {"bits": [71, 72], "attributes": {"hdlname": "image slot0 kernel gain"}},
    }
    image = image_of("icebreaker", "scale")
    assert re.match(
        r"\n  passes gain, declared at .*scale.sv:\d+$", PathLocator(image, graph, wires).listed([start, end])
    )
    assert PathLocator(image, graph, {}).kernel_between([start, end]) == "scale"


def sdram_graph(clock_ps=3000, output_ps=2000, input_ps=1000):
    """A clock that reaches each register after 1 ns, with a clock pin, an output and a data pin."""
    sides = {"I": "input", "O": "output"}
    kinds = {
        "root": "IBUF",
        "clock": "OBUF",
        "output": "OBUF",
        "data": "IOBUF",
        "sent": "DFF",
        "taken": "DFF",
    }
    graph = TimingGraph({name: {"type": kind, "port_directions": sides} for name, kind in kinds.items()}, {})
    graph.pads = {"clock": "sdram_clk", "output": "sdram_a[3]", "data": "sdram_dq[0]"}
    for sink, source, ps in [
        (("clock", "I"), ("root", "O"), clock_ps),
        (("sent", "CLK"), ("root", "O"), 1000),
        (("taken", "CLK"), ("root", "O"), 1000),
        (("output", "I"), ("sent", "Q"), output_ps),
        (("data", "I"), ("sent", "Q"), 2000),
        (("taken", "D"), ("data", "O"), input_ps),
    ]:
        graph.arcs[sink].append(TimingArc(source, ps, ps))
    graph.launches["sent", "Q"] = ClockToOutput(("sent", "CLK"), False, 0, 0)
    graph.checks["taken"].append(SetupHoldCheck(("taken", "D"), ("taken", "CLK"), True, 0, 0))
    return graph


@pytest.mark.parametrize(
    ("delays", "margin", "port", "cycle_ns"),
    [
        # The clock's way out and the data's way in, less the register's clock, and then 7 and 8 ns.
        ({}, 1, "sdram_dq[0]", 3 + 1 - 1 + 15),
        ({"input_ps": 9000}, 1.5, "sdram_dq[0]", 1.5 * (3 + 9 - 1) + 15),
        # Half a cycle has the output's lag or lead, 2 ns of skew, and a setup of 2 ns or a hold of 1.
        ({"output_ps": 12_000}, 1, "sdram_a[3]", 2 * (10 + 2 + 2)),
        ({"clock_ps": 20_000, "output_ps": 0}, 1, "sdram_a[3]", 2 * (19 + 2 + 1)),
    ],
)
def test_an_sdrams_pins_are_timed_against_its_clock_pin(delays, margin, port, cycle_ns):
    assert slowest_pin(sdram_graph(**delays), margin) == (pytest.approx(1000 / cycle_ns), port)


def test_a_path_goes_on_through_the_lut_that_nextpnr_puts_before_a_gowins_register():
    def lut(**connections):
        sides = {"I3": "input", "F": "output"}
        return {"type": "LUT4", "connections": connections, "port_directions": sides}

    graph = TimingGraph({"logic": lut(I3=[1], F=[2]), "added": lut(I3=[2], F=[3]), "one": lut(F=[4])}, {})
    graph.arcs["logic", "F"].append(TimingArc(("logic", "I3"), 231, 370))
    add_missing_delays(graph)
    assert graph.arcs["added", "F"] == [TimingArc(("added", "I3"), 231, 370)]
    assert (len(graph.arcs["logic", "F"]), graph.arcs["one", "F"]) == (1, [])
