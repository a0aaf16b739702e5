"""A model in its child process. `harness/main.cpp` is the other end."""

import contextlib
import fcntl
import functools
import math
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dfe_emu.children import ChildProcess
from dfe_emu.errors import DesignStoppedError, EmulatorError
from dfe_emu.sandbox import Sandbox, in_lasting_thread

_REQUEST = struct.Struct("=II")
_REPLY = struct.Struct("=III")
_CABLES = struct.Struct("=IIII")
_WORDS, _TEXT, _STOPPED = range(3)
_TAKE_CABLES, _HASH_STATE = range(2)
_EXIT_STUCK = 3
_PIPE_BYTES = 1 << 19
_CLOSE_TIMEOUT_S = 60
_SUSPENDED_S = 3
_LONGEST_REPLY_BYTES = 1 << 26


class ModelProcess:
    """A compiled model in a child process.

    Runs only between `begin` and `finish`, so several models can run while one thread tends them all.
    """

    def __init__(
        self,
        executable: Path,
        *,
        wave: Path | None = None,
        start_seed: int = 0,
        wave_from_cycle: int = 0,
        arguments: Sequence[str] = (),
        sandbox: Sandbox | None = None,
        is_quiet: bool = False,
        on_text: Callable[[bytes], None] | None = None,
    ) -> None:
        """The `arguments` are for `$value$plusargs`.

        What the design prints goes to `on_text`, or else to standard error unless it is quiet or sandboxed.
        """
        self._on_text = on_text
        self._is_quiet = is_quiet or sandbox is not None
        locks = [_locked(wave)] if wave and (wave.is_file() or not wave.exists()) else []
        self._socket, theirs = socket.socketpair()
        numbers = map(str, (start_seed, wave_from_cycle, theirs.fileno()))
        command: list[str | Path] = [executable, wave or "", *numbers, *arguments]
        start: Callable[[], Any] = functools.partial(
            ChildProcess,
            sandbox.for_model(command) if sandbox else command,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if self._is_quiet else None,
            pass_fds=[theirs.fileno(), *locks],
        )
        try:
            self._process: subprocess.Popen[bytes] = in_lasting_thread(start) if sandbox else start()
        except OSError as error:
            self._socket.close()
            raise EmulatorError(
                f"cannot start {executable}: {error}. Delete its folder and try again."
            ) from error
        finally:
            theirs.close()
            for lock in locks:
                os.close(lock)
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._last_text = ""
        self._is_watched = False
        self._timer = sandbox and _ExchangeWatchdog(self._process, sandbox.exchange_s)
        self._was_suspended = threading.Event()
        self.kill = weakref.finalize(self, _kill, self._process, self._socket)
        """Ends the process at once. Safe from any thread, and done at exit if nobody has."""
        for pipe in (self._requests, self._replies):
            # A pipe that holds a whole exchange saves a context switch for each 64 kB. Linux only.
            with contextlib.suppress(AttributeError, OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    @property
    def pid(self) -> int:
        return self._process.pid

    def plug(
        self, west: socket.socket | None, east: socket.socket | None, latency_cycles: int, word_cycles: int
    ) -> None:
        """Replaces its cables. Models that are cabled together must be given the same cycles to run."""
        ends = [end.fileno() for end in (west, east) if end]
        order = _CABLES.pack(latency_cycles, word_cycles, bool(west), bool(east))
        if ends and not self._is_watched:
            self._is_watched = True
            watch = (self._process, self._was_suspended)
            threading.Thread(target=_end_if_suspended, args=watch, name="dfe-watch", daemon=True).start()
        # If the process has gone, `finish` says why.
        with contextlib.suppress(OSError):
            if ends:
                socket.send_fds(self._socket, [order], ends)
            else:
                self._socket.send(order)
        self._write(_REQUEST.pack(0, _TAKE_CABLES))

    def state_hashes(self) -> tuple[bytes, bytes]:
        """Of the first kernel's variables, at the end of its latest reset and now. Between exchanges only."""
        self._write(_REQUEST.pack(0, _HASH_STATE))
        both, _ = self.finish()
        return both[:8], both[8:]

    def begin(self, cycles: int, buffers: Sequence[bytes | memoryview]) -> None:
        """Queues words for the design and starts that many cycles."""
        if self._timer:
            self._timer.start()
        self._write(_REQUEST.pack(cycles, sum(map(len, buffers)) // 4), *buffers)

    def finish(self) -> tuple[bytes, int]:
        """Waits for those cycles. Returns the words that came out, and how many are still queued."""
        while True:
            kind, size, backlog_words = _REPLY.unpack(self._read(_REPLY.size))
            if size > _LONGEST_REPLY_BYTES:
                raise DesignStoppedError("wrote to the emulator's pipe, or printed too much at once")
            data = self._read(size)
            if kind == _WORDS:
                if self._timer:
                    self._timer.stop()
                return data, backlog_words
            text = data.decode(errors="replace")
            if kind == _STOPPED:
                raise DesignStoppedError(text + self._failure_text())
            self._last_text = text
            if self._on_text:
                self._on_text(data)
            elif not self._is_quiet:
                sys.stderr.write(text)

    def close(self) -> None:
        """Lets the model finish its waveform, and exit."""
        try:
            with contextlib.suppress(BrokenPipeError, subprocess.TimeoutExpired):
                self._requests.close()
                self._process.wait(_CLOSE_TIMEOUT_S)
        finally:
            self.kill()

    def _write(self, *buffers: bytes | memoryview) -> None:
        # If the process has gone, `finish` says why.
        with contextlib.suppress(BrokenPipeError, ValueError):
            self._requests.writelines(buffers)
            self._requests.flush()

    def _failure_text(self) -> str:
        """The message of a `$fatal` or an assertion, which Verilator prints just before it stops."""
        line = self._last_text.rstrip().rpartition("\n")[2]
        _, found, rest = line.partition("Assertion failed in ")
        return f": {rest.partition(': ')[2]}" if found else ""

    def _read(self, size: int) -> bytes:
        with contextlib.suppress(ValueError):
            data: bytes = self._replies.read(size)
            if len(data) == size:
                return data
        status = self._process.wait()
        if self._was_suspended.is_set():
            raise EmulatorError(f"timed out: the emulator's process was suspended for {_SUSPENDED_S} s")
        if status == _EXIT_STUCK:
            raise DesignStoppedError("never settles: one clock cycle did not end. Look for an endless loop")
        if self._timer and self._timer.has_expired:
            raise DesignStoppedError(f"held up the simulation for the sandbox's {self._timer.limit_s:g} s")
        if self._timer and status >= 0:
            raise DesignStoppedError(f"ended the simulation with status {status}, or ran out of memory")
        if -status in (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGBUS, signal.SIGILL):
            raise DesignStoppedError(f"crashed the simulation: {signal.strsignal(-status)}")
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise EmulatorError(f"the emulator's process ended: {how}")


class _ExchangeWatchdog:
    """Kills a process whose exchange outlasts a limit on the wall."""

    def __init__(self, process: subprocess.Popen[bytes], limit_s: float) -> None:
        self.limit_s, self.has_expired = limit_s, False
        self._process, self._due_s = process, math.inf
        threading.Thread(target=self._watch, name="dfe-watch", daemon=True).start()

    def start(self) -> None:
        self._due_s = time.monotonic() + self.limit_s

    def stop(self) -> None:
        self._due_s = math.inf

    def _watch(self) -> None:
        while self._process.poll() is None:
            time.sleep(min(self.limit_s / 4, 1))
            if time.monotonic() > self._due_s:
                self.has_expired = True
                self._process.kill()


def _end_if_suspended(process: subprocess.Popen[bytes], was_suspended: threading.Event) -> None:
    """Its neighbours would wait for it for ever."""
    with contextlib.suppress(ChildProcessError):
        while event := os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT):
            if event.si_code != os.CLD_STOPPED:
                return
            time.sleep(_SUSPENDED_S)
            if os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOWAIT | os.WNOHANG):
                was_suspended.set()
                process.kill()


def _locked(wave: Path) -> int:
    """A descriptor that keeps other programs' models from a waveform for as long as it is open."""
    try:
        descriptor = os.open(wave, os.O_WRONLY | os.O_CREAT, 0o666)
    except OSError as error:
        raise EmulatorError(f"cannot write the waveform {wave}: {error.strerror}") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise EmulatorError(f"another run is writing {wave}. Give each run its own file") from None
    except OSError:
        pass  # Some network file systems have no locks.
    return descriptor


def _kill(process: subprocess.Popen[bytes], cable_socket: socket.socket) -> None:
    process.kill()
    cable_socket.close()
    with contextlib.suppress(BrokenPipeError), process:
        pass
