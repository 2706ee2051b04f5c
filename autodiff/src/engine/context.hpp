#pragma once

#include <utility>

namespace lacuna::detail {

class Observer;
class Recording;
class Transaction;
struct Reads;

/// How the calling thread applies ops. Threads share nothing of it.
struct Context {
  bool tracking = true;
  /// Set while a gradient rule or a Composite runs. Its steps may be infinite, and only what it gives counts.
  bool inside_op = false;
  bool detects_non_finite = false;
  /// How often code has looked at the tape: a backward pass, or a compiled function that refuses tracked arguments.
  unsigned tape_looks = 0;
  /// How often a user's gradient rule has run.
  unsigned user_rules = 0;
  Recording* recording = nullptr;
  Observer* observer = nullptr;
  Transaction* transaction = nullptr;
  /// Set while a user's gradient rule runs in a pass that may be differentiated.
  Reads* reads = nullptr;
};

extern constinit thread_local Context thread_context;

/// Gives a variable another value for its own lifetime.
template <class T> class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value) : variable_(variable), before_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

}  // namespace lacuna::detail
