"""`Whole`, the mark of an input that is not cut into chunks."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Whole:
    """An input, such as weights or a table, that goes whole to every chunk, before the other inputs.

    The kernel has taken all of it before any other input starts. Outputs follow those others.

    Args:
        data: An array, a list, bytes or the name of a file.
    """

    data: object
