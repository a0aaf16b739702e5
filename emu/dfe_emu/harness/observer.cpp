// Restores kernels to power-up, and watches silent ones.
//
// A silent kernel's inputs stand still. So if the variables that can reach its handshakes and results come
// back to the same values, they repeat for ever, and it has nothing more to give.
//
// Which can reach them is worked out at each checkpoint. A variable that is read only under a condition
// cannot, if the condition is false and nothing that is changing can affect it. That is checked on each edge.
// A variable that only counts or is copied on its way to a result is left out too.
#include "observer.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "verilated.h"

namespace observer {

bool keeps_state, is_tainted;

namespace {

constexpr uint64_t MIN_INTERVAL_CYCLES = 16;
// More than a slot takes to note that a result has stopped changing.
constexpr uint64_t CAPTURE_CYCLES = 8;
// At the highest chance of a stall, a pause this long has a chance below 1e-27.
constexpr uint64_t LONGEST_STALL_CYCLES = 1 << 14;

// A list of a table: its length, and then its numbers.
struct List {
  const int *first, *last;

  explicit List(const int*& table) : first(table + 1), last(first + *table) { table = last; }
  const int* begin() const { return first; }
  const int* end() const { return last; }
};

// A variable or a temporary in a dependence graph.
struct Node {
  int variable;  // or -1 for a temporary
  bool is_own;   // whether it is the kernel's state, and not an input or the shell's logic
  bool is_array;
};

// `target` depends on `source`, unless one of the `conditions` is false.
struct Edge {
  int target, source;
  bool is_plain;  // the source is only copied or added
  List conditions;
};

// A test that guards edges, with the nodes that it reads.
struct Condition {
  int number;
  List nodes;
};

// The variables that one slot's kernel owns or depends on.
struct Slot {
  std::vector<int> owned;
  std::vector<Node> nodes;
  std::vector<Condition> conditions;
  std::vector<Edge> edges;

  explicit Slot(const int* table) {
    for (int variable : List(table)) owned.push_back(variable);
    for (int left = *table++; left--; table += 3) nodes.push_back({table[0], table[1] != 0, table[2] != 0});
    for (int left = *table++; left--;) {
      const int number = *table++;
      conditions.push_back({number, List(table)});
    }
    for (int left = *table++; left--;) {
      const int* head = table;
      table += 3;
      edges.push_back({head[0], head[1], head[2] != 0, List(table)});
    }
  }
};

// The values that a kernel's variables had at power-up.
class Snapshot {
 public:
  void save(const Slot& slot, char* state) {
    for (int number : slot.owned) {
      const Variable& variable = variables[number];
      void*& copy = copies_.emplace_back();
      if (variable.assign) variable.assign(copy, state + variable.offset);
      else copy = memcpy(new char[variable.bytes], state + variable.offset, variable.bytes);
    }
  }

  void restore(const Slot& slot, char* state) const {
    for (size_t i = 0; i < copies_.size(); i++) {
      const Variable& variable = variables[slot.owned[i]];
      void* place = state + variable.offset;
      if (variable.assign) variable.assign(place, copies_[i]);
      else memcpy(place, copies_[i], variable.bytes);
    }
    settle_all(state);
    // `$random` starts again too.
    VerilatedContext& context = *Verilated::threadContextp();
    context.randSeed(context.randSeed());
  }

 private:
  std::vector<void*> copies_;
};

// Looks for a repeat of a kernel's state, as Brent's algorithm does: against checkpoints ever further apart.
class Watch {
 public:
  Watch(const Slot& slot, char* state, bool has_stalls, bool reports_all)
      : slot_(slot), state_(state), min_cycles_(has_stalls ? LONGEST_STALL_CYCLES : 1), reports_all_(reports_all),
        saved_(slot.nodes.size()), has_changed_(slot.nodes.size()), is_unsteady_(slot.conditions.size()) {
    begin_interval();
  }

