"""What is refused before any board is touched."""

import numpy as np
import pytest

import dfe
from dfe.manager.board_spec import BoardSpec
from dfe.manager.jobfile import _JobFileTable
from dfe.manager.pool import board_specs
from dfe.runtime.options import JobOptions
from dfe.schedule import HubView, Resources
from dfe.schedule.policies.fair import FairSharePolicy

X = np.arange(10, dtype=np.int32)
BOARD = '[[board]]\naddress = "emu"\n'


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("scale", X), {"chunks": 4}, "Did you mean 'chunk'"),
        (("scale", X), {"chunk": 0}, "chunk must be from 1"),
        (("scale", X), {"chunk": 2.5}, "whole number"),
        (("scale", X), {"overlap": 2}, "give chunk too"),
        (("scale", X), {"chunk": 4, "overlap": -1}, "overlap must be from 0"),
        (("fir", X), {"chunk": 4, "overlap": 6}, "needs an overlap of 7"),
        (("fir", X), {"chunk": 4, "overlap": (0, 7)}, "needs an overlap of 7"),
        (("sobel", [[1, 2]] * 6), {"chunk": 3, "overlap": 1}, "needs an overlap of 2"),
        (("scale", X), {"chunk": 4, "wave": "w.fst"}, "waveform shows one run"),
        (("scale", X), {"chunk": 4, "scalars": {"gain": [1, 2]}}, "2 values, but the job has 3 chunks"),
        (("scale", X), {"chunk": 5, "scalars": {"gain": [1, 2**40]}}, "does not fit"),
        (("scale", X), {"chunk": 5, "scalars": {"gian": [1, 2]}}, "Did you mean 'gain'"),
        (("scale", X), {"deadline": -1}, "in the past"),
        (("scale", X), {"deadline": 1.8e9}, "not a date"),
        (("scale", X), {"deadline": True}, "deadline must be a number above 0"),
        (("scale", X), {"throughput": float("nan")}, "throughput must be a number above 0"),
        (("scale", X), {"strict": True}, "give deadline or throughput too"),
        (("scale", X), {"strict": "no", "deadline": 1}, "True or False"),
        (("scale", X), {"boards": 3}, "asks for 3 boards, but the pool has only 2"),
        (("scale", X), {"boards": 0}, "boards must be from 1 to 16"),
        (("scale", X), {"boards": 2, "tags": "ecp5"}, "longest chain of suitable boards has 1"),
        (("scale", X), {"resources": {"lut": 1}}, "Did you mean 'luts'"),
        (("scale", X), {"resources": 5}, "must be a dict"),
        (("scale", X), {"resources": {"ram": -1}}, "ram must be a number above 0"),
        (
            ("scale", X),
            {"resources": {"LUTs": 30_000}},
            "needs 30,000 luts, and no board has more than 24,000",
        ),
        (("scale", X), {"resources": {"luts": 9000}, "tags": "ice40"}, "no board with those tags has more"),
        (
            ("scale", X),
            {"resources": {"luts": 9000, "ram": 1100}},
            "no single board has all of those resources",
        ),
        (("scale", X), {"deadline": 1, "throughput": 1}, "not both"),
        (("scale", X), {"at": float("nan")}, "at must be a time"),
        (("scale", X), {"name": 3}, "name must be text"),
        (("scale", X), {"tags": "ecp"}, "Did you mean 'ecp5'"),
        (("scale", X), {"tags": ["ecp5", "ice40"]}, "no single board has all"),
        (("scale", X), {"output": "no/such/folder/y.npy"}, "there is no folder"),
        (("add", X, X[:9]), {"chunk": 4}, "need one length"),
        (("loopback", X), {"lanes": 4, "chunk": 6}, "would split a beat"),
        (("loopback", X), {"lanes": 4, "chunk": 4, "overlap": 2}, "would split a beat"),
        (("montecarlo",), {"count": 8, "chunk": 4, "overlap": 1}, "has none"),
        (("montecarlo",), {"count": 10**9, "chunk": 1}, "Make chunk at least 1,000"),
    ],
)
def test_a_bad_job_is_refused_at_submit(arguments, options, message):
    boards = [
        BoardSpec(tags=frozenset(["ecp5"]), resources=Resources(24_000, 1008, 28, 4)),
        BoardSpec(tags=frozenset(["ice40"]), resources=Resources(5280, 1144, 8, 1)),
    ]
    with dfe.Manager(boards) as manager, pytest.raises(dfe.InputError, match=message):
        manager.submit(*arguments, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"boards": 0}, "from 1 to 256"),
        ({"boards": []}, "from 1 to 256"),
        ({"boards": 2.5}, "a whole number, a list"),
        ({"boards": ["emu", "usb"]}, "'usb' is not the address of a board"),
        ({"boards": "absent.toml"}, "cannot read absent.toml"),
        ({"clock": "wal"}, "Did you mean 'wall'"),
        ({"policy": "fiar"}, "Did you mean 'fair'"),
        ({"policy": "no_such_module:Mine"}, "cannot load the policy"),
        ({"policy": object()}, "needs a method decide"),
    ],
)
def test_a_bad_manager_is_refused(options, message):
    with pytest.raises(dfe.InputError, match=message):
        dfe.Manager(**options)


