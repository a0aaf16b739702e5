// Clocks a design that has `clk`, `rst` and a stream of words each way, with registers on its outputs.
#include "model.h"

#include "Vmodel.h"

#if VM_TRACE_FST
#include "verilated_fst_c.h"
using Wave = VerilatedFstC;
#elif VM_TRACE_VCD
#include "verilated_vcd_c.h"
using Wave = VerilatedVcdC;
#endif

namespace model {
namespace {

constexpr int RESET_CYCLES = 16;
constexpr int HALF_CYCLE_NS = 5;

Vmodel* top;
VerilatedContext* context;
#if VM_TRACE
Wave* wave;
uint64_t wave_from_ns;
#endif

inline void edge(bool level) {
  top->clk = level;
  top->eval();
#if VM_TRACE
  if (context->time() >= wave_from_ns) wave->dump(context->time());
#endif
  context->timeInc(HALF_CYCLE_NS);
}

inline void cycle() {
  edge(false);
  edge(true);
  heartbeat = heartbeat + 1;
}

}  // namespace

void start(VerilatedContext& given, [[maybe_unused]] const char* wave_path,
           [[maybe_unused]] uint64_t wave_from) {
  context = &given;
  context->traceEverOn(VM_TRACE);
  top = new Vmodel(context, "");
#if VM_TRACE
  wave_from_ns = 2 * HALF_CYCLE_NS * wave_from;
  wave = new Wave;
  top->trace(wave, 99);
  wave->open(wave_path);
#endif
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
  for (uint32_t i = 0; i < cycles; i++) {
    const bool offered = moved.in < in_words;
    top->s_axis_tvalid = offered;
    top->s_axis_tdata = offered ? in[moved.in] : 0;
    moved.in += offered && top->s_axis_tready;
    out[moved.out] = top->m_axis_tdata;
    moved.out += top->m_axis_tvalid;
    cycle();
  }
  return moved;
}

void close_wave() {
#if VM_TRACE
  if (wave) wave->close();
#endif
}

}  // namespace model
