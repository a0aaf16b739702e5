"""What differs between the families of FPGA."""

from dataclasses import dataclass
from pathlib import Path

from dfe.bitstream import gowin
from dfe.image.target import TargetHardware

XILINX = "xc7"
"""The family that Yosys can map for, and that only Vivado can place."""


@dataclass(frozen=True)
class FpgaFamily:
    """The tools, flags and names of cells for one family of FPGA."""

    synthesis: str
    placer: str
    part: tuple[str, ...]
    """The placer's flags for the part and the pin file. Here and in `packer`, braces name a target's keys."""
    pins: str
    """The kind of its pin file."""
    layout_flag: str
    packer: tuple[str, ...]
    """The command that makes `packed` from `layout.txt`."""
    suffix: str
    lut: str
    ram: str
    ram_kbit: int
    multiplier: str
    clock_margin: float = 1.0
    """By how much nextpnr's figure for a clock is divided, before it is reported or judged."""


FAMILIES = {
    "ecp5": FpgaFamily(
        # Wide LUTs would cost more of the part, for little speed.
        synthesis="synth_ecp5 -nowidelut",
        placer="nextpnr-ecp5",
        part=("--{device}", "--package", "{package}", "--lpf", "pins.lpf"),
        pins="lpf",
        layout_flag="--textcfg",
        packer=("ecppack", "--compress", "layout.txt", "packed"),
        suffix=".bit",
        lut="TRELLIS_COMB",
        ram="DP16KD",
        ram_kbit=18,
        multiplier="MULT18X18D",
    ),
    "gowin": FpgaFamily(
        synthesis="synth_gowin -nowidelut",
        placer="nextpnr-himbaechel-gowin",
        part=("--device", "{package}", "--vopt", "family={device}", "--vopt", "cst=pins.cst"),
        pins="cst",
        layout_flag="--write",
        packer=("gowin_pack", "--compress", "--device", "{device}", "--output", "packed", "layout.txt"),
        suffix=".fs",
        lut="LUT4",
        ram="BSRAM",
        ram_kbit=18,
        multiplier="MULT18X18",
        # nextpnr counts no delay for several kinds of wire.
        clock_margin=1.5,
    ),
    "ice40": FpgaFamily(
        synthesis="synth_ice40",
        placer="nextpnr-ice40",
        part=("--{device}", "--package", "{package}", "--pcf", "pins.pcf"),
        pins="pcf",
        layout_flag="--asc",
        packer=("icepack", "layout.txt", "packed"),
        suffix=".bin",
        lut="ICESTORM_LC",
        ram="ICESTORM_RAM",
        ram_kbit=4,
        multiplier="ICESTORM_DSP",
    ),
}


def synthesis(hardware: TargetHardware, folder: Path, top: str) -> str:
    """Yosys's commands; the last still takes `-json`. Writes what they read into `folder`."""
    if hardware.family == XILINX:
        return f"synth_xilinx -family {XILINX} -flatten -noiopad -top {top}"
    command = FAMILIES[hardware.family].synthesis
    if hardware.family == "gowin":
        return f"{gowin.commands(command, hardware, folder, top)} -top {top}"
    return command + " -dsp" * (hardware.family == "ice40" and hardware.multipliers > 0) + f" -top {top}"


def part_flags(hardware: TargetHardware) -> list[str]:
    """nextpnr's flags for a target's part and pin file."""
    speed = ["--speed", str(hardware.speed)] if hardware.speed and hardware.family == "ecp5" else []
    return [*_filled(FAMILIES[hardware.family].part, hardware), *speed]


def packing(hardware: TargetHardware) -> list[str]:
    """The command that packs a target's layout into a bitstream."""
    return _filled(FAMILIES[hardware.family].packer, hardware)


def _filled(words: tuple[str, ...], hardware: TargetHardware) -> list[str]:
    return [word.format(device=hardware.device, package=hardware.package) for word in words]
