"""Gives a `Buffer` its turn on its board."""

from collections.abc import Callable

from dfe.data.buffer_contents import BufferContents
from dfe.runtime.connection import BoardConnection


class BoardBuffers:
    """The `BufferHome` of a `Board`'s buffers."""

    def __init__(
        self,
        connection: BoardConnection,
        is_in_use: Callable[[BufferContents, bool], bool],
        wait: Callable[[Callable[[], bool]], None],
        check_open: Callable[[], None],
    ) -> None:
        """`wait` moves the board forward until a condition holds, which it tests under the board's lock."""
        self.memory = connection.memory
        self._is_in_use, self._wait, self._check_open = is_in_use, wait, check_open

    def when_free(self, contents: BufferContents, to_write: bool, act: Callable[[], object]) -> None:
        acts = [act]

        def is_done() -> bool:
            self._check_open()
            if acts and not self._is_in_use(contents, to_write):
                acts.pop()()
            return not (acts or self.memory.transfers)

        self._wait(is_done)
