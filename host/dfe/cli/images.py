"""`dfe build`, `dfe flash` and `dfe emulate`: the commands that take a whole image."""

import functools
import json
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dfe.cli import flags
from dfe.cli.option_flags import Command
from dfe.errors import InputError

if TYPE_CHECKING:
    from dfe.bitstream import BuildReport
    from dfe.bitstream.vivado import SizeEstimate
    from dfe.image import Image, Target

_BITSTREAMS = (".bit", ".bin", ".fs")


def _image_flags(command: Command) -> Command:
    """The command gets `image`, a function from a target to the image, if any kernel or unit is named."""

    @flags.kernels
    @click.option("--edges", is_flag=True, help="Add the links to neighbours, as a ring does.")
    @click.option(
        "--collective", type=click.Choice(["int", "float"]), help="Add edges and the collective unit."
    )
    @click.option("--memory", is_flag=True, help="Add the board's memory, as a run with buffers does.")
    @functools.wraps(command)
    def making(
        sources: Sequence[str], read: Any, edges: bool, collective: Any, memory: bool, **given: Any
    ) -> Any:
        def image(target: "Target") -> "Image":
            from dfe.image import Image

            has_edges = edges or bool(collective)
            return Image(target, read(sources), edges=has_edges, collective=collective, memory=memory)

        return command(sources=sources, image=image if sources or collective else None, **given)

    return making


@click.command()
@_image_flags
@click.option("--target", metavar="NAME", required=True, help="The kind of board, or your own .toml.")
@click.option("-o", "--output", metavar="FILE", type=flags.PATH, help="Copy the bitstream, or project, here.")
@click.option("--no-place", is_flag=True, help="Give only the area of each kernel, which takes seconds.")
@flags.as_json
def build(
    sources: Sequence[str], image: Any, target: str, output: Path | None, no_place: bool, as_json: bool
) -> None:
    """Make a bitstream, and report its size and clock. It has a slot for each KERNEL."""
    from dfe.bitstream import build
    from dfe.image import find_target
    from dfe.sizing.single_build import board_target

    if not image:
        raise InputError("name 1 to 4 kernels to build")
    made = image(board_target(target, place=False) if no_place else find_target(target))
    if no_place:
        if output:
            raise InputError("--no-place makes no bitstream. Leave out -o")
        if as_json:
            print(json.dumps({"kernels": made.label, "target": made.target.name, "alone": _areas(made)}))
        else:
            _print_areas(made)
        return
    if made.target.is_pcie:
        _write_project(made, output, as_json)
        return
    if output and (output.is_dir() or not output.absolute().parent.is_dir()):
        raise InputError(f"cannot write {output}. Name a file in a folder that exists")
    if output and any(output.resolve() in kernel.spec.sources for kernel in made.kernels):
        raise InputError(f"-o {output} would overwrite a kernel's source. Name another file")
    built = build(made)
    if output:
        shutil.copyfile(built.bitstream.path, output)
    _report(made, built.report, output or built.bitstream.path, as_json)


def _write_project(image: "Image", output: Path | None, as_json: bool) -> None:
    """For a target whose bitstream needs Vivado."""
    from dfe.bitstream import vivado

    if output:
        vivado.copy_project(image, output)
    folder, size = output or vivado.project(image), vivado.estimate(image)
    if as_json:
        _print_json(image, size, folder=folder)
        return
    print(f"{image.label} for {image.target.name}, as a project for Vivado: {folder}")
    _print_size(size)
    _print_areas(image)
    print("That is Yosys's estimate, without the vendor's PCIe core. To build it, and load it by JTAG:")
    for command in (vivado.build_command(folder), vivado.load_command(image.target, folder)):
        print(f"  {shlex.join(command)}")


def _areas(image: "Image") -> list[dict[str, Any]]:
    """Of each kernel without the shell."""
    from dfe.bitstream.area import kernel_area

    hardware = image.target.hardware
    assert hardware
    return [{"kernel": one.name, **kernel_area(one, hardware)._asdict()} for one in image.kernels]


def _print_areas(image: "Image") -> None:
    for area in _areas(image):
        text = "{kernel} alone: {luts:,} LUTs, {flip_flops:,} flip-flops, "
        text += "{ram:,} kbit of RAM, {multipliers:,} multipliers"
        print(text.format(**area))


def _print_json(image: "Image", report: "BuildReport | SizeEstimate", **place: Path) -> None:
    names = {"kernels": image.label, "target": image.target.name, "hash": image.hash}
    figures = {k: v._asdict() if hasattr(v, "_asdict") else v for k, v in vars(report).items()}
    print(json.dumps(names | place | figures | {"alone": _areas(image)}, default=str))


def _print_size(size: "BuildReport | SizeEstimate") -> None:
    for name, use in (("LUTs", size.luts), ("RAM, kbit", size.ram_kbit), ("multipliers", size.multipliers)):
        verdict = ": too many" if use.used > use.available else ""
        print(f"  {name:<12}{use.used:>7,} of {use.available:,}{verdict}")


def _report(image: "Image", report: "BuildReport", path: Path, as_json: bool) -> None:
    if as_json:
        _print_json(image, report, file=path)
        return
    print(f"{image.label} for {image.target.name}: {path}")
    _print_size(report)
    print(f"  {'MHz':<12}{report.mhz:>7} at most; it runs at {report.clock_mhz:g}")
    if report.phy_mhz:
        print(f"  {'MHz, PHY':<12}{report.phy_mhz:>7}; it runs at 125")
    _print_areas(image)
    if report.why_slower:
        print(f"The clock was lowered, which changes no result and no count of cycles.\n{report.why_slower}")


