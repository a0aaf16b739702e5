import contextlib

import pytest

from tests.support.wires import QUICK, image_of, virtual


@pytest.fixture(scope="session")
def serial_boards():
    """The addresses of four boards behind serial ports, which only one process at a time can have open."""
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(virtual(image_of(QUICK, "scale")))[0].address for _ in range(4)]
