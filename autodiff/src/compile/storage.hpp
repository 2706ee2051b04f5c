#pragma once

#include <span>

#include "autodiff/src/compile/schedule.hpp"

namespace lacuna::detail {

/// Where the buffer of a root value comes from on each call.
struct Home {
  enum class Kind : std::uint8_t {
    nowhere,  ///< It is not used, or lives only in the tiles of a fused stage.
    given,    ///< An argument, a cell's value or a constant.
    arena,
    band,   ///< It lives within a sweep, which keeps one band of it at a time.
    fresh,  ///< A new tensor, because it outlives the call.
  };

  Kind kind = Kind::nowhere;
  /// The value whose buffer it is, which is an earlier one if it was updated in place.
  ValueId owner = no_value;
  std::int64_t offset = 0;  // In the arena, or in the memory of a band.
};

struct Storage {
  std::vector<Home> homes;  // By value.
  std::int64_t arena_bytes = 0;
  std::vector<std::int64_t> band_bytes;  // By sweep.
};

/// Finds a home for every root. `exported` are the values that outlive the call.
Storage plan_storage(const GraphData& graph, const Schedule& schedule, std::span<const ValueId> exported);

}  // namespace lacuna::detail
