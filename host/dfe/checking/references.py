"""Compares a kernel's output with a reference: expected values, or a twin, which is a Python function."""

import pkgutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfe.board import Board, Result
from dfe.checking.suite import CheckFinding
from dfe.checking.symptoms import Kind
from dfe.data import bits
from dfe.data.bits import Array
from dfe.data.coding import PortCoding
from dfe.errors import InputError, RunError
from dfe.graph.cpu import obstacle, twin_keywords, twin_outputs, twin_scalars
from dfe.graph.task import CpuRoutine
from dfe.runtime.expectation import Difference, Expectation
from dfe.runtime.expected_values import ExpectedValues, stream_values
from dfe.runtime.experiments.stimulus import FRAME_BEATS, FRAMES, SMALL_BITS, KernelStimulus, random_values
from dfe.runtime.mismatch import examine
from dfe.runtime.request import RunRequest

_CAUSES: dict[Kind, str] = {
    "twin": "the kernel or the twin is wrong. Work that beat out by hand to see which",
    "expect": "the kernel or the expected values are wrong. Work that beat out by hand to see which",
}


class WaveFolder(NamedTuple):
    """Where the waveform of a difference goes."""

    path: Path
    suffix: str


def find_twin(twin: object) -> Callable[..., Any]:
    """The function itself, or the one that `module:function` names."""
    try:
        found = pkgutil.resolve_name(twin) if isinstance(twin, str) else twin
    except Exception as error:
        raise InputError(f"cannot load the twin {twin!r}: {error}. Give module:function") from error
    if not callable(found):
        raise InputError(f"the twin {twin!r:.80} is not a function. Give one, or module:function")
    function: Callable[..., Any] = found
    return function


def twin_run(
    stimulus: KernelStimulus, twin: Callable[..., Any], scalars: dict[str, Any]
) -> tuple[RunRequest, CpuRoutine]:
    """A run for both to make. Random data is one frame of the numbers that each port takes."""
    request, rng = stimulus.request, np.random.default_rng(stimulus.seed)
    kernel, interface = request.kernel, request.kernel.interface
    if interface.memory or not interface.outputs:
        raise InputError(
            f"a twin gives only streams, and {kernel.name} has memory ports or no output. Use expect"
        )
    if stimulus.is_random:
        inputs: list[object] = []
        for stream in interface.inputs:
            lanes, reading = request.lanes.get(stream.name, 1), request.reading(stream)
            encoders = reading.encoders(stream, stream.width // lanes)
            columns = [
                _random(one.coding, FRAMES * FRAME_BEATS * lanes, rng, stimulus.is_small) for one in encoders
            ]
            names = (field.name for field in stream.fields)
            inputs.append(columns[0] if len(columns) == 1 else dict(zip(names, columns, strict=True)))
        request = request.with_inputs(inputs, copy=False)
    given = twin_scalars(request, stimulus.picked | scalars) | (
        {} if request.sources else {"count": request.end.size}
    )
    routine = CpuRoutine(twin, twin_keywords(twin, interface, given), {})
    if why_not := obstacle(routine, request):
        raise InputError(f"the twin cannot be compared on this run: {why_not}. Use expect")
    return request, routine


def twin_findings(
    request: RunRequest, routine: CpuRoutine, tolerance: float | None, waves: WaveFolder
) -> Iterator[CheckFinding]:
    """The first difference between a kernel and its twin."""
    try:
        own, returned = _run(request), twin_outputs(routine, request)
        forms = {stream.name: request.format(stream) for stream in request.kernel.interface.outputs}
        # As numbers, or a value that overflows in the kernel would be cut to the same bits.
        wanted = {
            name: _framed(request, stream_values(request, form, returned[name]))
            for name, form in forms.items()
        }
    except (RunError, InputError) as error:
        yield CheckFinding("twin", str(error), "the kernel and the twin could not both be run on this data")
        return
    if difference := next(Expectation(wanted, tolerance, forms).differences(own), None):
        yield _finding("twin", request, own, difference, waves)


def _framed(request: RunRequest, values: ExpectedValues) -> ExpectedValues:
    """A twin's flat array is one frame, or an equal frame for each row of the input, as in a task graph."""
    array = values.array
    if values.frame_lengths or not array.size:
        return values
    frames = len(array) if array.ndim > 1 else request.main_sources[0].frames if request.is_2d else 1
    frames = frames if frames and array.size % frames == 0 else 1
    return ExpectedValues(array, (array.size // frames,) * frames)


def expected_findings(
    request: RunRequest, expectation: Expectation, waves: WaveFolder
) -> Iterator[CheckFinding]:
    """The first difference between a kernel's result and the expected values."""
    try:
        result = _run(request)
    except RunError as error:
        yield CheckFinding("expect", str(error), "the run failed, so there was nothing to compare")
        return
    if difference := next(expectation.differences(result), None):
        yield _finding("expect", request, result, difference, waves)


def _run(request: RunRequest) -> Result:
    """Without issuing its warnings, which the report has in its own words."""
    with Board("emu") as board:
        future = board._enqueue(replace(request, expectation=None)).future
        future.exception()
        return Future.result(future)


def _finding(
    kind: Kind, request: RunRequest, result: Result, difference: Difference, waves: WaveFolder
) -> CheckFinding:
    other = "the twin" if kind == "twin" else "expect"
    forms = {stream.name: request.format(stream) for stream in request.kernel.interface.outputs}
    found = examine(request, forms, result, difference, other, *waves)
    wave = str(found.wave) if found.wave else None
    cause = "they agree on the values, and not on where frames end" if difference.layout else _CAUSES[kind]
    return CheckFinding(kind, found.headline(other), cause, found.cycle, wave, ["in a calm run"], found.lines)


def _random(coding: PortCoding, count: int, rng: np.random.Generator, is_small: bool) -> Array:
    form, width = coding.format, coding.width
    if form and form.is_float:
        return rng.standard_normal(count).astype(form.dtype)
    values = random_values((1, count), width, rng, is_small and width > SMALL_BITS)[0]
    if width <= bits.WORD_BITS and (form.signed if form else coding.signed):
        values = bits.values_of_words(
            bits.words_of_values(values, width), width, bits.integer_dtype(width, signed=True)
        )
    return form.numbers(values) if form and form.is_fixed else values
