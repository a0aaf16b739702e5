"""What several routes need."""

import asyncio
import contextlib
import functools
from typing import Annotated, Any, cast

from fastapi import Query, Request

from dfe.manager.core.job_store import JobRecord
from dfe.service.server.daemon import Daemon
from dfe.service.wire.errors import ForbiddenError
from dfe.service.wire.messages import User
from dfe.transport.relay.connection import BINARY

LONGEST_WAIT_S = 60

Wait = Annotated[float, Query(ge=0, le=LONGEST_WAIT_S, description="Seconds to wait for it")]
BYTES = {BINARY: {"schema": {"type": "string", "format": "binary"}}}


def binary_body(description: str) -> dict[str, Any]:
    """The OpenAPI entry for a request's body of raw bytes."""
    return {"requestBody": {"description": description, "content": BYTES}}


def caller(request: Request) -> tuple[Daemon, User]:
    """The daemon, and the user whose token the request has."""
    return request.app.state.daemon, request.state.user


def as_admin(request: Request, deed: str) -> Daemon:
    """The daemon, for an admin's request. Refuses any other user."""
    if not request.state.user.is_admin:
        raise ForbiddenError(f"only an admin may {deed}")
    return cast(Daemon, request.app.state.daemon)


async def ending(daemon: Daemon, record: JobRecord | None, wait_s: float) -> None:
    """Waits up to `wait_s` for a job or lease to end, and holds no thread meanwhile."""
    if not (record and wait_s):
        return
    has_ended = asyncio.Event()
    wake = functools.partial(asyncio.get_running_loop().call_soon_threadsafe, has_ended.set)
    daemon.store.watch(record, wake)
    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                if not (record.is_over or daemon.is_stopping):
                    await has_ended.wait()
    finally:
        daemon.store.unwatch(record, wake)
