"""The code blocks of the manual, and a reader who follows one page of them in a scratch folder."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from dfe.cli import app
from tests.support.daemons import Served

REACHES_OUT = re.compile(r"(serial|udp|pcie|tcp|https?)://|/dev/|sudo|dfe (boards|doctor|flash|emulate)")


def blocks(page):
    """Each block's language and text. A bare one that starts with a prompt is a session."""
    for language, text in re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", page.read_text()):
        yield "console" if text.startswith("$ ") else language, text


def dfe_words(line):
    """The arguments of the line's `dfe` command, if it has one."""
    words = shlex.split(line, comments=True)
    return words[words.index("dfe") + 1 :] if "dfe" in words else None


def parse_flags(line):
    if words := dfe_words(line):
        command = app
        while hasattr(command, "commands"):
            command = command.get_command(None, words.pop(0))
        command.make_context(command.name, words)


class Reader(contextlib.ExitStack):
    def __init__(self, monkeypatch):
        super().__init__()
        self._monkeypatch, self._functions, self._names = monkeypatch, "", {}
        self._daemon = self.enter_context(contextlib.ExitStack())
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def serve(self, *arguments):
        """On a free port and with its own state, where the page would take the user's."""
        self._daemon.close()
        served = self._daemon.enter_context(Served(Path.cwd(), *arguments))
        self._monkeypatch.setenv("DFE_SERVER", served.url)
        self._monkeypatch.setenv("DFE_TOKEN", served.token)

    def command(self, line):
        if re.match(r"\w+\(\) ", line):
            self._functions += f"{line}\n"
        elif (words := dfe_words(line)) and words[0] == "serve":
            self.serve(*words[1:])
        else:
            done = self._shell(line)
            assert done.returncode == 0, f"{line}\n{done.stdout}"

    def session(self, text):
        """`...` stands for any lines, and those after `>>>` are typed in."""
        line, *rest = text.removeprefix("$ ").splitlines()
        typed = [row[4:] for row in rest if row.startswith(">>> ")]
        script = "".join(f"exec(compile({row!r}, '', 'single'))\n" for row in typed)
        shown = [row for row in rest if not row.startswith(">>> ")]
        pattern = "".join(r"(.*\n)*" if row == "..." else re.escape(row) + "\n" for row in shown)
        printed = self._shell(line, script).stdout
        assert re.match(pattern, printed), printed

    def python(self, text):
        assert not REACHES_OUT.search(text), "list this block as one that cannot run here"
        exec(text, self._names)

    def _shell(self, line, typed=""):
        assert not REACHES_OUT.search(line), f"list this as a command that cannot run here: {line}"
        shell = ["bash", "-eo", "pipefail", "-c", self._functions + line]
        return subprocess.run(shell, input=typed, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
