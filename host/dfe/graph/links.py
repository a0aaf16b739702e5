"""Which outputs can reach their readers without the host, and give them just what the host would."""

from dfe.graph.task import TaskNode, TaskOutput
from dfe.graph.task_input import TaskOutputSource, is_bitwise
from dfe.kernel.interface import StreamPorts
from dfe.runtime.request import RunRequest

_WORD_BYTES = 4


def can_stream(link: TaskOutput, writer: RunRequest, reader: RunRequest, place: int) -> bool:
    """Whether it can go from slot to slot, at any pace."""
    output, stream = link.stream, reader.kernel.interface.inputs[place]
    if not (output and output.ready and stream.ready and _is_only_beats(link, writer, reader, place)):
        return False
    # The host ends a frame that its writer cannot mark.
    return output.has_frames or not (stream.last or stream.first or reader.sof)


def can_store(link: TaskOutput, writer: RunRequest, reader: RunRequest, place: int) -> bool:
    """Whether it can wait in board memory, which keeps no marks, and so only frames of one length."""
    output = link.stream
    if not (output and _is_only_beats(link, writer, reader, place)) or reader.sof:
        return False
    # The memory unit learns too late of a wide beat's missing bytes.
    if output.beat_bytes > _WORD_BYTES and may_lack_bytes(output, writer):
        return False
    return not (output.has_frames and writer.counts) and (is_stock(writer) or not writer.is_2d)


def may_lack_bytes(output: StreamPorts, writer: RunRequest) -> bool:
    """Whether it could give a part of a beat, which the host would pad or pack.

    A library kernel gives one only if it was given one.
    """
    is_packed = any(source.lanes > 1 and source.values.is_link for source in writer.sources)
    return bool(output.keep) and (is_packed or _is_ragged(writer) or not is_stock(writer))


def keeps_frames_even(writer: RunRequest) -> bool:
    """Whether its frames are sure to have one length, if those that are streamed to it have."""
    handed = (source for source in writer.sources if isinstance(source, TaskOutputSource) and source.length)
    return is_stock(writer) and all(source.array is not None for source in handed)


def is_stock(request: RunRequest) -> bool:
    """Whether its kernel is the library's. A seal could claim any name."""
    return bool(request.library) and not request.kernel.spec.is_sealed


def is_steady(task: TaskNode) -> bool:
    """Whether its source shows that it takes and gives a beat on every stream in every cycle."""
    assert task.request
    assert task.rates
    beat_bytes = sum(stream.beat_bytes for stream in task.request.kernel.interface.outputs)
    return (task.rates.cycles_per_beat, task.rates.output_bytes) == (1, beat_bytes)


def _is_only_beats(link: TaskOutput, writer: RunRequest, reader: RunRequest, place: int) -> bool:
    assert link.stream
    # A slot tells only the host what its sidebands were, and only the host knows how rows make images.
    if link.stream.sidebands or reader.sidebands or writer.images:
        return False
    # Joined tasks count their cycles from a common start.
    if writer.end.cycles or reader.end.cycles:
        return False
    # A register that counts cycles would tell when its reader or writer had ended.
    if writer.register_reads or reader.register_reads:
        return False
    is_ragged = link.stream.keep and _is_ragged(writer)
    return is_bitwise(link, reader.kernel.interface.inputs[place]) and not is_ragged


def _is_ragged(request: RunRequest) -> bool:
    """Whether an array that it is given has frames that end within a beat."""
    arrays = (source for source in request.sources if not source.values.is_link)
    return any(source.values.array.shape[source.is_2d] % source.lanes for source in arrays)
