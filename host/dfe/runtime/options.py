"""The one table of the options of kernels, runs and jobs.

A row gives a keyword its Python type and its `OptionSpec`. The commands' flags, the keys of job files, the
HTTP schema and the docstrings are all made from it. It imports nothing slow, as `dfe --help` needs it.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, TypedDict

from dfe.protocol.registers import MAX_COUNT
from dfe.runtime import option_types as kinds
from dfe.runtime.option_types import OptionSpec, ValueKind, ValueShape
from dfe.runtime.register_options import register_reads, register_writes
from dfe.runtime.value_checks import positive, stall_chances, switch, whole

PathName = str | os.PathLike[str]

MAX_IDLE_CYCLES = 1 << 30
MAX_SEED = (1 << 64) - 1

_LIST, _BY_NAME, _BY_STREAM = ValueShape.LIST, ValueShape.BY_NAME, ValueShape.BY_STREAM
_DTYPE = ValueKind(str, 'a name such as "int16"', "TYPE")
_FORMAT = ValueKind(str, 'a format such as "q1.15"', "F")
_READING = ValueKind(str, 'a word such as "raw"', "HOW")
_STREAM = ValueKind(str, "the name of an input stream", "STREAM")
_ADDRESS = ValueKind(int, "an address", "ADDRESS")
_ARRAY = ValueKind(str, 'a file name, or zeros such as "int32[100]"', "FILE")
EXPECTED = ValueKind(str, "the name of a file of values", "FILE")
_CHANCE = ValueKind(float, "a chance", "CHANCE")
_SCALAR = ValueKind(int | float | list[int | float], "a number", "V")


class KernelOptions(TypedDict, total=False):
    """What `Kernel` takes, for callers who pass a path in its place."""

    top: Annotated[str | None, OptionSpec("The top module.", kinds.TEXT, is_local=True)]
    parameters: Annotated[
        Mapping[str, object] | None,
        OptionSpec(
            "Values of the top module's parameters.", kinds.ANY, _BY_NAME, ("--param",), is_local=True
        ),
    ]
    includes: Annotated[
        Sequence[PathName],
        OptionSpec("Folders to search for sources.", kinds.FOLDER, _LIST, ("-I", "--include"), is_local=True),
    ]
    defines: Annotated[
        Mapping[str, object] | None,
        OptionSpec("Macros. One with no value is 1.", kinds.ANY, _BY_NAME, ("-D", "--define"), is_local=True),
    ]
    ports: Annotated[
        Any,
        OptionSpec("The roles of ports, as in a TOML file.", kinds.FILE, ValueShape.OR_TABLE, is_local=True),
    ]


class TimingOptions(TypedDict, total=False):
    """The options of a run that a collective takes too."""

    idle: Annotated[
        int | None,
        OptionSpec(
            "End after so many cycles with no beat.",
            kinds.CYCLES,
            check=partial(whole, low=1, high=MAX_IDLE_CYCLES),
        ),
    ]
    stall: Annotated[
        float | tuple[float, float] | None,
        OptionSpec(
            "The chance of a gap or back-pressure in a cycle.", _CHANCE, ValueShape.PAIR, check=stall_chances
        ),
    ]
    seed: Annotated[
        int | None,
        OptionSpec(
            "The seed of all that is random.", kinds.WHOLE, check=partial(whole, low=0, high=MAX_SEED)
        ),
    ]
    timeout: Annotated[
        float | None,
        OptionSpec("Fail after so many seconds of the board's time.", kinds.SECONDS, check=positive),
    ]


class RunOptions(KernelOptions, TimingOptions, total=False):
    """The keywords of `run`."""

    scalars: Annotated[
        Mapping[str, Any] | None, OptionSpec("Values of scalar inputs.", _SCALAR, _BY_NAME, ("--set",))
    ]
    registers: Annotated[
        Mapping[int, int] | Iterable[Sequence[int]] | None,
        OptionSpec(
            "Writes to the kernel's bus, in order, before its input.",
            kinds.WHOLE,
            ValueShape.BY_ADDRESS,
            ("--registers", "--register"),
            check=register_writes,
        ),
    ]
    read: Annotated[
        int | Iterable[int] | None,
        OptionSpec("Addresses on that bus to read at the end.", _ADDRESS, _LIST, check=register_reads),
    ]
    buffers: Annotated[
        Mapping[Any, Any] | None,
        OptionSpec(
            "Arrays for its memory ports: a .npy file, or zeros such as int32[100].",
            _ARRAY,
            _BY_NAME,
            ("--buffer",),
            is_local=True,
        ),
    ]
    whole: Annotated[
        str | Iterable[str] | None,
        OptionSpec("Input streams that go first, and whole to every chunk.", _STREAM, _LIST),
    ]
    lanes: Annotated[
        int | Mapping[str, int] | None, OptionSpec("Elements in each beat.", kinds.WHOLE, _BY_STREAM)
    ]
    dtype: Annotated[Any, OptionSpec("The NumPy type of the output.", _DTYPE, _BY_STREAM)]
    formats: Annotated[
        Any,
        OptionSpec(
            "Such as q1.15 or float32, for all streams or by port.",
            _FORMAT,
            ValueShape.BY_PORT,
            ("--format",),
        ),
    ]
    read_as: Annotated[
        str | Mapping[str, str] | None,
        OptionSpec("How to read a file: raw, samples, hex...", _READING, _BY_STREAM, is_local=True),
    ]
    count: Annotated[
        int | Mapping[str, int] | None,
        OptionSpec("End after so many beats of output.", kinds.WHOLE, _BY_STREAM),
    ]
    until: Annotated[str | None, OptionSpec("End when this one-bit result rises.", kinds.TEXT)]
    cycles: Annotated[
        int | None,
        OptionSpec(
            "End when the kernel has had so many cycles.",
            kinds.CYCLES,
            check=partial(whole, low=1, high=MAX_COUNT),
        ),
    ]
    sof: Annotated[bool | None, OptionSpec("Raise tuser[0] on the first beat of each image.", kinds.SWITCH)]
    sidebands: Annotated[
        Mapping[str, Any] | None,
        OptionSpec(
            "An input's tuser, tid or tdest: a value, a list or a file.",
            kinds.ANY,
            _BY_NAME,
            ("--sidebands", "--sideband"),
        ),
    ]
    trust_reset: Annotated[
        bool | None,
        OptionSpec(
            "On a real board, trust the kernel's reset where it cannot be tested, and save a load.",
            kinds.SWITCH,
            check=switch,
        ),
    ]
    expect: Annotated[
        Any, OptionSpec("Fail unless the output has these values.", EXPECTED, _BY_STREAM, is_local=True)
    ]
    tolerance: Annotated[
        float | None,
        OptionSpec("How far each value may be from the expected one.", kinds.NUMBER, is_local=True),
    ]
    wave: Annotated[PathName | None, OptionSpec("Write a waveform, .fst or .vcd.", kinds.FILE, is_local=True)]
    output: Annotated[
        Any,
        OptionSpec(
            "Write the data to this file, or `Buffer`.",
            kinds.FILE,
            _BY_STREAM,
            ("-o", "--output"),
            is_local=True,
        ),
    ]


class BoardNeedOptions(TypedDict, total=False):
    """Which boards a job, a graph or a lease may have."""

    tags: Annotated[
        str | Iterable[str] | None,
        OptionSpec("Use only boards with these tags.", kinds.TEXT, _LIST, ("--tag",)),
    ]
    resources: Annotated[
        Mapping[str, float] | None,
        OptionSpec("Use only boards with so many luts, ram...", kinds.NUMBER, _BY_NAME, ("--need",)),
    ]


class StreamOptions(RunOptions, BoardNeedOptions, total=False):
    """The keywords of a stream on a leased board."""


class SubmitOptions(BoardNeedOptions, total=False):
    """The keywords of `submit` for both kernels and graphs."""

    name: Annotated[str | None, OptionSpec("The job's name. By default its kernel's.", kinds.TEXT)]
    deadline: Annotated[float | None, OptionSpec("A goal, in seconds from its arrival.", kinds.SECONDS)]
    at: Annotated[
        float | None,
        OptionSpec("When it arrives, in seconds on the caller's clock.", kinds.SECONDS, is_local=True),
    ]


class JobOptions(RunOptions, SubmitOptions, total=False):
    """The keywords of `submit` for a kernel."""

    chunk: Annotated[int | None, OptionSpec("Cut the input into runs of this length.", kinds.WHOLE)]
    overlap: Annotated[
        int | tuple[int, int] | None,
        OptionSpec(
            "Elements that each chunk gets from before it, or BEFORE,AFTER.", kinds.WHOLE, ValueShape.PAIR
        ),
    ]
    throughput: Annotated[float | None, OptionSpec("A goal, in elements a second.", kinds.NUMBER)]
    strict: Annotated[bool | None, OptionSpec("Refuse the job if its goal cannot be promised.", kinds.SWITCH)]
    boards: Annotated[int | None, OptionSpec("Run on just this many neighbours at once.", kinds.WHOLE)]


class GraphOptions(SubmitOptions, total=False):
    """The keywords of `submit` for a graph."""

    policy: Annotated[object, OptionSpec("The policy that places a graph's tasks.", kinds.TEXT)]
