"""Port styles of published cores. In a port list, `>` is an output and `:N` a width."""

import ast
import re
import tomllib

import pytest

from dfe.errors import KernelError
from dfe.kernel import Kernel, unseal
from dfe.kernel.port import KernelPort
from dfe.kernel.ports.recognise import no_stream_hint, recognise
from dfe.kernel.ports.validate import caveats

ROLES = ("valid", "ready", "last", "first", "keep", "strb", "user")


def ports_of(text):
    ports = []
    for word in text.split():
        name, _, width = word.lstrip(">").partition(":")
        ports.append(KernelPort(name, not word.startswith(">"), int(width or 1)))
    return ports


def read(text, given=None):
    return recognise("core", ports_of(text), given or {})


def refusal(text):
    """What a run with inputs is told."""
    try:
        interface = read(text)
    except KernelError as error:
        return str(error)
    assert not interface.streams
    return no_stream_hint("core", ports_of(text), {})


def summary(interface):
    """Each stream as `name(data; its other ports)`, then the scalars and results."""
    parts = []
    for stream in interface.streams:
        data = " ".join(field.port.name for field in stream.fields)
        others = " ".join(port.name for role in ROLES if (port := getattr(stream, role)))
        parts.append(f"{'' if stream.is_input else '>'}{stream.name}({data}; {others})")
    parts += [scalar.port.name + "=1" * scalar.default for scalar in interface.scalars]
    return " ".join(parts + [f">{port.name}" for port in interface.results])


