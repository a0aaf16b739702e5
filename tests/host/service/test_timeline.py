"""The timeline never shows a busy board as idle."""

from itertools import count
from types import SimpleNamespace

from dfe.service.server import board_activity, daemon
from dfe.service.wire.messages import User


def test_jobs_that_are_too_many_to_keep_lie_in_a_marked_gap(monkeypatch):
    clock = SimpleNamespace(time=count(1000).__next__)
    for module in (board_activity, daemon):
        monkeypatch.setattr(module, "time", clock)
    activity, order = board_activity.BoardActivity(None), SimpleNamespace(user="dsp", name="tiny")
    owner, ran = type("Owner", (), {"order": order}), {}
    for number in range(board_activity.MAX_INTERVALS + 100):
        job, began = owner(), clock.time()
        job.id = number
        for owners in ([job], []):
            activity.note(SimpleNamespace(id=number % 2, user_lease=None, loading=False, owners=owners))
        ran[number] = began + 1.5

    pool = SimpleNamespace(activity=activity, boards=SimpleNamespace(workers=range(2)))
    spans = daemon.Daemon.timeline(pool, User(name="dsp", is_admin=False, quota=None), 1e6)
    gaps = {span.board: span for span in spans if span.kind == "gap"}
    drawn = {span.job: span for span in spans if span.kind == "job"}
    assert board_activity.MAX_INTERVALS <= len(drawn) < len(ran)
    for number, moment in ran.items():
        span = drawn.get(number, gaps[number % 2])
        assert span.start < moment < span.end
    assert max(gap.end for gap in gaps.values()) < min(span.start for span in drawn.values())
