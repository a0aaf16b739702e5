"""The warnings of a result: what is right, and may still surprise."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from dfe.data import OutputDecoder
from dfe.data.wav import wav_warnings
from dfe.kernel.ports.validate import caveats
from dfe.protocol.registers import GRACE_CYCLES
from dfe.runtime.completion import SlotStatus
from dfe.runtime.endpoints.stream import OutputChannel
from dfe.runtime.flag_warnings import pulse_warnings, register_sign_warnings, sideband_warnings, sign_warnings
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Ending, Result
from dfe.runtime.scalar_values import result_numbers


class ReceivedOutput(NamedTuple):
    """What came from one output. Its array cannot say, since a stream's reader may have taken it."""

    has_data: bool
    ends_mid_frame: bool


def presented(
    request: RunRequest,
    result: Result,
    out_channels: Sequence[OutputChannel],
    decoders: Sequence[OutputDecoder],
    status: SlotStatus | None,
) -> Result:
    """The result of one session, as its caller gets it."""
    received = {
        channel.stream.name: ReceivedOutput(bool(decoder.beats), decoder.mid_frame)
        for channel, decoder in zip(out_channels, decoders, strict=True)
        if channel.reader == "the host"
    }
    scalars = result_numbers(request.kernel.interface, request.formats, result.scalars)
    own = [cut_warnings(request)[result.ended]] if status and _is_cut(status, result.ended) else []
    own += [
        *result.warnings,
        *(text for channel in out_channels for text in sideband_warnings(request, channel)),
        *(
            text
            for c in out_channels
            for text in sign_warnings(request, c.stream, result.outputs[c.stream.name])
        ),
    ]
    return with_warnings(request, replace(result, scalars=scalars, warnings=own), received)


def _is_cut(status: SlotStatus, ended: Ending) -> bool:
    is_active = (
        status.is_paused and not status.is_idle_counted and status.is_observed and not status.is_settled
    )
    return {
        "cycles": not status.is_taken,
        "until": status.has_risen_again,
        "frames": is_active,
    }.get(ended, False)


def cut_warnings(request: RunRequest) -> dict[Ending, str]:
    """By ending, for a run that ended while its kernel had work left. Only its own run can tell."""
    name = request.kernel.name
    return {
        "cycles": f"{name} had not taken all of its input when its cycles were over",
        "until": f"{request.end.until} rose again after the run had ended, so {name} may still have had "
        "input inside it. To wait for all of its work, leave out until",
        "frames": f"{name} was still active {GRACE_CYCLES:,} cycles after its last frame, and was stopped. "
        "If it has more to give after that long, set idle",
    }


def with_warnings(request: RunRequest, result: Result, received: Mapping[str, ReceivedOutput]) -> Result:
    """Also notes what each output needs to be written later as a sound or a picture, and shapes sidebands."""
    interface = request.kernel.interface
    media = {stream.name: request.format(stream).media for stream in interface.outputs}
    notes = [
        *result.warnings,
        *pulse_warnings(interface, result.pulses, result.scalars),
        *register_sign_warnings(request, result.scalars),
        *request_warnings(request),
        *_about_outputs(request, result, received),
        *request.kernel.spec.notes,
        *caveats(interface),
    ]
    for name, path in request.outputs.items():
        if name in media:
            notes += wav_warnings(path, result.outputs[name].shape, media[name])
    sidebands = result.sidebands
    for stream in interface.outputs:
        if stream.sidebands and (frames := result._frame_shape(stream.name)):
            length, count = result._frame_runs[stream.name][0].tolist()
            sidebands = sidebands.framed(stream, frames, count * -(-length // request.format(stream).lanes))
    return replace(result, warnings=list(dict.fromkeys(notes)), _media=media, sidebands=sidebands)


def request_warnings(request: RunRequest) -> list[str]:
    """Those about what a kernel is given, which need no result."""
    return [*request.warnings, *_about_inputs(request), *_about_scalars(request)]


def _about_inputs(request: RunRequest) -> Iterator[str]:
    if request.library and request.sources and not any(s.beats or s.values.is_link for s in request.sources):
        yield f"the input is empty, so {request.kernel.name} got no frame"
    first = request.main_sources[0] if request.sources else None
    if not first or first.values.is_raw or first.values.is_link or first.kinds[0].kind not in "iu":
        return
    for stream in request.kernel.interface.outputs:
        if request.dtypes.get(stream.name) is not None and not request.formats:
            form, name = request.format(stream), first.stream.name
            if form.element.kind == "f" and form.width * first.lanes == first.stream.width:
                yield (
                    f"{name} was sent integers, and {stream.name} is read as {form.element}. To send floats, "
                    f"add formats={{{name!r}: '{form.element}'}} (--format {name}={form.element})"
                )


def _about_scalars(request: RunRequest) -> Iterator[str]:
    scalars = request.kernel.interface.scalars
    if unset := [s.port.name for s in scalars if s.port.name not in request.scalars and not s.default]:
        yield f"not set, so 0: {', '.join(unset)} (--set NAME=V)"


def _about_outputs(
    request: RunRequest, result: Result, received: Mapping[str, ReceivedOutput]
) -> Iterator[str]:
    for stream in request.kernel.interface.outputs:
        name = stream.name
        if name not in received:
            continue
        beats = result.streams[name].beats
        if not beats and result.ended == "idle":
            cure = ": if the kernel needs longer to answer, raise --idle" if request.end.idle_cycles else ""
            yield f"output {name} gave nothing{cure}"
        elif stream.keep and beats and not received[name].has_data:
            yield f"{name} gave beats but no data, as {stream.keep.name} was always 0"
        elif stream.last and result.ended == "idle" and received[name].ends_mid_frame:
            yield f"{name} stopped in mid-frame: its final beat came without {stream.last.name}"
        if len(stream.fields) == 1 and result.outputs[name].dtype.names and name not in request.dtypes:
            yield f"{name} is as wide as the input, so it got that one's fields. --dtype sets a type"
