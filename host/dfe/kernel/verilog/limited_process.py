"""Tries the reading of a source in a child process, under limits on memory, time and stack.

slang runs inside our process and cannot be interrupted, so a source that never stops expanding would take
the user's program with it. A child forked from this process hands back its result. Any other only says
whether the work ends, and no child hands back an error: the caller then does the same work itself.
"""

import contextlib
import faulthandler
import functools
import gc
import importlib
import math
import os
import pickle
import resource
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn, TypeVar, cast

from dfe.errors import KernelError

MEMORY_BYTES = 1 << 30
CPU_S = 10
MEMORY_BYTES_PER_MIB = 128 << 20
CPU_S_PER_MIB = 2
"""What each MiB of source adds."""
_WALL_PER_CPU = 6
"""For a busy machine, and to end a child that waits for ever."""
_MAX_UNTIMED_S = 60
_STACK_BYTES = 8 << 20
_UNLIMITED_THREAD_STACK_BYTES = 2 << 20
"""What glibc gives a thread under `ulimit -s unlimited`."""
_MAX_FORK_BYTES = 1 << 30
"""Beyond this, copying our page tables takes longer than starting Python."""

_STARTED, _ENDED, _NO_MEMORY, _NO_STACK = b"s", b"e", b"m", b"r"
_SERVE = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from dfe.kernel.verilog.limited_process import _child; _child(*pickle.load(sys.stdin.buffer), 1)"
)
_baseline_bytes: int | None = None
"""In the child only: its size before the work."""

T = TypeVar("T")
Command = Sequence[str | Path]


def limited(name: str, work: Callable[[], T], stand_in: Callable[[], object]) -> T:
    """What `work` returns, which must pickle. Raises `KernelError` if it overruns a limit.

    Where this process cannot fork, a `stand_in` for it, which must itself pickle, is tried first.
    """
    if not _can_fork():
        from dfe.kernel.verilog import fork_server

        _in_child(name, lambda stack_bytes: fork_server.call(functools.partial(_fork, stand_in, stack_bytes)))
    elif pickled := _in_child(name, functools.partial(_fork, work, returns=True)):
        return cast(T, pickle.loads(pickled))
    return work()


def try_first(name: str, work: Callable[[], object], wrap: Callable[[Command], Command]) -> None:
    """Raises `KernelError` if `work`, which must pickle, overruns a limit. `wrap` confines the child."""
    _in_child(name, functools.partial(_spawn, work, wrap))


def _in_child(name: str, start: Callable[[int], tuple[bytes, int]]) -> bytes:
    """The pickled result, if the child gave all of one."""
    stack_bytes = _own_stack_bytes() // 2  # The rest is for the caller's frames and later walks of the tree.
    try:
        output, status = start(stack_bytes)
    except OSError:
        return b""  # A machine that cannot start a process can still read a kernel.
    said, has_ended, pickled = output.partition(_ENDED)
    if _STARTED not in said or has_ended:
        return pickled if status == 0 else b""
    number = -status if status < 0 else status - 128
    if _NO_STACK in said or (number == signal.SIGSEGV and _NO_MEMORY not in said):
        raise KernelError(
            f"{name} is nested too deeply to read. Split a very long expression, such as a sum of many "
            "thousands of terms, into several, or write it as a loop"
        )
    is_slow = number in (signal.SIGXCPU, signal.SIGALRM)
    limit = (
        f"{CPU_S} s, and {CPU_S_PER_MIB} s"
        if is_slow
        else f"{MEMORY_BYTES >> 20} MiB of memory, and {MEMORY_BYTES_PER_MIB >> 20} MiB"
    )
    raise KernelError(
        f"{name} takes too {'long' if is_slow else 'much memory'} to read: the limit is {limit} more for "
        "each MiB of source. Look for a macro, include, generate loop, recursion or constant that grows "
        "without end"
    )


def allow_for(source_bytes: int) -> None:
    """In the child, sets the limits for that much source. Elsewhere it does nothing."""
    if _baseline_bytes is None:
        return
    mib = source_bytes / (1 << 20)
    cpu_s = round(CPU_S + CPU_S_PER_MIB * mib)
    _limit(resource.RLIMIT_AS, _baseline_bytes + MEMORY_BYTES + round(MEMORY_BYTES_PER_MIB * mib))
    _limit(resource.RLIMIT_CPU, cpu_s)
    signal.alarm(_WALL_PER_CPU * cpu_s)


