"""What a job's kernel has printed, as with `$display`."""

import sqlite3
from typing import NamedTuple

MAX_KEPT_BYTES = 1 << 16
_HALF = MAX_KEPT_BYTES // 2


class PrintedText(NamedTuple):
    """The start and the end of what was printed, and the size of the whole."""

    kept: bytes = b""
    size_bytes: int = 0

    def then(self, more: bytes) -> "PrintedText":
        kept = self.kept + more
        if len(kept) > MAX_KEPT_BYTES:
            kept = kept[:_HALF] + kept[-_HALF:]
        return PrintedText(kept, self.size_bytes + len(more))

    def save(self, sql: sqlite3.Connection, job: int) -> None:
        """Does nothing if the job has been forgotten."""
        sql.execute("INSERT OR REPLACE INTO printed SELECT id, ?, ? FROM jobs WHERE id = ?", [*self, job])

    @property
    def text(self) -> str:
        """Safe to show on a terminal: other control characters than tab and newline are escaped."""
        kept = self.kept
        if left_out := self.size_bytes - len(kept):
            kept = kept[:_HALF] + f"\n[{left_out:,} bytes are left out]\n".encode() + kept[_HALF:]
        text = kept.decode(errors="backslashreplace")
        hidden = (one for one in set(text) - {"\t", "\n"} if not one.isprintable())
        return text.translate({ord(one): repr(one)[1:-1] for one in hidden})
