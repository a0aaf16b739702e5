"""The HTTP API."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dfe.errors import Error, InputError
from dfe.service.server import page
from dfe.service.server.auth import AuthMiddleware, refusal
from dfe.service.server.daemon import Daemon
from dfe.service.server.routes import jobs, leases, pool, users
from dfe.service.server.unpacking import explained
from dfe.service.wire.messages import Problem

_ROUTERS = (jobs.router, leases.router, pool.router, users.router)
_REFUSALS = {
    400: "The body cannot be read",
    401: "No valid token",
    403: "Not for this user",
    404: "No such thing, or somebody else's",
    409: "The job, kernel or board failed",
    413: "Too large",
    422: "Bad input",
    429: "Too many requests, jobs or leases",
    507: "The disk, or the user's part of it, is full",
}


class _BearerApi(FastAPI):
    """An application whose document asks for a token, without the cost of a dependency."""

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = {"HTTPBearer": {"type": "http", "scheme": "bearer"}}
        for operation in (one for path in document["paths"].values() for one in path.values()):
            operation["security"] = [{"HTTPBearer": []}]
        return document


def application(daemon: Daemon) -> FastAPI:
    """The ASGI application that serves a daemon."""
    problems: dict[int | str, dict[str, Any]] = {
        status: {"model": Problem, "description": text} for status, text in _REFUSALS.items()
    }
    app = _BearerApi(title="OpenDFE", version="1", docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.daemon, app.state.build_turns = daemon, {}
    for router in _ROUTERS:
        app.include_router(router, responses=problems)
    for path in page.FILES:
        app.add_route(path, _page, include_in_schema=False)
    for kind in (Error, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(AuthMiddleware, daemon=daemon)
    return app


async def _page(request: Request) -> Response:
    return FileResponse(page.FOLDER / page.FILES[request.url.path], headers=page.HEADERS)


def _methods_at(path: str) -> str:
    """Starlette would name those of the first route alone."""
    routes = (route for router in _ROUTERS for route in router.routes if isinstance(route, APIRoute))
    return (
        ", ".join(m for route in routes if route.path_regex.match(path) for m in route.methods or ()) or "GET"
    )


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and not isinstance(error.__cause__, Error):
        problem = Problem(kind=InputError.__name__, message=str(error.detail))
        headers = {"Allow": _methods_at(request.url.path)} if error.status_code == 405 else None
        return JSONResponse(problem.model_dump(), error.status_code, headers)
    if isinstance(error, RequestValidationError):
        return refusal(InputError(explained(error.errors())))
    cause = error if isinstance(error, Error) else error.__cause__
    return refusal(cause if isinstance(cause, Error) else InputError("the request was cut short"))
