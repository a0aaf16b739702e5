"""Delays through the iCE40's DSP block, all of whose pins nextpnr takes for registers.

Project IceStorm's `timings_up5k.txt` has the slowest delays of some settings of the block. They are split
here among its stages, so that they hold for any choice of registers.
"""

from collections.abc import Iterable

from dfe.bitstream.timing.graph import ClockToOutput, Pin, SetupHoldCheck, TimingArc, TimingGraph

# fmt: off
_PRODUCT_PS = (
    2471, 2662, 3296, 3528, 3845, 4234, 4343, 4438, 6121, 6356, 6692, 6955, 7344, 7551, 7868, 7703,
    8058, 8028, 8041, 8353, 8180, 8154, 8240, 8339, 8247, 8380, 8487, 8607, 8500, 8689, 8873, 9050,
)
# fmt: on
"""From A or B to each bit of O, with no register and no adder."""
_LOW_BYTE_PS = 1650
"""To the second byte of O, an operand's high byte is at least this much quicker than that."""
_OUTPUT_PS = 1920
_MIN_OUTPUT_PS = 1000
_PARTIAL_SUM_PS = 2500
"""From the four products of 8 by 8 bits to the whole. Its lowest byte needs no sum."""
_ADDER_PS = 3350
_REGISTER_PS = 900
_LAST_REGISTER_PS = 200
_SETUP_PS = 450
_RESET_SETUP_PS = 1125
_HOLD_PS = 350

_ADDER, _ACCUMULATOR, _BYTE_PRODUCT, _PRODUCT = range(4)
"""What a half of O can select."""


def time_mac16(graph: TimingGraph, name: str) -> None:
    """Replaces the timing of one DSP block in a graph by what its settings imply."""
    block = _DspBlock(graph, name)
    a, b, c, d = (
        [block.stage(f"{port}{n}", [(name, f"{port}_{n}")], 0, f"{port}_REG") for n in range(16)]
        for port in "ABCD"
    )
    partials, product = [], []
    for n, whole_ps in enumerate(_PRODUCT_PS):
        sum_ps = _PARTIAL_SUM_PS * (n >= 8)
        settings = "TOP_8x8_MULT_REG", "BOT_8x8_MULT_REG", "PIPELINE_16x16_MULT_REG1"
        # The multiplier takes its operands' bits in pairs.
        low, high = (a[first : (n | 1) + 1][:8] + b[first : (n | 1) + 1][:8] for first in (0, 8))
        lead_ps = _LOW_BYTE_PS * (8 <= n < 16)
        operands = [block.stage(f"low{n}", low, lead_ps), *high]
        partials += [
            block.stage(f"partial{n}", operands, whole_ps - _OUTPUT_PS - sum_ps - lead_ps, *settings)
        ]
        product += [block.stage(f"product{n}", partials[-1:], sum_ps, "PIPELINE_16x16_MULT_REG2")]

    added = [(name, port) for port in block.inputs if port.startswith(("ADDSUB", "OLOAD", "CI", "ACCUMCI"))]
    added += [(name, "SIGNEXTIN"), *c, *d]
    accumulator = name, "accumulator"
    for half, operand in (("TOP", a), ("BOT", b)):
        added += (operand, partials, product, [])[block.setting(f"{half}ADDSUB_LOWERINPUT")]
        added += [] if block.setting(f"{half}ADDSUB_UPPERINPUT") else [accumulator]
    total = block.stage("sum", added, _ADDER_PS)

    selected = [block.setting(f"{half}OUTPUT_SELECT") for half in ("BOT", "TOP")]
    if _ADDER in selected or _ACCUMULATOR in selected:
        block.register(total, accumulator, _LAST_REGISTER_PS)
    for n in range(32):
        choices = {
            _ADDER: total,
            _ACCUMULATOR: accumulator,
            _BYTE_PRODUCT: partials[-1],
            _PRODUCT: product[n],
        }
        block.drive(f"O_{n}", choices[selected[n // 16]])
    for port in ("CO", "ACCUMCO", "SIGNEXTOUT"):
        block.drive(port, total)
    for port in block.inputs:
        if port != "CLK":
            block.check((name, port), _RESET_SETUP_PS if "RST" in port else _SETUP_PS, _HOLD_PS)


class _DspBlock:
    """One block, whose inner signals are added to the graph as pins."""

    def __init__(self, graph: TimingGraph, name: str) -> None:
        self._graph, self._name = graph, name
        self._parameters = graph.cells[name]["parameters"]
        self._clock, self._is_falling = (name, "CLK"), bool(self.setting("NEG_TRIGGER"))
        self.inputs = [port for port, side in graph.cells[name]["port_directions"].items() if side == "input"]
        graph.checks[name] = []

    def setting(self, parameter: str) -> int:
        return int(self._parameters.get(parameter, "0"), 2)

    def stage(self, signal: str, inputs: Iterable[Pin], delay_ps: int, *registers: str) -> Pin:
        """Logic, then registers that these parameters turn on. Returns its output."""
        before, after = (self._name, f"{signal}.d"), (self._name, f"{signal}.q")
        self._graph.arcs[before] = [TimingArc(pin, 0, delay_ps) for pin in inputs]
        are_on = [self.setting(parameter) for parameter in registers]
        if not any(are_on):
            return before
        self.register(before, after, _REGISTER_PS)
        self._graph.arcs[after] = [] if all(are_on) else [TimingArc(before, 0, 0)]
        return after

    def register(self, before: Pin, after: Pin, delay_ps: int) -> None:
        self.check(before, _SETUP_PS, None)
        self._graph.launches[after] = ClockToOutput(self._clock, self._is_falling, 0, delay_ps)

    def check(self, pin: Pin, setup_ps: int, hold_ps: int | None) -> None:
        self._graph.checks[self._name].append(
            SetupHoldCheck(pin, self._clock, self._is_falling, setup_ps, hold_ps)
        )

    def drive(self, port: str, signal: Pin) -> None:
        self._graph.launches.pop((self._name, port), None)
        self._graph.arcs[self._name, port] = [TimingArc(signal, _MIN_OUTPUT_PS, _OUTPUT_PS)]