STYLES = {
    "AXI in capitals": (
        "ACLK ARESETN S_AXIS_TDATA:32 S_AXIS_TVALID >S_AXIS_TREADY S_AXIS_TSTRB:4 S_AXIS_TLAST",
        "S_AXIS(S_AXIS_TDATA; S_AXIS_TVALID S_AXIS_TREADY S_AXIS_TLAST S_AXIS_TSTRB)",
    ),
    "AXI sidebands": (
        "s_tdata:8 s_tvalid s_tuser:2 s_tid:8 s_tdest:4 >m_tdata:8 >m_tvalid >m_tuser >m_tid:8",
        "s(s_tdata; s_tvalid s_tuser) >m(m_tdata; m_tvalid m_tuser)",
    ),
    "numbered by Vivado": (
        "s_axis_tdata_0:8 s_axis_tvalid_0 s_axis_tdata_1:8 s_axis_tvalid_1",
        "s_axis_0(s_axis_tdata_0; s_axis_tvalid_0) s_axis_1(s_axis_tdata_1; s_axis_tvalid_1)",
    ),
    "HLS": (
        "ap_clk ap_rst_n ap_start >ap_done >ap_idle >ap_ready in_V_TDATA:8 in_V_TVALID "
        ">y:8 >y_ap_vld y_ap_ack >ap_return:32",
        "in_V(in_V_TDATA; in_V_TVALID) >y(y; y_ap_vld y_ap_ack) "
        "ap_start=1 >ap_done >ap_idle >ap_ready >ap_return",
    ),
    "direction before": (
        "i_clk i_reset i_ce i_valid >o_ready i_data:8 i_gain:4 >o_valid i_ready >o_data:8 >o_last >o_count:9",
        "in(i_data; i_valid o_ready) >out(o_data; o_valid i_ready o_last) i_ce=1 i_gain >o_count",
    ),
    "side before": (
        "i_tdata:8 i_tvalid >i_tready >o_tdata:8 >o_tvalid o_tready",
        "in(i_tdata; i_tvalid i_tready) >out(o_tdata; o_tvalid o_tready)",
    ),
    "direction after": (
        "clk_i rst_ni valid_i >ready_o data_i:8 flush_i >valid_o ready_i >data_o:8",
        "in(data_i; valid_i ready_o) >out(data_o; valid_o ready_i) flush_i",
    ),
    "stem and direction": (
        "in_valid_i >in_ready_o in_data_i:8 >out_valid_o out_ready_i >out_data_o:8",
        "in(in_data_i; in_valid_i in_ready_o) >out(out_data_o; out_valid_o out_ready_i)",
    ),
    "in and out after": (
        "valid_in data_in:8 >ready_out gain_in:4 >valid_out >data_out:8 ready_in",
        "in(data_in; valid_in ready_out) >out(data_out; valid_out ready_in) gain_in",
    ),
    "ready named for its stream": (
        "valid_in data_in:8 >ready_in >valid_out >data_out:8 ready_out",
        "in(data_in; valid_in ready_in) >out(data_out; valid_out ready_out)",
    ),
    "mixed order": (
        "in_valid data_in:8 gain:4 >out_valid >dout:8",
        "in(data_in; in_valid) >out(dout; out_valid) gain",
    ),
    "data under another name": (
        "valid_in sample_in:8 gain:4 en >valid_out >result:8",
        "in(sample_in; valid_in) >out(result; valid_out) gain en=1",
    ),
    "empty stem and several fields": ("i_valid i_a:8 i_b:8 i_ce", "in(i_a i_b; i_valid) i_ce=1"),
    "data as the stem": (
        "din:8 din_valid >dout:8 >dout_vld dout_rdy",
        "din(din; din_valid) >dout(dout; dout_vld dout_rdy)",
    ),
    "one stem both ways": (
        "data_in:8 data_valid_in >data_out:8 >data_valid_out",
        "data_in(data_in; data_valid_in) >data_out(data_out; data_valid_out)",
    ),
    "stem ending in a direction": (
        "data_in:8 data_in_valid >data_in_ready >data_out:8 >data_out_valid",
        "data_in(data_in; data_in_valid data_in_ready) >data_out(data_out; data_out_valid)",
    ),
    "role first": (
        "valid_a data_a:8 >ready_a valid0 data0:8",
        "a(data_a; valid_a ready_a) in0(data0; valid0)",
    ),
    "run together": (
        "clock resetn ivalid >oready datain:8 >ovalid iready >dataout:8 >invalid",
        "in(datain; ivalid oready) >out(dataout; ovalid iready) >invalid",
    ),
    "camel case": (
        "iClk nReset dataIn:8 dataInValid >dataInReady >outTData:8 >outTValid",
        "dataIn(dataIn; dataInValid dataInReady) >out(outTData; outTValid)",
    ),
    "Avalon": (
        "asi_in0_data:32 asi_in0_valid asi_in0_startofpacket asi_in0_endofpacket asi_in0_empty:2",
        "asi_in0(asi_in0_data; asi_in0_valid asi_in0_endofpacket asi_in0_startofpacket)",
    ),
    "longest stem": (
        "in_valid in_x:8 in2_valid in2_x:8 in_a_valid in_a_x:8 index:4 >in_count:8",
        "in(in_x; in_valid) in2(in2_x; in2_valid) in_a(in_a_x; in_a_valid) index >in_count",
    ),
    "a carry beside the sum": (
        "valid_in a:8 b:8 c_in >valid_out >sum:8 >c_out",
        "in(a b c_in; valid_in) >out(sum c_out; valid_out)",
    ),
    "status beside bare fields": (
        "valid_i a_i:8 flush_i >valid_o >y_o:8 >carry_o >busy_o",
        "in(a_i; valid_i) >out(y_o carry_o; valid_o) flush_i >busy_o",
    ),
    "payload in a stem": (
        "s_payload_tdata:8 s_payload_tvalid",
        "s_payload(s_payload_tdata; s_payload_tvalid)",
    ),
    "fields named like controls": (
        "io_a_valid io_a_bits_x:8 io_a_bits_reset io_a_bits_clock",
        "io_a(io_a_bits_x io_a_bits_reset io_a_bits_clock; io_a_valid)",
    ),
    "Avalon without packets": (
        "ast_sink_data:16 ast_sink_valid ast_sink_error:2",
        "ast_sink(ast_sink_data; ast_sink_valid)",
    ),
    "a request with its own ack": (
        "s_tdata:8 s_tvalid pause_req >pause_ack",
        "s(s_tdata; s_tvalid) pause_req >pause_ack",
    ),
    "a FIFO's state": (
        ">Out_Valid >Out_Data:8 >Out_Full >Out_Empty >Out_AlmFull >Out_Level:4",
        ">Out(Out_Data; Out_Valid) >Out_Full >Out_Empty >Out_AlmFull >Out_Level",
    ),
    "status flags": (
        "in_valid in_data:8 >out_valid >out_data:8 >key_valid >valid_count:8",
        "in(in_data; in_valid) >out(out_data; out_valid) >key_valid >valid_count",
    ),
}


