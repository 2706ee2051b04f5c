#pragma once

#include <span>

#include "autodiff/src/compile/schedule.hpp"

namespace lacuna::detail {

/// Where the buffer of a root value comes from on each call.
struct Allocation {
  enum class Kind : std::uint8_t {
    nowhere,  ///< It is not used, or lives only within a fused or flat stage.
    given,    ///< An argument, a cell's value or a constant.
    arena,
    block,  ///< It lives within a blocked loop, which keeps one block of it at a time.
    fresh,  ///< A new tensor, because it outlives the call.
  };

  Kind kind = Kind::nowhere;
  /// The value whose buffer it is, which is an earlier one if it was updated in place.
  ValueId owner = no_value;
  std::int64_t offset = 0;  // In the arena, or in the memory of a block.
};

struct Storage {
  std::vector<Allocation> allocations;  // By value.
  std::int64_t arena_bytes = 0;
  std::vector<std::int64_t> block_bytes;  // By blocked loop.
  std::vector<Allocation> scratch;        // By stage.
};

/// Finds an allocation for every root. `exported` are the values that outlive the call. The first `donated`
/// placeholders may be updated in place.
Storage plan_storage(const GraphData& graph, const Schedule& schedule, std::span<const ValueId> exported, int donated);

}  // namespace lacuna::detail
