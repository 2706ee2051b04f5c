#pragma once

#include <cstdint>
#include <span>

namespace lacuna::detail {

/// A block of memory that is needed from one stage to another, both included.
struct Lifetime {
  std::int64_t bytes;
  int first_stage;
  int last_stage;
  std::int64_t offset = 0;
};

/// Gives each block an aligned offset so that no two that are alive together overlap, by simulating the run.
/// The blocks come in the order of their first stages. Returns the size of the arena.
std::int64_t plan_arena(std::span<Lifetime> blocks);

}  // namespace lacuna::detail
