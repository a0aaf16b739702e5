"""`dfe lease`, `drain` and `token`: who has a daemon's boards."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from dfe.cli import flags, report
from dfe.cli.repeated_flags import NoRepeatsGroup
from dfe.errors import Error, InputError
from dfe.runtime.options import BoardNeedOptions

if TYPE_CHECKING:
    from dfe.service.client.client import Client

_GRACE_S = 5
_QUIET_S = 1


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--boards", metavar="N", default=1, help="So many neighbours; 1 by default.")
@flags.options(BoardNeedOptions)
@click.option("--timeout", metavar="SECONDS", type=float, help="Wait at most this long for the boards.")
@click.option(
    "--ttl",
    metavar="SECONDS",
    type=flags.FiniteFloatRange(1, 3600),
    default=30,
    help="Free them so long after this command dies. By default 30.",
)
@flags.daemon
def lease(
    client: "Client", command: Sequence[str], boards: int, timeout: float | None, ttl: float, **needs: object
) -> int:
    """Run a command with whole boards. Their addresses are in DFE_BOARDS. Exits as the command does."""
    wanted = "a board" if boards == 1 else f"{boards} neighbouring boards"
    waiting = f"Waiting for {wanted}. `dfe boards` shows who has them"
    notice = threading.Timer(_QUIET_S, lambda: print(waiting, file=sys.stderr))
    notice.start()
    try:
        held = client._lease(boards, timeout, needs["tags"], needs["resources"], ttl)
    except TimeoutError as error:
        raise Error(str(error)) from None
    finally:
        notice.cancel()
    own = client._connection.credentials
    environment = os.environ | {
        "DFE_BOARDS": " ".join(held.addresses),
        "DFE_SERVER": own.url,
        "DFE_TOKEN": own.token,
    }
    with contextlib.closing(held):
        try:
            child = subprocess.Popen(command, env=environment)
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
        # A terminal sends Ctrl-C to the command too, which decides what it means.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            status = child.wait()
        finally:
            child.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_S)
    if held.lost.is_set():
        print("dfe: the daemon ended the lease before the command ended", file=sys.stderr)
    return status if status >= 0 else 128 - status


@click.command()
@click.argument("numbers", metavar="BOARD...", nargs=-1, required=True, type=click.IntRange(0))
@click.option("--undo", is_flag=True, help="Put them back in service.")
@flags.daemon
def drain(client: "Client", numbers: Sequence[int], undo: bool) -> None:
    """Take boards out of a daemon's pool. They first end their chunk or lease. For admins."""
    for number in numbers:
        client._connection.call("DELETE" if undo else "PUT", f"/boards/{number}/drain")


@click.group(cls=NoRepeatsGroup)
def token() -> None:
    """Let users into a daemon, or shut them out. For admins."""


def _user_name(_context: click.Context, _parameter: click.Parameter, name: str) -> str:
    from dfe.service.wire.messages import USER_NAME

    if not re.fullmatch(USER_NAME, name):
        raise InputError(
            f"{name!r} is no user's name. Use up to 64 of A-Z a-z 0-9 _, and after the first also . @ -"
        )
    return name


@token.command()
@click.argument("user", callback=_user_name)
@click.option("--admin/--no-admin", default=None, help="Whether they may drain boards and add tokens.")
@click.option(
    "--quota",
    metavar="BOARDS",
    type=click.IntRange(0, 256),
    help="The most for their goals; by default half.",
)
@flags.as_json
@flags.daemon
def add(client: "Client", user: str, admin: bool | None, quota: int | None, as_json: bool) -> None:
    """Print a new token for a user. It cannot be shown again."""
    made = client._connection.call("POST", "/tokens", {"user": user, "is_admin": admin, "quota": quota})
    print(json.dumps(made) if as_json else made["token"])


@token.command()
@click.argument("user", callback=_user_name)
@flags.daemon
def revoke(client: "Client", user: str) -> None:
    """End all of a user's tokens. Their jobs go on."""
    client._connection.call("DELETE", f"/tokens/{user}")


def list_boards(client: "Client", as_json: bool) -> None:
    """Prints a daemon's boards."""
    if as_json:
        print(json.dumps([board.model_dump() for board in client.boards]))
        return
    rows = [
        [b.id, b.target + ", emulated" * (b.is_emulated and b.target != "emu"), b.state]
        + [", ".join(words) or "-" for words in (b.tags, b.kernels, b.users)]
        + [b.failure or ""]
        for b in client.boards
    ]
    print(f"The daemon at {client._connection.credentials.url}", file=sys.stderr)
    report.table(["board", "target", "state", "tags", "holds", "for", ""], rows)
