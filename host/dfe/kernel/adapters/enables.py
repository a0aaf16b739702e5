"""Pipelines that move only on an enable, such as `i_ce`. They are flushed, and their results aligned."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dfe.errors import KernelError
from dfe.kernel.adapters import calls
from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names
from dfe.resources import HDL

_TAGS = {("aux",), ("tag",)}
"""A bit that goes through the pipeline beside each sample."""
_MAX_UNKNOWN_SAMPLES = 16383
"""How many samples a pipeline may hold, if its logic does not show that."""


class _ResultMark(NamedTuple):
    """How the results of a pipeline are told from what comes out between them."""

    latency: int | None
    tag_in: KernelPort | None = None
    tag_out: KernelPort | None = None
    """With no `tag_in`, it marks the first result, and every enable after that gives one."""


def adapt_given(wrapper: KernelWrapper) -> None:
    """For an input that has an `enable` in `ports=`, and the output whose `latency` counts those."""
    streams = wrapper.roles().streams
    if not (sources := [stream for stream in streams if stream.has_enable]):
        return
    source, sinks = sources[0], [stream for stream in streams if stream.latency is not None]
    if (len(sources), len(sinks)) != (1, 1):
        raise KernelError("ports: a pipeline has one input with an enable, and one output with a latency")
    if latency := sinks[0].latency:
        del wrapper.given[source.name], wrapper.given[sinks[0].name]
        _drive(
            wrapper,
            source.roles["valid"],
            {one.name: one.data for one in (source, *sinks)},
            _ResultMark(latency),
        )


def adapt(wrapper: KernelWrapper) -> None:
    """For a core with no stream, whose results are marked, or whose logic shows their latency."""
    free = wrapper.unsettled()
    enables = [port for port in free if names.is_enable(port) and not port.name.startswith("ap_")]
    if wrapper.roles().streams or len(enables) != 1:
        return
    flags = {port: names.undirected(names.words(port.name)) for port in free if port.width == 1}
    tags = [port for port in flags if flags[port] in _TAGS]
    syncs = [port for port in flags if flags[port] == ("sync",)]
    strobes = [port for port in flags if names.last_word(port) in names.LIKELY_ROLES and port not in enables]
    marks = tags or (syncs if len(syncs) == 1 and not syncs[0].is_input else [])
    others = [port for port in free if port not in (*enables, *marks, *strobes)]
    samples = [port for port in others if port.is_input and port.width > 1]
    results = [port for port in others if not port.is_input]
    if not (samples and results) or any(port.is_input or flags[port] != ("ready",) for port in strobes):
        return
    (enable,), sides = enables, {port.is_input: port for port in marks}
    if not strobes and (len(sides) == 2 or (marks and not tags)):
        tag_in, tag_out = sides.get(True), sides[False]
        depth = wrapper.logic.depth([tag_in], [tag_out], enable) if tag_in else None
        mark = _ResultMark(depth.latency if depth else None, tag_in, tag_out)
        how = f"{'are marked by' if tag_in else 'begin with'} {tag_out.name}"
    elif latency := _latency(wrapper, enable, samples, results, has_ready=bool(strobes)) or (
        None if strobes else _direct_latency(wrapper, enable, samples, results)
    ):
        mark, how = _ResultMark(latency), f"take {latency} of those"
        wrapper.settle_as_scalars(strobes)
    else:
        return
    wrapper.arguments += [port.name for port in (enable, *samples)]
    wrapper.notes.append(
        f"it is taken for a pipeline that moves on {enable.name}, whose results {how}. "
        "Zeros flush it after the last sample"
    )
    _drive(wrapper, enable, {calls.stream_name(one): one for one in (samples, results)}, mark)


def _latency(
    wrapper: KernelWrapper,
    enable: KernelPort,
    samples: Sequence[KernelPort],
    results: Sequence[KernelPort],
    *,
    has_ready: bool,
) -> int | None:
    """That of every path, or of a filter's shortest, unless a state or setting may choose among them."""
    depth = wrapper.logic.depth(samples, results, enable, wrapper.roles().resets)
    if not depth or (depth.has_state and (has_ready or depth.latency is None)):
        return None
    roles = wrapper.roles()
    known = {enable, *samples, *roles.clocks, *(reset.port for reset in roles.resets)}
    has_settings = any(port.is_input and port not in known for port in wrapper.pins.ports)
    return depth.latency if has_settings or len(samples) > 1 else depth.least


def _direct_latency(
    wrapper: KernelWrapper, enable: KernelPort, samples: Sequence[KernelPort], results: Sequence[KernelPort]
) -> int | None:
    """That of a filter with loops or memories. With no data given, it may be an oscillator."""
    if not wrapper.is_fed or (len(samples), len(results)) != (1, 1):
        return None
    return wrapper.logic.direct_latency(samples[0], results[0], enable, wrapper.roles().resets)


def _drive(
    wrapper: KernelWrapper, port: KernelPort, streams: Mapping[str, Sequence[KernelPort]], mark: _ResultMark
) -> None:
    """`streams` has the input and then the output."""
    (source, samples), (sink, results) = streams.items()
    depth = wrapper.logic.depth(samples, results, port, wrapper.roles().resets)
    enable = wrapper.hide(port)
    valid, last = wrapper.stream(source, samples, "valid", "last")
    is_result, is_last = wrapper.stream(sink, results, "valid", "last")
    tag_out = wrapper.hide(mark.tag_out) if mark.tag_out else wrapper.signal("tag_out")
    if mark.tag_in:
        wrapper.assign(wrapper.hide(mark.tag_in), valid)
    elif mark.tag_out:
        tag_out += f" || {wrapper.latch('has_begun', tag_out)}"
    else:
        delay = {"CYCLES": mark.latency or 1}
        wrapper.instance(HDL / "lib/dfe_delay.sv", delay, enable=enable, early=valid, late=tag_out)
    flags = {name: wrapper.signal(name) for name in ("has_samples", "overflowed", "was_resumed")}
    wrapper.instance(
        HDL / "adapters/dfe_pipeline_flush.sv",
        {"DEPTH": 1 << (mark.latency or _MAX_UNKNOWN_SAMPLES).bit_length()},
        s_axis_tvalid=valid,
        s_axis_tlast=last,
        is_drained=wrapper.drained(samples[0]),
        m_axis_tvalid=is_result,
        m_axis_tlast=is_last,
        enable=enable,
        tag_out=tag_out,
        **flags,
    )
    inner, outer = wrapper.intercept(samples)
    wrapper.assign(inner, f"{valid} ? {outer} : '0")
    problem = "kept samples in its pipeline, and gave no result for them"
    wrapper.fault(flags["has_samples"], problem, is_at_rest=True)
    if mark.tag_out:
        problem = f"kept more samples in its pipeline than fit, with no result on {mark.tag_out.name}"
        wrapper.fault(flags["overflowed"], problem, is_at_rest=False)
    if not (depth and depth.latency and not depth.has_state and (mark.tag_in or not mark.tag_out)):
        problem = (
            "got more samples after zeros had flushed it, and it may remember those zeros. "
            "On an open stream, give last=False to every write but the final one"
        )
        wrapper.fault(flags["was_resumed"], problem, is_at_rest=False)
