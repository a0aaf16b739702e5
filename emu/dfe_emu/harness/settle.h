// Evaluates a model after its inputs have changed, as its own `eval` does, in two thirds of the time.
//
// Newer releases of Verilator reach the regions of a time slot by some thirty virtual calls. Where a model has
// those regions, they are called directly here and inlined. That takes -fno-access-control.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

// `bool`, for a model that has the regions.
#define HAS_REGIONS(m)                                                                                          \
  decltype(m.evalPostponed(), Vmodel___024root___eval_ico(m.rootp, true) && Vmodel___024root___eval_act(m.rootp) && \
                                  Vmodel___024root___eval_nba(m.rootp))

namespace model {

// Returns whether the model has settled. It gives up on a combinational loop that a pin drives.
template <class Model>
inline auto settle_quickly(Model& m, int) -> HAS_REGIONS(m) {
  auto* const root = m.rootp;
  m.evalSample();
  if (Vmodel___024root___eval_ico(root, true) && Vmodel___024root___eval_ico(root, false)) return false;
  int rounds = 32;
  while (Vmodel___024root___eval_act(root) || m.evalInact() || Vmodel___024root___eval_nba(root) || m.evalObs() ||
         m.evalReact()) {
    if (!--rounds) return false;
  }
  m.evalPostponed();
  return true;
}

template <class Model>
bool settle_quickly(Model&, long) {
  return false;
}

// Returns whether a change of the pins has left nothing to do, as a falling edge most often has.
// Only for a design whose pins drive nothing but registers.
template <class Model>
inline auto is_unmoved(Model& m, int) -> HAS_REGIONS(m) {
  [[gnu::used]] static const char sign_for_tests[] = "dfe: calls regions";
  auto* const root = m.rootp;
  if (Vmodel___024root___eval_act(root)) return false;
  return std::all_of(root->__VnbaTriggered.m_storage, std::end(root->__VnbaTriggered.m_storage), std::logical_not());
}

template <class Model>
bool is_unmoved(Model&, long) {
  return false;
}

// `eval` still runs the initial blocks, collects garbage now and then, and ends or reports a long loop.
// It alone tells a waveform that signals may have changed.
template <class Model>
[[gnu::noinline]] void settle(Model& m) {
  static uint8_t calls;
  if (VM_TRACE || !calls++ || !settle_quickly(m, 0)) m.eval();
}

}  // namespace model
