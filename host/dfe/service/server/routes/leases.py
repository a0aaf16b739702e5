"""Routes for leases, and for the boards that they relay."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from dfe.errors import InputError
from dfe.image import Image
from dfe.service.server.relay import RelayedBoard
from dfe.service.server.routes.common import BYTES, Wait, binary_body, caller, ending
from dfe.service.wire.messages import CableOrder, ImageOrder, LeaseOrder, LeaseStatus
from dfe.transport import NeighbourLink
from dfe.transport.relay.connection import BINARY
from dfe.transport.relay.relayed import BACKLOG_HEADER, CYCLES_HEADER, LoadReply, RelayedBoardInfo

router = APIRouter(prefix="/v1/leases", tags=["leases"])

BUILDS_OF_A_USER = 2
"""At once. Jobs' builds have a queue of their own."""

Board = Annotated[int, Path(ge=0)]


@router.post("", status_code=201)
def ask(request: Request, order: LeaseOrder) -> LeaseStatus:
    """Asks for neighbouring boards. The lease has none until they come free."""
    daemon, user = caller(request)
    return daemon.leases.status(daemon.leases.ask(user, order), daemon.why_waiting(user))


@router.get("")
def list_leases(request: Request) -> list[LeaseStatus]:
    """The leases that wait or are held. Admins see all users'."""
    daemon, user = caller(request)
    leases = (one for one in daemon.leases.all() if user.is_admin or one.user == user.name)
    why = daemon.why_waiting(user)
    return [daemon.leases.status(one, why) for one in leases if not one.record.error]


@router.post("/{lease}/renew")
async def renew(request: Request, lease: str, wait: Wait = 0) -> LeaseStatus:
    """Renews a lease. One that waits for its boards needs that too, so `wait` is cut to half of its ttl."""
    daemon, user = caller(request)
    found = daemon.leases.find(user, lease)
    found.renewed_s = time.monotonic()
    await ending(daemon, found.record, min(wait, found.ttl_s / 2))
    return await run_in_threadpool(
        daemon.leases.status, daemon.leases.find(user, lease), daemon.why_waiting(user)
    )


@router.delete("/{lease}", status_code=204)
def end(request: Request, lease: str) -> None:
    """Ends a lease, and gives back its boards."""
    daemon, user = caller(request)
    daemon.leases.end(daemon.leases.find(user, lease, or_as_admin=True), f"{user.name} ended it")


@router.get("/{lease}/boards/{board}")
def describe(request: Request, lease: str, board: Board) -> RelayedBoardInfo:
    """A leased board's target and link."""
    return _board(request, lease, board).describe()


@router.post("/{lease}/boards/{board}/build", status_code=204)
async def build(request: Request, lease: str, board: Board, order: ImageOrder) -> None:
    """Builds an image for a leased board, without loading it."""

    def work() -> None:
        relayed = _board(request, lease, board)
        relayed.build(_image(request, lease, relayed, order))

    daemon, user = caller(request)
    daemon.leases.find(user, lease)
    async with request.app.state.build_turns.setdefault(user.name, asyncio.Semaphore(BUILDS_OF_A_USER)):
        await run_in_threadpool(work)


@router.post("/{lease}/boards/{board}/load")
async def load(
    request: Request, lease: str, board: Board, order: ImageOrder, fresh: bool = False
) -> LoadReply:
    """Loads an image. A real board may hold it already, so it is left to build for itself."""
    relayed = _board(request, lease, board)
    if relayed.transport.is_emulated:
        await build(request, lease, board, order)
    return await run_in_threadpool(lambda: relayed.load(_image(request, lease, relayed, order), fresh=fresh))


@router.post("/{lease}/boards/{board}/unload", status_code=204)
def unload(request: Request, lease: str, board: Board) -> None:
    """Stops using the image that a leased board has."""
    _board(request, lease, board).unload()


@router.post(
    "/{lease}/boards/{board}/exchange",
    openapi_extra=binary_body("Words for the board"),
    response_class=Response,
    responses={
        200: {"content": BYTES, "description": f"Its words, with {CYCLES_HEADER} and {BACKLOG_HEADER}"}
    },
)
async def exchange(
    request: Request, lease: str, board: Board, patience: Annotated[int, Query(ge=0, le=1 << 20)] = 0
) -> Response:
    """Sends words to a leased board, and returns those that it has sent."""
    relayed = _board(request, lease, board)
    done = await run_in_threadpool(relayed.exchange, await request.body(), patience)
    headers = {CYCLES_HEADER: str(done.cycles), BACKLOG_HEADER: str(done.backlog_words)}
    return Response(done.data, headers=headers, media_type=BINARY)


@router.put("/{lease}/boards/{board}/cables", status_code=204)
def cable(request: Request, lease: str, board: Board, cables: CableOrder) -> None:
    """Joins emulated boards, from this one eastwards. They must then be given equal cycles."""
    if len(set(cables.boards)) < len(cables.boards):
        raise InputError("a board can be in a chain only once")
    chain = [_board(request, lease, number) for number in cables.boards]
    _board(request, lease, board).cable(chain, NeighbourLink(cables.bits, cables.latency_cycles))


@router.delete("/{lease}/boards/{board}/cables", status_code=204)
def uncable(request: Request, lease: str, board: Board) -> None:
    """Takes away the cables that this board holds."""
    _board(request, lease, board).uncable()


def _board(request: Request, lease: str, number: int) -> RelayedBoard:
    daemon, user = caller(request)
    return daemon.leases.board(user, lease, number)


def _image(request: Request, lease: str, board: RelayedBoard, order: ImageOrder) -> Image:
    daemon, user = caller(request)
    kernels = tuple(daemon.leases.kernel(user, lease, name) for name in order.kernels)
    return Image(board.transport.target, kernels, order.monitors, order.edges, order.collective, order.memory)
