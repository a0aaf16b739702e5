"""`dfe token`, `users` and `usage`: a daemon's users."""

import csv
import json
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dfe.cli import flags, report
from dfe.cli.repeated_flags import NoRepeatsGroup
from dfe.errors import InputError

if TYPE_CHECKING:
    from dfe.service.client.client import Client

MAX_CLASS = 10_000
_MIB = 1 << 20
_PERIODS = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "all": "all"}


def _name_problem(name: str) -> str:
    from dfe.service.wire.accounts import USER_NAME

    if re.fullmatch(USER_NAME, name):
        return ""
    return (
        f"{name[:80]!r} is no user's name. Use up to 64 letters, digits and _ . @ -, "
        "and do not start with . @ or -"
    )


def _user_name(_context: click.Context, _parameter: click.Parameter, name: str | None) -> str | None:
    if name is not None and (problem := _name_problem(name)):
        raise InputError(problem)
    return name


def _rights(command: Callable[..., Any]) -> Callable[..., Any]:
    """The flags that an admin sets for a user, named as in the daemon's `UserRights`."""
    options = [
        click.option(
            "--admin/--no-admin",
            "is_admin",
            default=None,
            help="Whether the user may manage users and boards.",
        ),
        click.option(
            "--quota",
            metavar="BOARDS",
            type=click.IntRange(0, 256),
            help="The most boards that the user's goals, or leases, may hold. By default half of the pool.",
        ),
        click.option(
            "--disk-quota",
            metavar="MIB",
            type=flags.FiniteFloatRange(0, 1e9),
            callback=lambda _context, _parameter, mib: None if mib is None else round(mib * _MIB),
            help="Disk space for the user's kernels, inputs and results. "
            "By default a quarter of the daemon's.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.group(cls=NoRepeatsGroup)
def token() -> None:
    """Let users into a daemon, or shut them out. For admins."""


@token.command()
@click.argument("user", required=False, callback=_user_name)
@click.option(
    "--from",
    "roll",
    metavar="FILE",
    type=flags.PATH,
    help="Make a token for each user in this CSV file, in place of USER.",
)
@_rights
@click.option(
    "--expires",
    metavar="DAYS",
    type=flags.FiniteFloatRange(1e-4, 1e5),
    help="How long the token lasts. By default it never expires.",
)
@flags.as_json
@flags.daemon
def add(
    client: "Client",
    user: str | None,
    roll: Path | None,
    expires: float | None,
    as_json: bool,
    **rights: object,
) -> None:
    """Print a new token for a user. It cannot be shown again."""
    if (user is None) == (roll is None):
        raise InputError("give either a USER, or --from with a CSV file that has a column user")
    common = rights | {"lifetime": expires and expires * 86_400}
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_ALL, lineterminator="\n")
    orders: list[dict[str, object]] = _class_in(roll) if roll else [{"user": user}]
    if roll and not rights.get("is_admin"):
        admins = {one["name"] for one in client._connection.call("GET", "/users") if one["is_admin"]}
        for name in sorted(admins.intersection(own["user"] for own in orders)):
            raise InputError(f"{roll} lists {name}, who is an admin. Give that student another name")
    for place, own in enumerate(orders):
        made = client._connection.call("POST", "/tokens", common | own)
        if as_json or user:
            print(json.dumps(made) if as_json else made["token"])
        else:
            writer.writerows([["user", "token"]] * (not place) + [[own["user"], made["token"]]])


def _class_in(path: Path) -> list[dict[str, object]]:
    """The users of a CSV file, each with the quota that it gives, if any."""
    from dfe.traces.rows import table

    header, rows = table(path, "user")
    for column in (name for name in ("user", "quota") if header.cells.count(name) > 1):
        raise header.fault(f"the header has {column} twice. Keep one")
    if "quota" not in header.cells and (near := [name for name in header.cells if "quota" in name]):
        raise header.fault(f"the column {near[0]!r} would be ignored. For quotas of boards, call it quota")
    if not 0 < len(rows) <= MAX_CLASS:
        raise InputError(f"{path} has {len(rows):,} users, and must have from 1 to {MAX_CLASS:,}")
    at, found = {name: place for place, name in enumerate(header.cells)}, dict[str, dict[str, object]]()
    for row in rows:
        name = row.text(at["user"])
        if problem := _name_problem(name) or f"{name} is listed twice. Keep one row" * (name in found):
            raise row.fault(problem)
        if name.lower() in ("total", "totals", "sum") and row is rows[-1]:
            raise row.fault(f"{name!r} looks like a row of totals, and not like a user. Remove it")
        found[name] = {"user": name}
        if "quota" in at and row.text(at["quota"]):
            if (quota := row.whole(at["quota"], "quota", 0)) > 256:
                raise row.fault(f"quota is {quota}, and must be at most 256 boards")
            found[name]["quota"] = quota
    return list(found.values())


@token.command()
@click.argument("user", callback=_user_name)
@flags.daemon
def revoke(client: "Client", user: str) -> None:
    """End all of a user's tokens. Their jobs go on."""
    client._connection.call("DELETE", f"/tokens/{user}")


@click.command()
@click.argument("user", required=False, callback=_user_name)
@_rights
@flags.as_json
@flags.daemon
def users(client: "Client", user: str | None, as_json: bool, **rights: object) -> None:
    """List a daemon's users, or change one. Their tokens stay valid. Only an admin sees others."""
    if any(value is not None for value in rights.values()):
        if not user:
            raise InputError("name the USER to change")
        client._connection.call("PATCH", f"/users/{user}", rights)
    found = [one for one in client._connection.call("GET", "/users") if user in (None, one["name"])]
    if not found:
        raise InputError(f"you can see no user called {user}")
    if as_json:
        print(json.dumps(found))
        return
    rows = [
        [
            one["name"] + " (admin)" * one["is_admin"],
            "-" if one["quota"] is None else one["quota"],
            *("-" if one[key] is None else f"{one[key] / _MIB:,.1f}" for key in ("disk_bytes", "disk_quota")),
            one["tokens"],
            report.date(one["expires"]),
        ]
        for one in found
    ]
    figures = ["quota", "disk, MiB", "disk quota", "tokens"]
    report.table(["user", *figures, "expires"], rows, figures)


@click.command()
@click.option(
    "--by",
    "period",
    type=click.Choice(list(_PERIODS)),
    default="all",
    help="The period that each row covers.",
)
@click.option(
    "--since", metavar="DATE", type=click.DateTime(["%Y-%m-%d"]), help="The first day, as 2027-01-31."
)
@click.option("--until", metavar="DATE", type=click.DateTime(["%Y-%m-%d"]), help="The last day.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@flags.as_json
@flags.daemon
def usage(
    client: "Client", period: str, since: datetime | None, until: datetime | None, as_csv: bool, as_json: bool
) -> None:
    """Show board-seconds by user and period, in your time zone. Only an admin sees others'."""
    if as_csv and as_json:
        raise InputError("give either --csv or --json")
    ends = {"since": since, "until": until and until.replace(hour=23, minute=59)}
    query = "&".join(f"{name}={max(date.timestamp(), 0)}" for name, date in ends.items() if date)
    totals = defaultdict[tuple[str, str], float](float)
    for one in client._connection.call("GET", f"/usage?{query}"):
        totals[time.strftime(_PERIODS[period], time.localtime(one["start"])), one["user"]] += one[
            "board_seconds"
        ]
    headings = ["period", "user", "board_seconds"]
    rows = [(*key, round(seconds, 3)) for key, seconds in sorted(totals.items())]
    if as_json:
        print(json.dumps([dict(zip(headings, row, strict=True)) for row in rows]))
    elif as_csv:
        # No name begins as a formula does.
        csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows([headings, *rows])
    else:
        report.table(headings, [(*row[:2], f"{row[2]:,.1f}") for row in rows], headings[2:])
