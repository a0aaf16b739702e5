"""Linux namespaces for a test's servers: a network with only a loopback, and their own processes and /run."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.daemons import until

LIFETIME_S = 1800

# Slurm resolves with AI_ADDRCONFIG, which fails even for 127.0.0.1 until there is a second address.
_INIT = """
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname localhost
mount -t tmpfs tmpfs /run
echo ready
read -r -t "$0" _
"""
_KINDS = ("--net", "--mount", "--uts", "--ipc", "--pid")

needs_root = pytest.mark.skipif(
    os.geteuid() != 0 and not os.environ.get("CI"), reason="needs root, to make namespaces"
)


class Namespace(contextlib.ExitStack):
    """Linux ends every process in it with its first, which ends with this object, pytest or its lifetime."""

    def __init__(self, folder, environment=()):
        super().__init__()
        self.folder, self.environment = folder, os.environ | dict(environment)
        self._children, self._servers = [], {}

    def __enter__(self):
        command = ["unshare", *_KINDS, "--fork", "--mount-proc", "--kill-child"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.callback(self._reap)
        outer = self.enter_context(
            subprocess.Popen([*command, "bash", "-c", _INIT, f"{LIFETIME_S}"], **pipes)
        )
        self.callback(outer.stdin.close)
        assert outer.stdout.readline() == "ready\n"
        self._first = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
        return self

    def start(self, *command, environment=(), **options):
        entry = ["nsenter", f"--target={self._first}", *_KINDS, f"--wd={self.folder}"]
        options = {"stdin": subprocess.DEVNULL, "text": True} | options
        child = subprocess.Popen(
            [*entry, *map(str, command)], env=self.environment | dict(environment), **options
        )
        self._children.append(child)
        return child

    def serve(self, name, *command, **options):
        """Starts a server, whose output goes to `NAME.log`."""
        with (self.folder / f"{name}.log").open("w") as log:
            self._servers[name] = self.start(*command, stdout=log, stderr=subprocess.STDOUT, **options)

    def until(self, is_met):
        """Waits, and fails at once with its log if a server has ended."""

        def is_met_while_up():
            for name, server in self._servers.items():
                assert server.poll() is None, (self.folder / f"{name}.log").read_text()[-5000:]
            return is_met()

        until(is_met_while_up)

    def run(self, *command, **options):
        child = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        output, errors = child.communicate()
        return subprocess.CompletedProcess(command, child.returncode, output, errors)

    def output(self, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def _reap(self):
        for child in self._children:
            with contextlib.suppress(BrokenPipeError), child:
                child.kill()
