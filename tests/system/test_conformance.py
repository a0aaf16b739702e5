"""One suite for every way to a board. `pytest --board ADDRESS [--target NAME]` runs it on yours."""

import contextlib

import pytest

import dfe
from dfe.checking import conformance
from tests.support.networks import ETHERNET, LossyCable, cables
from tests.support.wires import QUICK, NoisyBridge, image_of, virtual


def pytest_generate_tests(metafunc):
    ways = ["emu", "emu:icebreaker", "emu:tang-nano-9k", "noisy", "pty", "lossy", "udp", "emu:acorn"]
    ways = ["yours"] if metafunc.config.getoption("--board") else ways
    metafunc.parametrize("board", ways, indirect=True)


@pytest.fixture(scope="module")
def board(request):
    with contextlib.ExitStack() as stack:
        address, target = request.param, None
        if address == "yours":
            address, target = map(request.config.getoption, ("--board", "--target"))
        elif address == "noisy":
            stack.enter_context(pytest.MonkeyPatch.context()).setattr(
                "dfe.transport.emulated_uart.UsbBridgeModel", NoisyBridge
            )
            address = f"emu:{QUICK}"
        elif address == "lossy":
            stack.enter_context(cables(LossyCable, chance=0.05))
            address = f"emu:{ETHERNET}"
        elif address in ("pty", "udp"):
            image = image_of(QUICK if address == "pty" else ETHERNET, *conformance.KERNELS)
            address = stack.enter_context(virtual(image))[0].address
        board = stack.enter_context(dfe.Board(address, target))
        board.load(*conformance.KERNELS)
        yield board


@pytest.mark.parametrize("trial", conformance.ALL)
def test_a_board_conforms(board, trial):
    trial(board)
