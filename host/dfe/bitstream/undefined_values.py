"""Gives what a kernel leaves undefined the value that the emulator gives it, which is 0.

Otherwise Yosys would choose whatever saves logic, and the board would not compute what the emulator showed.
"""

import itertools
from collections.abc import Iterator, Sequence

from dfe.bitstream.yosys_json import Bit, CellAdder, Json, drivers_of, parameter_of, pins_of

_DIVISIONS = ("$div", "$mod", "$divfloor", "$modfloor")
_SYNCHRONOUS = ("$dff", "$dffe", "$sdff", "$sdffe", "$sdffce")
_SELECTORS = ("$mux", "$pmux", "$bmux")
_PINS_OF_MEMORY = ("RD_ADDR", "WR_ADDR", "WR_DATA", "WR_EN")
_VALUES = ("INIT", "ARST_VALUE", "SRST_VALUE")


def define_undefined(module: Json, resets: Sequence[str]) -> None:
    """Changes a module, as Yosys writes it in JSON after `proc; flatten; memory_collect`.

    `resets` are the names of its reset ports.
    """
    adder = CellAdder(module, "defined")
    for cell in list(module["cells"].values()):
        if cell["type"] == "$shiftx":
            cell["type"] = "$shift"
            cell["parameters"]["A_SIGNED"] = 0
        elif cell["type"] in _DIVISIONS:
            pins, is_nonzero = cell["connections"], adder.new_net()
            sizes = {"A_SIGNED": 0, "A_WIDTH": len(pins["B"]), "Y_WIDTH": 1}
            adder.add("$reduce_bool", sizes, A=pins["B"], Y=[is_nonzero])
            pins["Y"] = _zero_unless(adder, is_nonzero, pins["Y"])
        elif cell["type"] == "$mem_v2":
            _read_zero_outside(cell, adder)
    _zero_constants(module)
    _zero_registers(module, {module["ports"][name]["bits"][0] for name in resets})


def _read_zero_outside(memory: Json, adder: CellAdder) -> None:
    """The source's indices wrap at the next power of two, so only a memory of another size has an outside."""
    size, width, bits = (parameter_of(memory, name) for name in ("SIZE", "WIDTH", "ABITS"))
    offset, pins = parameter_of(memory, "OFFSET"), memory["connections"]
    if size.bit_count() == 1 or offset + size >= 1 << bits:
        return
    bound = f"{offset + size:b}"[::-1]
    sizes = {"A_SIGNED": 0, "B_SIGNED": 0, "A_WIDTH": bits, "B_WIDTH": len(bound), "Y_WIDTH": 1}
    for port in range(parameter_of(memory, "RD_PORTS")):
        address, data = pins["RD_ADDR"][port * bits :][:bits], slice(port * width, (port + 1) * width)
        adder.add("$lt", sizes, A=address, B=bound, Y=[is_inside := adder.new_net()])
        pins["RD_DATA"][data] = _zero_unless(adder, is_inside, pins["RD_DATA"][data])


def _zero_constants(module: Json) -> None:
    """Each `x` and `z`, and each net that nothing drives."""
    ports = module["ports"].values()
    known = {
        "0",
        "1",
        *drivers_of(module),
        *(b for p in ports if p["direction"] == "input" for b in p["bits"]),
    }
    readers = [port["bits"] for port in ports] + [wire["bits"] for wire in module["netnames"].values()]
    for cell in module["cells"].values():
        pins = pins_of(cell, "input")
        if cell["type"] == "$mem_v2":
            pins = {pin: pins[pin] for pin in _PINS_OF_MEMORY}
        readers += pins.values() if cell["type"] not in ("$eqx", "$nex") else ()
        for name in cell["parameters"].keys() & _VALUES:
            cell["parameters"][name] = cell["parameters"][name].replace("x", "0")
    for bits in readers:
        bits[:] = (bit if bit in known else "0" for bit in bits)


def _zero_registers(module: Json, resets: set[Bit]) -> None:
    """Those without an initial value.

    One that is reset needs none, and on an ECP5 one that differs from its reset's would cost logic. One that
    a memory feeds must stay free to become part of a block RAM.
    """
    drivers, wires = drivers_of(module), module["netnames"]
    settled: set[Bit] = set()
    for wire in wires.values():
        values = reversed(wire["attributes"].get("init", ""))
        settled.update(bit for bit, value in zip(wire["bits"], values, strict=False) if value in "01")

    def follows_reset(bit: Bit, depth: int = 4) -> bool:
        """Whether it depends on nothing else."""
        if bit not in drivers or not depth:
            return bit in resets
        inputs = {one for bits in pins_of(drivers[bit], "input").values() for one in bits} - {"0", "1"}
        return len(inputs) == 1 and follows_reset(inputs.pop(), depth - 1)

    def is_reset(bit: Bit) -> bool:
        if bit not in drivers or drivers[bit]["type"] != "$mux":
            return False
        pins = drivers[bit]["connections"]
        index = pins["Y"].index(bit)
        return follows_reset(pins["S"][0]) and any(pins[side][index] in ("0", "1") for side in "AB")

    read = {bit for bit, cell in drivers.items() if cell["type"] == "$mem_v2"}
    selectors = [cell for cell in module["cells"].values() if cell["type"] in _SELECTORS] if read else []
    while fed := [cell for cell in selectors if read.intersection(_choices(cell))]:
        read.update(bit for cell in fed for bit in cell["connections"]["Y"])
        selectors = [cell for cell in selectors if cell["connections"]["Y"][0] not in read]
    registers = (cell["connections"] for cell in module["cells"].values() if cell["type"] in _SYNCHRONOUS)
    pairs = (pair for pins in registers for pair in zip(pins["D"], pins["Q"], strict=True))
    if bits := [q for d, q in pairs if d not in read and q not in settled and not is_reset(d)]:
        wires["$zero_at_power_up"] = {"hide_name": 1, "bits": bits, "attributes": {"init": "0" * len(bits)}}


def _choices(selector: Json) -> Iterator[Bit]:
    return itertools.chain(selector["connections"]["A"], selector["connections"].get("B", ()))


def _zero_unless(adder: CellAdder, flag: Bit, output: Sequence[Bit]) -> list[Bit]:
    """Drives `output`. Returns the nets that it follows while the flag is high."""
    inner = [adder.new_net() for _ in output]
    adder.add("$mux", {"WIDTH": len(output)}, A="0" * len(output), B=inner, S=[flag], Y=output)
    return inner
