"""Offers a core's ports to the adapter of each style in turn, and reads the roles of those that are left."""

from collections.abc import Mapping
from dataclasses import replace

from dfe.kernel.adapters import (
    enables,
    free_running,
    handshakes,
    hls,
    locallink,
    packed,
    polarity,
    start_done,
)
from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.interface import KernelInterface, StreamPorts
from dfe.kernel.pins import CoreLogic, CorePins
from dfe.kernel.ports.portmap import PortMap
from dfe.kernel.ports.recognise import recognise


def adapt(
    top: str,
    pins: CorePins,
    given: PortMap,
    logic: CoreLogic,
    *,
    is_fed: bool = False,
    waits_for_bus: bool = False,
) -> tuple[KernelWrapper, KernelInterface]:
    """A core's wrapper, which may not be needed, and the roles of that one's ports.

    One that `waits_for_bus` stays in reset until its registers are written.
    """
    call = {key: value for key, value in given.items() if start_done.is_setting(key, value)}
    own_streams = [name for name, entry in given.items() if isinstance(entry, Mapping)]
    wrapper = KernelWrapper(
        top, pins, {key: given[key] for key in given if key not in call}, logic, is_fed=is_fed
    )
    polarity.invert_given(wrapper)
    if waits_for_bus:
        hls.hold_until_configured(wrapper)
    locallink.name_streams(wrapper)
    polarity.invert_given(wrapper)
    enables.adapt_given(wrapper)
    packed.adapt(wrapper)
    hls.adapt_fifos(wrapper)
    hls.adapt_rows(wrapper)
    hls.adapt_block(wrapper)
    handshakes.name_headers(wrapper)
    handshakes.name_enable_and_ready(wrapper)
    start_done.adapt(wrapper, dict(call))
    handshakes.name_handshakes(wrapper)
    handshakes.name_unmarked_data(wrapper)
    enables.adapt(wrapper)
    free_running.adapt(wrapper)
    polarity.name_other_readies(wrapper, frozenset(own_streams))
    polarity.invert_given(wrapper)
    polarity.refuse_unheeded_flags(wrapper, frozenset(own_streams))
    polarity.hold_back_valids(wrapper)

    found = recognise(top, wrapper.ports, wrapper.given, logic)
    places = {port: place for place, port in enumerate(wrapper.ports)}

    def order(stream: StreamPorts) -> int:
        """The user's streams come first, and the others as their ports do."""
        if stream.name in own_streams:
            return own_streams.index(stream.name) - len(own_streams)
        return min(places[port] for port in stream.ports)

    drained = wrapper.drained_flags
    inputs = (replace(stream, drained=drained.get(stream.fields[0].port)) for stream in found.inputs)
    scalars = (
        scalar for scalar in found.scalars if scalar.port not in (*drained.values(), wrapper.configured)
    )
    for stream in found.inputs:
        if len(stream.fields) > 1 and stream.name not in wrapper.given:
            wrapper.arguments += [field.port.name for field in stream.fields]
    flags = [*(fault.port for fault in wrapper.faults), wrapper.idle]
    return wrapper, replace(
        found,
        inputs=tuple(sorted(inputs, key=order)),
        outputs=tuple(sorted(found.outputs, key=order)),
        scalars=tuple(replace(one, default=pins.defaults.get(one.port.name, one.default)) for one in scalars),
        results=tuple(port for port in found.results if port not in flags),
        bus=found.bus and replace(found.bus, configured=wrapper.configured),
        faults=tuple(wrapper.faults),
        until=wrapper.until,
        until_delay=wrapper.until_delay,
        idle=wrapper.idle,
        notes=tuple(wrapper.notes),
    )
