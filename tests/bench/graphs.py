"""Graphs of library kernels on emulated boards, beside their replays, in virtual time."""

import math
import time
from dataclasses import replace
from statistics import geometric_mean

import numpy as np

import dfe
from dfe.manager.board_spec import BoardSpec
from dfe.resources import HDL
from tests.bench.figure import Figure

POOLS = {"emu": 1_000_000, "colorlight-5a-75b": 200_000, "acorn": 200_000}
"""Two boards of each, and the beats of an input."""
SHORT_RELOAD_S = 0.002
"""With the true ones, reloads are nearly all of the time. This shows how good the rest of the model is."""
UNTUNED_SEEDS = range(5000, 5010)
"""No choice in the planner was made with these in view."""


def pipeline(graph, beats):
    filtered = graph.task("fir", np.zeros(beats, np.int16), device="board", keep=False)
    graph.task(
        "scale",
        graph.task("scale", filtered, device="board", keep=False, scalars={"gain": 1}),
        device="board",
        scalars={"gain": 1},
    )


def diamond(graph, beats):
    source = graph.task("scale", np.zeros(beats, np.int32), device="board", scalars={"gain": 1})
    graph.task(
        "add",
        *(graph.task("scale", source, device="board", keep=False, scalars={"gain": 1}) for _ in "ab"),
        device="board",
    )


def images(graph, beats):
    for _ in range(4):
        edges = graph.task("sobel", np.zeros((beats // 1000, 1000), np.uint8), device="board")
        graph.task("histogram", edges, device="board")


def seeded(seed, beats, *, keep=True):
    """8 to 40 tasks of up to seven kernels. Each reads recent results, so there are forks and joins.

    Without `keep`, only the last three results are kept.
    """
    rng, graph = np.random.default_rng(seed), dfe.Graph()
    kinds = [("add", {}), ("scale", {"scalars": {"gain": 3}}), ("loopback", {})]
    kinds += [
        (HDL / "kernels/dfe_scale.sv", {"scalars": {"gain": 3}, "defines": {"VARIANT": n}})
        for n in range(seed % 5)
    ]
    values = [rng.integers(0, 99, beats, np.int32) for _ in range(2)]
    for left in reversed(range(rng.integers(8, 41))):
        kernel, options = kinds[rng.integers(len(kinds))]
        inputs = [values[-rng.integers(1, min(len(values), 6) + 1)] for _ in range(1 + (kernel == "add"))]
        values.append(graph.task(kernel, *inputs, device="board", keep=keep or left < 3, **options))
    return graph


def makespans(graph, boards, policy):
    with dfe.Manager(boards) as manager:
        result = manager.submit(graph, policy=policy).result()
    assert not result.errors
    return max(placed.end for placed in result.schedule), dfe.replay(
        graph, boards=boards, policy=policy
    ).makespan


def seeded_ratios(name, seeds, reload_s=None, least=-math.inf, **options):
    spec, ratios = BoardSpec.at("emu", "emu"), []
    boards = [replace(spec, reload_s=reload_s or spec.reload_s)] * 2
    for seed in seeds:
        graph = seeded(seed, 100_000, **options)
        (clustered, _), (apart, _) = (makespans(graph, boards, policy) for policy in ("frontier", "rank"))
        ratios.append(apart / clustered)
    yield Figure(f"{name}: rank over frontier, geometric mean", geometric_mean(ratios), least=least)
    yield Figure("  the least", min(ratios))


def in_memory():
    """A chain in which each task also reads the first, which no stream of four slots could serve."""
    graph, x = dfe.Graph(), np.arange(20_000, dtype=np.int32)
    last = first = graph.task("scale", x, device="board", keep=False, scalars={"gain": 3})
    for left in reversed(range(7)):
        last = graph.task("add", last, first, device="board", keep=not left)
    spec = replace(BoardSpec.at("emu", "ulx3s-85f"), reload_s=SHORT_RELOAD_S)
    joined, apart = (makespans(graph, [spec], policy) for policy in ("frontier", "rank"))
    yield Figure("Eight tasks on a ULX3S, without reloads: rank over frontier", apart[0] / joined[0])
    yield Figure("  the replay's error for frontier, %", abs(100 * (joined[1] / joined[0] - 1)))


def measure():
    yield from seeded_ratios("Ten seeded graphs", range(10), least=1.5)
    yield from seeded_ratios("Ten others", UNTUNED_SEEDS, least=1.5)
    yield from seeded_ratios("  with 2 ms reloads", UNTUNED_SEEDS, SHORT_RELOAD_S)
    yield from seeded_ratios("  and only three results kept", UNTUNED_SEEDS, SHORT_RELOAD_S, keep=False)
    yield from in_memory()
    for target, beats in POOLS.items():
        spec = BoardSpec.at("emu", target)
        for shape in (pipeline, diamond, images):
            shape(graph := dfe.Graph(), beats)
            for reload_s, most in ((spec.reload_s, 10), (SHORT_RELOAD_S, math.inf)):
                boards, case = (
                    [replace(spec, reload_s=reload_s)] * 2,
                    f"{target}, {shape.__name__}, {reload_s:g} s",
                )
                joined, apart = (makespans(graph, boards, policy) for policy in ("frontier", "rank"))
                yield Figure(f"{case}: rank over frontier", apart[0] / joined[0])
                errors = [100 * (replayed / emulated - 1) for emulated, replayed in (joined, apart)]
                yield Figure("  the replay's larger error, %", max(map(abs, errors)), most=most)
    for count in (10_000, 40_000):
        began_s, graph, x = time.process_time(), dfe.Graph(), np.zeros(10, np.int32)
        tasks = [graph.task("scale", x, scalars={"gain": 1})]
        for number in range(1, count):
            tasks.append(graph.task("add", tasks[number // 2], tasks[number // 3]))
        yield Figure(f"Seconds to build a graph of {count:,} tasks", time.process_time() - began_s)
        with dfe.Manager(4) as manager:
            began_s = time.process_time()
            manager.submit(graph).result()
            yield Figure("  to plan it and run it, on cores", time.process_time() - began_s)
