"""OpenDFE: run Verilog kernels on NumPy arrays, on a shared pool of dataflow engines."""

from importlib import import_module
from typing import TYPE_CHECKING

from dfe.errors import BoardError, Error, InputError, KernelError, MismatchError, RunError, RunWarning

# Imported on first use, so that `dfe --help` loads neither NumPy nor pyslang.
_HOMES = {
    "board": ("Board", "Buffer", "Result", "Stream", "StreamStats", "run"),
    "checking.whole_check": ("CheckReport", "check"),
    "data.whole": ("Whole",),
    "graph": ("Graph", "GraphResult", "Task"),
    "kernel": ("Kernel",),
    "manager": ("Job", "Manager", "plot"),
    "ring": ("Feedback", "Ring", "RingResult", "Stage"),
    "runtime.waveform": ("Signals",),
    "schedule": ("BoardView", "Decision", "Goal", "JobView", "Move", "Policy", "Snapshot", "Verdict"),
    "service": ("Client", "connect"),
    "sizing": ("Build", "build", "sweep"),
    "traces": ("Replay", "replay"),
}
if TYPE_CHECKING:
    from dfe.board import Board, Buffer, Result, Stream, StreamStats, run
    from dfe.checking.whole_check import CheckReport, check
    from dfe.data.whole import Whole
    from dfe.graph import Graph, GraphResult, Task
    from dfe.kernel import Kernel
    from dfe.manager import Job, Manager, plot
    from dfe.ring import Feedback, Ring, RingResult, Stage
    from dfe.runtime.waveform import Signals
    from dfe.schedule import BoardView, Decision, Goal, JobView, Move, Policy, Snapshot, Verdict
    from dfe.service import Client, connect
    from dfe.sizing import Build, build, sweep
    from dfe.traces.replay import replay
    from dfe.traces.replay_result import Replay

    __version__: str

__all__ = ["BoardError", "Error", "InputError", "KernelError", "MismatchError", "RunError", "RunWarning"]
__all__ += [
    "Board",
    "Buffer",
    "Feedback",
    "Graph",
    "GraphResult",
    "Job",
    "Kernel",
    "Manager",
    "Result",
    "Stream",
    "StreamStats",
    "Task",
    "Whole",
]
__all__ += ["Client", "Replay", "Ring", "RingResult", "Stage", "connect", "plot", "replay", "run"]
__all__ += ["Build", "CheckReport", "Signals", "__version__", "build", "check", "sweep"]
__all__ += ["BoardView", "Decision", "Goal", "JobView", "Move", "Policy", "Snapshot", "Verdict"]


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("opendfe")
    for package, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"dfe.{package}"), name)
    raise AttributeError(f"module 'dfe' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
