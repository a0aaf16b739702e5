"""Makes the `Result` of a session that has ended, from its decoders and its slot's counters."""

import contextlib
from dataclasses import replace

from dfe.data.output_file import OutputFile
from dfe.data.output_sidebands import Sidebands
from dfe.errors import RunError
from dfe.protocol.registers import MAX_PULSES
from dfe.runtime.flag_warnings import overflow_warning, restless_warning
from dfe.runtime.memory.port_buffers import buffer_name
from dfe.runtime.result import Ending, Result, RunTimes
from dfe.runtime.result_warnings import presented
from dfe.runtime.session import SlotSession


def result_of(session: SlotSession, ended: Ending) -> Result:
    """Raises `RunError` if the kernel has reported a fault."""
    scalars = session.scalars.results
    library = session.request.library
    if library and library.error and scalars.get("error"):
        raise RunError(f"{library.name}: {library.error}")
    if problem := session.scalars.fault(is_at_rest=ended in ("frames", "idle")):
        raise RunError(f"{session.request.kernel.name} {problem}")
    for channel in session.out_channels:
        if channel.keeps_only_last_beats and channel.stream.name not in session.request.end.counts:
            raise session.stopped(
                f"has a tkeep of 0 on output {channel.stream.name}, except in the last beat of each frame",
                "If that port has a meaning only in last beats, list it under scalars or as data in ports=. "
                "Then every beat is taken whole.",
            )
    if session.bus:
        if unfinished := session.bus.unfinished_call:
            raise session.stopped(*unfinished)
        scalars |= session.bus.named_results
    decoders = {
        channel.stream.name: decoder
        for channel, decoder in zip(session.out_channels, session.decoders, strict=True)
    }
    cycles = (ended == "cycles" and session.request.end.cycles) or session.cycles
    if ended == "until" and session.request.end.until == session.request.kernel.interface.until:
        cycles -= session.request.kernel.interface.until_delay
    restless = session.restless_pulses
    overflowed = [name for name, count in session.scalars.pulses.items() if count >= MAX_PULSES]
    logs = (c.sidebands for c in session.out_channels if c.sidebands and c.reader == "the host")
    result = Result(
        outputs={name: decoder.finish(session.request.images) for name, decoder in decoders.items()},
        scalars=scalars,
        cycles=cycles,
        streams={channel.stream.name: channel.stats for channel in session.channels},
        ended=ended,
        registers=session.bus.values_of(session.request.register_reads) if session.bus else {},
        sidebands=Sidebands({name: runs for log in logs for name, runs in log.runs().items()}),
        pulses={
            name: count
            for name, count in session.scalars.pulses.items()
            if name not in (*restless, *overflowed)
        },
        warnings=[*map(restless_warning, restless), *map(overflow_warning, overflowed)],
        _times=_times(session, cycles),
        _frame_runs={name: decoder.frame_runs() for name, decoder in decoders.items()},
    )
    result = presented(session.request, result, session.out_channels, session.decoders, session.status)
    return session.buffers.store(result, session.out_channels) if session.buffers else result


def with_buffers(session: SlotSession, result: Result) -> Result:
    """That result once the session's buffers have their values, and with the time that those took.

    Writes those that `output` names.
    """
    if not (buffers := session.buffers):
        return result
    request = session.request
    for key, array in buffers.values.items():
        if path := request.outputs.get(buffer_name(key)):
            file = OutputFile(path, array.dtype, gate=request.commit_gate)
            with contextlib.ExitStack() as stack:
                stack.callback(file.discard)
                file.append(array.tobytes())
                file.finish(array.shape)
    seconds = (buffers.upload_cycles + session.age_cycles) / session.place.clock_hz
    return replace(result, buffers=buffers.values, _times=result._times._replace(seconds=seconds))


def _times(session: SlotSession, cycles: int) -> RunTimes:
    link_bytes = {True: 0, False: 0}
    for index, channel in enumerate(session.channels):
        if index not in session.peers:
            link_bytes[channel.stream.is_input] += channel.stats.beats * channel.stream.beat_bytes
    place = session.place
    link_s = max(link_bytes.values()) / place.link_bytes_per_s
    return RunTimes(session.age_cycles / place.clock_hz, link_s, cycles / place.clock_hz)
