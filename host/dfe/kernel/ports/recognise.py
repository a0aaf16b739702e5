"""Gives every port its role: a pure function of the ports and of what the user said about them."""

import json

from dfe.errors import KernelError
from dfe.kernel.interface import KernelInterface, ScalarPort, StreamField, StreamPorts
from dfe.kernel.pins import CoreLogic
from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names, portmap
from dfe.kernel.ports.builder import InterfaceBuilder, StreamBuilder
from dfe.kernel.ports.buses import bus_problem, find_slaves, finished_bus, stray_signal
from dfe.kernel.ports.matching import Vocabulary, field_names, match, name_streams
from dfe.kernel.ports.memories import find_memories
from dfe.kernel.ports.portmap import PortMap
from dfe.kernel.ports.suggest import guess, settle_doubts
from dfe.kernel.ports.validate import NO_STREAM, is_mere_flag, problems
from dfe.kernel.ports.wrapper import refuse_buses
from dfe.kernel.verilog.clocks import difference


def recognise(
    top: str, ports: list[KernelPort], given: PortMap, logic: CoreLogic | None = None
) -> KernelInterface:
    """The interface of these ports. Raises `KernelError`, with a guess, if their roles are in doubt."""
    settled = _settled(ports, given)
    if problem := bus_problem(settled.buses, logic) or (settled.memory and settled.memory.problem):
        raise KernelError(f"{top}: {problem}")
    open_ports = settled.unclaimed(ports)
    refuse_buses(top, ports, settled={port.name for port in ports} - {port.name for port in open_ports})
    builder = read_roles(ports, given)
    _refuse_different_clocks(top, builder)
    if problem := next(problems(ports, builder), None):
        raise KernelError(f"{top}: {problem}.{_advice(ports, given, logic)}")
    if builder.buses and (problem := stray_signal(builder.buses[0], builder.unclaimed(ports))):
        raise KernelError(f"{top}: {problem}")
    plain = {*builder.unclaimed(ports), *builder.scalars}
    return KernelInterface(
        clocks=tuple(builder.clocks),
        resets=tuple(builder.resets),
        inputs=tuple(map(_finish, builder.facing(True))),
        outputs=tuple(map(_finish, builder.facing(False))),
        scalars=tuple(
            ScalarPort(port, int(names.is_high_if_unset(port)))
            for port in ports
            if port in plain and port.is_input
        ),
        results=tuple(port for port in ports if port in plain and not port.is_input),
        sidebands=tuple(builder.sidebands),
        are_clocks_named=builder.named_clocks == builder.clocks,
        bus=finished_bus(top, builder, logic),
        memory=builder.memory,
    )


def no_stream_hint(top: str, ports: list[KernelPort], given: PortMap, logic: CoreLogic | None = None) -> str:
    """The refusal, with a guess at its streams, for a kernel without any that is run as if it had some."""
    return f"{top}: {NO_STREAM}.{_advice(ports, given, logic)}"


def read_roles(
    ports: list[KernelPort], given: PortMap, vocabulary: Vocabulary = names.ROLES
) -> InterfaceBuilder:
    """What `ports=` and the names say, whether or not that could run."""
    builder = _settled(ports, given)
    match(ports, builder, vocabulary)
    loose = builder.unclaimed(ports)
    builder.streams = [stream for stream in builder.streams if not is_mere_flag(stream, loose, builder)]
    name_streams(builder)
    return builder


def _settled(ports: list[KernelPort], given: PortMap) -> InterfaceBuilder:
    """The roles that `ports=` gives, and the memory ports and register buses among the other ports."""
    builder = portmap.to_builder(given, ports)
    builder.memory = find_memories(builder.unclaimed(ports))
    builder.buses = find_slaves(builder.unclaimed(ports))
    return builder


def _refuse_different_clocks(top: str, builder: InterfaceBuilder) -> None:
    if builder.named_clocks != builder.clocks and (why := difference(builder.clocks)):
        listed = json.dumps([port.name for port in builder.clocks])
        raise KernelError(
            f"{top}: {why}, and a kernel gets one clock. Run its logic on the fastest, "
            "with an enable in place of each other clock. If one clock may drive them all, say so: "
            f'ports={{"clock": {listed}}}, or clock = {listed} in a file for --ports'
        )


def _finish(stream: StreamBuilder) -> StreamPorts:
    roles = dict(stream.roles)
    if "strb" in roles and "keep" not in roles:
        roles["keep"] = roles.pop("strb")
    fields = tuple(map(StreamField, field_names(stream), stream.data))
    return StreamPorts(stream.name, stream.is_input, fields, **roles, latency=stream.latency)


def _advice(ports: list[KernelPort], given: PortMap, logic: CoreLogic | None) -> str:
    """The best guess, if there is one that loads."""
    builder = _settled(ports, given)
    guess(ports, builder)
    guessed = portmap.from_builder(builder)
    if not builder.streams:
        listed = ", ".join(f"{names.describe(port)} {port.name}" for port in ports) or "none"
        return f" Say which ports form streams with ports= or --ports. Its ports are: {listed}"
    if any(problems(ports, read_roles(ports, guessed))):
        return " Change its parameters, or wrap it"
    doubts = "".join(f" {doubt}." for doubt in settle_doubts(ports, builder, given, guessed, logic))
    return (
        f"{doubts}\nCheck this guess and pass it to Kernel:\n\n"
        f"{portmap.as_python(guessed)}\n\nor save it in a file for --ports:\n\n{portmap.as_toml(guessed)}"
    )
