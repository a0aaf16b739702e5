"""Which ports are taken for the slave of a register bus."""

import pytest

from dfe.errors import KernelError
from tests.host.kernel.test_ports import read

WRITE = "{0}aw{1}addr:8 {0}aw{1}valid >{0}aw{1}ready {0}w{1}data:32 {0}w{1}valid >{0}w{1}ready"
WRITE += " >{0}b{1}valid {0}b{1}ready"
READ = "{0}ar{1}addr:8 {0}ar{1}valid >{0}ar{1}ready >{0}r{1}data:32 >{0}r{1}valid {0}r{1}ready"
LITE = f"{WRITE} {READ}"
APB = "psel penable pwrite paddr:8 pwdata:32 >prdata:32"
WISHBONE = "wb_cyc wb_stb wb_adr:8 wb_dat_i:32 >wb_dat_o:32 >wb_ack"
STREAMS = "clk in_valid in_data:8 >out_valid >out_data:8"


@pytest.mark.parametrize(
    ("ports", "protocol"),
    [
        (LITE.format("s_axi_", ""), "AXI4-Lite"),
        (LITE.format("", "") + " wstrb:4 awprot:3 >bresp:2 >rresp:2 awuser >buser", "AXI4-Lite"),
        (LITE.format("S_AXI_CTRL_", "").upper(), "AXI4-Lite"),
        (LITE.format("s_axil_a_", ""), "AXI4-Lite"),
        (LITE.format("io_bus_", "_").replace("_addr", "_bits_addr"), "AXI4-Lite"),
        (WRITE.format("s_axil_wr_", "") + " " + READ.format("s_axil_rd_", ""), "AXI4-Lite"),
        (WRITE.format("s_", ""), "AXI4-Lite"),
        (READ.format("s_", ""), "AXI4-Lite"),
        ("PSEL PENABLE PWRITE PADDR:12 PWDATA:32 >PRDATA:32 PWSTRB:4", "APB"),
        (
            "psel_i penable_i pwrite_i paddr_i:8 pwdata_i:8 pstrb_i >prdata_o:8 >pready_o >pslverr_o",
            "APB",
        ),
        (f"{APB} >prdy >perr pclken pwakeup", "APB"),
        (LITE.format("", "") + " awsize:3 arsize:3", "AXI4-Lite"),
        ("wb_cyc wb_stb wb_wr wb_adr:8 wb_din:32 >wb_dout:32 wb_select:4 >wb_ack", "Wishbone"),
        ("CYC_I STB_I WE_I ADR_I:4 DAT_I:16 SEL_I:2 >DAT_O:16 >ACK_O >RTY_O CTI_I:3 BTE_I:2", "Wishbone"),
        ("i_wb_cyc i_wb_stb i_wb_we i_wb_data:32 >o_wb_data:32 >o_wb_ack >o_wb_stall", "Wishbone"),
        ("wb__stb wb__we wb__adr:30 wb__dat_w:64 >wb__dat_r:64 >wb__ack >wb__err", "Wishbone"),
    ],
)
def test_a_slave_takes_its_ports_and_leaves_the_streams(ports, protocol):
    interface = read(f"{STREAMS} {ports}")
    assert (interface.bus.protocol, len(interface.bus.ports)) == (protocol, len(ports.split()))
    assert [stream.name for stream in interface.streams] == ["in", "out"]
    assert not interface.scalars + interface.results
    assert read(f"clk {ports}").bus == interface.bus


def turned(ports):
    return " ".join(port[1:] if port[0] == ">" else f">{port}" for port in ports.split())


@pytest.mark.parametrize(
    ("ports", "message"),
    [
        (LITE.format("s_axi_", "") + " s_axi_awlen:8 s_axi_arlen:8", "AXI memory-mapped"),
        (turned(LITE.format("m_axi_", "").replace(" >m_axi_wready", "")), "m_axi_awaddr and m_axi_awvalid"),
        (turned(LITE.format("m_axi_", "").replace(":32", ":24")), "m_axi has 24 bits of data"),
        (turned("wb_cyc wb_stb wb_we wb_adr:4 wb_wdata:8 >wb_rdata:8 >wb_ack"), "Wishbone memory-mapped"),
        (LITE.format("s_", "") + " s_write_byte_en:4", "may or may not be the byte strobes"),
        (f"{APB} >apb_pready", "apb_pready may or may not be the pready"),
        (f"{APB} >pready_n", "may or may not be the pready"),
        (f"{APB} >pready >apb_slverr", "may or may not be the pslverr"),
        (f"{APB} >pready pmask:4", "may or may not be the byte strobes"),
        (f"{WISHBONE} wb_we sel:4", "may or may not be the byte strobes"),
        (f"{WISHBONE} wb_we_n", "no `we` to tell a write from a read"),
        (f"{WISHBONE} wb_we:4", "no `we` to tell a write from a read"),
        ("wb_cyc wb_stb wb_adr:4 wb_dat_i:8 >wb_ack we", "may or may not be the we"),
        (LITE.format("s_", "") + " >s_bresp:3", "may or may not be the bresp"),
        (LITE.format("s_", "").replace("s_rready", "s_rrdy out_ready"), "may or may not be the rready"),
        (LITE.format("a_", "") + " " + LITE.format("b_", ""), "2 register buses"),
        (LITE.format("s_", "").replace(":32", ":256"), "256 bits of data, and the limit is 128"),
    ],
)
def test_any_other_bus_is_refused(ports, message):
    with pytest.raises(KernelError, match=message):
        read(f"{STREAMS} {ports}")


@pytest.mark.parametrize(
    ("master", "names"),
    [
        (LITE.format("m_axi_", ""), ["m_axi"]),
        (READ.format("M_AXI_GMEM_", "").upper(), ["M_AXI_GMEM"]),
        (WRITE.format("m_axi_wr_", "") + " " + READ.format("m_axi_rd_", ""), ["m_axi"]),
        (WRITE.format("b_", "") + " " + READ.format("a_", ""), ["b", "a"]),
        (LITE.format("", ""), ["m_axi"]),
    ],
)
def test_a_master_beside_a_slave_is_a_memory_port(master, names):
    interface = read(f"{STREAMS} {LITE.format('s_axi_', '')} {turned(master)}")
    assert (interface.memory.names, len(interface.memory.ports)) == (names, len(master.split()))
    assert (interface.bus.protocol, len(interface.streams)) == ("AXI4-Lite", 2)
