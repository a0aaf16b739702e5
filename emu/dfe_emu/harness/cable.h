// One end of a cable to another model, whose process is at the far end of a socket.
//
// Each end sends the other one symbol a cycle, and reads each `latency` cycles after it was sent. So the two
// can run that many cycles apart, and still behave exactly as if one clock drove them both.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <vector>

class Cable {
 public:
  struct Shape {
    uint32_t latency_cycles, word_cycles;
  };

  // A negative socket leaves the end unplugged. What was in the old cable is lost.
  void plug(int socket, Shape shape) {
    if (socket_ >= 0) close(socket_);
    *this = Cable();
    if (socket < 0) return;
    socket_ = socket;
    shape_ = shape;
    // Enough for a round trip, so that flow control alone never slows the cable.
    room_ = 2 * shape.latency_cycles + SPARE_WORDS;
    arrived_.resize(room_);
    coming_.resize(shape.latency_cycles);
    coming_bytes_ = coming_.size() * sizeof(Symbol);
    going_.reserve(shape.latency_cycles);
  }

  void unplug() { plug(-1, {}); }

  bool is_up() const { return socket_ >= 0; }

  // How many of the `wanted` cycles can run now. Waits for the far end if none can.
  uint32_t prepare(uint32_t wanted) {
    while (is_up() && coming_bytes_ / sizeof(Symbol) == next_) receive();
    return is_up() ? std::min<uint32_t>(wanted, coming_bytes_ / sizeof(Symbol) - next_) : wanted;
  }

  bool has_word() const { return held_ > 0; }
  uint32_t word() const { return has_word() ? arrived_[oldest_] : 0; }
  bool can_send() const { return room_ > 0 && busy_cycles_ == 0; }

  // One cycle, in which the design took `word()` or not, and gave a word or not.
  void tick(bool took, bool gave, uint32_t given) {
    if (!is_up()) return;
    going_.push_back({given, gave, took});
    if (took) {
      held_--;
      if (++oldest_ == arrived_.size()) oldest_ = 0;
    }
    busy_cycles_ = gave ? shape_.word_cycles - 1 : busy_cycles_ - (busy_cycles_ > 0);
    const Symbol& symbol = coming_[next_++];
    room_ += symbol.is_room - gave;
    if (symbol.is_word) arrived_[(oldest_ + held_++) % arrived_.size()] = symbol.word;
  }

  // If the far end has gone, `prepare` finds out, at a cycle that does not depend on timing.
  void flush() {
    const char* bytes = reinterpret_cast<const char*>(going_.data());
    for (size_t left = going_.size() * sizeof(Symbol); left > 0;) {
      const ssize_t sent = send(socket_, bytes, left, MSG_NOSIGNAL);
      if (sent < 0 && errno == EINTR) continue;
      if (sent < 0) break;
      bytes += sent;
      left -= sent;
    }
    going_.clear();
  }

 private:
  struct Symbol {
    uint32_t word;
    uint16_t is_word, is_room;
  };

  static constexpr uint32_t SPARE_WORDS = 16;

  void receive() {
    const size_t size = coming_.size() * sizeof(Symbol);
    if (coming_bytes_ == size) coming_bytes_ = next_ = 0;
    const ssize_t got = read(socket_, reinterpret_cast<char*>(coming_.data()) + coming_bytes_, size - coming_bytes_);
    if (got > 0) coming_bytes_ += got;
    else if (got == 0 || errno != EINTR) unplug();
  }

  int socket_ = -1;
  Shape shape_{};
  std::vector<Symbol> coming_, going_;
  size_t coming_bytes_ = 0, next_ = 0;
  std::vector<uint32_t> arrived_;
  size_t oldest_ = 0, held_ = 0;
  uint32_t room_ = 0, busy_cycles_ = 0;
};
