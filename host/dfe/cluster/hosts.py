"""A host's boards, from one word: a number of emulated ones, a `lab.toml`, `daemon`, or a daemon's URL."""

import contextlib
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from dfe.board import Result
from dfe.errors import Error, InputError
from dfe.kernel import Kernel
from dfe.manager import Manager
from dfe.manager.board_spec import BoardSpec
from dfe.manager.pool import board_specs
from dfe.service.client.client import Client, connect
from dfe.service.client.remote_job import RemoteJob
from dfe.transport import names_emulator

HELP = "A number of emulated boards, a lab.toml, 'daemon' for this host's, or a daemon's URL"


def is_daemon(boards: str) -> bool:
    """Whether the word names a daemon."""
    return boards == "daemon" or boards.startswith(("http://", "https://"))


def own_boards(boards: str) -> list[BoardSpec]:
    """The boards that the word names, if it is not a daemon."""
    return board_specs(int(boards) if boards.lstrip("-").isdecimal() else boards)


def full_address(address: str, target: str) -> str:
    """One word that says both where a board is and what kind it is."""
    scheme, _, query = address.partition("?")
    if scheme.lower().startswith("emu"):
        if len(target.split()) > 1:
            raise InputError(f"an address cannot hold the spaces in {target!r}. Move that file")
        return "emu" if target == "emu" else f"emu:{target}"
    if names_emulator(address):
        return address
    options = [pair for pair in query.split("&") if pair and not pair.lower().startswith("target=")]
    text = f"{scheme}?{'&'.join([*options, f'target={quote(target)}'])}"
    return quote(text, safe=":/?=&%+")


def common_tags(tags: Iterable[Iterable[str]]) -> list[str]:
    """The tags that every board has. A batch system picks a host by them, and then any of its boards."""
    return sorted(frozenset.intersection(*map(frozenset, tags)))


def tags_of(boards: str) -> list[Iterable[str]]:
    """The tags of each board. No board is touched."""
    if not is_daemon(boards):
        return [spec.tags for spec in own_boards(boards)]
    with contextlib.closing(_connect(boards)) as client:
        return [board.tags for board in client.boards]


def open_manager(boards: str) -> Manager | Client:
    """A manager of those boards, or a client of their daemon."""
    return _connect(boards) if is_daemon(boards) else Manager(own_boards(boards), clock="wall")


def run_job(manager: Manager | Client, kernel: Kernel, /, *inputs: object, **options: Any) -> Result:
    """Runs one job. A daemon then forgets its result, but keeps the kernel for the next block."""
    job = manager.submit(kernel, *inputs, **options)
    try:
        return job.result()
    finally:
        if isinstance(job, RemoteJob):
            with contextlib.suppress(Error):
                job.forget(keep_kernel=True)


def _connect(boards: str) -> Client:
    return connect(None if boards == "daemon" else boards)
