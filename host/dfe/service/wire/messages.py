"""What the daemon and its clients say to each other. Times are seconds since 1970."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from dfe.data.media import MediaInfo
from dfe.graph.results import TaskPlacement
from dfe.kernel.interface import MAX_STREAMS
from dfe.manager.core.job_store import GrantChange, ReloadInterval, State
from dfe.protocol.packet import MAX_CHAIN, MAX_SLOTS
from dfe.runtime.option_models import with_request_fields
from dfe.runtime.options import JobOptions, RunOptions
from dfe.runtime.result import Ending, StreamStats
from dfe.schedule import Goal

MAX_NAME_LENGTH = 200
MAX_TASKS = 10_000
MAX_BUFFERS = 64
MAX_WARNINGS = 100
MAX_WARNING_LENGTH = 500

Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
KernelName = Annotated[str, Field(pattern=r"^[a-z0-9]{1,64}$", description="A library name, or a digest")]
DtypeText = Annotated[str, Field(max_length=10_000, description="A name, or a descr as in a .npy header")]


class RequestBody(BaseModel):
    """The body of a request, which may have no unknown field."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Problem(BaseModel):
    """An error, as the daemon reports it."""

    kind: str = Field(description="The name of the dfe.Error that the client raises")
    message: str


Size = Annotated[int, Field(ge=1, le=1 << 40)]


class MediaSpec(RequestBody):
    """Of the sound or picture that an input was read from. Its result's `media` follows this."""

    rate_hz: int | None = Field(default=None, ge=1, lt=1 << 31)
    interleaved: Size = 1
    shape: tuple[Size, Size] | None = None


class InputSpec(RequestBody):
    """How to read one of a parcel's arrays."""

    is_raw: bool = Field(default=False, description="The array is the bytes of beats")
    counts_as: DtypeText | None = Field(
        default=None, description="The dtype that outputs follow, if not the array's. The array is then bits"
    )
    media: MediaSpec | None = None
    image_lines: Size | None = Field(default=None, description="With sof, the rows that make each image")


class BoardNeeds(RequestBody):
    """The tags and resources that a board must have."""

    tags: list[Name] = Field(default=[], max_length=100)
    resources: dict[Name, float] | None = Field(default=None, max_length=10)


class OrderSpec(BoardNeeds):
    """What a job and a graph are both submitted with."""

    name: Name | None = None
    deadline: float | None = None
    delay: float = Field(default=0, ge=0, le=1e8, description="Seconds until it arrives")


@with_request_fields(RunOptions, without=("stall", "seed"))
class RunSpec(RequestBody):
    """What a job and a graph's task both have. The fields here are those with limits of their own."""

    kernel: KernelName
    scalars: dict[str, int | float | list[int | float]] = {}
    lanes: int | dict[str, int] | None = None
    dtype: DtypeText | dict[str, DtypeText] | None = None
    sidebands: dict[str, int | list[int]] | None = None
    formats: Name | dict[str, Name] | None = None
    warnings: list[Annotated[str, Field(max_length=MAX_WARNING_LENGTH)]] = Field(
        default=[],
        max_length=MAX_WARNINGS,
        description="Warnings from reading the data. The result repeats them",
    )


@with_request_fields(JobOptions)
class JobSpec(OrderSpec, RunSpec):
    """The keywords of `submit`."""

    inputs: list[InputSpec] = Field(default=[], max_length=MAX_STREAMS)
    buffers: list[Name | int] = Field(default=[], max_length=MAX_BUFFERS)
    """The key of each array that follows the inputs: a port, a scalar, or the address of a register."""


class TaskData(InputSpec):
    """An input of a task that is an array."""

    array: int = Field(ge=0, description="Its place among the parcel's arrays")


class TaskLink(RequestBody):
    """An input of a task that is another task's output."""

    task: int = Field(ge=0, description="The place of an earlier task")
    output: str | None = None


class TaskBuffer(RequestBody):
    """One of a task's `buffers` that is an array."""

    key: Name | int = Field(description="The name of a port or scalar, or the address of a register")
    array: int = Field(ge=0, description="Its place among the parcel's arrays")


class TaskBufferLink(TaskLink):
    """One of a task's `buffers` that is another task's output or buffer."""

    key: Name | int


Rate = Annotated[float, Field(ge=0, le=1e30)]


class TaskSpec(RunSpec):
    """The keywords of `Graph.task`."""

    inputs: list[TaskData | TaskLink] = Field(default=[], max_length=MAX_STREAMS)
    buffers: list[TaskBuffer | TaskBufferLink] = Field(default=[], max_length=MAX_BUFFERS)
    name: Name | None = None
    device: Literal["cpu", "board"] | None = None
    keep: bool = True
    rates: tuple[Rate, Rate, Rate] | None = Field(
        default=None, description="Of an uploaded kernel: cycles, bytes in and bytes out, for each beat"
    )


class GraphSpec(OrderSpec):
    """A graph of tasks, as it is submitted."""

    tasks: list[TaskSpec] = Field(max_length=MAX_TASKS)
    policy: Name | None = None


class JobSummary(BaseModel):
    """A job, as lists show it."""

    id: int
    user: str
    name: str
    state: State
    is_graph: bool = False
    size: int
    work_done: int
    arrived: float
    started: float | None = None
    finished: float | None = None
    goal: Goal | None = None
    promised: bool = False
    offer: Goal | None = None
    met: bool | None = None
    error: Problem | None = None
    verdict: str = Field(
        default="", description="The latest verdict on its goal, with the reason. Empty if none yet"
    )
    reason: str = Field(default="", description="Why it waits, has its boards, or was cancelled")
    chunks: int = 1
    board_seconds: float = Field(default=0.0, description="The board time that its finished chunks took")
    boards: list[int] = Field(default=[], description="The boards that have finished a chunk of it")
    board_names: dict[int, str] = Field(
        default={}, description="The names of the boards that it has had, by number"
    )
    warnings: list[str] = Field(default=[], description="The warnings of its result")
    printed_bytes: int = Field(default=0, description="How much its kernel has printed, as with $display")


