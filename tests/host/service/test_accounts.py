"""What the daemon keeps for its users: rights, room on disk and board time."""

import contextlib
from types import SimpleNamespace

import pytest

from dfe.service.server import board_activity
from dfe.service.server.database import RESERVE_BYTES, StateDatabase
from dfe.service.server.disk_quota import disk_use
from dfe.service.server.users import UserAccounts
from dfe.service.wire.accounts import TokenOrder


@pytest.fixture
def database(tmp_path):
    with contextlib.closing(StateDatabase(tmp_path)) as database:
        yield database


def test_a_revoked_admin_is_none_with_a_new_token(database):
    users = UserAccounts(database, 2)
    owners = users.owners_token([])
    users.add(TokenOrder(user="ada", is_admin=True))
    users.revoke("ada", owners)
    assert not users.of_token(users.add(TokenOrder(user="ada"))).is_admin
    users.revoke("admin", owners)
    assert users.of_token(owners).is_admin


def test_the_default_disk_quota_is_a_quarter_of_the_room_whoever_has_taken_it(database, monkeypatch):
    monkeypatch.setattr(StateDatabase, "free_bytes", RESERVE_BYTES + 4000)
    users = UserAccounts(database, 2)
    for name in ("ada", "bob"):
        users.add(TokenOrder(user=name))
    assert disk_use(database, "ada") == (0, 1000)
    # A job's bytes include those of the output that it is yet to write.
    with database.writing() as sql:
        sql.execute("INSERT INTO jobs (user, kernel, stem, status, bytes) VALUES ('bob', '', '', '', 800)")
    database.promise(800)
    assert [disk_use(database, name) for name in ("ada", "bob")] == [(0, 1000), (800, 1000)]


def test_board_time_adds_up_in_each_quarter_of_an_hour_however_often_it_is_saved(database, monkeypatch):
    owner = type("Job", (), {"id": 1, "order": SimpleNamespace(user="ada", name="fir")})
    activity = board_activity.BoardActivity(database)
    for now, owners in [(800, [owner]), (850, []), (880, [owner]), (1000, [owner]), (1830, [])]:
        monkeypatch.setattr(board_activity, "time", SimpleNamespace(time=lambda now=now: now))
        activity.note(SimpleNamespace(id=0, user_lease=None, loading=False, owners=owners))
        activity.save()
    quarters = [("ada", 0, 70), ("ada", 900, 900), ("ada", 1800, 30)]
    assert activity.usage(None, 0, 9000) == quarters
    assert activity.usage("ada", 900, 1800) == quarters[1:2]
