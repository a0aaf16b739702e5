"""Images that hold several of a graph's kernels, so its tasks take turns on a board with no reload."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from dfe.image import Image, Target
from dfe.kernel import Kernel
from dfe_emu.cache import digest

_OPEN_IMAGES = 8
"""Only the latest so many are searched for room."""


@dataclass(frozen=True)
class SharedImage:
    """The kernels in the slots of one board, or of some neighbours."""

    kernels: tuple[Kernel, ...]
    slots: int
    """Of each board."""
    has_memory: bool = False
    """Whether it has the memory unit for results, and not just for a kernel's memory ports."""

    @functools.cached_property
    def key(self) -> str:
        """Stands where a lone kernel's digest would, and is that if it has no more."""
        digests = [kernel.digest for kernel in self.kernels]
        if len(digests) == 1 and not self.has_memory:
            return digests[0]
        return digest(f"shared {self.boards > 1 and self.slots} {self.has_memory}", *digests)

    @property
    def boards(self) -> int:
        return -(-len(self.kernels) // self.slots)

    def on_board(self, rank: int, target: Target) -> Image:
        kernels = self.kernels[rank * self.slots :][: self.slots]
        return Image(target, kernels, edges=self.boards > 1, memory=self.has_memory)

    def window_words(self, target: Target) -> int:
        """The least room that an input has."""
        return min(self.on_board(rank, target).window_words for rank in range(self.boards))

    def with_room_for(self, other: "SharedImage") -> "SharedImage":
        """In one order, so that other graphs of these kernels find it built and loaded."""
        kernels = (Counter(self.kernels) | Counter(other.kernels)).elements()
        ordered = tuple(sorted(kernels, key=lambda kernel: kernel.digest))
        return SharedImage(ordered, self.slots, self.has_memory or other.has_memory)


def shared_images(
    needs: Iterable[SharedImage], ready_s: Callable[[str], float], misfits: Collection[str]
) -> dict[SharedImage, SharedImage]:
    """Packs what tasks need into images for one board, where such an image is ready sooner than its parts.

    Args:
        needs: The least image for each task or cluster, in the order of their first use.
        ready_s: What it takes to get the image with some key onto a board.
        misfits: The keys of those that could not be built or loaded.
    """
    images: list[SharedImage] = []
    parts: list[list[SharedImage]] = []
    for need in (need for need in dict.fromkeys(needs) if need.boards == 1):
        grown = {n: images[n].with_room_for(need) for n in range(len(images))[-_OPEN_IMAGES:]}
        fits = [(len(one.kernels) - len(images[n].kernels), n) for n, one in grown.items() if one.boards == 1]
        if fits:
            _, number = min(fits)
            images[number] = grown[number]
            parts[number].append(need)
        else:
            images.append(need)
            parts.append([need])
    return {
        need: image
        for image, own in zip(images, parts, strict=True)
        if ready_s(image.key) < sum(ready_s(need.key) for need in own) and image.key not in misfits
        for need in own
    }
