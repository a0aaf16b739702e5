"""Several images of AXI4-Stream video in one array, whose frames are their lines."""

import math

import numpy as np

from dfe.data.bits import is_byte_rows
from dfe.data.disk import Stored
from dfe.errors import InputError
from dfe.kernel.interface import StreamPorts

_MOST_COLOURS = 4


def as_lines(stream: StreamPorts, array: Stored, lane_bits: int) -> tuple[Stored, int]:
    """Images with a row for each line, and the lines of one. Any other array gives itself and 0."""
    is_table = len(stream.fields) > 1 and not array.dtype.names
    if array.ndim - (is_table or is_byte_rows(array.dtype, array.ndim, lane_bits)) != 3:
        return array, 0
    images, lines, last = array.shape[:3]
    # A list, or NumPy's default integer, says nothing about the size of its values.
    value_bits = 8 if array.dtype in (object, np.int64) else 8 * array.dtype.itemsize
    colours_fit = last * min(lane_bits, value_bits) <= stream.width
    if array.ndim == 3 and 1 < last <= _MOST_COLOURS and colours_fit and not array.dtype.names:
        raise InputError(
            f"stream {stream.name!r}: shape {array.shape} may be {images} images, or one of {last} colours. "
            f"For colours, reshape it to {images, lines * last} and pass lanes. "
            "For images, pass an unsigned array as wide as the stream"
        )
    return array.reshape(images * lines, *array.shape[2:]), lines


def image_shape(shape: tuple[int, ...], images: tuple[int, ...]) -> tuple[int, ...]:
    """An output's frames and their length, by image if it has a frame for each line of those `images`."""
    return (*images, shape[1]) if images and len(shape) == 2 and shape[0] == math.prod(images) else shape