@contextlib.contextmanager
def untimed() -> Iterator[None]:
    """In the child, keeps work that has a limit of its own from using up the time for reading."""
    if _baseline_bytes is None:
        yield
        return
    cpu_s, began_s = resource.getrlimit(resource.RLIMIT_CPU)[0], time.process_time()
    wall_s = signal.alarm(0)
    _limit(resource.RLIMIT_CPU, cpu_s + _MAX_UNTIMED_S)
    try:
        yield
    finally:
        _limit(resource.RLIMIT_CPU, cpu_s + math.ceil(time.process_time() - began_s))
        signal.alarm(wall_s)


def _can_fork() -> bool:
    """A fork is safe only with no other thread at work."""
    is_alone = len(sys._current_frames()) == 1 and "mpi4py.MPI" not in sys.modules
    return is_alone and _size_bytes(resident=True) < _MAX_FORK_BYTES


def _fork(work: Callable[[], object], stack_bytes: int, *, returns: bool = False) -> tuple[bytes, int]:
    """What the child said, and its exit status."""
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as pipe:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # It counts BLAS's idle threads.
                if not (pid := os.fork()):
                    _child(work, stack_bytes, writer, returns=returns)
        finally:
            os.close(writer)
        status = 0
        try:
            if returns:
                importlib.import_module("numpy")  # Callers need it next, and this hides the child's time.
            said = pipe.read()
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            raise
        finally:
            with contextlib.suppress(ChildProcessError):  # if SIGCHLD is ignored
                status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return said, status


def _spawn(
    work: Callable[[], object], wrap: Callable[[Command], Command], stack_bytes: int
) -> tuple[bytes, int]:
    import subprocess

    done = subprocess.run(
        wrap([sys.executable, "-I", "-c", _SERVE]),
        input=pickle.dumps(sys.path) + pickle.dumps((work, stack_bytes)),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )
    return done.stdout, done.returncode


def _child(work: Callable[[], object], stack_bytes: int, pipe: int, *, returns: bool = False) -> NoReturn:
    def attempt() -> None:
        global _baseline_bytes
        _baseline_bytes = _size_bytes(resident=False)
        allow_for(0)
        os.write(pipe, _STARTED)
        verdict = _ENDED
        try:
            result = work()
            verdict += pickle.dumps(result) if returns else b""
        except MemoryError:
            verdict = _NO_MEMORY
        except RecursionError:
            verdict = _NO_STACK
        finally:
            with os.fdopen(pipe, "wb") as parent:
                parent.write(verdict)
            os._exit(0)

    try:
        gc.freeze()  # The parent's garbage may own files, which its finalizers would delete.
        faulthandler.disable()
        pipe = os.dup2(pipe, 3)
        os.closerange(4, os.sysconf("SC_OPEN_MAX"))
        quiet = os.open(os.devnull, os.O_RDWR)
        for standard in (0, 1, 2):
            os.dup2(quiet, standard)
        fatal = (signal.SIGALRM, signal.SIGXCPU, signal.SIGINT, signal.SIGTERM)
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, fatal)
        _limit(resource.RLIMIT_CORE, 0)
        threading.stack_size(stack_bytes)
        thread = threading.Thread(target=attempt)
        thread.start()
        thread.join()
    finally:
        os._exit(1)


def _limit(kind: int, value: int) -> None:
    hard = resource.getrlimit(kind)[1]
    resource.setrlimit(kind, (value if hard == resource.RLIM_INFINITY else min(value, hard), hard))


def _own_stack_bytes() -> int:
    soft = resource.getrlimit(resource.RLIMIT_STACK)[0]
    if soft != resource.RLIM_INFINITY:
        return min(soft, _STACK_BYTES)
    is_main = threading.current_thread() is threading.main_thread()
    return _STACK_BYTES if is_main else _UNLIMITED_THREAD_STACK_BYTES


def _size_bytes(*, resident: bool) -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[resident]) * resource.getpagesize()
