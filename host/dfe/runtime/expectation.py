"""The options `expect` and `tolerance`: the values that a run should give, and how a result differs."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from dfe.data.bits import Array
from dfe.data.cells import EXACT_FLOAT_LIMIT
from dfe.data.number_format import NumberFormat
from dfe.data.output_format import OutputFormat
from dfe.errors import InputError, unknown_name
from dfe.runtime.expected_values import ExpectedValues, as_numbers, plain_values, stream_values
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Result

_READ_AS_ADVICE = re.compile(r"\. (?:(?!\. ).)*read_as.*")
"""That option is for inputs, so it cannot help with a file of expected values."""


class Difference(NamedTuple):
    """How one output, scalar result or buffer differs from the values that are expected of it."""

    name: str
    got: Array
    wanted: Array
    """Both are flat, and values over 64 bits are Python integers."""
    first: int
    """The first element that differs, or that only one of them has."""
    wrong: int
    """How many of the elements that both have differ."""
    worst: float
    """The largest difference, or NaN if there is none to measure."""
    layout: str = ""
    """Set if the values agree: how their rows or frames differ."""


@dataclass(frozen=True)
class Expectation:
    """The values that a run should give."""

    values: Mapping[Any, ExpectedValues]
    """By output stream, scalar result or buffer."""
    tolerance: float | None
    forms: Mapping[str, OutputFormat]

    @classmethod
    def of(cls, request: RunRequest, expect: object, tolerance: object) -> "Expectation | None":
        """Reads and copies the values, so that bad ones are refused before the run."""
        if expect is None:
            if tolerance is not None:
                raise InputError("tolerance is for the values of expect. Give those too, or leave it out")
            return None
        forms = {stream.name: request.format(stream) for stream in request.kernel.interface.outputs}
        values = {}
        for name, given in _by_name(request, forms, expect).items():
            try:
                values[name] = (
                    stream_values(request, forms[name], given) if name in forms else plain_values(given)
                )
            except InputError as error:
                cause = _READ_AS_ADVICE.sub(". Save plain numbers, or a .npy or .hex file", str(error))
                raise InputError(f"expect: {cause}") from None
        return cls(values, checked_tolerance(tolerance), forms)

    def differences(self, result: Result) -> Iterator[Difference]:
        for name, expected in self.values.items():
            got = next(one[name] for one in (result.outputs, result.scalars, result.buffers) if name in one)
            form = self.forms.get(name)
            got = as_numbers(form, got) if form else np.asarray(got)
            flat = got.ravel(), expected.array.ravel()
            if difference := _compare(str(name), *flat, form, self.tolerance):
                yield difference
            elif layout := _layout_problem(result, form, got, expected):
                yield Difference(str(name), *flat, 0, 0, math.nan, layout)


def checked_tolerance(given: object) -> float | None:
    """The option's value."""
    if given is None:
        return None
    if not (isinstance(given, Real) and 0 <= float(given) < math.inf):
        raise InputError(f"tolerance must be a number of at least 0, not {given!r}")
    return float(given)


def _compare(
    name: str, got: Array, wanted: Array, form: OutputFormat | None, tolerance: float | None
) -> Difference | None:
    """Without a tolerance, a wanted value may differ only by its rounding to the output's format."""
    both = min(len(got), len(wanted))
    is_wrong, worst = np.zeros(both, bool), math.nan
    numbers = (form.numbers if form else ()) or (None,) * len(got.dtype.names or [0])
    for (own, other), number in zip(_columns(got[:both], wanted[:both]), numbers, strict=False):
        wrong, distances = _wrong(own.ravel(), other.ravel(), number, tolerance)
        is_wrong |= wrong.reshape(own.shape).any(axis=tuple(range(1, own.ndim)))
        worst = float(np.fmax.reduce(distances[wrong], initial=worst))
    if not is_wrong.any() and len(got) == len(wanted):
        return None
    first = int(is_wrong.argmax()) if is_wrong.any() else both
    return Difference(name, got, wanted, first, int(is_wrong.sum()), worst)


