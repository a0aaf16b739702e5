"""The work of a lease."""

from dfe.manager.work.interface import ChunkedWork
from dfe.ring.chain import ChainMember


class LeaseWork(ChunkedWork):
    """The work of a lease: a chunk for each board, whose outcome is that board's number."""

    def __init__(self, boards: int, kernel: str = "lease") -> None:
        """Boards that hold the `kernel` are preferred."""
        self.kernel = kernel
        self.chunks = self.size = boards
        self.members: list[ChainMember] = []
        """Those of its ring, once it has one."""
        self._boards: list[int] = []

    def usage(self) -> object:
        """A value that changes whenever its ring is used."""
        return [object() if member.lock.locked() else member.connection.cycles for member in self.members]

    def add(self, index: int, outcome: int) -> None:
        self._boards.append(outcome)

    def finish(self) -> list[int]:
        return self._boards
