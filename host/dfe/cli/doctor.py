"""`dfe boards` and `dfe doctor`: what is plugged in, and whether it can be used."""

import contextlib
import json
import os
import sys
from dataclasses import asdict

import click

from dfe.cli import flags
from dfe.cli.sharing import list_boards
from dfe.errors import Error


@click.command()
@click.option("--toml", "as_toml", is_flag=True, help="Print the boards as a lab.toml.")
@click.option("--usb", is_flag=True, help="List the boards on USB, even if there is a daemon.")
@click.option("--targets", is_flag=True, help="List the kinds of board instead, with their memories.")
@flags.server
@flags.as_json
def boards(as_toml: bool, usb: bool, targets: bool, server: str | None, as_json: bool) -> None:
    """List boards, and what each holds. These are the daemon's boards, "
    "or those on USB if there is no daemon."""
    from dfe.service import connect
    from dfe.transport.detection import detect_boards

    if targets:
        _list_targets(as_json)
        return
    if not (usb or as_toml):
        with contextlib.suppress(*[] if server or os.environ.get("DFE_SERVER") else [Error]):
            list_boards(connect(server), as_json)
            return
    found = detect_boards()
    if as_json:
        print(json.dumps([asdict(seen) for seen in found]))
        return
    if not found:
        print("No known board is on USB. The address emu needs none.", file=sys.stderr)
    elif as_toml:
        print("version = 1")
    for seen in found:
        if as_toml:
            known = len(seen.targets) == 1
            choice = (
                f'target = "{seen.targets[0]}"' if known else f"# Add its target: {' or '.join(seen.targets)}"
            )
            print(f"\n[[board]]\naddress = {json.dumps(seen.address)}\n{choice}")
        else:
            state = "; ".join(filter(None, [seen.image_hash and f"image {seen.image_hash[:8]}", seen.note]))
            print(
                f"{seen.address}\n  {' or '.join(seen.targets)}, now {seen.port.path}, "
                f"{seen.port.product!r}: {state}"
            )


def _list_targets(as_json: bool) -> None:
    from dfe.image import find_target
    from dfe.image.target import TARGETS, board_names

    found = [find_target(name) for name in (*TARGETS, *board_names())]
    if as_json:
        keys = ("name", "clock_hz", "memory_bytes")
        print(json.dumps([{key: getattr(target, key) for key in keys} for target in found]))
        return
    for target in found:
        link = target.hardware.port.label if target.hardware else "emulated"
        print(f"{target.name:<22}{target.clock_hz / 1e6:>4g} MHz  {link:<16}{target.memory_label}")


@click.command()
@click.option("--board", metavar="ADDRESS", help="Also load this board, and run kernels on it.")
@click.option("--target", metavar="NAME", help="The kind of that board.")
@flags.as_json
def doctor(board: str | None, target: str | None, as_json: bool) -> None:
    """Check the tools and permissions. Exits with 1 if something must be fixed."""
    from dfe.checking.doctor import examine

    findings = []
    for finding in examine(board, target):
        findings.append(finding)
        if not as_json:
            print(f"{finding.state:<6}{finding.subject}: {finding.detail}", flush=True)
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings]))
    sys.exit(any(finding.state == "FAIL" for finding in findings))
