"""The daemon's log of events, for its admin."""

import json
import logging
import os
import time
from collections import deque
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

NAME = "events.log"
MAX_BYTES = 16 << 20
OLDER_FILES = 4


class EventLog:
    """A line of JSON for each event. It has no job's name, source or data, so it may outlast those."""

    def __init__(self, folder: Path) -> None:
        self._handler = _PrivateHandler(
            folder / NAME, maxBytes=MAX_BYTES, backupCount=OLDER_FILES, delay=True
        )
        self._unwritten: deque[tuple[float, str, dict[str, object]]] = deque()

    def note(self, event: str, **facts: object) -> None:
        """It waits for the next `write`, so that no request waits for the disk."""
        self._unwritten.append((time.time(), event, facts))

    def write(self) -> None:
        """From one thread at a time. Facts that are None are left out."""
        while self._unwritten:
            seconds, event, facts = self._unwritten.popleft()
            line = {"time": time.strftime("%Y-%m-%dT%H:%M:%S%z", time.localtime(seconds)), "event": event}
            known = {name: value for name, value in facts.items() if value is not None}
            self._handler.handle(logging.makeLogRecord({"msg": json.dumps(line | known)}))

    def close(self) -> None:
        self.write()
        self._handler.close()


class _PrivateHandler(RotatingFileHandler):
    """A handler whose files only the daemon's account can read."""

    def _open(self) -> TextIOWrapper:
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        return TextIOWrapper(os.fdopen(descriptor, "ab", buffering=0), "ascii", write_through=True)

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """On a full disk the line goes to standard error."""
        logging.getLogger(__name__).warning("cannot write to %s: %s", NAME, self.format(record))
