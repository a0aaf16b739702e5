"""Lints every module in `hdl/`, and generated images. `python -m tests.hdl.lint` exits 1 on any warning."""

import itertools
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from dfe.image import Image, find_target
from dfe.image.image import shell_sources
from dfe.kernel import Kernel
from dfe.library import LIBRARY
from dfe.resources import HDL
from tests.hdl.simulate import verilator_complaints
from tests.support.images import small_image, write_files


def warnings(top, sources):
    return verilator_complaints("--lint-only", "-Wall", "--top-module", top, *sources)


def module_warnings():
    """Each module as a top, with its default parameters."""
    shell = shell_sources()
    sources = shell + sorted([*HDL.glob("kernels/*.sv"), *HDL.glob("graph/*.sv"), *HDL.glob("adapters/*.sv")])
    for path in sources:
        if f"module {path.stem}" in path.read_text():
            yield path.name, warnings(path.stem, sources)


def images():
    kernels = [Kernel(name) for name in LIBRARY]
    yield from (small_image(kernel) for kernel in kernels)
    for start in range(0, len(kernels), 4):
        yield Image(find_target("emu"), tuple((kernels * 2)[start : start + 4]), monitors=True)
    yield small_image(Kernel(HDL.with_name("examples") / "axil_gain.sv"))
    ports = HDL.with_name("examples") / "reverse.sv", HDL.with_name("examples") / "tally.sv"
    yield Image(find_target("emu"), tuple(map(Kernel, ports)))
    yield replace(small_image(kernels[0]), edges=True)
    yield Image(find_target("emu"), tuple(kernels[:2]), edges=True, collective="int", memory=True)
    yield replace(small_image(kernels[0]), kernels=(), edges=True, collective="int")
    yield Image(find_target("emu"), tuple(kernels[:4]), edges=True, collective="float")
    for name, edges in itertools.product(
        ("ulx3s-85f", "colorlight-i5", "icebreaker", "tang-nano-9k", "colorlight-5a-75b"), (False, True)
    ):
        yield Image(find_target(name), (kernels[0],), edges=edges)
    for name in (
        "ulx3s-85f",
        "colorlight-i5",
        "colorlight-i9-eth",
        "colorlight-5a-75b",
        "icebreaker",
        "tang-nano-20k",
    ):
        yield Image(find_target(name), (kernels[0],), memory=True)
    yield Image(find_target("acorn"), (kernels[0],))


def image_warnings():
    for image in images():
        with tempfile.TemporaryDirectory(prefix="dfe-lint-") as folder:
            yield (
                f"the image of {image.label}",
                warnings(image.top, write_files(image.emulated_files(), Path(folder))),
            )


def main():
    findings = [f"In {where}:\n{text}" for where, text in (*module_warnings(), *image_warnings()) if text]
    sys.exit("\n".join(findings) or None)


if __name__ == "__main__":
    main()
