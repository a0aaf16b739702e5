"""The protocols of Vitis and Vivado HLS: FIFO arguments, rows of results, and block-level control."""

import itertools
import re

from dfe.kernel.adapters import calls
from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.port import KernelPort
from dfe.kernel.ports.builder import StreamBuilder
from dfe.resources import HDL

_FIFO_SUFFIXES = (
    {"data": "_dout", "valid": "_empty_n", "ready": "_read"},
    {"data": "_din", "valid": "_write", "ready": "_full_n"},
)
_ELEMENT = re.compile(r"(.+)_([0-9]+)(_V)?")
"""An element of an array that HLS has partitioned."""
_SIZE = re.compile(r"const_size_(in|out)_[0-9]+(_ap_vld)?")
"""hls4ml's constants, which are no result of a call."""


def adapt_fifos(wrapper: KernelWrapper) -> None:
    """An `ap_fifo` argument is a stream under other names."""
    free = {port.name for port in wrapper.unsettled()}
    for port, suffixes in itertools.product(wrapper.ports, _FIFO_SUFFIXES):
        stem = port.name.removesuffix(suffixes["data"])
        entry = {role: stem + suffix for role, suffix in suffixes.items()}
        if free.issuperset(entry.values()) and port.is_input == (suffixes is _FIFO_SUFFIXES[0]):
            wrapper.given.setdefault(stem, entry)


def adapt_rows(wrapper: KernelWrapper) -> None:
    """The elements of a partitioned array, each with its `ap_vld`, become the fields of one beat."""
    if sizes := [port for port in wrapper.unsettled() if _SIZE.fullmatch(port.name)]:
        wrapper.settle_as_scalars(sizes)
    arrays: dict[str, dict[int, tuple[KernelPort, KernelPort]]] = {}
    for data, valid in _with_valid_alone(wrapper, is_input=False):
        if found := _ELEMENT.fullmatch(data.name):
            arrays.setdefault(found[1], {})[int(found[2])] = data, valid
    for name, elements in arrays.items():
        if len(elements) > 1 and max(elements) == len(elements) - 1:
            _join_row(wrapper, name, [elements[index] for index in sorted(elements)])


def adapt_block(wrapper: KernelWrapper) -> None:
    """`ap_ctrl_hs`, and `ap_ctrl_chain` with its `ap_continue` left high."""
    free = {port.name: port for port in wrapper.unsettled()}
    if not free.keys() >= {"ap_start", "ap_ready", "ap_done"}:
        return
    paired = dict(_with_valid_alone(wrapper, is_input=True))
    roles = wrapper.roles()
    plain = [port for port in roles.unclaimed(wrapper.ports) if not _is_control(port)]
    streams = [stream for stream in roles.facing(True) if "ready" in stream.roles]
    # Beside an input with a handshake, a plain one is a setting.
    arguments = [
        p for p in wrapper.ports if p in paired or (p in plain and p.is_input and not (paired or streams))
    ]
    if not (arguments or streams) and roles.streams:
        return  # A source runs for as long as the caller says.
    wrapper.arguments += [port.name for port in arguments if port not in paired]
    ready, done, start = (
        wrapper.wire(free["ap_ready"]),
        wrapper.wire(free["ap_done"]),
        wrapper.hide(free["ap_start"]),
    )
    taken, returns, is_calling = (
        f"{start} && {ready}",
        wrapper.signal("returns"),
        wrapper.signal("is_calling"),
    )
    wrapper.instance(
        HDL / "adapters/dfe_call_counter.sv",
        {"MAY_END_EARLY": int(bool(streams) or not arguments)},
        ap_start=start,
        ap_ready=ready,
        ap_done=done,
        returns=returns,
        is_calling=is_calling,
    )
    wrapper.settle_as_scalars(
        port for port in free.values() if port.name.endswith("_ap_ack") and port in plain
    )
    if not (arguments or streams):
        wrapper.assign(start, calls.call_once(wrapper, taken, returns))
        return
    if arguments:
        valids = [wrapper.hide(valid) for valid in paired.values()]
        offered = calls.take_arguments(wrapper, arguments, ready)
        for target in (start, *valids):
            wrapper.assign(target, offered)
        is_calling += f" || {offered}"
    results = [
        port
        for port in wrapper.ports
        if port.name == "ap_return"
        or port.name.startswith("ap_return_")
        or (port in plain and arguments and not roles.facing(False))
        if not port.is_input and port not in roles.scalars and not port.name.endswith("_ap_ack")
    ]
    if not arguments:
        requests, midways = zip(
            *(_request(wrapper, stream, taken, is_calling) for stream in streams), strict=True
        )
        wrapper.assign(start, " || ".join(requests))
        # An endless loop is always in the middle of its one call.
        has_end = "1'b1" if results else wrapper.latch("was_called", taken)
        strays = [_stray_output(wrapper, one, taken, returns, is_calling) for one in roles.facing(False)]
        is_calling += f" || ({has_end} && ({' || '.join(midways)}))"
    calls.give_results(wrapper, results, returns)
    problem = "did not finish a call: ap_done has not followed ap_start. It may be waiting for more input"
    wrapper.fault(is_calling, problem, is_at_rest=True)
    if not arguments and any(strays):
        problem = (
            "gave output in a call that did not get all of its input. A core that takes several beats in "
            "each call is started again after the last. To leave out what it gives then, give a count"
        )
        has_strayed = " || ".join(filter(None, strays))
        wrapper.fault(f"{has_end} && {start} && ({has_strayed})", problem, is_at_rest=True)
    wrapper.idle = wrapper.flag("dfe_at_rest", f"!({is_calling} || {start})")


