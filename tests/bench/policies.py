"""Deadlines met on the public traces in `../shared/data/traces`, on the model of a pool."""

import dfe
from dfe.schedule import POLICIES
from dfe.traces.formats import read_trace
from dfe.traces.trace_simulator import TraceSimulator
from tests.bench.deadline_bound import by_highs, max_deadlines_met, relaxed_bound
from tests.bench.figure import Figure, seconds
from tests.host.traces.test_replay import ELASTICFLOW, TRACES

TARGETS = {"goal": {"least": 848}, "triage": {"least": 865}}
HELD_OUT = [(name, boards) for name in ("cluster01", "cluster03") for boards in (32, 128)]
"""No rule may be chosen by its figures on these."""
COMPARED = ("edf", "goal", "triage")
SLICE_JOBS = 300


def measure():
    if not TRACES.is_dir():
        print("  not measured: the traces are absent")
        return
    yield from published()
    for name, boards in HELD_OUT:
        yield from whole(name, boards)
        yield from sliced(name, boards)
    taken = seconds(lambda: dfe.replay(TRACES / "cluster01.csv", boards=128))
    yield Figure("Seconds to replay cluster01 on 128 boards, under goal", taken, most=30)


def published():
    bounds = [max_deadlines_met(jobs_of(name), boards) for name, boards in ELASTICFLOW]
    yield Figure(f"The bound: {' + '.join(map(str, bounds))}", sum(bounds))
    relaxed = sum(relaxed_bound(jobs_of(name), boards) for name, boards in ELASTICFLOW)
    yield Figure("  with jobs that count in part", relaxed)
    yield Figure(
        "  the same, as HiGHS has it", sum(by_highs(jobs_of(name), boards) for name, boards in ELASTICFLOW)
    )
    for policy, pause in [*((policy, 0) for policy in POLICIES), ("goal", 20), ("triage", 20)]:
        replays = [
            dfe.replay(TRACES / f"{name}.csv", boards=boards, policy=policy, pause=pause)
            for name, boards in ELASTICFLOW
        ]
        met = [replay.deadlines_met for replay in replays]
        target = {} if pause else TARGETS.get(policy, {})
        yield Figure(f"{policy}, pause of {pause} s: {' + '.join(map(str, met))}", sum(met), **target)
        if promised := sum(replay.promised for replay in replays):
            yield Figure(f"  broken of {promised} promises", sum(r.promises_broken for r in replays), most=0)


def whole(name, boards):
    for policy in COMPARED:
        replay = dfe.replay(TRACES / f"{name}.csv", boards=boards, policy=policy)
        yield Figure(f"{name}, {boards} boards, {policy}: met of {replay.jobs:,}", replay.deadlines_met)
        if replay.promised:
            yield Figure(f"  broken of {replay.promised:,} promises", replay.promises_broken, most=0)


def sliced(name, boards):
    """Every whole slice in order of arrival, each on an empty pool."""
    jobs = jobs_of(name)
    slices = [jobs[end - SLICE_JOBS : end] for end in range(SLICE_JOBS, len(jobs) + 1, SLICE_JOBS)]
    bounds = [max_deadlines_met(part, boards) for part in slices]
    yield Figure(f"{name}, {boards} boards, {len(slices)} slices: the bound", sum(bounds))
    yield Figure("  with jobs that count in part", sum(relaxed_bound(part, boards) for part in slices))
    for policy in COMPARED:
        met = [deadlines_met(part, boards, policy) for part in slices]
        gaps = [100 * (1 - count / bound) for count, bound in zip(met, bounds, strict=True)]
        assert min(gaps) >= 0
        title = f"  {policy} meets {sum(met):,}: % below, {min(gaps):.1f} to {max(gaps):.1f} by slice"
        yield Figure(title, 100 * (1 - sum(met) / sum(bounds)), **{"most": 5} if policy == "triage" else {})


def jobs_of(name):
    return sorted(read_trace(TRACES / f"{name}.csv", None)[0], key=lambda job: job.arrival_s)


def deadlines_met(jobs, boards, policy):
    ends_s = TraceSimulator(boards, POLICIES[policy](), 0.0).run(jobs).ends_s
    return sum(ends_s[job.name] <= job.deadline_s + 1e-5 for job in jobs)
