"""Checks the inputs that go whole and first: the option `whole`, and `Whole`."""

from collections.abc import Collection, Iterable, Sequence

from dfe.data import InputSource
from dfe.data.source import check_in_step
from dfe.errors import InputError, unknown_name
from dfe.kernel import Kernel


def whole_streams(kernel: Kernel, given: object) -> frozenset[str]:
    """The input streams that the option names."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    known = [stream.name for stream in kernel.interface.inputs]
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise InputError(f"whole: {unknown_name('input stream', str(name), known)}")
    return frozenset(map(str, names))


def check_order(kernel: Kernel, sources: Sequence[InputSource], whole: Collection[str]) -> None:
    """Raises `InputError` unless the kernel can be given the whole inputs together, and then the others."""
    pairs = list(zip(kernel.interface.inputs, sources, strict=True))
    for stream, source in pairs:
        if stream.name in whole and source.values.is_link:
            raise InputError(f"input {stream.name} comes from another kernel, so it cannot be whole")
        if whole and stream.name not in whole and not stream.valid:
            raise InputError(
                f"input {stream.name} of {kernel.name} has no valid, so it cannot wait for a whole input. "
                "Give it one, or feed the inputs together"
            )
    for is_whole in (True, False):
        together = [pair for pair in pairs if (pair[0].name in whole) == is_whole]
        check_in_step(kernel.name, [stream for stream, _ in together], [source for _, source in together])
