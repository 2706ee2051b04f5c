#pragma once

#include "autodiff/src/compile/schedule.hpp"

namespace lacuna::detail {

/// Moves to the end the stages that do nothing but turn cells' values into their next ones, and gives their number.
/// They cannot fail, so once all else has run they may write over the old values, which halves their memory traffic.
int move_rewrites_last(const GraphData& graph, Schedule& schedule, std::span<const ValueId> exported);

}  // namespace lacuna::detail
