"""No user finds another's data in a board's RAM."""

import contextlib
import io
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import dfe
from dfe.bitstream import BitstreamFile
from dfe.image import Image, find_target
from dfe.kernel import unseal
from dfe.runtime.connection import BoardConnection
from dfe.service.server.daemon import Daemon, DaemonSettings
from dfe.service.server.job_archive import JobUpload
from dfe.service.wire import parcel
from dfe.service.wire.accounts import TokenOrder
from dfe.service.wire.messages import LeaseOrder
from dfe.transport import loader, open_transport
from dfe.transport.emulated import design_of
from dfe_emu.build import build
from tests.support.daemons import Served, until
from tests.support.wires import QUICK, needs_sandbox, virtual

pytestmark = pytest.mark.slow

DELAY = dfe.Kernel(Path(__file__).with_name("kernels") / "leftovers.sv", top="delay_ram")
SECRET, PROBE = np.arange(101, 109, dtype=np.uint32), np.zeros(8, np.uint32)


@needs_sandbox()
def test_an_emulated_board_is_a_new_model_for_each_user_on_every_route(tmp_path):
    def job(client, x):
        return client.submit(DELAY, x).result().data

    def graph(client, x):
        tasks = dfe.Graph()
        last = tasks.task("loopback", tasks.task(DELAY, x, device="board"), device="board")
        return client.submit(tasks).result()[last].data

    def lease(client, x):
        with client.lease() as ring:
            return ring.pipeline([DELAY], x).data

    with Served(tmp_path, "--boards", 1) as served:
        first, second = (served.connect(served.add_user(name)) for name in ("dsp", "vision"))
        for route in (job, graph, lease):
            route(first, SECRET)
            before = second.reloads
            assert (route(second, PROBE).tolist(), second.reloads > before) == ([0] * 8, True)


@pytest.fixture
def real(tmp_path, monkeypatch, usb):
    """A board on a pty that holds the delay line. In place of synthesis and JTAG, a load restarts it."""
    image = Image(find_target(QUICK), (unseal(DELAY.sealed),))
    design, loads = design_of(image), []
    built = SimpleNamespace(bitstream=BitstreamFile(tmp_path / "image.bin", image.hash, "quick"))

    def load(*_):
        loads.append(True)
        board._changes.put((build(design), design, board.net_address))
        until(board._changes.empty)

    for module in ("real", "serial"):
        monkeypatch.setattr(f"dfe.transport.{module}.build", lambda *_: built)
    monkeypatch.setattr(loader, "run", load)
    monkeypatch.setattr(loader, "program", lambda: loader.PROGRAM)
    with virtual(image) as (board,):
        yield SimpleNamespace(address=board.address, image=image, loads=loads)


def serving(address, folder):
    return contextlib.closing(Daemon([address], "goal", folder / "state", None, DaemonSettings()))


def user_of(daemon, name):
    daemon.users.add(TokenOrder(user=name, is_admin=True))
    return daemon.users.named(name)


def delayed(daemon, name, x):
    user, body = user_of(daemon, name), io.BytesIO()
    body.write(json.dumps({"kernel": daemon.kernels.add(user, DELAY.sealed)}).encode() + b"\n")
    np.save(body, x)
    number = daemon.jobs.accept(user, None, JobUpload.new(body.getvalue())).id
    until(lambda: daemon.jobs.status(user, number).finished)
    answer = io.BytesIO(b"".join(parcel.blocks_of(daemon.jobs.result(user, number)[1])))
    assert answer.readline(), daemon.jobs.status(user, number).error
    return np.load(answer).tolist()


def load_under_lease(daemon, name, image):
    lease = daemon.leases.ask(user := user_of(daemon, name), LeaseOrder(boards=1))
    try:
        until(lambda: lease.boards)
        daemon.leases.board(user, lease.id, 0).load(image, fresh=False)
    finally:
        daemon.leases.end(lease, "its holder ended it")


def test_a_real_board_that_holds_the_image_is_loaded_only_if_it_is_to_be_fresh(real):
    with contextlib.closing(open_transport(f"{real.address}&xvc=1")) as transport:
        for fresh in (False, True):
            BoardConnection("0", transport).load(real.image, fresh=fresh)
            assert len(real.loads) == fresh


def test_a_real_board_is_loaded_for_each_user_each_daemon_and_around_each_lease(real, tmp_path):
    with serving(f"{real.address}&xvc=1", tmp_path) as daemon:
        delayed(daemon, "dsp", SECRET)
        assert delayed(daemon, "vision", SECRET) == [0] * 8
        assert len(real.loads) >= 2
        real.loads.clear()
        load_under_lease(daemon, "vision", real.image)
        assert len(real.loads) == 1
        assert delayed(daemon, "vision", SECRET) == [0] * 8
        assert len(real.loads) == 2
    with serving(f"{real.address}&xvc=1", tmp_path) as daemon:
        assert delayed(daemon, "vision", PROBE) == [0] * 8


def test_a_board_that_cannot_be_loaded_serves_one_user_until_an_admin_puts_it_back(real, tmp_path):
    with serving(real.address, tmp_path) as daemon:
        load_under_lease(daemon, "dsp", real.image)
    with serving(real.address, tmp_path) as daemon:
        load_under_lease(daemon, "dsp", real.image)
        with pytest.raises(dfe.BoardError, match=r"another user's data.*dfe drain 0 --undo"):
            load_under_lease(daemon, "vision", real.image)
        daemon.boards.drain("0", "admin", is_drained=True)
        daemon.boards.drain("0", "admin", is_drained=False)
        load_under_lease(daemon, "vision", real.image)
    assert not real.loads
