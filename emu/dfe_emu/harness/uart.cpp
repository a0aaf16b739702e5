// Clocks a board's top level by `clk_pin`, and is the USB bridge on its `uart_rx` and `uart_tx`.
// With CABLES, it also wires the two pins each way of `west_` and `east_` to the neighbours.
//
// Each word in or out is one byte, or else a setting, which is named by its top byte. pins.py makes them.
#define CLOCK clk_pin
#include <random>

#include "clocking.h"

namespace model {
namespace {

enum Setting : uint32_t { BYTE, BIT_TIME, SKIP_EVERY, FLIP_EVERY };

// Time is counted in these parts of a cycle, since the bridge's clock is not the board's.
constexpr int32_t CYCLE = 256;
constexpr int BYTE_BITS = 10;

int32_t bit_time = 16 * CYCLE;
uint32_t skip_every, since_skip, flip_every;
std::minstd_rand noise;

struct Shifter {
  uint32_t bits;
  int left;
  int32_t time;
} sending, receiving;

inline void execute(uint32_t word) {
  const uint32_t value = word & 0xFFFFFF;
  switch (word >> 24) {
    case BIT_TIME: bit_time = value; break;
    case SKIP_EVERY: skip_every = value; break;
    case FLIP_EVERY: flip_every = value; break;
    default: sending = {value << 1 | 1u << (BYTE_BITS - 1), BYTE_BITS, sending.time + bit_time};
  }
}

inline bool send_bit() {
  if (sending.left == 0) {
    sending.time = 0;
    return true;
  }
  const bool level = sending.bits & 1;
  if ((sending.time -= CYCLE) <= 0) {
    sending.bits >>= 1;
    if (--sending.left > 0) sending.time += bit_time;
  }
  return level;
}

// Returns whether a byte has ended, which is then in `receiving.bits`.
inline bool receive_bit(bool level) {
  if (receiving.left == 0) {
    if (!level) receiving = {0, BYTE_BITS, bit_time / 2};
    return false;
  }
  if ((receiving.time -= CYCLE) > 0) return false;
  receiving.time += bit_time;
  if (receiving.left == BYTE_BITS && level) receiving.left = 0;
  else if (--receiving.left > 0) receiving.bits = receiving.bits >> 1 | level << 7;
  else return true;
  return false;
}

#ifdef CABLES
// Levels travel inverted, so that a cable with nothing in it reads as pins that are pulled up.
inline uint8_t wire(Cable& cable, uint8_t given) {
  const uint32_t flip = flip_every && noise() % flip_every == 0 ? 1 + noise() % 2 : 0;
  const uint8_t level = ~cable.word() & 3;
  cable.tick(cable.has_word(), true, ~given ^ flip);
  return level;
}

inline void drive_cables() {
  top->west_rx = wire(cables[0], top->west_tx);
  top->east_rx = wire(cables[1], top->east_tx);
}
#else
inline void drive_cables() {}
#endif

#if defined(SKIPS_IDLE_CYCLES) && !VM_TRACE
// For how many cycles a shifter that is at work does nothing but count.
inline uint32_t steady_cycles(const Shifter& shifter) { return std::max(shifter.time - 1, 0) / CYCLE; }

Moved run_skipping(uint32_t cycles, const uint32_t* in, size_t in_words, uint32_t* out) {
  [[gnu::used]] static const char sign_for_tests[] = "dfe: skips idle cycles";
  static idle_cycles::Skipper skipper(top->vlSymsp, sizeof(Vmodel__Syms));
  Moved moved{0, 0};
  bool is_skipping = false;
  const auto stop_skipping = [&] {
    if (!std::exchange(is_skipping, false)) return;
    context->timeInc(uint64_t{2 * HALF_CYCLE_NS} * skipper.end());
    observer::settle_all(top->vlSymsp);
  };
  while (cycles--) {
    while (sending.left == 0 && moved.in < in_words) execute(in[moved.in++]);
    const bool rx_pin = send_bit();
    if (receive_bit(is_skipping ? skipper.tx_pin() : top->uart_tx)) out[moved.out++] = receiving.bits;
    if (is_skipping && skipper.skip(rx_pin)) {
      uint32_t most = cycles;
      if (sending.left) most = bool(sending.bits & 1) == rx_pin ? std::min(most, steady_cycles(sending)) : 0;
      else if (moved.in < in_words || sending.time) most = 0;
      if (receiving.left) most = std::min(most, steady_cycles(receiving));
      else if (!skipper.tx_pin()) most = 0;
      const uint32_t skipped = most ? skipper.skip_steady(most, rx_pin) : 0;
      if (sending.left) sending.time -= skipped * CYCLE;
      if (receiving.left) receiving.time -= skipped * CYCLE;
      cycles -= skipped;
      continue;
    }
    stop_skipping();
    top->uart_rx = rx_pin;
    skipper.before_cycle();
    edge(false);
    skipper.after_fall();
    edge(true);
    heartbeat = heartbeat + 1;
    is_skipping = skipper.after_cycle() && !observer::has_work;
  }
  stop_skipping();
  return moved;
}
#endif

}  // namespace

void start(VerilatedContext& given, const char* wave_path, uint64_t wave_from) {
  create(given, wave_path, wave_from);
  top->uart_rx = 1;
  // The design resets itself. Its pins mean nothing until it has begun to.
  edge(false);
  context->assertOn(false);
  for (int i = 0; i < 32; i++) cycle();
  context->assertOn(true);
}

Moved run(uint32_t cycles, const uint32_t* in, size_t in_words, uint32_t* out) {
#if defined(SKIPS_IDLE_CYCLES) && !VM_TRACE
  static const char* const is_plain = getenv("DFE_NO_SHORTCUTS");
  if (!(is_plain && *is_plain) && !skip_every) return run_skipping(cycles, in, in_words, out);
#endif
  Moved moved{0, 0};
  while (cycles > 0) {
    const uint32_t batch = prepare_cables(cycles);
    for (uint32_t i = 0; i < batch; i++) {
      while (sending.left == 0 && moved.in < in_words) execute(in[moved.in++]);
      top->uart_rx = send_bit();
      if (receive_bit(top->uart_tx)) out[moved.out++] = receiving.bits;
      drive_cables();
      // A slower crystal misses one of its neighbours' cycles now and then.
      if (++since_skip == skip_every) since_skip = 0;
      else cycle();
    }
    flush_cables();
    cycles -= batch;
  }
  return moved;
}

}  // namespace model