@click.command()
@_image_flags
@click.option("--board", metavar="ADDRESS", help="The board. By default the only one that is plugged in.")
@click.option("--target", metavar="NAME", help="The kind of board. By default the file's.")
@click.option(
    "--flash",
    "to_flash",
    is_flag=True,
    help="Write the flash, so that the board keeps its image without power.",
)
@flags.as_json
def flash(
    sources: Sequence[str], image: Any, board: str | None, target: str | None, to_flash: bool, as_json: bool
) -> None:
    """Load a board, and check that it has the image. Give kernels, or a file from dfe build."""
    import contextlib

    from dfe import bitstream
    from dfe.image import find_target
    from dfe.transport import open_transport
    from dfe.transport.serial import SerialTransport
    from dfe.transport.udp import UdpTransport

    if not image:
        raise InputError("name a bitstream, or 1 to 4 kernels")
    if (board or "").lower().startswith("pcie:") or (target and find_target(target).is_pcie):
        raise InputError("OpenDFE does not load PCIe boards. `dfe build` gives the commands that do")
    is_file = len(sources) == 1 and Path(sources[0]).suffix.lower() in _BITSTREAMS
    file = bitstream.BitstreamFile.at(Path(sources[0])) if is_file else None
    if board is None:
        board, target = _only_board(target or (file.target if file else None))
    elif file and "target=" not in board.lower():
        target = target or file.target
    with contextlib.closing(open_transport(board, target)) as transport:
        if not isinstance(transport, SerialTransport | UdpTransport):
            raise InputError(f"{board} cannot be loaded by this command. Give a serial:// or udp:// address")
        transport.open_session()
        made: Any = None if file else image(transport.target)
        label = made.label if made else sources[0]
        if not file:
            # A board that cannot be loaded is refused before the minutes of a build.
            transport.loader_choice(label)
            file = bitstream.build(made).bitstream
        transport.flash(file, label, to_flash=to_flash)
    if as_json:
        print(json.dumps({"board": board, "hash": file.image_hash, "seconds": transport.load_s}))
    else:
        print(f"{board} has {label} ({file.image_hash[:8]}), after {transport.load_s:.1f} s", file=sys.stderr)


def _only_board(target: str | None) -> tuple[str, str | None]:
    from dfe.transport.detection import detect_boards

    found = [seen for seen in detect_boards() if target is None or target.lower() in seen.targets]
    if len(found) != 1:
        kind = f"{target} board" if target else "board"
        raise InputError(
            f"{len(found) or 'no'} {kind}s are plugged in. Name one with --board; see `dfe boards`"
        )
    return found[0].address, target or (found[0].targets[0] if len(found[0].targets) == 1 else None)


@click.command()
@_image_flags
@click.option("--target", metavar="NAME", required=True, help="The kind of board, or your own .toml.")
@click.option(
    "--boards", metavar="N", type=click.IntRange(1, 16), help="The number of boards. They form a chain."
)
@click.option(
    "--tap", "taps", metavar="NAME", multiple=True, help="Put an Ethernet board behind this TAP device."
)
@click.option(
    "--ip",
    metavar="ADDRESS",
    help="With --tap, the IP address of the first board. The others get the next addresses.",
)
def emulate(
    sources: Sequence[str], image: Any, target: str, boards: int | None, taps: Sequence[str], ip: str | None
) -> None:
    """Serve virtual boards behind ptys or sockets. Prints the address of each, and runs until Ctrl-C.

    They start with a slot for each KERNEL. An ECP5 or Gowin has a JTAG port, so it can be loaded later.
    """
    import re
    import threading

    from dfe.image import find_target
    from dfe.image.host_port import EthernetPort
    from dfe.transport.address import board_ip
    from dfe.transport.emulated import EmulatedTransport, design_of
    from dfe.transport.virtual import serve, virtual_boards

    found = find_target(target)
    if not found.hardware:
        raise InputError(f"target {found.name} has no pins to serve. Name a real board, such as ulx3s-85f")
    if found.is_pcie:
        raise InputError(f"a PCIe board cannot be served. Use the address emu:{target}")
    if not image and not found.hardware.idcode:
        raise InputError(f"a virtual {found.name} cannot be loaded later. Name its kernels")
    if (taps and not isinstance(found.hardware.port, EthernetPort)) or (ip and not taps):
        raise InputError(
            "--tap is for a target with Ethernet, such as colorlight-5a-75b, and --ip goes with it"
        )
    if taps and (boards not in (None, len(taps)) or len(set(taps)) < len(taps)):
        raise InputError("give --tap once for each board, each time with another name")
    if not all(re.fullmatch(r"[\w.-]{1,15}", name, re.ASCII) for name in taps):
        raise InputError("the name of a TAP device is up to 15 letters and digits, such as dfe0")
    first_ip = board_ip(ip) if ip else None
    if made := image and image(found):
        EmulatedTransport(found).build(made)
    with virtual_boards(
        found, design_of(made) if made else None, boards or len(taps) or 1, taps, first_ip
    ) as chain:
        print("\n".join(board.address for board in chain), flush=True)
        serve(chain, threading.Event())
