#pragma once

#include "autodiff/src/engine/rule.hpp"

namespace lacuna::detail {

/// Sees the ops that this thread computes while it is alive. The innermost one alone is called.
class Observer {
 public:
  Observer();
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer();

  /// After an op has run. Ops that this applies itself are not observed.
  virtual void ran(const Op& op, const Inputs& inputs, const Attributes& attributes, std::span<const Var> results) = 0;

  /// When a rule takes out a running sum, to give it back with its own terms added.
  virtual void took(const Var& /*total*/) {}

  /// When a rule gives an input's gradient, before it is summed back to that input's shape.
  virtual void gave(const Backward& /*rule*/, const Var& /*gradient*/) {}

 private:
  Observer* outer_;
};

}  // namespace lacuna::detail
