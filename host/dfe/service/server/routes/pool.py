"""Routes for the boards and metrics."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from dfe.service.server.metrics import metrics_of
from dfe.service.server.routes.common import as_admin, caller
from dfe.service.wire.messages import BoardChange, PoolStatus, TimelineSpan

router = APIRouter(tags=["pool"])

Board = Annotated[str, Path(description="Its name or number")]


@router.get("/v1/pool")
def pool(request: Request) -> PoolStatus:
    """The state of each board, and the daemon's policy and limits."""
    daemon, user = caller(request)
    return daemon.pool(user)


@router.post("/v1/pool/reconfigure")
def reconfigure(request: Request) -> list[BoardChange]:
    """Reads the daemon's lab.toml again. A file that is refused changes nothing."""
    return as_admin(request, "change the pool").reconfigure(request.state.user.name)


@router.get("/v1/timeline")
def timeline(request: Request, seconds: Annotated[float, Query(ge=0, le=1e6)] = 60) -> list[TimelineSpan]:
    """Each board's jobs, loads and leases over the last `seconds`."""
    daemon, user = caller(request)
    return daemon.timeline(user, seconds)


@router.put("/v1/boards/{board}/drain", status_code=204)
def drain(request: Request, board: Board) -> None:
    """Drains a board: it ends its chunk or lease, and takes nothing more."""
    as_admin(request, "drain a board").boards.drain(board, request.state.user.name, is_drained=True)


@router.delete("/v1/boards/{board}/drain", status_code=204)
def put_back(request: Request, board: Board) -> None:
    """Puts a drained board back in service."""
    as_admin(request, "put a board back").boards.drain(board, request.state.user.name, is_drained=False)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request) -> Response:
    """The daemon's figures, for Prometheus."""
    return Response(metrics_of(caller(request)[0]), media_type=CONTENT_TYPE_LATEST)
