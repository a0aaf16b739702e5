import cocotb
import pytest

from dfe.library import twins
from tests.hdl import patterns
from tests.hdl.kernels import simulate_kernel
from tests.hdl.patterns import PATTERNS, bench, cycles_to_receive, receive


@bench
@cocotb.parametrize(backpressure=PATTERNS)
async def counts_the_darts_of_its_seed_from_each_reset(dut, backpressure):
    sink = patterns.sink(dut, backpressure=backpressure)
    await patterns.start(dut)
    darts = int(dut.DARTS.value)
    count = 300 // darts
    for seed in (0, 1, 0xFFFFFFFF):
        dut.seed.value = seed
        await patterns.reset(dut)
        sink.clear()
        hits = [beat for (beat,) in await receive(sink, count)]
        assert hits == twins.montecarlo(count=count, seed=seed, DARTS=darts).tolist()


@bench
async def throws_a_dart_a_cycle(dut):
    sink = patterns.sink(dut)
    await patterns.start(dut)
    await sink.recv()
    assert await cycles_to_receive(sink, 10) == 10 * int(dut.DARTS.value)


@pytest.mark.parametrize("darts", [1, 16])
def test_montecarlo_matches_its_twin(darts):
    simulate_kernel("montecarlo", __name__, DARTS=darts)
