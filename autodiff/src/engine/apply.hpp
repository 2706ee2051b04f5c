#pragma once

#include <initializer_list>

#include "autodiff/src/engine/integers.hpp"
#include "autodiff/src/ir/var_access.hpp"

namespace lacuna::detail {

/// The inputs of one call, borrowed for that call.
class Inputs {
 public:
  struct Entry {
    Entry(const Var& input) : var(&input) {}
    const Var* var;
  };

  Inputs(std::initializer_list<Entry> inputs) {
    for (const Entry& input : inputs) vars_.push_back(input.var);
  }
  explicit Inputs(std::span<const Var> inputs) {
    for (const Var& input : inputs) vars_.push_back(&input);
  }

  void push_back(const Var& input) { vars_.push_back(&input); }
  int size() const { return vars_.size(); }
  const Var& operator[](int input) const { return *vars_[input]; }

 private:
  SmallVector<const Var*, 8> vars_;
};

/// The one way in which an op runs. It computes the results or, while recording, notes the op; and then, if an input
/// is tracked, adds a node to the tape.
VarList apply_all(const Op& op, const Inputs& inputs, const Attributes& attributes = {});

/// For an op with one result.
inline Var apply(const Op& op, const Inputs& inputs, const Attributes& attributes = {}) {
  return std::move(apply_all(op, inputs, attributes)[0]);
}

/// For an op that updates its first input, `target`, which it does in place if nothing else holds that buffer.
Var apply_to(Var target, const Op& op, const Inputs& others, const Attributes& attributes = {});

/// As `x.value()`, for printing and storing, which put no number into a gradient and so do not count among `Reads`.
const Tensor& elements_of(const Var& x);

/// Such as `"hidden.weight" f32[256, 784]`.
std::string describe(const Var& x);

/// Such as `matmul(f32[2, 3], f32[2, 3])`: what goes in front of an error.
std::string describe_call(std::string_view name, const Inputs& inputs);

/// Whether this thread's ops are tracked.
bool is_tracking();

/// Sets whether this thread's ops are tracked, for its own lifetime.
class TrackingScope {
 public:
  explicit TrackingScope(bool tracking);
  TrackingScope(const TrackingScope&) = delete;
  TrackingScope& operator=(const TrackingScope&) = delete;
  ~TrackingScope();

 private:
  bool was_tracking_;
};

}  // namespace lacuna::detail
