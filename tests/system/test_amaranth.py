"""Amaranth designs as kernels."""

import pickle

import numpy as np
import pytest
from amaranth import Elaboratable, Module, Signal, signed
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

import dfe
from dfe.checking.lint import lint
from dfe.errors import KernelError

pytestmark = pytest.mark.slow


class Sample(data.Struct):
    re: signed(12)
    im: signed(12)
    last: 1


class Rotate(wiring.Component):
    """Multiplies by `gain` times i, through a FIFO."""

    source: In(stream.Signature(Sample))
    sink: Out(stream.Signature(Sample))
    gain: In(signed(4), init=-2)
    seen: Out(16)

    def elaborate(self, platform):
        m = Module()
        m.submodules.queue = queue = fifo.SyncFIFOBuffered(width=25, depth=4)
        m.d.comb += [queue.w_data.eq(self.source.payload), queue.w_en.eq(self.source.valid)]
        m.d.comb += self.source.ready.eq(queue.w_rdy)
        word, given = Sample(queue.r_data), self.sink.payload
        m.d.comb += [given.re.eq(-word.im * self.gain), given.im.eq(word.re * self.gain)]
        m.d.comb += [
            given.last.eq(word.last),
            self.sink.valid.eq(queue.r_rdy),
            queue.r_en.eq(self.sink.ready),
        ]
        with m.If(self.source.valid & self.source.ready):
            m.d.sync += self.seen.eq(self.seen + 1)
        return m


class Plain(Elaboratable):
    def __init__(self, step):
        self.step = step
        self.in_valid, self.in_data = Signal(), Signal(signed(8))
        self.out_valid, self.out_data = Signal(), Signal(signed(10))

    def elaborate(self, platform):
        m = Module()
        m.d.sync += [self.out_valid.eq(self.in_valid), self.out_data.eq(self.in_data * self.step)]
        return m


class Join(wiring.Component):
    terms: In(stream.Signature(data.ArrayLayout(signed(8), 2))).array(2)
    total: Out(stream.Signature(signed(12), always_ready=True))

    def elaborate(self, platform):
        m, (a, b) = Module(), self.terms
        both = a.valid & b.valid
        m.d.comb += [a.ready.eq(both), b.ready.eq(both), self.total.valid.eq(both)]
        m.d.comb += self.total.payload.eq(a.payload[0] - a.payload[1] + 2 * b.payload[0] * b.payload[1])
        return m


@pytest.mark.parametrize("board", ["emu", "netlist"])
def test_a_signature_gives_streams_fields_signs_and_defaults(board):
    kernel = dfe.Kernel(Rotate())
    (source,) = kernel.interface.inputs
    assert (kernel.name, source.name, source.last.name) == ("Rotate", "source", "source_payload_last")
    x = np.array([(n, 3 - 7 * n) for n in range(40)], [("re", np.int16), ("im", np.int16)])
    result = dfe.run(pickle.loads(pickle.dumps(kernel)), x, board=board, stall=0.5)
    assert result.data[["re", "im"]].tolist() == [(2 * im, -2 * re) for re, im in x.tolist()]
    assert result.scalars["seen"] == 40
    assert [message for message in lint(kernel) if message.code == "ERROR" or message.hazard] == []


def test_arrays_of_streams_and_of_fields_keep_their_order():
    kernel = dfe.Kernel(Join())
    a, b = (
        np.array(rows, [(field.name, np.int8) for field in one.fields])
        for one, rows in zip(kernel.interface.inputs, ([(1, 10), (-5, 2)], [(3, 4), (-6, 7)]), strict=True)
    )
    assert dfe.run(kernel, a, b).data.tolist() == [15, -91]


def test_an_object_without_a_signature_has_its_signals_as_ports():
    assert dfe.run(Plain(-3), [1, -100]).data.tolist() == [-3, 300]
    assert dfe.Kernel(Plain(2)) == dfe.Kernel(Plain(2)) != dfe.Kernel(Plain(3))


def test_a_fifo_of_the_standard_library_has_its_two_streams():
    x = np.arange(100, dtype=np.uint8)
    assert dfe.run(fifo.SyncFIFOBuffered(width=8, depth=4), x, stall=0.5).data.tolist() == x.tolist()


def test_a_design_that_cannot_be_a_kernel_is_explained():
    with pytest.raises(KernelError, match=r"Pass an object: Plain\("):
        dfe.Kernel(Plain)
    with pytest.raises(KernelError, match="takes its parameters when it is made"):
        dfe.Kernel(Plain(1), parameters={"step": 2})
    with pytest.raises(KernelError, match=r"test_amaranth\.py:\d+: Plain cannot be elaborated"):
        dfe.Kernel(Plain("two"))


class Products(Elaboratable):
    """Two stages on an enable, in a domain whose name ends like an active-low reset's."""

    def __init__(self):
        self.ce, self.a, self.b, self.y = Signal(), Signal(signed(8)), Signal(signed(8)), Signal(signed(16))

    def elaborate(self, platform):
        m, product = Module(), Signal(signed(16))
        with m.If(self.ce):
            m.d.pixel_n += [product.eq(self.a * self.b), self.y.eq(product + 1)]
        return m


def test_a_pipeline_on_an_enable_runs_in_any_domain():
    assert dfe.run(Products(), [2, -3, 4], [5, 6, 7], stall=0.5).data.tolist() == [11, -17, 29]
