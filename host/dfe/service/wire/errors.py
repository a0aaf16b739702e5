"""Errors that have an HTTP status of their own, and how any error is told to a client."""

from dfe.errors import Error, InputError
from dfe.service.wire.messages import Problem
from dfe.transport.relay.connection import MissingError as MissingError

MAX_MESSAGE_LENGTH = 10_000


class UnknownTokenError(InputError):
    """A request has no valid token."""

    status = 401


class ForbiddenError(InputError):
    """The user may not do that."""

    status = 403


class TooLargeError(InputError):
    """A request's body is over the limit."""

    status = 413


class TooManyError(InputError):
    """The user has too many requests, jobs or leases."""

    status = 429


class CacheError(Error):
    """The daemon's cache of builds has failed."""

    status = 503


class DiskFullError(Error):
    """The daemon's disk is full."""

    status = 507

    def __init__(self) -> None:
        super().__init__(
            "the daemon's disk is full, so it takes no new work. "
            "Make room with `dfe cancel --forget JOB`, or tell its admin"
        )


class DiskQuotaError(Error):
    """The user, or the daemon, has no room on disk for something."""

    status = 507


def status_of(error: Error) -> int:
    """The HTTP status of an error."""
    return getattr(error, "status", 422 if isinstance(error, InputError) else 409)


def problem_of(error: Exception, *more_lines: str) -> Problem:
    """An error as a message, of the nearest kind that a client has too."""
    kind = next((kind.__name__ for kind in type(error).__mro__ if kind.__module__ == Error.__module__), None)
    message = "\n".join([str(error) if kind else f"the daemon had an internal error: {error!r}", *more_lines])
    if (left_out := len(message) - MAX_MESSAGE_LENGTH) > 0:
        # A tool names the cause last.
        half = MAX_MESSAGE_LENGTH // 2
        message = f"{message[:half]}\n[{left_out:,} characters are left out]\n{message[-half:]}"
    return Problem(kind=kind or "Error", message=message.encode(errors="replace").decode())
