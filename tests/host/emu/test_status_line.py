import io
import threading

from dfe_emu import status_line
from dfe_emu.status_line import StatusLine


def test_a_log_gets_nothing_of_a_quick_build_and_a_line_for_each_slow_step(monkeypatch):
    monkeypatch.setattr("sys.stderr", log := io.StringIO())
    with StatusLine("Compiling fir", "first"):
        pass
    assert log.getvalue() == ""
    monkeypatch.setattr(status_line, "LOG_AFTER_S", 0.001)
    with StatusLine("Compiling fir", "first") as status:
        for status.step in ("first", "second"):
            while status.step not in log.getvalue():
                threading.Event().wait(0.01)
    steps = [line.partition(",")[0] for line in log.getvalue().splitlines()]
    assert steps == ["Compiling fir: first", "Compiling fir: second"]
