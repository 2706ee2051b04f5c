#pragma once

#include "autodiff/src/compile/executable.hpp"
#include "ops/src/packed.hpp"

namespace lacuna::detail {

/// Of contiguous values, whose types the callee knows.
using Addresses = SmallVector<std::byte*, 16>;

inline Addresses addresses_of(Outputs outputs) {
  Addresses addresses;
  for (const TensorRef* output : outputs) addresses.push_back(output->bytes());
  return addresses;
}

/// The address of each input, in a copy if it is not contiguous.
class PackedInputs {
 public:
  explicit PackedInputs(Runner::Inputs inputs) {
    for (const TensorView* input : inputs)
      addresses_.push_back(const_cast<std::byte*>(copies_.emplace_back(*input).bytes()));
  }

  const Addresses& addresses() const { return addresses_; }

 private:
  SmallVector<kernels::Packed, 16> copies_;
  Addresses addresses_;
};

/// A body, planned, that runs on its caller's memory.
class Routine : Executable {
 public:
  /// It may write over its first `donated` arguments.
  explicit Routine(GraphData body, int donated = 0);

  using Executable::graph;
  std::int64_t scratch_bytes() const { return scratch_bytes_; }
  /// Whether a result is left in the donated argument of the same position, and not at its own address.
  bool stays_in_place(int result) const { return results_[result].way == Way::in_place; }

  /// No result overlaps an argument.
  void run(std::span<std::byte* const> arguments, std::span<std::byte* const> results, std::byte* scratch);

 private:
  enum class Way : std::uint8_t { direct, in_place, copied };
  struct Result {
    Way way;
    int outside;
    TensorView source;  // With no address.
  };
  // Where a buffer that a step computes lies: at a result's address, or in the scratch.
  struct Location {
    int result = -1;
    std::int64_t offset = 0;
  };

  std::vector<Result> results_;
  std::vector<Location> locations_;      // By outside.
  std::vector<const std::byte*> bases_;  // By outside, in this run.
  std::int64_t scratch_bytes_;
};

}  // namespace lacuna::detail
