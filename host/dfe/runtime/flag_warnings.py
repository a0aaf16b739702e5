"""Warnings about what a kernel has said beside its data: a sideband that was set, or a pulse on an error."""

from collections.abc import Iterator, Mapping

from dfe.kernel.interface import KernelInterface, KernelPort
from dfe.kernel.ports import names
from dfe.runtime.endpoints.stream import OutputChannel
from dfe.runtime.request import RunRequest

_ERRORS = """err error errors errored bad fault fail failed failure invalid illegal violation mismatch corrupt
corrupted overflow overflowed ovf underflow unf overrun underrun drop dropped lost loss abort aborted timeout
truncated collision oversize undersize oversized runt malformed exception alarm"""
_ERROR_WORDS = frozenset(_ERRORS.split())
_NEGATIONS = {"n", "no", "not", "free"}


def sideband_warning(role: str, port: KernelPort) -> str:
    """The same for every run and chunk."""
    what = "low for bytes that are kept, and so in the data," if role == "strb" else "set"
    return f"{port.name} was {what} on some beats. result.sidebands, or --json, has it for each"


def possible_warnings(interface: KernelInterface) -> list[str]:
    """Those that only a run's own session can give, which a job takes over from its chunks."""
    found = [sideband_warning(*item) for stream in interface.outputs for item in stream.sidebands.items()]
    return found + [restless_warning(port.name) for port in interface.pulsed]


def sideband_warnings(request: RunRequest, channel: OutputChannel) -> Iterator[str]:
    """A bit that the caller has set on an input is no surprise on an output."""
    if not (log := channel.sidebands):
        return
    for role, port in channel.stream.sidebands.items():
        expected = int(role == "user" and request.sof)
        for stream in request.kernel.interface.inputs:
            if (own := stream.sidebands.get(role)) and role != "strb" and own.name in request.sidebands:
                expected |= request.sidebands[own.name].bits_set
        if log.seen(role) & ~expected:
            yield sideband_warning(role, port)


def restless_warning(name: str) -> str:
    """For a one-bit result whose pulses a real board cannot count as of the run's end."""
    return f"{name} went on pulsing after the run, so this board has no count of its pulses"


def is_error_flag(name: str) -> bool:
    """Whether a one-bit result is named as if 1 meant trouble."""
    words = {word.rstrip("0123456789") for word in names.words(name)}
    is_error = words & _ERROR_WORDS or any(word.endswith(("err", "error")) for word in words)
    return bool(is_error) and not words & _NEGATIONS


def pulse_warnings(pulses: Mapping[str, int]) -> Iterator[str]:
    """For each one-bit result that is named like an error, and was high."""
    for name, cycles in pulses.items():
        if cycles and is_error_flag(name):
            yield f"{name} was high in {cycles:,} cycle{'s' * (cycles != 1)}"
