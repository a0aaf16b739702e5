"""A target's TOML file."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from dfe.errors import InputError
from dfe.image.target import BOARDS, Connection, Hardware, Target, target_path
from dfe.kernel.text import read_text
from dfe.tables import Table, read_document, validated

MAX_LIKENESS = 8
BAUD_TOLERANCE = 0.02
PACKET_WORDS = 64

_WORD = r"^\w[\w-]*$"
_Words = Literal[256, 512, 1024, 2048, 4096, 8192]


class _Resources(Table):
    luts: int = Field(gt=0)
    ram: int = Field(gt=0)
    multipliers: int = Field(ge=0)


class _Target(Table):
    family: Literal["ecp5", "ice40"] = Field(description='"ecp5" or "ice40"')
    device: str = Field(pattern=_WORD, description='nextpnr\'s name for the part, such as "25k" or "up5k"')
    package: str = Field(pattern=_WORD, description='nextpnr\'s name for the package, such as "CABGA381"')
    speed: int | None = Field(None, ge=6, le=8, description="an ECP5's speed grade: 6, 7 or 8")
    idcode: int | None = Field(None, ge=0, lt=1 << 32, description="a JTAG code such as 0x41111043")
    resources: _Resources = Field(description="a table such as { luts = 5280, ram = 120, multipliers = 8 }")
    top: list[str] = Field(min_length=1, description="a list of Verilog files")
    pins: str = Field(description="the name of an .lpf or .pcf file")
    clock_mhz: float = Field(ge=1, le=1000, description="a number from 1 to 1000")
    baud: int = Field(ge=9600, description="a whole number from 9600")
    edge_baud: int = Field(ge=9600, description="a whole number from 9600")
    window_words: _Words = Field(description="a power of two from 256 to 8192")
    link_words: _Words = Field(description="a power of two from 256 to 8192")
    stalls: bool = Field(False, description="true or false")
    usb: str = Field(pattern=r"^[0-9a-fA-F]{4}:[0-9a-fA-F]{4}$", description='USB ids such as "0403:6015"')
    usb_interface: int = Field(0, ge=0, le=255, description="the number of the bridge's UART interface")
    usb_delay: float = Field(0.016, ge=0, le=1, description="a number of seconds from 0 to 1")
    loader: list[str] = Field(description='arguments of openFPGALoader, such as ["-b", "ulx3s"]')
    flash: list[str] = Field(["-f"], description="further arguments that write the flash")
    choose_by: Literal["serial", "bus", "nothing"] = Field(description='"serial", "bus" or "nothing"')
    reload: float = Field(ge=0, le=3600, description="a number of seconds from 0 to 3600")


def read_target(path: Path) -> Target:
    given = validated(str(path), _Target, _keys(path))
    clock_hz = round(given.clock_mhz * 1e6)
    for name, baud in (("baud", given.baud), ("edge_baud", given.edge_baud)):
        cycles = clock_hz / baud
        if round(cycles) < 4 or abs(round(cycles) / cycles - 1) > BAUD_TOLERANCE:
            raise InputError(
                f"{path}: at {given.clock_mhz:g} MHz a bit of {name} {baud:,} lasts {cycles:.2f} cycles. "
                f"Choose a rate that makes it a whole number from 4, within {BAUD_TOLERANCE:.0%}"
            )
    loader, flash = tuple(given.loader), tuple(given.flash)
    hardware = Hardware(
        **given.model_dump(include={"family", "device", "package", "speed", "idcode"}),
        **given.model_dump(include={"baud", "edge_baud", "link_words"}),
        luts=given.resources.luts,
        ram_kbit=given.resources.ram,
        multipliers=given.resources.multipliers,
        top=tuple(read_text(Path(name)) for name in given.top),
        pins=read_text(Path(given.pins)),
        clock_hz=clock_hz,
        connection=Connection(
            given.usb.lower(), given.usb_interface, given.usb_delay, loader, flash, given.choose_by
        ),
    )
    fifo_bits = 32 * given.window_words
    target = Target(
        path.stem, clock_hz, given.reload, PACKET_WORDS, given.window_words, fifo_bits, given.stalls
    )
    return replace(target, hardware=hardware, file=None if path.parent == BOARDS else path)


def _keys(path: Path, depth: int = 0) -> dict[str, Any]:
    """With those of the target that it is `like`. A file is beside it, or else one of OpenDFE's own."""
    if depth > MAX_LIKENESS:
        raise InputError(f"{path}: like goes in a circle, or through more than {MAX_LIKENESS} files")

    def found(name: object) -> object:
        if not isinstance(name, str):
            return name
        return str(
            next((f / name for f in (path.parent, BOARDS) if (f / name).is_file()), path.parent / name)
        )

    keys = read_document(path)
    for key in {"top", "pins"} & keys.keys():
        keys[key] = list(map(found, keys[key])) if isinstance(keys[key], list) else found(keys[key])
    like = keys.pop("like", None)
    return keys if like is None else _keys(target_path(str(like), path.parent), depth + 1) | keys
