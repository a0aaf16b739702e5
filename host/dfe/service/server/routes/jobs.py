"""Routes for kernels and jobs."""

import contextlib
import os
import time
from asyncio import to_thread, wrap_future
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import IO, Annotated, Any

from fastapi import APIRouter, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from dfe.data.disk import BLOCK_BYTES
from dfe.errors import RunError
from dfe.service.server.database import StateDatabase, if_full
from dfe.service.server.disk_quota import check_quota
from dfe.service.server.job_archive import JobUpload
from dfe.service.server.journal import INLINE_BYTES, JournaledChunks
from dfe.service.server.routes.common import BYTES, Wait, binary_body, caller, ending
from dfe.service.wire import parcel
from dfe.service.wire.messages import GraphSpec, JobSpec, JobStatus, JobSummary, ResultHead, UploadedKernel
from dfe.transport.relay.connection import BINARY, error_of

router = APIRouter(prefix="/v1", tags=["jobs"])

_LOOK_S = 0.2

Number = Annotated[int, Path(ge=0, le=1 << 53)]
Parts = Annotated[
    int, Query(ge=0, le=1 << 53, description="How many parts of the first output the caller already has")
]
# FastAPI inspects a parameter's type in each request, and a union takes it far longer.
Key = Annotated[str, Header(max_length=200, description="A request with a known key makes no new job")]


@router.post(
    "/kernels", status_code=201, openapi_extra=binary_body("A sealed kernel, as dfe.connect sends it")
)
async def upload_kernel(request: Request) -> UploadedKernel:
    """Stores a kernel, and gives the name by which this user's jobs can use it."""
    daemon, user = caller(request)
    daemon.kernels.check_right(user)
    return UploadedKernel(kernel=await to_thread(daemon.kernels.add, user, await request.body()))


_SUBMISSION = binary_body(
    f"One line of JSON with any of {', '.join(JobSpec.model_fields)}. "
    "Then a .npy file for each input stream. "
    f"A graph has {', '.join(GraphSpec.model_fields)} instead"
)


@router.post("/jobs", status_code=201, openapi_extra=_SUBMISSION)
async def submit(request: Request, idempotency_key: Key = "") -> JobStatus:
    """Accepts a job or a graph, once it is on the daemon's disk."""
    (daemon, user), key = caller(request), idempotency_key or None
    jobs, blocks, held = daemon.jobs, request.stream(), bytearray()
    async for block in blocks:
        held += block
        if len(held) > INLINE_BYTES:
            break
    else:
        return await to_thread(jobs.accept, user, key, JobUpload.new(bytes(held)))
    if earlier := await to_thread(jobs.by_key, user, key):
        return earlier
    size_bytes = int(request.headers.get("content-length", 0))
    # As much again for its output.
    daemon.database.check_room(2 * size_bytes)
    await to_thread(check_quota, daemon.database, user.name, size_bytes, "this job's input")
    upload = JobUpload.new()
    await _spool(daemon.database, upload.name, held, blocks)
    return await to_thread(jobs.accept, user, key, upload)


@router.get("/jobs")
def list_jobs(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    before: Annotated[float, Query(ge=0, le=1e12, description="Only those that ended before this time")] = 0,
    search: Annotated[str, Query(max_length=200, description="Text in #number, user, name or state")] = "",
) -> list[JobSummary]:
    """The oldest `limit` unfinished jobs, then the `limit` that ended last. Admins see all users'."""
    daemon, user = caller(request)
    return daemon.jobs.listing(user, limit, before or None, search, daemon.why_waiting(user))


@router.get("/jobs/{job}")
async def job_status(request: Request, job: Number, wait: Wait = 0) -> JobStatus:
    """A job's state, progress and history. `wait` waits for its end."""
    daemon, user = caller(request)
    await ending(daemon, daemon.jobs.unfinished(user, job), wait)
    return await to_thread(daemon.jobs.status, user, job, daemon.why_waiting(user))


