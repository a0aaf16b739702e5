"""Prints the CPU milliseconds of the slowest decision at 1,024 boards: of a whole run, and once it is steady.

It runs in this tree or in that of an earlier commit, and so uses only what both have.
"""

import gc
import heapq
import sys
import time

from dfe.schedule import consult
from tests.bench import decisions
from tests.bench.decisions import Pool, Recorder, record

RETIMED = 10
STEADY_DECISIONS = 100


def cpu_s(work, *arguments):
    start_s = time.process_time()
    answer = work(*arguments)
    return time.process_time() - start_s, answer


def slowest_ms(timed):
    """The slowest few are timed again, since a single time is mostly noise."""
    policy = Recorder.__base__()
    slow = heapq.nlargest(RETIMED, timed, key=lambda decision: decision[0])
    return 1e3 * max(min(cpu_s(consult, policy, *given)[0] for _ in range(5)) for _, given in slow)


def play(pool, *orders):
    """With more patience than a test has, since the earlier tree is slow."""
    pool.submit(*orders)
    assert pool.loop.wait_for(None, 3600)


def main(kind):
    Pool.play, decisions.DECISIONS = play, STEADY_DECISIONS
    slowest, decide = [], Recorder.__base__.decide

    def timed(policy, *given):
        taken_s, answer = cpu_s(decide, policy, *given)
        slowest[:] = heapq.nlargest(RETIMED, [*slowest, (taken_s, given)], key=lambda decision: decision[0])
        return answer

    # A collection's length depends on the whole process, and not on the decision that it falls in.
    gc.disable()
    Recorder.__base__.decide = timed
    recorded = record(kind, 1024, 1000)
    Recorder.__base__.decide = decide
    steady = [(cpu_s(decide, Recorder.__base__(), *given)[0], given) for given in recorded]
    print(slowest_ms(slowest), slowest_ms(steady))


if __name__ == "__main__":
    main(sys.argv[1])