def hold_until_configured(wrapper: KernelWrapper) -> None:
    """`ap_ctrl_none` reads its scalars as soon as its reset ends, so that lasts until they are written."""
    resets = wrapper.roles().resets
    cuts = [(reset, *wrapper.intercept([reset.port])) for reset in resets]
    is_configured = wrapper.is_configured()
    may_run = f"({is_configured} || {wrapper.latch('was_configured', is_configured)})"
    for reset, inner, outer in cuts:
        wrapper.assign(inner, f"{outer} && {may_run}" if reset.active_low else f"{outer} || !{may_run}")


def _with_valid_alone(wrapper: KernelWrapper, *, is_input: bool) -> list[tuple[KernelPort, KernelPort]]:
    """The `ap_vld` arguments, each with its valid."""
    free = {port.name: port for port in wrapper.unsettled()}
    return [
        (port, free[f"{name}_ap_vld"])
        for name, port in free.items()
        if port.is_input == is_input and f"{name}_ap_vld" in free and f"{name}_ap_ack" not in free
    ]


def _is_control(port: KernelPort) -> bool:
    return port.name.startswith("ap_") or port.name in (
        "interrupt",
        "start_full_n",
        "start_out",
        "start_write",
    )


def _request(wrapper: KernelWrapper, stream: StreamBuilder, taken: str, is_calling: str) -> tuple[str, str]:
    """Whether the stream asks for a call, and whether it has given only a part of a call's beats."""
    request, is_midway = wrapper.signal("request"), wrapper.signal("is_midway")
    wrapper.instance(
        HDL / "adapters/dfe_call_request.sv",
        {},
        valid=wrapper.wire(stream.roles["valid"]),
        ready=wrapper.wire(stream.roles["ready"]),
        call_taken=taken,
        is_calling=is_calling,
        request=request,
        is_midway=is_midway,
    )
    return request, is_midway


def _stray_output(
    wrapper: KernelWrapper, stream: StreamBuilder, taken: str, returns: str, is_calling: str
) -> str:
    """Whether an output has given a beat of a call that has not yet taken all of its input."""
    if not (valid := stream.roles.get("valid")):
        return ""
    found, ready = wrapper.signal("has_strayed"), stream.roles.get("ready")
    wrapper.instance(
        HDL / "adapters/dfe_stray_output_detector.sv",
        {"HAS_SLICE": int(valid.name.endswith("_TVALID"))},
        valid=wrapper.wire(valid),
        ready=wrapper.wire(ready) if ready else "1'b1",
        call_taken=taken,
        returns=returns,
        is_calling=is_calling,
        found=found,
    )
    return found


def _join_row(wrapper: KernelWrapper, name: str, elements: list[tuple[KernelPort, KernelPort]]) -> None:
    """An element that comes early waits for the others."""
    (is_whole,) = wrapper.stream(name, [data for data, _ in elements], "valid")
    offers, overruns = [], []
    for data, port in elements:
        valid, (source, target) = wrapper.hide(port), wrapper.intercept([data])
        is_empty, offered = calls.held(wrapper, target, source, data.width, valid, is_whole)
        offers.append(offered)
        overruns.append(f"({valid} && !{is_empty})")
    wrapper.assign(is_whole, " && ".join(offers))
    problem = f"did not give the elements of {name} in whole rows. Make each a stream of its own, in ports="
    wrapper.fault(wrapper.latch("overrun", " || ".join(overruns)), problem, is_at_rest=False)
    wrapper.fault(" || ".join(offers), problem, is_at_rest=True)