@router.get(
    "/jobs/{job}/result",
    response_class=Response,
    responses={
        200: {
            "content": BYTES,
            "description": f"One line of JSON with {', '.join(ResultHead.model_fields)}. "
            f"{ResultHead.__doc__}",
        },
        202: {"description": "It has not ended"},
    },
)
async def job_result(request: Request, job: Number, wait: Wait = 0, skip: Parts = 0) -> Response:
    """A job's result, or its error. `wait` waits for its end."""
    daemon, user = caller(request)
    await ending(daemon, daemon.jobs.unfinished(user, job), wait)
    find = partial(daemon.jobs.result, user, job)
    status, segments = find() if daemon.jobs.is_at_hand(job) else await to_thread(find)
    if status.error and not segments:
        raise error_of(status.error.kind, status.error.message)
    if status.state == "cancelled":
        raise RunError(f"job {status.name!r} was cancelled")
    if not segments:
        return Response(status_code=202)
    return _binary(parcel.without_parts(segments, skip), {})


@router.get(
    "/jobs/{job}/parts",
    response_class=Response,
    responses={
        200: {
            "content": BYTES,
            "description": f"The data of some parts. {parcel.PARTS_HEADER} says how many",
        },
        204: {"description": "It has ended, and its result has the rest"},
    },
)
async def job_parts(request: Request, job: Number, wait: Wait = 0, skip: Parts = 0) -> Response:
    """The start of a running job's first output, so that its transfer need not wait for the end."""
    (daemon, user), end_s = caller(request), time.monotonic() + wait
    while (record := daemon.jobs.unfinished(user, job)) and record.order.user == user.name:
        work = record.order.work
        parts = work.early_parts[skip:] if isinstance(work, JournaledChunks) else []
        if parts or daemon.is_stopping or time.monotonic() >= end_s:
            return _binary(parts, {parcel.PARTS_HEADER: str(len(parts))})
        await ending(daemon, record, _LOOK_S)
    return Response(status_code=204)


@router.post("/jobs/{job}/cancel")
def cancel(request: Request, job: Number) -> JobStatus:
    """Cancels a job, unless it has ended."""
    daemon, user = caller(request)
    return daemon.jobs.cancel(user, job)


@router.delete("/jobs/{job}", status_code=204)
def forget(request: Request, job: Number, keep_kernel: bool = False) -> None:
    """Cancels it, and deletes all that is kept of it. Its kernel goes with the last job that has it."""
    daemon, user = caller(request)
    daemon.jobs.forget(user, job, keep_kernel=keep_kernel)
    daemon.kernels.expire()


def _binary(segments: Sequence[parcel.Segment], headers: dict[str, str]) -> Response:
    blocks, size = parcel.blocks_of(segments), parcel.size_of(segments)
    if size <= INLINE_BYTES:
        return Response(b"".join(blocks), headers=headers, media_type=BINARY)
    return StreamingResponse(blocks, headers=headers | {"Content-Length": str(size)}, media_type=BINARY)


async def _spool(database: StateDatabase, name: str, held: bytearray, blocks: AsyncIterator[bytes]) -> None:
    path = database.files / name
    with contextlib.ExitStack() as on_error:
        with if_full():
            path.touch(0o600)
        on_error.callback(path.unlink, missing_ok=True)
        # One batch is written while the next comes in.
        with if_full(), path.open("wb") as file, ThreadPoolExecutor(1) as writer:
            written: Future[Any] = writer.submit(file.write, held)
            batch, size = [], 0
            async for block in blocks:
                batch.append(block)
                if (size := size + len(block)) >= BLOCK_BYTES:
                    await wrap_future(written)
                    database.check_room(size)
                    written, batch, size = writer.submit(_write_through, file, batch), [], 0
            await wrap_future(written)
            file.writelines(batch)
        on_error.pop_all()


def _write_through(file: IO[bytes], blocks: Sequence[bytes]) -> None:
    """The advice starts the disk on them, so the final flush has little left. Dirty pages stay cached."""
    start = file.tell()
    file.writelines(blocks)
    os.posix_fadvise(file.fileno(), start, 0, os.POSIX_FADV_DONTNEED)
