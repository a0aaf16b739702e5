"""Several streams that lie side by side in each of their ports, as in `m_axis_tvalid[3:0]`."""

from dataclasses import replace

from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.interface import MAX_STREAMS
from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names
from dfe.kernel.ports.matching import rest_of, stem_of


def adapt(wrapper: KernelWrapper) -> None:
    """Splits each such port, so that stream 0 has its lowest bits."""
    for valid in wrapper.unsettled():
        if 1 < valid.width <= MAX_STREAMS and valid in wrapper.ports and (ports := _ports_of(wrapper, valid)):
            for port in ports:
                width = port.width // valid.width
                parts = [
                    wrapper.expose(replace(port, name=names.numbered(port.name, n), width=width), before=port)
                    for n in range(valid.width)
                ]
                sides = [wrapper.hide(port), wrapper.joined(parts)]
                wrapper.assign(*(sides if port.is_input else reversed(sides)))


def _ports_of(wrapper: KernelWrapper, valid: KernelPort) -> list[KernelPort]:
    """None unless AXI's names, or the ports' declarations, show that the data is repeated too."""
    if not (stem := stem_of(valid, names.ROLES)):
        return []
    by_role: dict[str, list[KernelPort]] = {}
    for port in wrapper.unsettled():
        if (rest := rest_of(port, stem)) is not None:
            role = names.ROLES.get(word := "_".join(rest), "data")
            is_related = role != "data" or word in names.DATA or port.name in wrapper.pins.repeated
            if is_related and port.is_input == (valid.is_input != (role == "ready")):
                by_role.setdefault(role, []).append(port)
    ports = [port for found in by_role.values() for port in found]
    data, is_axi = by_role.get("data", []), "tvalid" in names.words(valid.name)
    is_repeated = is_axi or ("ready" in by_role and all(port.name in wrapper.pins.repeated for port in data))
    return ports if data and is_repeated and not any(port.width % valid.width for port in ports) else []
