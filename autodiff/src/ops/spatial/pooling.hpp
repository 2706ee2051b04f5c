#pragma once

#include "autodiff/src/ops/spatial/windows.hpp"

namespace lacuna::detail {

/// The attributes of a pool.
struct PoolSettings : WindowGeometry {
  Integers window = {};
  Fields fields() { return followed_by(WindowGeometry::fields(), {"window", &window}); }
};

/// Those of a transposed pool.
struct UnpoolSettings : PoolSettings {
  Integers size = {};  // The image's, or empty for the least that would do.
  Fields fields() { return followed_by(PoolSettings::fields(), {"size", &size}); }
};

/// Those of window_sizes.
struct WindowSizeSettings : PoolSettings {
  bool count_padding = false;
  Fields fields() { return followed_by(PoolSettings::fields(), {"count_padding", &count_padding}); }
};

/// Those of add_at_positions.
struct PlaneSize {
  Integers size;
  Fields fields() { return {{"size", &size}}; }
};

inline kernels::Windows pool_windows(const TensorView& x, const PoolSettings& pool) {
  return windows_over(plane_extents(x), numbers_in(pool.window), pool);
}

inline kernels::Windows pool_windows(const Call& call) {
  return pool_windows(call[0], call.attributes.as<PoolSettings>());
}

inline kernels::Windows unpool_windows(const Call& call) {
  const auto& unpool = call.attributes.as<UnpoolSettings>();
  return windows_behind(call[0], numbers_in(unpool.size), numbers_in(unpool.window), unpool);
}

extern const Op max_pool_op;
extern const Op add_at_positions_op;

/// The sum of each window, and its transpose.
Var sum_pool(const Var& x, const PoolSettings& pool);
Var sum_unpool(const Var& values, const UnpoolSettings& unpool);

}  // namespace lacuna::detail
