"""Routes for users, their tokens and their usage."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request

from dfe.service.server.routes.common import as_admin, caller
from dfe.service.wire.accounts import USER_NAME, Token, TokenOrder, Usage, UserRights, UserStatus

router = APIRouter(prefix="/v1", tags=["users"])

UserName = Annotated[str, Path(pattern=USER_NAME)]
Date = Annotated[float, Query(ge=0, le=1e12)]


@router.get("/users")
def list_users(request: Request) -> list[UserStatus]:
    """The caller's quotas, disk use and tokens. Admins see all users'."""
    daemon, user = caller(request)
    return daemon.users.statuses(None if user.is_admin else user.name)


@router.patch("/users/{user}")
def change_user(request: Request, user: UserName, rights: UserRights) -> UserStatus:
    """Changes a user's quotas or rights. Their tokens stay valid."""
    daemon = as_admin(request, "change a user")
    daemon.users.change(user, rights)
    daemon.loop.set_quota(user, daemon.users.named(user).quota)
    daemon.events.note("user changed", user=user, by=request.state.user.name, **dict(rights))
    return daemon.users.statuses(user)[0]


@router.post("/tokens", status_code=201)
def add_token(request: Request, order: TokenOrder) -> Token:
    """Makes a token for a user, who may be new."""
    daemon = as_admin(request, "add a token")
    token = daemon.users.add(order)
    daemon.loop.set_quota(order.user, daemon.users.named(order.user).quota)
    daemon.events.note("token added", by=request.state.user.name, **dict(order))
    return Token(token=token, user=daemon.users.named(order.user))


@router.delete("/tokens/{user}", status_code=204)
def revoke_tokens(request: Request, user: UserName) -> None:
    """Revokes all of a user's tokens."""
    daemon = as_admin(request, "revoke tokens")
    daemon.users.revoke(user, request.state.token)
    daemon.events.note("tokens revoked", user=user, by=request.state.user.name)


@router.get("/usage")
def usage(request: Request, since: Date = 0, until: Date = 1e12) -> list[Usage]:
    """The caller's board time in each quarter of an hour. Admins see all users'."""
    daemon, user = caller(request)
    rows = daemon.activity.usage(None if user.is_admin else user.name, since, until)
    return [Usage(user=name, start=start, board_seconds=seconds) for name, start, seconds in rows]
