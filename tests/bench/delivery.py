"""A ring's time as the baseline counts its own: from the first word that a host sends to the last it gets."""

from dataclasses import replace
from unittest import mock

from dfe.ring.lockstep import LockstepRun
from dfe.transport import emulated
from tests.bench.plain import STEP_CYCLES


def delivered(call):
    """Makes a call on a ring twice. The second time the hosts look as often as the baseline's, near the end.

    The result's `cycles` then also have the slots' reset, and the last packets' way to the hosts.
    """
    near_cycles, wait, found = call().cycles, LockstepRun._wait, []

    def watching(lockstep):
        runs = lockstep._runs
        with mock.patch.object(emulated, "_RING_QUANTUM_CYCLES", STEP_CYCLES):
            while not all(run.is_delivered for run in runs):
                cycles = max(near_cycles - runs[0].age_cycles, STEP_CYCLES)
                lockstep._exchange(cycles, cycles)
                lockstep._check()
        found.append(runs[0].age_cycles)
        return wait(lockstep)

    with mock.patch.object(LockstepRun, "_wait", watching):
        result = call()
    (cycles,) = found
    assert cycles > near_cycles
    return replace(result, cycles=cycles)
