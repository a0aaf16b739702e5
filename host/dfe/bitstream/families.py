"""What differs between the families of FPGA."""

from dataclasses import dataclass

from dfe.image.target import Hardware


@dataclass(frozen=True)
class Family:
    synthesis: str
    pins: str
    """The kind of its pin file, and nextpnr's flag for that."""
    layout_flag: str
    packer: tuple[str, ...]
    suffix: str
    lut: str
    ram: str
    ram_kbit: int
    multiplier: str


FAMILIES = {
    "ecp5": Family(
        # Wide LUTs would cost more of the part, for little speed.
        synthesis="synth_ecp5 -nowidelut",
        pins="lpf",
        layout_flag="--textcfg",
        packer=("ecppack", "--compress"),
        suffix=".bit",
        lut="TRELLIS_COMB",
        ram="DP16KD",
        ram_kbit=18,
        multiplier="MULT18X18D",
    ),
    "ice40": Family(
        synthesis="synth_ice40",
        pins="pcf",
        layout_flag="--asc",
        packer=("icepack",),
        suffix=".bin",
        lut="ICESTORM_LC",
        ram="ICESTORM_RAM",
        ram_kbit=4,
        multiplier="ICESTORM_DSP",
    ),
}


def synthesis(hardware: Hardware) -> str:
    has_dsp = hardware.family == "ice40" and hardware.multipliers > 0
    return FAMILIES[hardware.family].synthesis + " -dsp" * has_dsp


def part_flags(hardware: Hardware) -> list[str]:
    speed = ["--speed", str(hardware.speed)] if hardware.speed and hardware.family == "ecp5" else []
    return [f"--{hardware.device}", "--package", hardware.package, *speed]
