// Ends a model whose cycle never ends.
#pragma once

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include <cstdint>

namespace watchdog {

constexpr int EXIT_STUCK = 3;
constexpr int STUCK_SECONDS = 3;

// `heartbeat` must keep changing. The timer counts this process's own CPU time, so a loaded or suspended
// machine does not trip it.
inline void start(const volatile uint32_t& heartbeat) {
  static const volatile uint32_t& watched = heartbeat;
  struct sigaction action = {};
  action.sa_handler = [](int) {
    static uint32_t seen;
    static int seconds;
    seconds = watched == seen ? seconds + 1 : 0;
    seen = watched;
    if (seconds >= STUCK_SECONDS) _exit(EXIT_STUCK);
  };
  action.sa_flags = SA_RESTART;
  sigaction(SIGPROF, &action, nullptr);
  const itimerval every_second{{1, 0}, {1, 0}};
  setitimer(ITIMER_PROF, &every_second, nullptr);
}

}  // namespace watchdog
