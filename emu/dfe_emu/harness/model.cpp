// Clocks a design that has `clk`, `rst` and a stream of words each way, with registers on its outputs.
// With CABLES it has two more such pairs, side by side on the `edge_` pins.
#define CLOCK clk
#include "clocking.h"

namespace model {
namespace {

constexpr int RESET_CYCLES = 16;

#ifdef CABLES
inline void drive_cables() {
  Cable &west = cables[0], &east = cables[1];
  top->edge_up = west.is_up() | east.is_up() << 1;
  top->edge_rx_tdata = west.word() | uint64_t{east.word()} << 32;
  top->edge_rx_tvalid = west.has_word() | east.has_word() << 1;
  top->edge_tx_tready = west.can_send() | east.can_send() << 1;
  const unsigned took = top->edge_rx_tvalid & top->edge_rx_tready;
  const unsigned gave = top->edge_tx_tvalid & top->edge_tx_tready;
  west.tick(took & 1, gave & 1, top->edge_tx_tdata);
  east.tick(took & 2, gave & 2, top->edge_tx_tdata >> 32);
}
#else
inline void drive_cables() {}
#endif

}  // namespace

void start(VerilatedContext& given, const char* wave_path, uint64_t wave_from) {
  create(given, wave_path, wave_from);
  top->s_axis_tvalid = 0;
  top->m_axis_tready = 1;
  top->rst = 1;
  // Initial blocks run at the first edge, and may assert. Registers that are still to be reset may not.
  edge(false);
  context->assertOn(false);
  for (int i = 0; i < RESET_CYCLES; i++) cycle();
  context->assertOn(true);
  top->rst = 0;
}

Moved run(uint32_t cycles, const uint32_t* in, size_t in_words, uint32_t* out) {
  Moved moved{0, 0};
  while (cycles > 0) {
    const uint32_t batch = prepare_cables(cycles);
    for (uint32_t i = 0; i < batch; i++) {
      const bool offered = moved.in < in_words;
      top->s_axis_tvalid = offered;
      top->s_axis_tdata = offered ? in[moved.in] : 0;
      moved.in += offered && top->s_axis_tready;
      out[moved.out] = top->m_axis_tdata;
      moved.out += top->m_axis_tvalid;
      drive_cables();
      cycle();
    }
    flush_cables();
    cycles -= batch;
  }
  return moved;
}

}  // namespace model