  // Returns whether the kernel has settled.
  bool step(bool is_rising) {
    age_ += is_rising;
    for (int condition : relied_on_) {
      if (holds(state_, slot_.conditions[condition].number)) is_unsteady_[condition] = is_void_ = true;
    }
    if (!is_rising) return false;
    if (is_void_) {
      checkpoint();
    } else if (age_ - checkpoint_at_ >= min_cycles_ && has_repeated()) {
      if (repeats_ >= uncompared_ && repeated_at_ >= steady_at_ + CAPTURE_CYCLES) return true;
      if (++repeats_ == uncompared_) steady_at_ = age_;
      repeated_at_ = age_;
      repeated_time_ = Verilated::threadContextp()->time();
      due_at_ = age_ + interval();
    }
    if (age_ >= due_at_) begin_interval();
    return false;
  }

  // When the last whole period began.
  uint64_t repeated_time() const { return repeated_time_; }

 private:
  struct Span {
    const char *now, *then;
    size_t bytes;
  };

  uint64_t interval() const { return min_cycles_ + std::max(MIN_INTERVAL_CYCLES, age_ / 4); }

  const Variable* variable_of(int node) const {
    const int number = slot_.nodes[node].variable;
    return number < 0 ? nullptr : &variables[number];
  }

  void begin_interval() {
    for (size_t node = 0; node < saved_.size(); node++) {
      const Variable* variable = variable_of(node);
      const std::vector<char>& then = saved_[node];
      has_changed_[node] = !then.empty() && memcmp(then.data(), state_ + variable->offset, then.size());
    }
    std::fill(is_unsteady_.begin(), is_unsteady_.end(), false);
    due_at_ = age_ + interval();
    checkpoint();
  }

  void checkpoint() {
    for (size_t node = 0; node < saved_.size(); node++) {
      if (const Variable* variable = variable_of(node)) {
        saved_[node].assign(state_ + variable->offset, state_ + variable->offset + variable->bytes);
      }
    }
    checkpoint_at_ = steady_at_ = repeated_at_ = age_;
    repeats_ = 0;
    is_void_ = false;
    differing_ = {};
    choose_variables();
  }

  // A condition of that edge which is false and stays so, or -1.
  int blocker(const Edge& edge) const {
    for (int condition : edge.conditions) {
      const List& nodes = slot_.conditions[condition].nodes;
      if (is_false_[condition] && std::none_of(nodes.begin(), nodes.end(), [&](int n) { return may_vary_[n]; })) {
        return condition;
      }
    }
    return -1;
  }

  // Spreads what has changed to all that it can affect.
  void find_what_may_vary() {
    is_false_.clear();
    for (size_t i = 0; i < is_unsteady_.size(); i++) {
      is_false_.push_back(!is_unsteady_[i] && !holds(state_, slot_.conditions[i].number));
    }
    may_vary_ = has_changed_;
    for (size_t node = 0; node < saved_.size(); node++) {
      may_vary_[node] |= node == UNKNOWABLE || (variable_of(node) && variable_of(node)->assign);
    }
    for (bool has_spread = true; std::exchange(has_spread, false);) {
      for (auto edge = slot_.edges.rbegin(); edge != slot_.edges.rend(); ++edge) {
        if (may_vary_[edge->source] && !may_vary_[edge->target] && blocker(*edge) < 0) {
          may_vary_[edge->target] = has_spread = true;
        }
      }
    }
  }

  void choose_variables() {
    find_what_may_vary();
    enum Role : char { UNREAD, REPORTED, DECIDES };
    std::vector<char> roles(saved_.size(), UNREAD), is_relied_on(is_false_.size());
    for (size_t node = 0; reports_all_ && node < roles.size(); node++) {
      if (slot_.nodes[node].is_own) roles[node] = REPORTED;
    }
    roles[CONTROL] = DECIDES;
    roles[RESULTS] = REPORTED;
    for (bool has_spread = true; std::exchange(has_spread, false);) {
      auto raise = [&](int node, char role) {
        if (roles[node] < role) roles[node] = role, has_spread = true;
      };
      for (const Edge& edge : slot_.edges) {
        if (roles[edge.target] == UNREAD) continue;
        const int condition = may_vary_[edge.source] ? blocker(edge) : -1;
        if (condition < 0) {
          raise(edge.source, edge.is_plain ? roles[edge.target] : char{DECIDES});
        } else {
          is_relied_on[condition] = true;
          for (int node : slot_.conditions[condition].nodes) raise(node, DECIDES);
        }
      }
    }

    relied_on_.clear();
    for (size_t i = 0; i < is_relied_on.size(); i++) {
      if (is_relied_on[i]) relied_on_.push_back(i);
    }
    compared_.clear();
    uncompared_ = 0;
    can_repeat_ = roles[UNKNOWABLE] == UNREAD;
    for (size_t node = 0; node < roles.size(); node++) {
      const Variable* variable = variable_of(node);
      if (roles[node] == UNREAD || !slot_.nodes[node].is_own) continue;
      if (variable->assign) can_repeat_ = false;
      else if (roles[node] == REPORTED && may_vary_[node]) uncompared_ += slot_.nodes[node].is_array ? variable->bytes : 1;
      else compared_.push_back({state_ + variable->offset, saved_[node].data(), variable->bytes});
    }
  }

