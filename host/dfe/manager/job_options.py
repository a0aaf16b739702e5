"""The keywords of `submit`, checked in full before a job exists."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, cast

from dfe.data.output_claims import OutputFileClaim
from dfe.data.output_file import OutputFile
from dfe.errors import InputError, unknown_name
from dfe.kernel import library_kernel
from dfe.kernel.verilog.sources import library_name
from dfe.manager.board_spec import BoardSpec, longest_chain, resources_of
from dfe.manager.work.chunks import KernelChunks, is_per_chunk
from dfe.manager.work.interface import ChunkedWork, JobRequest, LeaseRequest
from dfe.manager.work.lease_work import LeaseWork
from dfe.protocol.packet import MAX_CHAIN
from dfe.runtime.options import JobOptions, KernelOptions, RunOptions
from dfe.runtime.preparation import KernelLike, expecting, prepare, without_expectation
from dfe.runtime.value_checks import positive, whole
from dfe.schedule import Goal, Resources

MIN_TIME_S = 1e-12
MAX_TIME_S = 1e8
"""Up to here, a float tells one cycle from the next."""


def prepare_order(
    boards: Sequence[BoardSpec],
    kernel: KernelLike,
    inputs: Sequence[object],
    given: JobOptions,
    *,
    copy: bool = True,
    kind: type[KernelChunks] = KernelChunks,
) -> JobRequest:
    """Checks a kernel, its inputs and the keywords of `submit` against a pool."""
    for key in given:
        if key not in JobOptions.__annotations__:
            raise InputError(unknown_name("option", key, JobOptions.__annotations__))
    options: dict[str, Any] = {key: v for key, v in given.items() if key in RunOptions.__annotations__}
    per_chunk = {}
    if isinstance(scalars := options.get("scalars"), Mapping):
        per_chunk = {key: value for key, value in scalars.items() if is_per_chunk(value)}
        options["scalars"] = {key: 0 if key in per_chunk else value for key, value in scalars.items()}
    is_plain = options.keys().isdisjoint(KernelOptions.__annotations__)
    if is_plain and isinstance(kernel, str) and library_name(kernel):
        kernel = library_kernel(kernel)
    request = prepare(kernel, without_expectation(cast(RunOptions, options)), has_inputs=bool(inputs))
    request = request.with_inputs(inputs, copy=copy)
    request.check_can_end()
    for stream in request.kernel.interface.outputs:
        if path := request.outputs.get(stream.name):
            OutputFile(path, request.format(stream).element).discard()
    work = kind(request, given.get("chunk"), given.get("overlap"), per_chunk)
    work.request = expecting(work.request, given)
    order = order_of(work, request.kernel.name, boards, given)
    if (goal := order.goal) and goal.throughput and not MIN_TIME_S <= goal.allowed_s(work.size) <= MAX_TIME_S:
        raise InputError(
            f"{work.size:,} elements at {goal.throughput:g} a second take {goal.allowed_s(work.size):g} s. "
            f"A goal must allow from {MIN_TIME_S:g} to {MAX_TIME_S:g} s: change throughput, or leave it out"
        )
    request.check_scalars()
    return order


def order_of(
    work: ChunkedWork, default_name: str, boards: Sequence[BoardSpec], given: JobOptions
) -> JobRequest:
    """The request for some work, with the keywords of `submit` that say where and when it runs."""
    name, at = given.get("name"), given.get("at")
    if not isinstance(name, str | None):
        raise InputError(f"name must be text, not {name!r}")
    goal = _goal(given.get("deadline"), given.get("throughput"))
    tags = _tags(boards, given.get("tags"))
    needs = _needs(boards, tags, given.get("resources"), work.memory_bytes)
    neighbours = _neighbours(boards, tags, needs, given.get("boards"))
    is_strict = _is_strict(given.get("strict"), goal)
    at_s = 0.0 if at is None else seconds("at", at)
    return JobRequest(name or default_name, work, goal, tags, at_s, needs, neighbours, is_strict)


def prepare_lease(
    boards: Sequence[BoardSpec], count: object, given_tags: object, resources: object
) -> LeaseRequest:
    """Checks the arguments of `lease` against a pool."""
    tags = _tags(boards, given_tags)
    needs = _needs(boards, tags, resources)
    neighbours = _neighbours(boards, tags, needs, 1 if count is None else count)
    return LeaseRequest("lease", LeaseWork(neighbours or 1), tags=tags, needs=needs, neighbours=neighbours)


def claim_outputs(work: object) -> OutputFileClaim:
    """Claims the files that a job's work will write, if any."""
    return OutputFileClaim(work.request.files if isinstance(work, KernelChunks) else ())


