#pragma once

#include "autodiff/src/compile/schedule.hpp"

namespace lacuna::detail {

/// Reorders the stages so that large ones which treat the rows of their first axis alike are neighbours, and lists
/// each such run as a blocked loop.
void form_blocked_loops(const GraphData& graph, Schedule& schedule);

}  // namespace lacuna::detail
