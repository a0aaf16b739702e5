"""What the block protocols share: a core that is called once for each element of its input."""

from collections.abc import Sequence

from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.port import KernelPort
from dfe.resources import HDL


def stream_name(data: Sequence[KernelPort]) -> str:
    """That of the one port, or else the direction."""
    return data[0].name if len(data) == 1 else "in" if data[0].is_input else "out"


def held(
    wrapper: KernelWrapper, inner: str, outer: str, width: int, valid: str, taken: str
) -> tuple[str, str]:
    """Passes `outer` to `inner`, and holds it until it is `taken`. Returns the ready, and the held valid."""
    ready, offered = wrapper.signal("is_empty"), wrapper.signal("is_offered")
    wrapper.instance(
        HDL / "adapters/dfe_bypass_buffer.sv",
        {"WIDTH": width},
        s_axis_tdata=outer,
        s_axis_tvalid=valid,
        s_axis_tready=ready,
        m_axis_tdata=inner,
        m_axis_tvalid=offered,
        m_axis_tready=taken,
    )
    return ready, offered


def hold(wrapper: KernelWrapper, target: str, source: str, width: int, load: str) -> None:
    """Passes `source` to `target` in each cycle of `load`, and holds it until the next."""
    module = HDL / "adapters/dfe_hold_register.sv"
    wrapper.instance(module, {"WIDTH": width}, load=load, data_in=source, data_out=target)


def take_arguments(wrapper: KernelWrapper, arguments: Sequence[KernelPort], taken: str) -> str:
    """Makes the arguments a stream, and holds each beat until it is `taken`. Returns whether one is held."""
    valid, ready = wrapper.stream(stream_name(arguments), arguments, "valid", "ready")
    inner, outer = wrapper.intercept(arguments)
    is_empty, offered = held(wrapper, inner, outer, sum(port.width for port in arguments), valid, taken)
    wrapper.assign(ready, is_empty)
    return offered


def give_results(wrapper: KernelWrapper, results: Sequence[KernelPort], returns: str, last: str = "") -> None:
    """Makes the results a stream, with a beat at the end of each call."""
    if results:
        wires = wrapper.stream(stream_name(results), results, "valid", *["last"] * bool(last))
        for wire, value in zip(wires, (returns, last), strict=False):
            wrapper.assign(wire, value)


def call_once(wrapper: KernelWrapper, taken: str, returns: str) -> str:
    """For a core with no input. Returns the request for its one call, whose return ends the run."""
    done = wrapper.expose(KernelPort("returned", False, 1))
    wrapper.assign(wrapper.wire(done), f"{returns} || {wrapper.latch('has_returned', returns)}")
    wrapper.until = done.name
    request = f"!{wrapper.latch('was_called', taken)} && !({wrapper.reset})"
    if wrapper.roles().buses:
        # Its registers may hold the call's arguments.
        request += f" && {wrapper.is_configured()}"
    return request
