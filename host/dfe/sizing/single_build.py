"""`dfe.build`: a kernel's area, and its bitstream and clock."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from dfe import bitstream, notebook
from dfe.bitstream import BuildReport
from dfe.bitstream.area import kernel_area
from dfe.errors import InputError, unknown_name
from dfe.image import Image, Target, find_target
from dfe.image.target import board_names
from dfe.runtime.option_types import documented
from dfe.runtime.options import KernelOptions
from dfe.runtime.preparation import KernelLike, as_kernel


@dataclass(frozen=True)
class Build:
    """A kernel's size and speed on one target. The area is that of the kernel alone, without the shell."""

    kernel: str
    target: str
    luts: int
    flip_flops: int
    ram: int
    """Block RAM, in kbit."""
    multipliers: int
    mhz: float | None = None
    """The fastest clock at which the kernel and the shell meet timing. None unless it was placed."""
    path: Path | None = None
    """The bitstream, which is in the cache. None unless it was placed."""
    total: BuildReport | None = field(default=None, repr=False)
    """The whole image as it was placed: `luts`, `ram_kbit` and `multipliers`, each `used` of `available`."""

    def _repr_html_(self) -> str:
        total = self.total
        uses = (total.luts, None, total.ram_kbit, total.multipliers) if total else (None,) * 4
        own = self.luts, self.flip_flops, self.ram, self.multipliers
        names = "LUTs", "flip-flops", "RAM, kbit", "multipliers"
        rows = [[name, n, *(use or ("", ""))] for name, n, use in zip(names, own, uses, strict=True)]
        caption = f"{self.kernel} on {self.target}" + (f", up to {self.mhz:g} MHz" if self.mhz else "")
        return notebook.table(caption, ["", "kernel", "with the shell", "of"], rows)


def board_target(name: str, *, place: bool) -> Target:
    """The target of that name, if a kernel can be built for it."""
    target = find_target(name)
    if not target.hardware:
        raise InputError(f"target {target.name} is no real part. Choose from: {', '.join(board_names())}")
    if place and target.is_pcie:
        raise InputError(
            f"only Vivado can place for {target.name}. For the area alone, pass place=False (--no-place)"
        )
    return target


@documented(KernelOptions)
def build(
    kernel: KernelLike, /, *, target: str, place: bool = True, **options: Unpack[KernelOptions]
) -> Build:
    """Synthesizes a kernel for a board, and places and routes it in the shell.

    Args:
        kernel: As for `run`.
        target: The kind of board, such as `"ulx3s-25f"`, or the path of a target's file.
        place: If false, it stops after synthesis, which takes seconds. There is then no clock or bitstream.

    Raises:
        KernelError: If the kernel cannot be synthesized or, when it is placed, does not fit.
    """
    for name in options.keys() - KernelOptions.__annotations__.keys():
        raise InputError(unknown_name("option", name, KernelOptions.__annotations__))
    found, made = board_target(target, place=place), as_kernel(kernel, options)
    assert found.hardware
    area = kernel_area(made, found.hardware)
    if not place:
        return Build(made.name, found.name, *area)
    built = bitstream.build(Image(found, (made,)))
    return Build(made.name, found.name, *area, built.report.mhz, built.bitstream.path, built.report)
