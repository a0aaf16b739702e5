// Clocks the design of a direct run. INPUTS(X) and OUTPUTS(X) call X with each stream's number.
#include "direct.h"

#include "Vmodel.h"
#include "settle.h"

namespace direct {
namespace {

constexpr int CYCLE_NS = 10;

Vmodel* top;
VerilatedContext* context;

}  // namespace

void create(VerilatedContext& given) {
  context = &given;
  top = new Vmodel(context, "");
  Vmodel___024root& pins = *top->rootp;
#define X(n) design.inputs[design.input_count++] = {pins.in##n##_data, &pins.in##n##_marks};
  INPUTS(X)
#undef X
#define X(n) design.outputs[design.output_count++] = {pins.out##n##_data, pins.out##n##_keep};
  OUTPUTS(X)
#undef X
  design.scalars = pins.given_scalars;
  design.control = &pins.control;
  design.address = &pins.address;
  design.answer = &pins.answer;
  pins.clk = 1;
  top->eval();
}

void load() {
  for (const bool level : {true, false}) {
    top->load = level;
    top->eval();
  }
}

void run(unsigned cycles) {
  Vmodel& model = *top;
  Vmodel___024root& pins = *model.rootp;
  while (cycles--) {
    pins.clk = 0;
    if (!model::is_unmoved(model, 0)) {
      design.uses_falling_edge = true;
      model.eval();
    }
    if (__builtin_expect(observer::has_work, 0)) observer::serve(model.vlSymsp, false);
    const uint64_t cycle = ++design.cycle;
#define X(n) design.inputs[n].step(pins.in##n##_takes, pins.in##n##_is_blocked, pins.in##n##_data, pins.in##n##_marks);
    INPUTS(X)
#undef X
#define X(n) design.outputs[n].step(pins.out##n##_gives, pins.out##n##_data, pins.out##n##_marks, cycle);
    OUTPUTS(X)
#undef X
    pins.clk = 1;
    if (!model::settle_quickly(model, 0)) model.eval();
    if (__builtin_expect(observer::has_work, 0)) observer::serve(model.vlSymsp, true);
    context->timeInc(CYCLE_NS);
  }
  // It collects garbage.
  model.eval();
}

}  // namespace direct
