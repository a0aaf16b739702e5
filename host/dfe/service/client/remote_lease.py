"""A lease as its holder has it: asked for, renewed from a thread, and given back."""

import contextlib
import threading
import weakref

from dfe.errors import Error
from dfe.service.client.remote_job import waits
from dfe.service.wire.messages import LeaseOrder, LeaseStatus
from dfe.transport.relay.connection import DaemonConnection, persisting
from dfe.transport.relay.relayed import address_of


class RemoteLease:
    """A lease on a daemon, renewed from a thread until it is closed."""

    def __init__(self, connection: DaemonConnection, order: LeaseOrder, timeout: float | None) -> None:
        """Waits for the boards."""
        status = LeaseStatus(**persisting(lambda: connection.call("POST", "/leases", order.model_dump())))
        path, closed = f"/leases/{status.id}", threading.Event()
        self.lost = threading.Event()
        """Set if the daemon has ended it."""
        self._give_back = weakref.finalize(self, _give_back, connection, path, closed)
        with contextlib.ExitStack() as on_error:
            on_error.callback(self.close)
            for wait_s in waits(timeout):
                if status.boards:
                    break
                status = LeaseStatus(**connection.call("POST", f"{path}/renew?wait={wait_s:.3f}"))
            if not status.boards:
                late = f"{order.boards} neighbouring boards did not come free in {timeout:g} s"
                raise TimeoutError(f"{late}: {status.reason}")
            on_error.pop_all()
        self.addresses = [address_of(connection.credentials, status.id, board) for board in status.boards]
        renewal = (connection, path, order.ttl / 4, closed, self.lost)
        threading.Thread(target=_renew, args=renewal, name="dfe-lease", daemon=True).start()

    def close(self) -> None:
        self._give_back()


def _renew(
    connection: DaemonConnection, path: str, period_s: float, closed: threading.Event, lost: threading.Event
) -> None:
    while not closed.wait(period_s):
        try:
            persisting(lambda: connection.call("POST", f"{path}/renew"), 3 * period_s)
        except Error:
            return lost.set()
    return None


def _give_back(connection: DaemonConnection, path: str, closed: threading.Event) -> None:
    closed.set()
    with contextlib.suppress(Error):
        connection.call("DELETE", path)
