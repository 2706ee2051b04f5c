#pragma once

#include "autodiff/src/ops/spatial/pooling.hpp"

namespace lacuna::detail {

/// The windows of one op, as a mask sees them.
struct WindowShape {
  PoolSettings pool;
  /// Whether the op goes from windows to the least image that has them.
  bool transposed = false;
};

/// The mask rule of every op with a window: which outputs are valid. The planes of both masks are at full size, and
/// say whether some, and whether all, of the channels that an output reads are valid at a cell. Only the rule `all`
/// reads the second. The rule `fits` changes values too, and is `OwnWindows`.
Var valid_outputs(const Var& some_valid, const Var& all_valid, const WindowShape& windows, ValidWhere rule);

}  // namespace lacuna::detail