  // The bytes that differed last time most likely still do, so this seldom reads more than those.
  bool has_repeated() {
    if (!can_repeat_ || (differing_.bytes && memcmp(differing_.now, differing_.then, differing_.bytes))) return false;
    for (const Span& span : compared_) {
      if (!memcmp(span.now, span.then, span.bytes)) continue;
      const size_t at = (std::mismatch(span.now, span.now + span.bytes, span.then).first - span.now) & ~size_t{7};
      differing_ = {span.now + at, span.then + at, std::min<size_t>(8, span.bytes - at)};
      return false;
    }
    return true;
  }

  const Slot& slot_;
  char* const state_;
  const uint64_t min_cycles_;
  // A register bus that is idle now may show any variable once it is read.
  const bool reports_all_;
  uint64_t age_ = 0, checkpoint_at_ = 0, due_at_ = 0;
  // By node.
  std::vector<std::vector<char>> saved_;
  std::vector<char> has_changed_, may_vary_;
  // By condition.
  std::vector<char> is_unsteady_, is_false_;
  std::vector<int> relied_on_;
  bool is_void_ = false;  // a condition that was relied on has come true
  bool can_repeat_ = false;
  std::vector<Span> compared_;
  Span differing_{};
  // A value may need a repeat for each variable or element that is left out, to pass through them all.
  size_t repeats_ = 0, uncompared_ = 0;
  // When that many had come, and when the latest did.
  uint64_t steady_at_ = 0, repeated_at_ = 0, repeated_time_ = 0;
};

struct Observed {
  Slot slot;
  Snapshot power_up;
  std::unique_ptr<Watch> watch;
  uint64_t hash_after_reset;
};

std::unique_ptr<Observed> observed[SLOTS];
char* state;

uint64_t hash_of(const Slot& slot) {
  uint64_t hash = 0;
  for (int number : slot.owned) {
    const Variable& variable = variables[number];
    if (!variable.assign) hash = 31 * hash + std::hash<std::string_view>()({state + variable.offset, variable.bytes});
  }
  return hash;
}

}  // namespace

StateHashes state_hashes() {
  return observed[0] ? StateHashes{observed[0]->hash_after_reset, hash_of(observed[0]->slot)} : StateHashes{};
}

void serve(void* model_state, bool is_rising) {
  state = static_cast<char*>(model_state);
  has_work = false;
  for (int unit = 0; unit < SLOTS; unit++) {
    const unsigned asked = std::exchange(requests[unit], 0);
    std::unique_ptr<Observed>& one = observed[unit];
    if (asked && !one) one.reset(new Observed{Slot(tables[unit])});
    if (!one) continue;
    if (is_tainted ? asked & NOTE_POWER_UP : asked & SAVE && !keeps_state) one->power_up.save(one->slot, state);
    if (is_tainted ? asked & BEGIN_RESET : asked & RESTORE && !keeps_state) one->power_up.restore(one->slot, state);
    if (asked & NOTE_RESET && keeps_state) one->hash_after_reset = hash_of(one->slot);
    if (asked & UNWATCH) one->watch.reset();
    if (asked & (WATCH | WATCH_UNDER_STALLS)) {
      one->watch = std::make_unique<Watch>(one->slot, state, asked & WATCH_UNDER_STALLS, asked & REPORT_ALL);
    } else if (one->watch && one->watch->step(is_rising)) {
      repeats_from[unit] = one->watch->repeated_time();
      one->watch.reset();
      is_settled[unit] = true;
    }
    has_work |= one->watch != nullptr;
  }
}

}  // namespace observer
