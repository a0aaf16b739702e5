"""Sidebands between stages. A reader gets each one that it has a port for."""

from collections.abc import Iterator, Mapping

import numpy as np

from dfe.data.input_sidebands import InputSidebands, SidebandValues
from dfe.errors import InputError, RunError
from dfe.kernel.interface import StreamPorts
from dfe.runtime.endpoints.stream import OutputChannel
from dfe.runtime.sideband_options import GivenSideband


def carried(output: StreamPorts, reader: StreamPorts) -> InputSidebands:
    """The sidebands that both have, whose values are not yet known."""
    unknown = SidebandValues(np.empty((0, 1), np.uint8))
    return InputSidebands({role: unknown for role in output.sidebands if role in reader.sidebands})


def check_given(output: StreamPorts, reader: StreamPorts, given: Mapping[str, GivenSideband]) -> None:
    """The host can set a sideband of a joined input only once, and only if the writer leaves it alone."""
    for role, port in reader.sidebands.items():
        if port.name in given and role in output.sidebands:
            raise InputError(f"{port.name} gets {output.sidebands[role].name} of its writer. Leave it out")
        if port.name in given and len(given[port.name].rows) != 1:
            raise InputError(f"{port.name} is of an input that another stage feeds, so give it one value")


def losses(channel: OutputChannel, reader: StreamPorts) -> Iterator[str]:
    """Warnings for the sidebands that were set and that the reader lacks. Raises if its own is narrower."""
    for role, port in channel.stream.sidebands.items():
        if not channel.was_set(role):
            continue
        if not (own := reader.sidebands.get(role)):
            what = "low for bytes that are kept" if role == "strb" else "set"
            yield f"{port.name} was {what} on some beats, and the next stage has no such port"
        elif own.width < port.width:
            raise RunError(
                f"{port.name} was set, and has {port.width} bits where {own.name} of the next stage has "
                f"{own.width}. Match their parameters"
            )
