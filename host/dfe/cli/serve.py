"""`dfe serve`: the daemon."""

import contextlib
import json
import logging
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dfe.cli import flags
from dfe.cli.batch import allow_open_files

if TYPE_CHECKING:
    from dfe.transport.relay.credentials import DaemonCredentials

_ABOVE_0 = flags.FiniteFloatRange(0, 1e9, min_open=True)

_LOG = logging.getLogger(__name__)


@click.command()
@click.argument("lab", metavar="[lab.toml]", required=False)
@flags.pool(default="4", help="A number of emulated boards, or a lab.toml. By default 4.")
@flags.policy
@click.option("--state", metavar="FOLDER", type=flags.PATH, help="Where jobs, results and users are kept.")
@click.option(
    "--host", metavar="ADDRESS", default="127.0.0.1", show_default=True, help="The address to listen on."
)
@click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    default=0xDFE,
    help="The port to listen on, or 0 for any free one. By default 3582.",
)
@click.option("--tls-cert", metavar="FILE", type=flags.PATH, help="A certificate chain, in PEM.")
@click.option(
    "--tls-key",
    metavar="FILE",
    type=flags.PATH,
    help="The certificate's key, if that is not in the same file.",
)
@click.option("--insecure", is_flag=True, help="Listen beyond loopback without TLS.")
@click.option(
    "--keep", metavar="DAYS", type=_ABOVE_0, default=7, help="How long results are kept. By default 7."
)
@click.option(
    "--max-upload",
    metavar="MIB",
    type=_ABOVE_0,
    default=4096,
    help="The largest upload of one job. By default 4096.",
)
@click.option(
    "--rate",
    metavar="N",
    type=_ABOVE_0,
    default=2000,
    help="The most requests a second from one user. By default 2000.",
)
@click.option(
    "--cpus", metavar="N", type=int, default=2, help="CPU cores for the tasks of graphs. By default 2."
)
@click.option(
    "--max-lease",
    metavar="HOURS",
    type=_ABOVE_0,
    default=8,
    help="The time limit of a lease, except an admin's. By default 8.",
)
@flags.as_json
def serve(
    lab: str | None,
    boards: int | str,
    policy: str,
    state: Path | None,
    host: str,
    port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    insecure: bool,
    keep: float,
    max_upload: float,
    rate: float,
    cpus: int,
    max_lease: float,
    as_json: bool,
) -> None:
    """Share a pool of boards among users. The pool is a lab.toml, or four emulated boards. Prints its URL."""
    import platformdirs

    from dfe.manager.pool import board_specs
    from dfe.service.server import http_server
    from dfe.service.server.daemon import Daemon, DaemonSettings
    from dfe_emu.sandbox import Sandbox

    def announce(credentials: "DaemonCredentials") -> None:
        print(json.dumps({"url": credentials.url}) if as_json else credentials.url, flush=True)
        # A log must not hold the token.
        page = f" The page: {credentials.url}/#{credentials.token}" if sys.stderr.isatty() else ""
        print(f"Serving {len(specs)} boards, with state in {folder}.{page}", file=sys.stderr)

    logging.basicConfig(format="dfe: %(message)s")
    allow_open_files()
    specs = board_specs(source := lab or boards)
    folder = (state or platformdirs.user_state_path("opendfe")).resolve()
    sandbox = Sandbox(hidden=(folder, platformdirs.user_config_path("opendfe").resolve()))
    lab_file = Path(source).absolute() if isinstance(source, str) else None
    settings = DaemonSettings(
        keep * 86_400, round(max_upload * (1 << 20)), rate, cpus, max_lease * 3600, lab_file
    )
    listener = http_server.ListeningSocket.at(host, port, tls_cert, tls_key, insecure)
    if fault := sandbox.fault():
        _LOG.warning("%s, so only admins may upload kernels, and those run unconfined", fault)
    with contextlib.closing(Daemon(specs, policy, folder, None if fault else sandbox, settings)) as daemon:
        if lab_file:
            signal.signal(signal.SIGHUP, lambda *_: setattr(daemon, "is_told_to_reconfigure", True))
        http_server.serve(daemon, listener, announce)
