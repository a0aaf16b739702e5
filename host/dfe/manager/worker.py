"""A worker that is a board behind a transport."""

from collections.abc import Callable

from dfe.board import Result
from dfe.board.engine import Engine
from dfe.board.run import Run
from dfe.errors import RunError
from dfe.image import Image
from dfe.manager.chunks import Chunks
from dfe.manager.clock import Steps
from dfe.transport import Transport


class BoardWorker:
    def __init__(self, name: str, transport: Transport, tags: frozenset[str]) -> None:
        self.transport = transport
        self.target = transport.target.name
        self.reload_s = transport.target.reload_s
        self.tags = tags
        self._engine = Engine(name, transport)
        self._image: str | None = None

    @property
    def image(self) -> str | None:
        return self._image if self._engine.image else None

    def load(self, work: Chunks) -> Steps[None]:
        self._engine.load(Image(self.transport.target, (work.request.kernel,)), work.request.wave)
        self._image = work.image
        yield self.reload_s

    def run(self, work: Chunks, index: int, is_wanted: Callable[[], bool]) -> Steps[Result | None]:
        if not is_wanted():
            return None
        engine, clock_hz = self._engine, self.transport.target.clock_hz
        run = engine.open(Run, work.chunk(index))
        try:
            while not run.is_over and is_wanted():
                yield engine.send() / clock_hz
                engine.receive()
        finally:
            if not run.is_over:
                run.fail(RunError("the chunk was abandoned"))
            if run.request.wave:
                engine.unload()
        if run.error:
            raise run.error
        return run.result

    def close(self) -> None:
        self.transport.close()