@pytest.mark.parametrize(("ports", "expected"), STYLES.values(), ids=STYLES)
def test_port_style_is_recognised(ports, expected):
    assert summary(read(ports)) == expected


@pytest.mark.parametrize(
    ("ports", "fields"),
    [
        ("io_in_valid io_in_bits_re:8 io_in_bits_im:8 io_in_bits_last io_gain:8", ["re", "im"]),
        ("io_in_valid io_in_bits_valid io_in_bits_x:8", ["valid", "x"]),
        ("io_a_valid io_a_payload_fragment_r:8 io_a_payload_G:8 io_a_payload_last", ["fragment_r", "G"]),
        ("io_in_valid io_in_bits:8", ["data"]),
        ("in_valid in_i:8 in_q:8", ["i", "q"]),
        ("i_in_valid i_in_i:8 i_in_q:8", ["i", "q"]),
        (">out_valid >out_i:8 >out_q:8", ["i", "q"]),
        ("valid_i a_i:8 b_i:8", ["a", "b"]),
    ],
)
def test_fields_are_named_by_what_follows_the_stem(ports, fields):
    (stream,) = read(ports).streams
    assert [field.name for field in stream.fields] == fields


@pytest.mark.parametrize(
    "name",
    ["rst", "RESET", "i_rst", "rst_i", "areset", "ap_rst", "sysRst", "rst_in", "rst_sys", "globalreset"],
)
def test_plain_reset_is_active_high(name):
    (reset,) = read(f"{name} valid data:8").resets
    assert not reset.active_low


@pytest.mark.parametrize(
    "name",
    ["rst_n", "rstn", "resetn", "s_axis_aresetn", "rst_ni", "i_rst_n", "nrst", "nReset", "RSTN",
     "rst_b", "HRESETn", "rst_n_i", "rst_sys_n", "reset_in_n", "rst_an", "reset_bar", "not_reset", "Rst_RBI"],
)  # fmt: skip
def test_negated_reset_is_active_low(name):
    (reset,) = read(f"{name} valid data:8").resets
    assert reset.active_low


def test_every_clock_is_tied_but_lookalikes_are_scalars():
    interface = read(
        "s_axis_aclk m_axis_aclk s_axis_aclken clk_en clk_sel burst preset s_axis_tvalid s_axis_tdata:8"
    )
    assert [port.name for port in interface.clocks] == ["s_axis_aclk", "m_axis_aclk"]
    assert not interface.resets
    assert summary(interface).endswith(") s_axis_aclken=1 clk_en=1 clk_sel burst preset")


