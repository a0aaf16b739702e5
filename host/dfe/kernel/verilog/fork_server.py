"""A second Python that forks on behalf of a process with several threads, such as Jupyter or the daemon.

A new Python takes longer to start and to import slang than most kernels take to read. So one is kept between
requests. It has one thread, does no work of its own, and ends with this process.
"""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

from dfe_emu.children import ChildProcess

_SERVE = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from dfe.kernel.verilog.fork_server import serve; serve()"
)
_idle: deque[ChildProcess] = deque()

T = TypeVar("T")


def call(fork: Callable[[], T]) -> T:
    """What `fork` returns in the server, with this process's folder and environment. Both must pickle.

    Raises `OSError` if no server can be started, or if it ends without an answer.
    """
    request, server = pickle.dumps((Path.cwd(), dict(os.environ), fork)), _take()
    assert server.stdin
    assert server.stdout
    try:
        server.stdin.write(pickle.dumps(sys.path) + request)
        server.stdin.flush()
        answer = pickle.load(server.stdout)
    except BaseException as error:
        _end(server)
        raise BrokenPipeError if isinstance(error, EOFError) else error from None
    # Threads that read at the same time each start a server. Only one is kept.
    if _idle:
        _end(server)
    else:
        _idle.append(server)
    return cast(T, answer)


def serve() -> None:
    """The server's loop. Each request begins with the `sys.path` that the rest is unpickled with."""
    while True:
        folder, environment, fork = pickle.load(sys.stdin.buffer)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment, OPENBLAS_NUM_THREADS="1")
        answer = fork()
        os.chdir("/")
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()
        sys.path[:] = pickle.load(sys.stdin.buffer)


def _take() -> ChildProcess:
    with contextlib.suppress(IndexError):
        while (server := _idle.pop()).poll() is not None:
            _end(server)
        return server
    return ChildProcess(
        [sys.executable, "-I", "-c", _SERVE],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )


def _end(server: ChildProcess) -> None:
    with contextlib.suppress(BrokenPipeError), server:
        server.kill()


@atexit.register
def _end_idle() -> None:
    while _idle:
        _end(_idle.pop())
