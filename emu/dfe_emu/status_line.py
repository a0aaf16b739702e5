"""Tells the user what a long build is doing."""

import sys
import threading
import time
from typing import Self

TERMINAL_EVERY_S = 1.0
LOG_AFTER_S = 10.0


class StatusLine:
    """A line on standard error with a build's step and time, for as long as a `with` block lasts.

    A terminal has it at once, and loses it at the end. A log or a notebook gets one for each slow step.
    """

    def __init__(self, title: str, step: str) -> None:
        self.step = step
        self._title = title
        self._is_terminal = sys.stderr.isatty()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._show, name="dfe-status", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        if self._is_terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)

    def _show(self) -> None:
        start_s, logged = time.monotonic(), ""
        wait_s = 0 if self._is_terminal else LOG_AFTER_S
        while not self._ended.wait(wait_s):
            step, wait_s = self.step, TERMINAL_EVERY_S if self._is_terminal else LOG_AFTER_S
            line = f"{self._title}: {step}, {time.monotonic() - start_s:.0f} s so far"
            if self._is_terminal:
                print(f"\r\033[K{line}", end="", file=sys.stderr, flush=True)
            elif step != logged:
                logged = step
                print(line, file=sys.stderr, flush=True)