@pytest.mark.parametrize(
    "policy",
    [
        "fair",
        "dfe.schedule.policies.fair:FairSharePolicy",
        "dfe.schedule.policies.fair.FairSharePolicy",
        FairSharePolicy,
        FairSharePolicy(),
    ],
)
def test_a_policy_is_a_name_a_path_a_class_or_an_object(policy):
    with dfe.Manager(1, policy=policy) as manager:
        assert isinstance(manager._loop._policy, FairSharePolicy)


def test_a_closed_manager_takes_no_jobs():
    manager = dfe.Manager(1)
    manager.close()
    with pytest.raises(dfe.InputError, match="closed"):
        manager.submit("loopback", X)


def test_a_lab_file_from_windows_is_read(tmp_path):
    text = '[[board]]\naddress = "emu"\ntags = ["a"]\neast = "emu:emu"\n[[board]]\naddress = "emu:emu"\n'
    (tmp_path / "lab.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert board_specs(tmp_path / "lab.toml") == [BoardSpec(tags={"a"}, east=1), BoardSpec("emu:emu")]


def test_a_lab_file_describes_boards_and_hubs(tmp_path):
    (tmp_path / "lab.toml").write_text(
        f'{BOARD}clock_mhz = 25\nreload = 0\nresources = {{ LUTs = 9, slots = 2 }}\nhub = "usb"\n'
        f'{BOARD}east = 0\n{BOARD}[[hub]]\nname = "usb"\nbandwidth = 40e6'
    )
    first, second, third = board_specs(tmp_path / "lab.toml")
    assert (first.clock_hz, first.reload_s, first.hub) == (25e6, 0, HubView("usb", 40e6))
    assert (first.resources.luts, first.resources.slots, third.resources.slots) == (9, 2, 4)
    assert (first.east, second.east, third.east) == (None, 0, None)


def test_emulated_boards_are_one_chain():
    assert [spec.east for spec in board_specs(3)] == [1, 2, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[board]]\nadress = "emu"', r"\[\[board\]\] 1: unknown key 'adress'. Did you mean 'address'"),
        ('[[board]]\naddress = "emu"\n[[board]]\ntags = []', "2: address must be an address .* is missing"),
        ('[[board]]\naddress = "emu"\ntags = [1]', r"tags must be a list of words .*, not \[1\]"),
        ('[[board]]\naddress = "emu"\ntarget = "emo"', "1: unknown target 'emo'"),
        ('[[board]]\naddress = "com3"', "1: 'com3' is not the address of a board"),
        (f'{BOARD}east = "emu"\n{BOARD * 2}', "2 boards have the address 'emu'. Give a number"),
        (f"{BOARD}east = 2\n{BOARD}east = 2\n{BOARD}", "2: east: 2 has a neighbour to its west already"),
        (f"{BOARD}east = 2\n{BOARD}east = 0\n{BOARD}east = 1", "3: east closes a loop"),
        (f'{BOARD}hub = "usb"', "unknown hub 'usb'"),
        (BOARD + '[[hub]]\nname = "a"\nbandwidth = 1\n' * 2, "an earlier hub has that name"),
        (BOARD + '[[hub]]\nname = "a"\nbandwidth = "40 MB/s"', "bandwidth must be a number of bytes"),
        (f"{BOARD}clock_mhz = 25e6", "clock_mhz must be a number from"),
        (f"{BOARD}reload = nan", "reload must be a number of seconds"),
        (f"{BOARD}resources.slots = 5", "slots must be from 1 to 4"),
        ('[[board]]\naddress = "emu"\neast = "emu"', "east must be the name or address of another board"),
        ('[board]\naddress = "emu"', "double brackets"),
        ('[[boards]]\naddress = "emu"', "Did you mean 'board'"),
        ('address = "emu"', "outside any board"),
        ("[[board]]\naddress = emu", "not valid TOML: .*line 2"),
        ('version = 2\n[[board]]\naddress = "emu"', "version 2.*Upgrade"),
    ],
)
def test_a_mistake_in_a_lab_file_names_its_key(tmp_path, text, message):
    (tmp_path / "lab.toml").write_text(text)
    with pytest.raises(dfe.InputError, match=message):
        dfe.Manager(tmp_path / "lab.toml")


def test_a_job_file_has_every_keyword_of_submit():
    assert (
        _JobFileTable.model_fields.keys() - {"kernel", "input", "inputs"} == JobOptions.__annotations__.keys()
    )
