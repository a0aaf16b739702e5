// The emulator's child process: `model WAVE SEED WAVE_FROM SOCKET [+ARGUMENT...]`. process.py is the other end
// of its standard input and output, and of the socket by which cables are handed over. It clocks the design
// only when asked to, and exits when its input closes.
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "model.h"
#include "verilated.h"
#include "watchdog.h"

volatile uint32_t model::heartbeat;
Cable model::cables[2];

namespace {

// One for no cycles has an `Order` in place of its words.
struct Request {
  uint32_t cycles, words;
};

enum Order : uint32_t { TAKE_CABLES, HASH_STATE };

enum Kind : uint32_t { WORDS, TEXT, STOPPED };

struct Reply {
  Kind kind;
  uint32_t bytes, backlog_words;
};

constexpr size_t TEXT_BATCH_BYTES = 1 << 16;

FILE* requests;
FILE* replies;
std::string text;

void reply(Kind kind, const void* data, size_t bytes, size_t backlog_words = 0) {
  const Reply head{kind, static_cast<uint32_t>(bytes), static_cast<uint32_t>(backlog_words)};
  fwrite(&head, sizeof head, 1, replies);
  fwrite(data, 1, bytes, replies);
  if (fflush(replies) != 0) _exit(EXIT_FAILURE);
}

// While it has neighbours, a model must not wait for the caller, who may be waiting for one of them.
bool has_neighbours() { return model::cables[0].is_up() || model::cables[1].is_up(); }

void flush_text() {
  if (!text.empty()) reply(TEXT, text.data(), text.size());
  text.clear();
}

[[noreturn]] void stop(const char* file, int line, const std::string& why) {
  const bool has_place = file && file[0];
  const std::string message = has_place ? why + " at " + file + ":" + std::to_string(line) : why;
  for (Cable& cable : model::cables) cable.unplug();
  model::close_wave();
  flush_text();
  fflush(nullptr);
  reply(STOPPED, message.data(), message.size());
  _exit(EXIT_FAILURE);
}

// Moves the pipes out of the design's reach: what it writes to standard output goes to standard error.
void take_pipes() {
  requests = fdopen(dup(STDIN_FILENO), "rb");
  replies = fdopen(dup(STDOUT_FILENO), "wb");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  if (!freopen("/dev/null", "r", stdin)) _exit(EXIT_FAILURE);
}

// The message is the cables' shape and which ends have one. Their sockets come with it, west first.
void take_cables(int socket) {
  struct {
    Cable::Shape shape;
    uint32_t has[2];
  } order;
  alignas(cmsghdr) char attached[CMSG_SPACE(2 * sizeof(int))] = {};
  iovec part{&order, sizeof order};
  msghdr message = {};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  message.msg_control = attached;
  message.msg_controllen = sizeof attached;
  if (recvmsg(socket, &message, 0) != sizeof order || message.msg_flags & MSG_CTRUNC) _exit(EXIT_FAILURE);
  const int* sockets = reinterpret_cast<int*>(CMSG_DATA(reinterpret_cast<cmsghdr*>(attached)));
  for (int side = 0; side < 2; side++) model::cables[side].plug(order.has[side] ? *sockets++ : -1, order.shape);
}

void serve(int socket) {
  std::vector<uint32_t> in, out;
  Request request;
  while (fread(&request, sizeof request, 1, requests) == 1) {
    if (request.cycles == 0) {
      if (request.words == TAKE_CABLES) {
        take_cables(socket);
      } else {
        const observer::StateHashes hashes = observer::state_hashes();
        reply(WORDS, &hashes, sizeof hashes);
      }
      continue;
    }
    const size_t backlog = in.size();
    in.resize(backlog + request.words);
    if (fread(in.data() + backlog, sizeof(uint32_t), request.words, requests) != request.words) return;
    if (out.size() < request.cycles) out.resize(request.cycles);
    const model::Moved moved = model::run(request.cycles, in.data(), in.size(), out.data());
    in.erase(in.begin(), in.begin() + moved.in);
    flush_text();
    reply(WORDS, out.data(), moved.out * sizeof(uint32_t), in.size());
  }
}

}  // namespace

int harness_printf(const char* format, ...) {
  char* formatted;
  va_list arguments;
  va_start(arguments, format);
  const int size = vasprintf(&formatted, format, arguments);
  va_end(arguments);
  if (size < 0) return size;
  text.append(formatted, size);
  free(formatted);
  if (text.size() >= TEXT_BATCH_BYTES && !has_neighbours()) flush_text();
  return size;
}

void vl_finish(const char* file, int line, const char*) { stop(file, line, "called $finish"); }

void vl_stop(const char* file, int line, const char*) {
  stop(file, line, "called $fatal, $error or $stop, or failed an assertion");
}

void vl_fatal(const char* file, int line, const char*, const char* message) {
  if (strstr(message, "did not converge")) stop(nullptr, 0, "never settles: it has a combinational loop");
  stop(file, line, std::string("stopped the simulation: ") + message);
}

// Verilator only warns of a missing memory file, and runs on with zeros.
void vl_warn(const char* file, int line, const char*, const char* message) {
  if (strstr(message, "file not found")) {
    stop(nullptr, 0, std::string("cannot read its $readmem file '") + file + "': put it beside the source");
  }
  harness_printf("warning: %s:%d: %s\n", file, line, message);
}

int main(int argc, char** argv) {
  if (argc < 5) return EXIT_FAILURE;
  take_pipes();
  watchdog::start(model::heartbeat);
  VerilatedContext context;
  context.commandArgs(argc - 4, argv + 4);
  context.threads(1);
  observer::keeps_state = *context.commandArgsPlusMatch("dfe_keeps_state");
  observer::is_tainted = *context.commandArgsPlusMatch("dfe_tainted");
  const int seed = atoi(argv[2]);
  context.randReset(seed ? 2 : 0);
  context.randSeed(seed ? seed : 1);
  model::start(context, argv[1], strtoull(argv[3], nullptr, 10));
  serve(atoi(argv[4]));
  model::close_wave();
  fflush(nullptr);
  _exit(EXIT_SUCCESS);
}