def seconds(option: str, value: object) -> float:
    """A time on the manager's clock."""
    if not isinstance(value, Real) or not 0 <= float(value) <= MAX_TIME_S:
        raise InputError(f"{option} must be a time from 0 to {MAX_TIME_S:,.0f} seconds, not {value!r}")
    return float(value)


def _goal(deadline: object, throughput: object) -> Goal | None:
    if deadline is not None and throughput is not None:
        raise InputError("a job has one goal: give deadline or throughput, not both")
    if isinstance(deadline, Real) and float(deadline) <= 0:
        raise InputError(f"the deadline {deadline} is in the past. Give seconds from arrival, above 0")
    if deadline is not None:
        if positive("deadline", deadline) > MAX_TIME_S:
            raise InputError(f"a deadline is seconds from arrival, not a date: at most {MAX_TIME_S:,.0f}")
        return Goal(deadline_s=positive("deadline", deadline))
    return None if throughput is None else Goal(throughput=positive("throughput", throughput))


def _is_strict(given: object, goal: Goal | None) -> bool:
    if given not in (None, False, True):
        raise InputError(f"strict must be True or False, not {given!r}")
    if given and not goal:
        raise InputError("strict refuses a goal that cannot be promised: give deadline or throughput too")
    return bool(given)


def _needs(
    boards: Sequence[BoardSpec], tags: frozenset[str], given: object, memory_bytes: int = 0
) -> Resources:
    if given is None and not memory_bytes:
        return Resources()
    needs = resources_of({} if given is None else given, Resources())
    needs = needs._replace(memory=max(needs.memory, memory_bytes))
    offered = [board.resources for board in boards if tags <= board.tags]
    which = "board with those tags" if tags else "board"
    if needs.memory > (most := max(resources.memory for resources in offered)):
        has = f"has more than {most:,.0f}" if most else "has any"
        raise InputError(
            f"the job needs {needs.memory:,.0f} bytes of memory, and no {which} {has}. "
            "Use smaller buffers, or a pool with more"
        )
    for name, need, most in zip(Resources._fields, needs, map(max, zip(*offered, strict=True)), strict=True):
        if need > most:
            raise InputError(f"the job needs {need:,g} {name}, and no {which} has more than {most:,g}")
    if not any(resources.covers(needs) for resources in offered):
        raise InputError(f"no single {which} has all of those resources. Ask for less")
    return needs


def _neighbours(
    boards: Sequence[BoardSpec], tags: frozenset[str], needs: Resources, given: Any
) -> int | None:
    if given is None:
        return None
    if isinstance(given, Real) and cast(float, given) > len(boards):
        raise InputError(f"the job asks for {given} boards, but the pool has only {len(boards)}")
    count = whole("boards", given, 1, MAX_CHAIN)
    if count > (longest := longest_chain(dict(enumerate(boards)), tags, needs)):
        raise InputError(
            f"the job asks for {count} neighbouring boards, "
            f"but the longest chain of suitable boards has {longest}"
        )
    return count


def _tags(boards: Sequence[BoardSpec], given: Any) -> frozenset[str]:
    if given is None:
        return frozenset()
    tags = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    known = sorted({tag for board in boards for tag in board.tags})
    for tag in tags:
        if tag not in known:
            raise InputError(f"no board has that tag: {unknown_name('tag', str(tag), known)}")
    if not any(board.tags.issuperset(tags) for board in boards):
        raise InputError(f"no single board has all of the tags {', '.join(tags)}. Ask for fewer")
    return frozenset(tags)
