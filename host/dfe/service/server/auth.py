"""Authentication and limits, before any route. A refusal reads none of the body."""

import asyncio
import time
from collections import Counter

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dfe.errors import Error, InputError
from dfe.service.server.connections import SILENCE_S
from dfe.service.server.daemon import Daemon
from dfe.service.server.kernels import MAX_SEAL_BYTES
from dfe.service.server.page import FILES
from dfe.service.wire.errors import TooLargeError, TooManyError, UnknownTokenError, problem_of, status_of

MAX_JSON_BYTES = 64 << 10
MAX_EXCHANGE_BYTES = 4 << 20
BURST_S = 2
MAX_REQUESTS_OF_A_USER = 512
"""At once. Each holds a connection."""


class AuthMiddleware:
    """Checks each request's token, rate and size."""

    def __init__(self, app: ASGIApp, daemon: Daemon) -> None:
        self._app, self._daemon = app, daemon
        self._paid_until_s: dict[str, float] = {}
        self._in_progress = Counter[str]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (scope["path"] in FILES and scope["method"] == "GET"):
            return await self._app(scope, receive, send)
        headers, path = Headers(scope=scope), scope["path"]
        max_bytes = self._max_bytes(path)
        too_large = TooLargeError(f"this daemon takes at most {max_bytes:,} bytes here. Split the data")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        user = self._daemon.users.of_token(token.strip()) if scheme.lower() == "bearer" else None
        if not user:
            error = UnknownTokenError(
                "the token is missing, wrong, expired or revoked. An admin can make one with `dfe token add`"
            )
            return await refusal(error, {"WWW-Authenticate": "Bearer", "Connection": "close"})(
                scope, receive, send
            )
        if int(headers.get("content-length", 0)) > max_bytes:
            return await refusal(too_large, {"Connection": "close"})(scope, receive, send)
        # A leased board takes one call at a time, and its caller cannot wait.
        if not ("/boards/" in path and path.startswith("/v1/leases/")) and not self._admits(user.name):
            rate = f"at most {self._daemon.settings.requests_per_s:,g} requests a second"
            busy = TooManyError(f"this daemon takes {rate} from a user. Slow down")
            return await refusal(busy, {"Retry-After": "1"})(scope, receive, send)
        if self._in_progress[user.name] >= MAX_REQUESTS_OF_A_USER:
            busy = TooManyError(
                f"this daemon serves at most {MAX_REQUESTS_OF_A_USER} requests of a user at once"
            )
            return await refusal(busy, {"Retry-After": "1", "Connection": "close"})(scope, receive, send)
        scope["state"] = {"user": user, "token": token.strip()}
        taken_bytes, has_more = 0, True

        async def counted() -> Message:
            nonlocal taken_bytes, has_more
            try:
                async with asyncio.timeout(SILENCE_S if has_more else None):
                    message = await receive()
            except TimeoutError:
                raise InputError(f"no more of the request came for {SILENCE_S} s. Send it again") from None
            taken_bytes, has_more = (
                taken_bytes + len(message.get("body", b"")),
                message.get("more_body", False),
            )
            if taken_bytes > max_bytes:
                raise too_large
            return message

        self._in_progress[user.name] += 1
        try:
            return await self._app(scope, counted, send)
        finally:
            self._in_progress[user.name] -= 1

    def _max_bytes(self, path: str) -> int:
        if path.endswith("/exchange"):
            return MAX_EXCHANGE_BYTES
        limits = {"/v1/jobs": self._daemon.settings.most_upload_bytes, "/v1/kernels": MAX_SEAL_BYTES}
        return limits.get(path, MAX_JSON_BYTES)

    def _admits(self, user: str) -> bool:
        now_s = time.monotonic()
        paid_s = max(self._paid_until_s.get(user, 0), now_s - BURST_S)
        if paid_s > now_s:
            return False
        self._paid_until_s[user] = paid_s + 1 / self._daemon.settings.requests_per_s
        return True


def refusal(error: Error, headers: dict[str, str] | None = None) -> JSONResponse:
    """The HTTP response for an error."""
    return JSONResponse(problem_of(error).model_dump(), status_of(error), headers)
