"""The room that each user may take in the state folder. The database adds up what they have."""

from dfe.manager.work.chunks import KernelChunks
from dfe.manager.work.interface import ChunkedWork
from dfe.service.server.database import RESERVE_BYTES, StateDatabase
from dfe.service.wire.errors import DiskQuotaError

_DEFAULT_SHARE = 4
"""A user with no quota of their own may have one such part of the daemon's room."""


def disk_use(database: StateDatabase, user: str) -> tuple[int, int | None]:
    """The bytes that a user has or has reserved, and the most that they may. An admin has no limit."""
    query = "SELECT disk_bytes, disk_quota, is_admin FROM users WHERE name = ?"
    ((used, quota, is_admin),) = database.rows(query, user)
    if quota is None and not is_admin:
        ((stored,),) = database.rows("SELECT sum(disk_bytes) FROM users")
        room = database.free_bytes - RESERVE_BYTES + stored - database.promised_bytes
        quota = max(room, 0) // _DEFAULT_SHARE
    return used, quota


def check_quota(database: StateDatabase, user: str, more_bytes: int, what: str) -> None:
    """Raises `DiskQuotaError` unless the user has room for `what`."""
    used, quota = disk_use(database, user)
    if quota is not None and used + more_bytes > quota:
        raise DiskQuotaError(
            f"{what} takes {_mib(more_bytes)}, and you have used {_mib(used)} of your disk quota of "
            f"{_mib(quota)}. Make room with `dfe cancel --forget JOB`, or ask an admin for more"
        )


def least_output_bytes(work: ChunkedWork) -> int:
    """What the counts of a job say of its output."""
    if not isinstance(work, KernelChunks):
        return 0
    request = work.request
    whole = (stream for stream in request.kernel.interface.outputs if not stream.keep)
    return sum(request.counts.get(stream.name, 0) * stream.beat_bytes for stream in whole)


def _mib(size_bytes: int) -> str:
    return f"{size_bytes / (1 << 20):,.1f} MiB"
