"""Synthesizes, places, routes and packs an image, once for each content."""

import contextvars
import json
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass
from pathlib import Path

from dfe.bitstream import tools
from dfe.bitstream.comparison import check_netlist
from dfe.bitstream.families import FAMILIES, packing
from dfe.bitstream.file import BitstreamFile, configuration, labelled
from dfe.bitstream.placement import place_and_route, timeout_s
from dfe.bitstream.report import BuildReport, ResourceUse
from dfe.bitstream.synthesis import synthesize
from dfe.bitstream.workspace import BuildWorkspace
from dfe.digests import cached_folder, code_digest
from dfe.errors import BoardError, InputError
from dfe.image import Image
from dfe.image.target import board_names
from dfe.image.target_clocks import SlowClock
from dfe_emu import cache

_POLL_S = 0.1


@dataclass(frozen=True)
class BuiltBitstream:
    """A finished build: its bitstream and its report."""

    bitstream: BitstreamFile
    report: BuildReport


def build(image: Image, cancelled: threading.Event | None = None) -> BuiltBitstream:
    """Builds an image's bitstream, or finds it in the cache.

    Raises `KernelError` if the design cannot be synthesized, does not fit, or is too slow.
    """
    if not (hardware := image.target.hardware):
        raise InputError(
            f"target {image.target.name} has no bitstream. Choose from: {', '.join(board_names())}"
        )
    family = FAMILIES[hardware.family]
    versions = [tools.find(name).version for name in ("yosys", family.placer)]
    inputs = [image.hash, *versions, code_digest(Path(__file__).parent)]
    folder = cached_folder(
        "bitstreams",
        inputs,
        lambda scratch: _fill(BuildWorkspace(image, hardware, scratch, cancelled)),
        cancelled,
    )
    figures = json.loads((folder / "report.json").read_text())
    figures = {
        name: ResourceUse(*value) if isinstance(value, list) else value for name, value in figures.items()
    }
    return BuiltBitstream(BitstreamFile.at(folder / f"image{family.suffix}"), BuildReport(**figures))


def emulation_of(content: bytes) -> Path | None:
    """The record of the Verilog that a bitstream was made from, if that was on this machine."""
    return cache.find("bitstreams", f"{cache.digest(configuration(content))}.json")


def _fill(work: BuildWorkspace) -> None:
    image, folder, family = work.image, work.folder, FAMILIES[work.hardware.family]
    timeout_s()  # A bad setting is refused before the minutes of synthesis.
    _synthesize_and_compare(work)
    figures, slow_clock = place_and_route(work)
    if slow_clock:
        work.say(f"lowering the clock from {figures.wanted_mhz:g} to {figures.clock_mhz:g} MHz")
    work.say("packing")
    if output := work.run(*packing(work.hardware)):
        raise BoardError(f"{family.packer[0]} failed:\n{output[-1000:]}")
    content = labelled((folder / "packed").read_bytes(), image.hash, image.target)
    (folder / f"image{family.suffix}").write_bytes(content)
    (folder / "report.json").write_text(json.dumps(asdict(figures)))
    emulation = _emulation(work, slow_clock)
    (folder / f"{cache.digest(configuration(content))}.json").write_text(json.dumps(emulation))
    for path in [
        *folder.glob("*.sv"),
        *folder.glob("kernel?.json"),
        folder / "layout.txt",
        folder / "packed",
    ]:
        path.unlink()


def _emulation(work: BuildWorkspace, slow_clock: SlowClock | None) -> dict[str, object]:
    """What a virtual board runs in place of the bitstream."""
    image = work.image
    key, clock_hz, files = image.hash, float(work.hardware.clock_hz), image.emulated_files()
    if slow_clock:
        setting = f"`define DFE_SYMBOL_CYCLES {slow_clock.symbol_cycles}\n"
        setting += f"`define DFE_CYCLE_PS {round(1e12 / slow_clock.hz)}\n"
        key, clock_hz, files = cache.digest(key, setting), slow_clock.hz, {"dfe_slowed.sv": setting} | files
    return {
        "hash": key,
        "label": image.label,
        "edges": image.edges,
        "port": work.hardware.port.name,
        "clock_hz": clock_hz,
        "files": files,
    }


def _synthesize_and_compare(work: BuildWorkspace) -> None:
    """Side by side, since Yosys uses one core."""
    with ThreadPoolExecutor(1) as pool:
        stop = threading.Event()
        comparisons = [
            pool.submit(contextvars.copy_context().run, check_netlist, kernel, stop)
            for kernel in dict.fromkeys(work.image.kernels)
        ]
        try:
            synthesize(work)
            while wait(comparisons, _POLL_S).not_done:
                if work.cancelled and work.cancelled.is_set():
                    raise BoardError("the build was cancelled")
        finally:
            stop.set()
    for comparison in comparisons:
        comparison.result()
