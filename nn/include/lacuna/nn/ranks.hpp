#pragma once

#include <cstddef>
#include <span>

#include "lacuna/autodiff/var.hpp"
#include "lacuna/core/safetensors.hpp"

namespace lacuna::detail {
class Barrier;
}

namespace lacuna::nn {

/// The processes or threads that train one model together, as one of them sees it. Each has its own copy of the model
/// and the same data, and takes one shard of every batch. <lacuna/mpi.hpp> has them for MPI.
///
/// All call `sum` and `broadcast` in the same order, each from one thread at a time. If one does something else, fails
/// within `fit` or `evaluate`, or ends, the others throw an error that says so, and do not wait for it.
class Ranks {
 public:
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  virtual ~Ranks() = default;

  /// Which one this is, from 0.
  int rank() const { return rank_; }
  /// How many there are.
  int count() const { return count_; }

  /// The element-wise sum of every rank's floating-point x, with the same bits on each. Its gradient is the same sum.
  /// It works inside `compile`, and the compiled function must not be called once this object is gone.
  Var sum(const Var& x) const;

  /// What rank 0 passed. The others' arguments are ignored.
  Safetensors broadcast(Safetensors contents) const;

 protected:
  /// For a transport of your own, which overrides `add_up` and `copy_from`.
  Ranks(int rank, int count);

  /// Tells the others that this rank has ended, and waits until they have heard. Call it before closing the transport.
  void leave() const;

 private:
  friend class detail::Barrier;

  // The transport. Every rank makes the same calls with the same sizes.

  /// Replaces contiguous f32 or f64 values by their sums over the ranks, with the same bits on each.
  virtual void add_up(const TensorRef& values) const = 0;
  /// Replaces the bytes by those of the rank `source`.
  virtual void copy_from(int source, std::span<std::byte> bytes) const = 0;

  int rank_;
  int count_;
  mutable int ended_rank_ = -1;            // One that has left, after which none can meet again.
  mutable bool failure_is_known_ = false;  // Whether the last barrier told every rank of a failure.
};

}  // namespace lacuna::nn
