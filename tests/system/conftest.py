"""Boards that several tests share. Kernels go four to an image, because each image is a build."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.transport import emulated
from dfe_emu import cache

KERNELS = Path(__file__).with_name("kernels")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def unruly():
    return dfe.Kernel(KERNELS / "unruly.sv", top="unruly")


@pytest.fixture
def usb(monkeypatch):
    """In place of this machine's own ports."""
    ports = []
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: list(ports))
    return ports


@pytest.fixture
def board_with():
    """Makes a board that holds the given kernels."""
    boards = []

    def make(*kernels):
        boards.append(dfe.Board())
        boards[-1].load(*kernels)
        return boards[-1]

    yield make
    for board in boards:
        board.close()


@pytest.fixture
def own_cache(tmp_path_factory, tmp_path):
    """The root of a cache that has no models, and a space in its name. Tools and runtime are shared.

    Its path is the same for each test, since Verilator's runtime is compiled again for each path.
    """
    dfe.run("loopback", [1])
    root = tmp_path_factory.getbasetemp() / "Jo Doe" / cache.root().name
    root.mkdir(parents=True)
    share_tools(root)
    yield root
    root.parent.rename(tmp_path / "used cache")


def share_tools(root):
    for shared in ("tools", "runtime"):
        if (cache.root() / shared).exists():
            (root / shared).symlink_to(cache.root() / shared)


@pytest.fixture
def unobserved(monkeypatch):
    """Emulated boards show no state of their kernels, as on silicon."""
    design_of = emulated.design_of

    def as_on_silicon(image):
        return replace(design_of(image), key=f"{image.hash} unobserved", files=image.files)

    monkeypatch.setattr(emulated, "design_of", as_on_silicon)
    monkeypatch.setenv("DFE_NO_SHORTCUTS", "1")
