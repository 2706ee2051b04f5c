#pragma once

#include "lacuna/autodiff/var.hpp"
#include "lacuna/core/safetensors.hpp"

namespace lacuna::nn {

/// The processes or threads that train one model together, as one of them sees it. Each has its own copy of the model
/// and the same data, and takes one shard of every batch. All call `sum` and `broadcast` in the same order.
class Ranks {
 public:
  virtual ~Ranks() = default;

  /// Which one this is, from 0.
  virtual int rank() const = 0;
  virtual int count() const = 0;

  /// The element-wise sum of every rank's floating-point x, with the same bits on each. It is an op with an effect, so
  /// it can be recorded, and its gradient is the same sum.
  virtual Var sum(const Var& x) const = 0;

  /// What rank 0 passed. The others' arguments are ignored.
  virtual Safetensors broadcast(Safetensors contents) const = 0;
};

}  // namespace lacuna::nn
