import pytest

from dfe.image.image import shell_sources
from tests.hdl.simulate import verilator_complaints


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        ("fifo", "DEPTH", 24),
        ("shell", "SLOTS", 5),
        ("shell", "SLOTS", 0),
        ("shell", "COLLECTIVE", 1),
        ("shell", "PACKET_WORDS", 8),
        ("shell", "PACKET_WORDS", 48),
        ("shell", "WINDOW_WORDS", 128),
        ("shell", "WINDOW_WORDS", 131072),
        ("output_channel", "DEPTH", 128),
    ],
)
def test_a_bad_parameter_stops_elaboration(module, name, value):
    top = ("--top-module", f"dfe_{module}", f"-G{name}={value}")
    assert f"{name} must" in verilator_complaints("--lint-only", *top, *shell_sources())
