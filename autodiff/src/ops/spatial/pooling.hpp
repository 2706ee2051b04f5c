#pragma once

#include "autodiff/src/ops/spatial/windows.hpp"

// A pool's attributes are the motion and then "window". A transposed pool's go on with the image's "size".
namespace lacuna::detail {

inline kernels::Windows pool_windows(const Call& call) {
  return windows_over(plane_extents(call[0]), call.attributes.list(first_own_slot), call.attributes);
}

inline kernels::Windows unpool_windows(const Call& call) {
  return windows_behind(call[0], call.attributes.list(second_own_slot), call.attributes.list(first_own_slot),
                        call.attributes);
}

extern const Op max_pool_op;
extern const Op add_at_positions_op;

/// The sum of each window, and its transpose.
Var sum_pool(const Var& x, const Attributes& pool);
Var sum_unpool(const Var& values, const Attributes& unpool);

}  // namespace lacuna::detail
