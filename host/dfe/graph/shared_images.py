"""Images that hold several of a graph's kernels, so its tasks take turns on a board with no reload."""

import functools
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from dfe.kernel import Kernel
from dfe_emu.cache import digest


@dataclass(frozen=True)
class SharedImage:
    """An image with a slot for each of some kernels."""

    kernels: tuple[Kernel, ...]

    @functools.cached_property
    def key(self) -> str:
        """Stands where a lone kernel's digest would."""
        return digest("shared", *(kernel.digest for kernel in self.kernels))


def shared_images(
    kernels: Iterable[Kernel], slots: int, ready_s: Callable[[str], float], misfits: Collection[str]
) -> dict[Kernel, SharedImage]:
    """Fills images with kernels in the order of their first use, where that is ready sooner than each alone.

    Args:
        kernels: Those of the tasks, parents first.
        ready_s: What it takes to get the image with some key onto a board.
        misfits: The keys of those that could not be built or loaded.
    """
    # Under emulation, a stranger's kernel could read its neighbours' slots.
    own = [kernel for kernel in dict.fromkeys(kernels) if not kernel.spec.sandbox]
    found: dict[Kernel, SharedImage] = {}
    for start in range(0, len(own), max(slots, 1)):
        # In one order, so that other graphs of these kernels find it built and loaded.
        image = SharedImage(tuple(sorted(own[start : start + slots], key=lambda kernel: kernel.digest)))
        is_sooner = ready_s(image.key) < sum(ready_s(kernel.digest) for kernel in image.kernels)
        if is_sooner and len(image.kernels) > 1 and image.key not in misfits:
            found |= dict.fromkeys(image.kernels, image)
    return found
