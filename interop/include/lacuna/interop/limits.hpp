#pragma once

#include <cstdint>

namespace lacuna::interop {

/// The most that a reader accepts from one file. Each is checked before the memory is allocated, and an error names
/// the limit to raise.
struct Limits {
  /// The bytes of all the tensors that are read, and of a file that has to be read whole.
  std::int64_t max_bytes = std::int64_t{4} << 30;
  /// The part of those bytes that the file describes without storing them, such as one value repeated to a shape.
  std::int64_t max_implied_bytes = std::int64_t{256} << 20;
  /// The named things in a file: a table's columns, an archive's arrays, a pose's points or a model's nodes.
  std::int64_t max_items = 1'000'000;
  /// The steps that a loop of a model may take in one run, with those of the loops inside it. Each run checks it.
  std::int64_t max_loop_steps = 1'000'000;
};

}  // namespace lacuna::interop