GUESSES = {
    "stb and ack": (
        "clk a:32 a_stb >a_ack b:32 b_stb >b_ack >z:32 >z_stb z_ack",
        "no stream found",
        "a(a; a_stb a_ack) b(b; b_stb b_ack) >z(z; z_stb z_ack)",
    ),
    "HLS FIFOs": (
        "ap_clk x_dout:8 x_empty_n >x_read >y_din:8 y_full_n >y_write",
        "no stream found",
        "x(x_dout; x_empty_n x_read) >y(y_din; y_write y_full_n)",
    ),
    "a FIFO": (
        "clk wr_en din:8 rd_en >dout:8 >valid",
        "din looks like",
        "in(din; wr_en) >out(dout; valid rd_en)",
    ),
    "no handshake": ("clk x:8 mode >y:9", "no stream found", "in(x; ) >out(y; ) mode"),
    "operands of several widths": (
        "i_ce i_x:12 i_phase:18 >o_x:12",
        "no stream found",
        "in(i_x i_phase; i_ce) >out(o_x; )",
    ),
    "taps on a strobe, samples on an enable": (
        "i_tap_wr i_tap:16 i_ce i_sample:16 >o_result:39",
        "no stream found",
        "in(i_sample; i_ce) tap(i_tap; i_tap_wr) >out(o_result; )",
    ),
    "inverted ready": (
        "s_valid s_data:8 >s_ready_n >m_valid >m_data:8",
        "inverted ready",
        "s(s_data; s_valid) >m(m_data; m_valid) >s_ready_n",
    ),
    "start and done": ("clk start x:8 >done >y:8", "no stream found", "in(x; start) >out(y; done)"),
    "data without the stem": (
        "in_valid a:8 b:8 >out_valid >sum:9",
        "data of in_valid",
        "in(a b; in_valid) >out(sum; out_valid)",
    ),
    "stray ready": (
        "s_valid s_data:8 >m_valid >m_data:8 sink_ready",
        "sink_ready may or may not",
        "s(s_data; s_valid) >m(m_data; m_valid sink_ready)",
    ),
    "keep of the wrong width": (
        "s_tvalid s_tdata:32 s_tkeep:2",
        "s_tkeep has 2 bits, but a keep needs 4",
        "s(s_tdata; s_tvalid) s_tkeep",
    ),
    "too wide": ("s_valid s_x:4096 s_key:128", "4224 bits, and the limit is 4096", "s(s_x; s_valid) s_key"),
    "too many": (
        " ".join(f"{name}_valid {name}:8" for name in "abcdefghk"),
        "9 input streams",
        " ".join(f"{name}({name}; {name}_valid)" for name in "abcdefgh") + " k_valid k",
    ),
    "two valids": ("a_valid a_vld a_data:8", "could each be the valid", "a(a_data; a_valid) a_vld"),
}


@pytest.mark.parametrize(("ports", "cause", "expected"), GUESSES.values(), ids=GUESSES)
def test_doubtful_ports_get_a_guess_that_loads(ports, cause, expected):
    message = refusal(ports)
    assert re.search(cause, message)
    python, toml = re.search(r"ports=(\{.*\})\n\n.*?\n\n(.*)", message, re.DOTALL).groups()
    assert ast.literal_eval(python) == tomllib.loads(toml)
    if '"?"' in toml:
        with pytest.raises(KernelError, match="latency is not known"):
            read(ports, tomllib.loads(toml))
    assert summary(read(ports, tomllib.loads(toml.replace('"?"', "1")))) == expected


@pytest.mark.parametrize(
    ("ports", "message"),
    [
        ("clk rst", "no stream found.*Its ports are: input clk, input rst"),
        ("s_valid s_data:4097", "4097 bits, and the limit is 4096"),
        ("s_tvalid s_tdata:8 s_tuser:769", "sidebands of stream s are too wide"),
        ("valid data:8 table:4097", "129 words.*table"),
        ("s_tvalid:2 >s_tready:2 s_tdata:16 >m_tvalid >m_tdata:8", "s_tvalid has 2 bits"),
        ("clk s_axi_awaddr:4 s_axi_awvalid", r"(?s)AXI memory-mapped.*module core_wrapper.*\.clk\(clk\)"),
        ("wb_cyc_i wb_stb_i wb_adr_i:4", "Wishbone"),
        ("PSEL PENABLE PADDR:4", "APB"),
        ("avs_address:4 avs_writeData:8", "Avalon-MM"),
    ],
)
def test_ports_that_cannot_work_are_refused(ports, message):
    with pytest.raises(KernelError, match=message):
        read(ports)


@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        ("clk rst n:32 >total:64 >done", "n >total >done"),
        ("clk >count:8", ">count"),
        ("ap_clk ap_start >ap_done >ap_ready >ap_return:8", "ap_start=1 >ap_done >ap_ready >ap_return"),
    ],
)
def test_a_clock_and_a_result_need_no_stream(ports, expected):
    assert summary(read(ports)) == expected