class JobStatus(JobSummary):
    """A job, with its history of boards and reloads."""

    history: list[GrantChange] = []
    reloads: list[ReloadInterval] = []
    printed: str = Field(
        default="", description="The start and end of what it has printed, for its owner alone"
    )


class FloatJsonModel(BaseModel):
    """A scalar result in a float format may be NaN or infinite, and JSON has only strings for those."""

    model_config = ConfigDict(ser_json_inf_nan="strings")


class ScalarArray(FloatJsonModel):
    """A scalar result, with a value for each chunk."""

    dtype: Literal["int64", "uint64", "float64", "object"]
    values: list[int | float]


class BufferHead(BaseModel):
    """One of a result's buffers."""

    key: str | int
    repeats: int | None = Field(default=None, description="If set, its array stands for so many chunks")


class ResultHead(FloatJsonModel):
    """Two arrays follow for each output: its data, and its frames as rows of (length, count).

    Then two follow for each sideband: its values, and how many beats in a row have each.
    Then one follows for each buffer.
    """

    version: Literal[1] = 1
    outputs: list[str]
    scalars: dict[str, int | float | ScalarArray]
    registers: dict[int, int | ScalarArray] = Field(default={}, description="By address")
    cycles: int
    streams: dict[str, StreamStats]
    ended: Ending
    warnings: list[str] = []
    sidebands: dict[str, tuple[int, ...]] = Field(default={}, description="The shape of each one's frames")
    pulses: dict[str, int] = {}
    buffers: list[BufferHead] = []
    media: dict[str, MediaInfo] = Field(default={}, description="For writing an output as .wav or .png")
    seconds: float = Field(default=0.0, description="The boards' time, links included")
    link_seconds: float = Field(default=0.0, description="What the data alone takes on the link")
    kernel_seconds: float = Field(default=0.0, description="The cycles, at the boards' clock")


class GraphHead(FloatJsonModel):
    """The arrays of each task's result follow, in order."""

    version: Literal[1] = 1
    tasks: dict[str, ResultHead | Problem | None]
    schedule: list[TaskPlacement]
    warnings: list[str] = Field(
        default=[], description="The warnings of the tasks whose results were not kept"
    )


class User(BaseModel):
    """A user of the daemon."""

    name: str
    is_admin: bool
    quota: int | None = Field(
        description="The most boards that this user's goals, or leases, may have at once"
    )


class UploadedKernel(BaseModel):
    """The name by which jobs refer to an upload."""

    kernel: str


class BoardState(BaseModel):
    """One of the daemon's boards."""

    id: int
    name: str | None = None
    address: str | None = Field(description="For admins")
    target: str
    is_emulated: bool
    tags: list[str]
    resources: dict[str, float | None] = Field(description="null is no limit")
    east: int | None
    switch: str | None
    state: str = Field(
        description="idle, working, loading, leased, draining, drained, failed, changing or leaving"
    )
    kernels: list[str]
    users: list[str] = Field(description="Whose job or lease it has")
    failure: str | None


class BoardChange(BaseModel):
    """What a new lab.toml does to one board."""

    board: int
    name: str | None
    change: str = Field(description="added, changed or removed")


class PoolStatus(BaseModel):
    """The daemon and its boards, as one user sees them."""

    now: float
    you: User
    policy: str
    reloads: int
    most_upload_bytes: int
    has_sandbox: bool
    is_disk_full: bool
    boards: list[BoardState]


class TimelineSpan(BaseModel):
    """A board's time with a job or lease. Other users' have no `job` or `name`. A gap is not known."""

    board: int
    start: float
    end: float | None
    kind: Literal["job", "load", "lease", "gap"]
    user: str = ""
    job: int | None = None
    name: str | None = None


class LeaseOrder(BoardNeeds):
    """A request for a lease."""

    boards: int = Field(default=1, ge=1, le=MAX_CHAIN)
    ttl: float = Field(default=30, ge=1, le=3600, description="Seconds after which it ends, unless renewed")


class LeaseStatus(BaseModel):
    """A lease, with its boards."""

    id: str
    user: str
    boards: list[int] | None = Field(description="From west to east, once it has them")
    board_names: dict[int, str] = Field(default={}, description="The names of its boards, by number")
    expires: float = Field(description="When it ends, unless it is renewed")
    wanted: int = Field(default=1, description="The number of boards")
    since: float = Field(default=0.0, description="When it got its boards, or else asked for them")
    ends_by: float | None = Field(default=None, description="When it reaches its time limit, if it has one")
    reason: str = Field(default="", description="Why it waits")


class ImageOrder(RequestBody):
    """An image to build or load on a leased board."""

    kernels: list[KernelName] = Field(max_length=MAX_SLOTS)
    monitors: bool = False
    memory: bool = False
    edges: bool = False
    collective: Literal["int", "float"] | None = None


class CableOrder(RequestBody):
    """The leased emulated boards to link, and the shape of their links."""

    boards: list[int] = Field(min_length=1, max_length=MAX_CHAIN)
    bits: Literal[1, 2, 4, 8, 16, 32]
    latency_cycles: int = Field(ge=1, le=4096)
