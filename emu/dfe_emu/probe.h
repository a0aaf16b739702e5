// The class that pyverilator's wrapper drives: a model that reports its stops, and never ends the process.

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string>

#include "Vmodel.h"
#include "verilated_vcd_c.h"

// The wrapper's own, which it calls on $finish. Other stops pass `%` and their reason in place of the scope.
extern void (*vl_user_finish)(const char* file, int line, const char* scope);

namespace {

// Leaves an evaluation that cannot go on.
struct Fatal {};

void report(const char* file, int line, const std::string& why) {
  if (vl_user_finish) vl_user_finish(file, line, ("%" + why).c_str());
}

}  // namespace

// All that follows, the wrapper included, is for Python to find.
#pragma GCC visibility push(default)

struct Vprobe : Vmodel {
  Vprobe() : Vmodel(single_threaded(), "") {}

  void eval() {
    try {
      Vmodel::eval();
    } catch (const Fatal&) {
    }
  }

  // Verilator would start a thread for each core.
  static VerilatedContext* single_threaded() {
    VerilatedContext* const context = Verilated::defaultContextp();
    context->threads(1);
    return context;
  }
};

extern "C" void set_assertions(bool on) { Verilated::assertOn(on); }

int harness_printf(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int size = vfprintf(stderr, format, arguments);
  va_end(arguments);
  return size;
}

void vl_stop(const char* file, int line, const char*) {
  report(file, line, "called $fatal, $error or $stop, or failed an assertion");
}

void vl_fatal(const char* file, int line, const char*, const char* message) {
  if (strstr(message, "did not converge")) report("", 0, "never settles: it has a combinational loop");
  else report(file, line, std::string("stopped the simulation: ") + message);
  throw Fatal{};
}

// Verilator only warns of a missing memory file, and runs on with zeros.
void vl_warn(const char* file, int line, const char*, const char* message) {
  if (strstr(message, "file not found")) {
    report("", 0, std::string("cannot read its $readmem file '") + file + "'");
  } else {
    harness_printf("warning: %s:%d: %s\n", file, line, message);
  }
}
