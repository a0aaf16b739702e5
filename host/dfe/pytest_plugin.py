"""A pytest plugin: the fixture `board`, and the option `--board` that says which board that is."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from dfe.board import Board


def pytest_addoption(parser: pytest.Parser) -> None:
    """Adds `--board` and `--board-target`."""
    group = parser.getgroup("opendfe")
    group.addoption(
        "--board",
        dest="dfe_boards",
        action="append",
        metavar="ADDRESS",
        help="The board for the fixture `board`, such as serial:///dev/ttyUSB0. By default the emulator. "
        "If it is repeated, each test runs on each.",
    )
    group.addoption(
        "--board-target",
        dest="dfe_target",
        metavar="NAME",
        help="The kind of board, if its address does not tell.",
    )


def pytest_configure(config: pytest.Config) -> None:
    """Refuses to let the workers of pytest-xdist share a real board."""
    if (addresses := config.getoption("dfe_boards")) and config.getoption("numprocesses", 0) not in (
        None,
        0,
        1,
    ):
        from dfe.transport import names_emulator

        if real := [address for address in addresses if not names_emulator(address)]:
            raise pytest.UsageError(f"the board {real[0]} takes one process at a time. Leave out -n")


def pytest_report_header(config: pytest.Config) -> str | None:
    """Names the boards, if any were given."""
    addresses = config.getoption("dfe_boards")
    return f"OpenDFE boards: {', '.join(addresses)}" if addresses else None


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """With several boards, a test that uses the fixture is repeated for each."""
    addresses = metafunc.config.getoption("dfe_boards") or []
    if len(addresses) > 1 and "board_address" in metafunc.fixturenames:
        metafunc.parametrize("board_address", addresses)


@pytest.fixture
def board_address(pytestconfig: pytest.Config) -> str | None:
    """The address that `--board` gave, or None."""
    addresses: list[str] | None = pytestconfig.getoption("dfe_boards")
    return addresses[0] if addresses else None


@pytest.fixture
def board(board_address: str | None, pytestconfig: pytest.Config) -> Iterator["Board"]:
    """A `dfe.Board`, opened for this test. A real board keeps its image from one test to the next."""
    from dfe.board import Board

    with Board(board_address, pytestconfig.getoption("dfe_target")) as opened:
        yield opened