@pytest.mark.parametrize(
    "ports", ["x:8 >y:8", "clk n:8", "clk a:8 a_stb >z:8", "clk din:8 >total:8", "clk i_d:8 i_v >o_d:8 >o_v"]
)
def test_without_those_or_with_part_of_a_stream_it_is_refused(ports):
    with pytest.raises(KernelError, match="no stream found"):
        read(ports)


def test_ports_that_are_said_to_be_scalars_suggest_no_stream():
    assert summary(read("clk req >total:8", {"scalars": ["req"]})) == "req >total"


def test_a_kernel_keeps_its_hint_when_it_is_sealed(tmp_path):
    source = tmp_path / "sum.sv"
    source.write_text(
        "module sum(input clk, input [7:0] x, output reg [7:0] y); always @(posedge clk) y <= x; endmodule"
    )
    kernel = Kernel(source)
    assert '"data": ["x"]' in kernel.spec.no_stream_hint
    assert unseal(kernel.sealed).spec.no_stream_hint == kernel.spec.no_stream_hint
    assert unseal(Kernel("add").sealed).spec.no_stream_hint == Kernel("add").spec.no_stream_hint == ""


def test_ports_that_were_perhaps_meant_otherwise_get_a_caveat():
    stalls, samples = caveats(read("in_valid in_data:8 >o_busy >dout:8"))
    assert "do not wait for o_busy" in stalls
    assert "dout has no valid" in samples
    assert not list(caveats(read("in_valid >in_ready in_data:8 >busy >count:8")))


def test_a_pipeline_on_an_enable_is_told_its_latency():
    ports = "clk i_ce i_x:8 >o_y:8"
    assert "the cycles with i_ce high that a result takes" in refusal(ports)
    for latency, warnings in ((1, 0), (2, 1)):
        given = {"x": {"data": "i_x", "valid": "i_ce"}, "y": {"data": "o_y", "latency": latency}}
        assert len(list(caveats(read(ports, given)))) == warnings


def test_given_streams_come_first_and_the_rules_do_the_rest():
    given = {
        "clock": "tick",
        "reset_n": "run",
        "second": {"data": "y", "valid": "go"},
        "first": {"data": ["x_lo", "x_hi"], "valid": "x_valid"},
        "sum": {"data": "z", "latency": 0},
    }
    interface = read("tick run c:8 c_vld x_hi:4 x_lo:4 x_gain:2 x_valid x_last y:8 go >z:8", given)
    assert summary(interface) == "second(y; go) first(x_lo x_hi; x_valid x_last) c(c; c_vld) >sum(z; ) x_gain"
    assert interface.outputs[0].latency == 0
    assert interface.clocks[0].name == "tick"
    assert interface.resets[0].active_low


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"a": {"data": "sampel"}}, "Did you mean 'sample'"),
        ({"a": {"data": "sample", "vaild": "go"}}, "Did you mean 'valid'"),
        ({"clok": "go"}, "Did you mean 'clock'"),
        ({"a": {"valid": "go"}}, "needs data"),
        ({"a": {"data": ["sample", "y"]}}, "mixes inputs and outputs"),
        ({"a": {"data": "sample", "ready": "go"}}, "must be an output"),
        ({"a": {"data": "go", "valid": "go"}}, "given twice"),
        ({"a": {"data": "go", "valid": "sample"}}, "a valid needs 1"),
        ({"a": {"data": "sample", "latency": 1}}, "cannot have a latency"),
        ({"a": {"data": "sample", "clock": "go"}}, "above the first stream"),
        ({"a": {"data": 3}}, "name of a port"),
        ({"b": {"data": "y"}}, "needs a valid, or latency"),
        ({"b": {"data": "y", "latency": -1}}, "from 0 to 4096"),
        ({"b": {"data": "y", "latency": 1}}, "no input stream"),
    ],
)
def test_mistakes_in_ports_are_named(given, message):
    with pytest.raises(KernelError, match=message):
        read("sample:8 go >y:8", given)
