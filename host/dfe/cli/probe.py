"""`dfe probe`: a Python prompt on the bare kernel."""

import code
import signal
import sys
import traceback
from typing import TYPE_CHECKING, Any

import click

from dfe.cli import flags
from dfe.errors import Error, RunError

if TYPE_CHECKING:
    from dfe.kernel import Kernel

_SCRIPT = "<stdin>"
_USAGE = """\
  io.NAME = 5      set an input; io["NAME"] works too
  io.NAME          read a port; io alone shows them all
  step(n=1)        give n clock cycles
  reset()          reset the kernel again
  wave("x.vcd")    record every signal from now on"""


@click.command()
@flags.kernel
def probe(kernel: "Kernel") -> None:
    """Poke a kernel's ports and step its clock. Use the Python prompt, or a script on standard input."""
    from dfe.checking.probe import KernelProbe, ProbePins
    from dfe.kernel.port_roles import roles, table

    model = KernelProbe(kernel)
    # Nothing is left to clean up, and Python's handlers would never run while a kernel spins.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    print(
        f"{kernel.name}, just out of reset",
        *table(roles(kernel.interface)),
        "",
        _USAGE,
        sep="\n",
        file=sys.stderr,
    )
    names = {"io": ProbePins(model), "step": model.step, "reset": model.reset, "wave": model.wave}
    is_interactive = sys.stdin.isatty()
    try:
        model.reset()
    except RunError as error:
        if not is_interactive:
            raise
        print(error, file=sys.stderr)
    (_interact if is_interactive else _run_script)({"__name__": "__main__", **names})


class _ProbeConsole(code.InteractiveConsole):
    """The prompt of `dfe probe`."""

    def showtraceback(self) -> None:
        if isinstance(error := sys.exception(), Error):
            self.write(f"{error}\n")
        else:
            super().showtraceback()


def _interact(names: dict[str, Any]) -> None:
    import readline
    import rlcompleter

    readline.set_completer(rlcompleter.Completer(names).complete)
    readline.parse_and_bind("tab: complete")
    _ProbeConsole(names).interact(banner="", exitmsg="")


def _run_script(names: dict[str, Any]) -> None:
    try:
        exec(compile(sys.stdin.buffer.read(), _SCRIPT, "exec"), names)
    except Exception as error:
        sys.stdout.flush()
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _SCRIPT]
        where = f"line {frames[-1].lineno}: " if frames else ""
        what = str(error) if isinstance(error, Error) else "".join(traceback.format_exception_only(error))
        print(f"dfe: {where}{what.strip()}", file=sys.stderr)
        sys.exit(1)
