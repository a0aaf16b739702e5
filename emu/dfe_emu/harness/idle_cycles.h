// Skips the cycles in which a board behind a UART only shifts bits and counts time, which are most.
//
// If a cycle leaves every variable as it was, but for the UART's own and some timers, so will the next ones:
// until the UART has a byte or wants one, or a timer reaches a power of two. Up to then those variables are
// moved on here, as hdl/link/uart/dfe_uart_rx.sv and dfe_uart_tx.sv would. observer/idle_cycles.py finds them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

namespace idle_cycles {

// Places in the model's state.
struct Span {
  size_t offset, bytes;
};

// The UART's variables.
struct Port {
  uint8_t rx_unsettled, rx_level, rx_symbols_left, rx_data, tx_symbols_left, tx_rest, tx_pin;
  uint32_t rx_wait, tx_wait;
};

// What the model defines. Each list ends with an empty span.
extern const Span port[], timers[], clock_gates[], arrays[], notes[];

class Skipper {
 public:
  Skipper(void* state, size_t bytes) : state_(static_cast<char*>(state)), before_(bytes) {
    // A write to a RAM comes with a change of its address, or with a clock of the kernel.
    std::vector<Span> left_out;
    for (const Span* array = arrays; array->bytes; array++) {
      if (array->bytes > LARGEST_COMPARED_BYTES) left_out.push_back(*array);
    }
    left_out.push_back({bytes, 0});
    std::sort(left_out.begin(), left_out.end(), [](Span a, Span b) { return a.offset < b.offset; });
    size_t start = 0;
    for (const Span& span : left_out) {
      if (span.offset > start) compared_.push_back({start, span.offset - start});
      start = span.offset + span.bytes;
    }
  }

  // Before a cycle that the model runs.
  void before_cycle() {
    is_looking_ = ++busy_cycles_ < EAGER_CYCLES || busy_cycles_ % EAGER_CYCLES == 0;
    if (!is_looking_) return;
    for (const Span& span : compared_) memcpy(&before_[span.offset], state_ + span.offset, span.bytes);
    was_tx_idle_ = !get(port[TX_SYMBOLS_LEFT]) && !get(port[TX_WAIT]);
  }

  // After its falling edge, which a kernel that has no clock does not get.
  void after_fall() {
    for (const Span* gate = clock_gates; gate->bytes; gate++) is_looking_ &= state_[gate->offset];
  }

  // Returns whether skipping begins.
  bool after_cycle() {
    if (!symbol_cycles_ && get(port[TX_SYMBOLS_LEFT]) == SYMBOLS - 1) symbol_cycles_ = get(port[TX_WAIT]) + 1;
    if (!is_looking_ || (!was_tx_idle_ && !get(port[TX_SYMBOLS_LEFT]) && !get(port[TX_WAIT]))) return false;
    for (const Span* list : {port, notes}) {
      for (; list->bytes; list++) memcpy(&before_[list->offset], state_ + list->offset, list->bytes);
    }
    counting_.clear();
    allowed_cycles_ = UINT32_MAX;
    for (const Span* timer = timers; timer->bytes; timer++) {
      const uint32_t now = get(*timer);
      if (now != get(*timer, before_.data()) + 1) continue;
      counting_.push_back(*timer);
      memcpy(&before_[timer->offset], state_ + timer->offset, timer->bytes);
      // At a power of two it may have just come to matter.
      allowed_cycles_ = std::min(allowed_cycles_, now & (now - 1) ? (~0u >> __builtin_clz(now)) - now : 0);
    }
    for (const Span& span : compared_) {
      if (memcmp(&before_[span.offset], state_ + span.offset, span.bytes)) return false;
    }
    busy_cycles_ = skipped_cycles_ = 0;
    each_variable([&](auto& own, Span span) { own = get(span); });
    return true;
  }

