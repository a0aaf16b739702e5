"""The option `overlap`: the elements that each chunk gets from before it, and from after it."""

from collections.abc import Mapping
from typing import Any

from dfe.data.arrays import MAX_BEATS
from dfe.errors import InputError
from dfe.runtime.request import RunRequest
from dfe.runtime.value_checks import whole

MAX_LENGTH = MAX_BEATS * 512
"""Of a chunk, or of an overlap."""


def overlap_pair(overlap: object) -> tuple[int, int]:
    """The option as it was given, as a pair."""
    pair = overlap if isinstance(overlap, list | tuple) else (0 if overlap is None else overlap, 0)
    if len(pair) != 2:
        raise InputError(f"overlap is a number, or a pair (before, after), not {overlap!r:.80}")
    before, after = (whole("overlap", reach, 0, MAX_LENGTH) for reach in pair)
    return before, after


def checked_overlap(request: RunRequest, given: object, last_start: float) -> tuple[int, int]:
    """That of inputs whose last chunk starts there. A library kernel sets its own, and takes no less."""
    before, after = overlap_pair(given)
    parameters: Mapping[str, Any] = request.kernel.spec.parameter_values
    name = request.kernel.name
    try:
        needed, _ = overlap_pair(request.library.overlap(parameters, request.is_2d) if request.library else 0)
    except (KeyError, TypeError):  # An upload may claim any name, and any parameters.
        if given is None:
            raise InputError(f"the overlap of {name} is not known. Give overlap with chunk") from None
        return before, after
    if given is None:
        return needed, 0
    if before < min(needed, last_start):
        raise InputError(
            f"{name} needs an overlap of {needed:,} from before each chunk, and with {before:,} its first "
            f"outputs in each would be wrong. Leave overlap out, or make it at least {needed:,}"
        )
    return before, after
