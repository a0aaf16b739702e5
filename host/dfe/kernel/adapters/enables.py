"""Pipelines that move only on an enable, such as `i_ce`. They are flushed, and their results aligned."""

from collections.abc import Mapping, Sequence

from dfe.errors import KernelError
from dfe.kernel.adapters import calls
from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.interface import KernelPort
from dfe.kernel.ports import names
from dfe.resources import HDL

_TAGS = {("aux",), ("tag",)}
"""A bit that goes through the pipeline beside each sample."""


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
        _drive(wrapper, source.roles["valid"], {one.name: one.data for one in (source, *sinks)}, latency)


def adapt(wrapper: KernelWrapper) -> None:
    """For a core with no stream, whose results are marked by a tag or all take the same number of enables."""
    free = wrapper.unsettled()
    enables = [port for port in free if names.is_enable(port) and not port.name.startswith("ap_")]
    if wrapper.roles().streams or len(enables) != 1:
        return
    tags = {p.is_input: p for p in free if p.width == 1 and names.undirected(names.words(p.name)) in _TAGS}
    others = [port for port in free if port not in (*enables, *tags.values())]
    samples = [port for port in others if port.is_input and port.width > 1]
    results = [port for port in others if not port.is_input]
    has_strobe = any(port.width == 1 and names.last_word(port) in names.LIKELY_ROLES for port in others)
    if not (samples and results) or has_strobe:
        return
    mark = (tags[True], tags[False]) if len(tags) == 2 else wrapper.logic.depth(samples, results, enables[0])
    if mark:
        wrapper.arguments += [port.name for port in (*enables, *samples)]
        how = f"take {mark} of those" if isinstance(mark, int) else f"are marked by {mark[1].name}"
        wrapper.notes.append(
            f"it is taken for a pipeline that moves on {enables[0].name}, whose results {how}. "
            "Zeros flush it after each frame"
        )
        _drive(wrapper, enables[0], {calls.stream_name(one): one for one in (samples, results)}, mark)


def _drive(
    wrapper: KernelWrapper,
    port: KernelPort,
    streams: Mapping[str, Sequence[KernelPort]],
    mark: int | tuple[KernelPort, KernelPort],
) -> None:
    """`streams` has the input and then the output. `mark` is the latency, or else the core's own tags."""
    (source, samples), (sink, results) = streams.items()
    enable = wrapper.hide(port)
    if isinstance(mark, int):
        tag_in, tag_out = wrapper.signal("tag_in"), wrapper.signal("tag_out")
        wrapper.instance(
            HDL / "lib/dfe_delay.sv", {"CYCLES": mark}, enable=enable, early=tag_in, late=tag_out
        )
    else:
        tag_in, tag_out = map(wrapper.hide, mark)
    valid, ready, last = wrapper.stream(source, samples, "valid", "ready", "last")
    is_result, is_last = wrapper.stream(sink, results, "valid", "last")
    has_samples = wrapper.signal("has_samples")
    wrapper.instance(
        HDL / "adapters/dfe_pipeline_flush.sv",
        {},
        s_axis_tvalid=valid,
        s_axis_tlast=last,
        s_axis_tready=ready,
        m_axis_tvalid=is_result,
        m_axis_tlast=is_last,
        enable=enable,
        tag_in=tag_in,
        tag_out=tag_out,
        has_samples=has_samples,
    )
    inner, outer = wrapper.intercept(samples)
    wrapper.assign(inner, f"{tag_in} ? {outer} : '0")
    wrapper.fault(has_samples, "kept samples in its pipeline, and gave no result for them", is_at_rest=True)