  // Skips one cycle, unless the model must run it.
  bool skip(bool rx_pin) {
    Port& p = port_;
    const bool ends_byte = (p.rx_symbols_left == 2 && !p.rx_wait) || (!p.tx_symbols_left && p.tx_wait == 1);
    const bool is_timed = symbol_cycles_ || (p.rx_level && !p.rx_symbols_left);
    if (ends_byte || !is_timed || skipped_cycles_ == allowed_cycles_) return false;
    skipped_cycles_++;
    if (!p.rx_symbols_left) {
      if (symbol_cycles_) p.rx_wait = (symbol_cycles_ - 3) / 2;
      if (!p.rx_level) p.rx_symbols_left = SYMBOLS;
    } else if (!p.rx_wait--) {
      p.rx_wait = symbol_cycles_ - 1;
      p.rx_data = p.rx_data >> 1 | p.rx_level << 7;
      p.rx_symbols_left = p.rx_symbols_left == SYMBOLS && p.rx_level ? 0 : p.rx_symbols_left - 1;
    }
    p.rx_level = std::exchange(p.rx_unsettled, rx_pin);
    if (p.tx_wait) {
      p.tx_wait--;
    } else if (p.tx_symbols_left) {
      p.tx_pin = p.tx_rest & 1;
      p.tx_rest = p.tx_rest >> 1 | 0x80;
      p.tx_symbols_left--;
      p.tx_wait = symbol_cycles_ - 1;
    }
    return true;
  }

  // Skips up to so many cycles at once, in which neither pin changes. Returns how many.
  uint32_t skip_steady(uint32_t cycles, bool rx_pin) {
    Port& p = port_;
    if (p.rx_level != rx_pin || p.rx_unsettled != rx_pin) return 0;
    if (p.rx_symbols_left) cycles = std::min(cycles, p.rx_wait);
    else if (!rx_pin) return 0;
    if (p.tx_symbols_left || p.tx_wait) cycles = std::min(cycles, p.tx_wait - !p.tx_symbols_left);
    cycles = std::min(cycles, allowed_cycles_ - skipped_cycles_);
    if (p.rx_symbols_left) p.rx_wait -= cycles;
    if (p.tx_wait) p.tx_wait -= cycles;
    skipped_cycles_ += cycles;
    return cycles;
  }

  bool tx_pin() const { return port_.tx_pin; }

  // Puts the variables back into the model, and returns the cycles that were skipped.
  uint32_t end() {
    each_variable([&](auto own, Span span) { set(span, own); });
    for (const Span& timer : counting_) set(timer, get(timer) + skipped_cycles_);
    return skipped_cycles_;
  }

 private:
  static constexpr size_t LARGEST_COMPARED_BYTES = 256;
  // A board that stays busy for longer is looked at only this seldom.
  static constexpr uint32_t EAGER_CYCLES = 16;
  // Of a byte, with its start and stop.
  static constexpr uint8_t SYMBOLS = 10;
  // In the order of idle_cycles.py.
  enum { RX_UNSETTLED, RX_LEVEL, RX_SYMBOLS_LEFT, RX_DATA, RX_WAIT, TX_SYMBOLS_LEFT, TX_REST, TX_WAIT, TX_PIN };

  template <class Visit>
  void each_variable(Visit visit) {
    visit(port_.rx_unsettled, port[RX_UNSETTLED]);
    visit(port_.rx_level, port[RX_LEVEL]);
    visit(port_.rx_symbols_left, port[RX_SYMBOLS_LEFT]);
    visit(port_.rx_data, port[RX_DATA]);
    visit(port_.rx_wait, port[RX_WAIT]);
    visit(port_.tx_symbols_left, port[TX_SYMBOLS_LEFT]);
    visit(port_.tx_rest, port[TX_REST]);
    visit(port_.tx_wait, port[TX_WAIT]);
    visit(port_.tx_pin, port[TX_PIN]);
  }

  uint32_t get(Span span) const { return get(span, state_); }

  static uint32_t get(Span span, const char* state) {
    const void* at = state + span.offset;
    if (span.bytes == 1) return *static_cast<const uint8_t*>(at);
    return span.bytes == 2 ? *static_cast<const uint16_t*>(at) : *static_cast<const uint32_t*>(at);
  }

  void set(Span span, uint32_t value) {
    void* at = state_ + span.offset;
    if (span.bytes == 1) *static_cast<uint8_t*>(at) = value;
    else if (span.bytes == 2) *static_cast<uint16_t*>(at) = value;
    else *static_cast<uint32_t*>(at) = value;
  }

  char* const state_;
  std::vector<char> before_;
  std::vector<Span> compared_, counting_;
  Port port_{};
  // It is known once the UART has begun to send a byte.
  uint32_t symbol_cycles_ = 0;
  uint32_t busy_cycles_ = 0, allowed_cycles_ = 0, skipped_cycles_ = 0;
  bool is_looking_ = false, was_tx_idle_ = false;
};

}  // namespace idle_cycles