def _layout_problem(result: Result, form: OutputFormat | None, got: Array, expected: ExpectedValues) -> str:
    """How equal values are cut into other rows or frames. A flat array says nothing of either."""
    wanted, lengths = expected
    if got.ndim > 1 and wanted.ndim > 1:
        return f"in the shape {got.shape} and not {wanted.shape}" * (got.shape != wanted.shape)
    if not (form and form.stream.has_frames and got.size):
        return ""
    are_beats = wanted.shape[-1] == form.lanes > 1
    if wanted.ndim > 1 and not (lengths or are_beats):
        lengths = (wanted.shape[-1],) * math.prod(wanted.shape[:-1])
    runs = result._frame_runs[form.stream.name]
    frames: list[int] = np.repeat(runs[:, 0], runs[:, 1]).tolist()
    rest = got.size - sum(frames)
    frames += [rest] * bool(rest)
    for number, (own, other) in enumerate(zip(frames, lengths, strict=False)):
        if own != other:
            return f"frame {number:,} has {own:,} elements and not {other:,}"
    if lengths and len(frames) != len(lengths):
        return f"in {len(frames):,} frames and not {len(lengths):,}"
    has_ends = len(lengths) > 1 or (lengths and wanted.ndim > 1)
    is_open = has_ends and rest and result.ended not in ("count", "cycles")
    return "its last frame has no tlast" if is_open else ""


def _columns(got: Array, wanted: Array) -> Iterator[tuple[Array, Array]]:
    if not got.dtype.names:
        yield got, wanted
    for own, other in zip(got.dtype.names or (), wanted.dtype.names or (), strict=True):
        yield got[own], wanted[other]


def _wrong(
    got: Array, wanted: Array, number: NumberFormat | None, tolerance: float | None
) -> tuple[Array, Array]:
    """Whether each value is wrong, and how far off it is."""
    with np.errstate(all="ignore"):
        distances = _distances(got, wanted)
        is_same = distances == 0
        if number and number.fraction_bits is not None:
            is_same = distances <= 0.5 ** (number.fraction_bits + 1)
        elif got.dtype.kind in "fc":
            rounded = wanted.astype(
                np.result_type(got, np.complex64) if wanted.dtype.kind == "c" else got.dtype
            )
            overflows = np.isinf(rounded) & np.isfinite(wanted.astype(complex))
            parts = (got.real, rounded.real), (got.imag, rounded.imag)
            real, imaginary = ((own == other) | (np.isnan(own) & np.isnan(other)) for own, other in parts)
            is_same = real & imaginary & ~overflows
    return ~(is_same | (distances <= (tolerance or 0))), distances


def _distances(got: Array, wanted: Array) -> Array:
    """Exact, also for integers that a float64 cannot hold."""
    kinds = got.dtype.kind + wanted.dtype.kind
    if "O" in kinds:
        distances, is_inexact = np.zeros(len(got)), got.astype(object) != wanted.astype(object)
    else:
        common = complex if "c" in kinds else float
        distances = np.abs(got.astype(common) - wanted.astype(common))
        is_equal = got == wanted if kinds[1] in "iu" else np.False_
        is_inexact = (kinds[0] in "iu") & (np.abs(got.astype(common)) >= EXACT_FLOAT_LIMIT) & ~is_equal
    for index in np.flatnonzero(is_inexact):
        distances[index] = _distance(got.item(index), wanted.item(index))
    return distances


def _distance(got: complex, wanted: complex) -> float:
    whole = int(wanted) if isinstance(wanted, float) and wanted.is_integer() else wanted
    try:
        distance = abs(got - whole)
        return math.nextafter(distance, math.inf) if float(distance) < distance else float(distance)
    except OverflowError:
        return math.inf


def _by_name(request: RunRequest, forms: Mapping[str, OutputFormat], expect: object) -> Mapping[Any, object]:
    interface = request.kernel.interface
    known = [*forms, *(port.name for port in interface.results), *request.buffers.windows]
    on_board = [key for key, window in request.buffers.windows.items() if window.contents.handle]
    first = interface.outputs[0] if interface.outputs else None
    fields = {field.name for field in first.fields} if first and len(first.fields) > 1 else set()
    fields |= set((first and forms[first.name].element.names) or ())
    if not isinstance(expect, Mapping) or (expect and fields >= expect.keys()):
        if not first:
            raise InputError(
                f"{request.kernel.name} has no output stream. Give expect a dict, by scalar result or buffer"
            )
        expect = {first.name: expect}
    if not expect:
        raise InputError("expect is an empty dict, so nothing would be compared. Name an output")
    for name in expect:
        if name not in known:
            raise InputError(f"expect: {unknown_name('output', str(name), map(str, known))}")
        if name in on_board or name in request.output_buffers:
            raise InputError(f"expect: {name} stays in a Buffer on the board. Compare what its read() gives")
    return expect
