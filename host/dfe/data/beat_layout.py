"""How the elements of an array lie in the beats of a stream."""

from collections.abc import Sequence
from numbers import Integral

from dfe.errors import InputError, unknown_name
from dfe.kernel.interface import StreamPorts


def lane_width(stream: StreamPorts, lanes: int) -> int:
    """The bits of one element when `lanes` of them share a beat."""
    if not isinstance(lanes, Integral) or lanes < 1:
        raise InputError(f"stream {stream.name!r}: lanes must be a whole number from 1 up, not {lanes!r}")
    if lanes > 1 and len(stream.fields) > 1:
        raise InputError(f"stream {stream.name!r} has fields ({field_names(stream)}), so it takes no lanes")
    if stream.width % lanes:
        raise InputError(
            f"stream {stream.name!r}: {stream.width} bits do not divide into {lanes} lanes. "
            f"Choose lanes that divide {stream.width}"
        )
    return stream.width // int(lanes)


def field_names(stream: StreamPorts) -> str:
    """A stream's fields, listed for a message."""
    return ", ".join(field.name for field in stream.fields)


def field_index(stream: StreamPorts, name: str) -> int | None:
    """The field that `name` means: by its own name or its port's, in any case if none is exact."""
    names = [field.name for field in stream.fields] + [field.port.name for field in stream.fields]
    if name not in names:
        name, names = name.lower(), [known.lower() for known in names]
    return names.index(name) % len(stream.fields) if name in names else None


def field_order(stream: StreamPorts, names: Sequence[str]) -> list[int]:
    """For each field of the stream, its place in `names`, which must name them all and nothing else."""
    indices = [field_index(stream, name) for name in names]
    if None in indices:
        problem = unknown_name("field", names[indices.index(None)], (field.name for field in stream.fields))
        raise InputError(f"stream {stream.name!r}: {problem}")
    for index, field in enumerate(stream.fields):
        if indices.count(index) != 1:
            problem = "is given twice" if index in indices else "is missing"
            raise InputError(
                f"stream {stream.name!r}: field {field.name!r} {problem}. Give each of: {field_names(stream)}"
            )
    return [indices.index(index) for index in range(len(stream.fields))]
