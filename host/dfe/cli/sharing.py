"""`dfe lease`, `leases`, `drain` and `reconfigure`: a daemon's boards, and who has them."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from dfe.cli import flags, report
from dfe.cli.repeated_flags import NoRepeatsGroup
from dfe.errors import Error, InputError, unknown_name
from dfe.runtime.options import BoardNeedOptions

if TYPE_CHECKING:
    from dfe.service.client.client import Client

_GRACE_S = 5
_QUIET_S = 1


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--boards", metavar="N", default=1, help="The number of neighbouring boards to lease. By default 1."
)
@flags.options(BoardNeedOptions)
@click.option("--timeout", metavar="SECONDS", type=float, help="Wait at most this long for the boards.")
@click.option(
    "--ttl",
    metavar="SECONDS",
    type=flags.FiniteFloatRange(1, 3600),
    default=30,
    help="If this command dies, free the boards after this time. By default 30.",
)
@flags.daemon
def lease(
    client: "Client", command: Sequence[str], boards: int, timeout: float | None, ttl: float, **needs: object
) -> int:
    """Run a command with whole boards. Their addresses are in DFE_BOARDS. Exits as the command does."""
    wanted = "a board" if boards == 1 else f"{boards} neighbouring boards"
    waiting = f"Waiting for {wanted}. `dfe leases` says why"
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
@click.argument("labels", metavar="BOARD...", nargs=-1, required=True)
@click.option("--undo", is_flag=True, help="Put them back in service.")
@flags.daemon
def drain(client: "Client", labels: Sequence[str], undo: bool) -> None:
    """Take boards out of service, by name or number. They first end their chunk or lease. For admins."""
    known = [str(label) for board in client.boards for label in (board.id, board.name) if label is not None]
    for label in (label for label in labels if label not in known):
        raise InputError(unknown_name("board", label, known))
    for label in labels:
        _change(client, f"the change to board {label}", "DELETE" if undo else "PUT", f"/boards/{label}/drain")


@click.command()
@flags.as_json
@flags.daemon
def reconfigure(client: "Client", as_json: bool) -> None:
    """Have a daemon read its lab.toml again. For admins. Prints what changes."""
    changes = _change(client, "the new lab.toml", "POST", "/pool/reconfigure")
    if as_json:
        print(json.dumps(changes))
        return
    states = {board.id: board.state for board in client.boards}
    for one in changes:
        is_later = states.get(one["board"]) in ("changing", "leaving")
        later = ", once its chunk or lease has ended" * is_later
        print(f"board {one['name'] or one['board']}: {one['change']}{later}")
    if not changes:
        print("No board has changed")


@click.group(cls=NoRepeatsGroup, invoke_without_command=True)
@flags.as_json
@flags.server
@click.pass_context
def leases(context: click.Context, as_json: bool, server: str | None) -> None:
    """List the leases that wait or are held. Only an admin sees others'."""
    from dfe.service import connect

    if context.invoked_subcommand:
        context.default_map = {"end": {"server": server}}
        return
    found = connect(server)._connection.call("GET", "/leases")
    if as_json:
        print(json.dumps(found))
        return
    rows = [
        [
            one["id"],
            one["user"],
            report.board_labels(one["boards"] or (), one["board_names"]) or f"wants {one['wanted']}",
            *(report.date(one[key]) for key in ("since", "ends_by")),
            one["reason"],
        ]
        for one in found
    ]
    report.table(["lease", "user", "boards", "since", "ends by", "why"], rows)


@leases.command()
@click.argument("keys", metavar="LEASE...", nargs=-1, required=True)
@flags.daemon
def end(client: "Client", keys: Sequence[str]) -> None:
    """End leases of your own, or as an admin anybody's."""
    for key in keys:
        _change(client, f"the end of lease {key}", "DELETE", f"/leases/{quote(key, safe='')}")


def _change(client: "Client", deed: str, method: str, path: str) -> Any:
    from dfe.transport.relay.connection import changing

    with changing(deed):
        return client._connection.call(method, path)


def list_boards(client: "Client", as_json: bool) -> None:
    """Prints a daemon's boards."""
    if as_json:
        print(json.dumps([board.model_dump() for board in client.boards]))
        return
    rows = [
        [
            f"{b.id} {b.name or ''}".strip(),
            b.target + ", emulated" * (b.is_emulated and b.target != "emu"),
            b.state,
        ]
        + [", ".join(words) or "-" for words in (b.tags, b.kernels, b.users)]
        + [b.failure or ""]
        for b in client.boards
    ]
    print(f"The daemon at {client._connection.credentials.url}", file=sys.stderr)
    report.table(["board", "target", "state", "tags", "holds", "for", ""], rows)
