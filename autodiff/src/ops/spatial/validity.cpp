#include "autodiff/src/ops/spatial/validity.hpp"

#include "autodiff/src/ops/spatial/volumes.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "ops/src/spatial/pooling.hpp"

namespace lacuna::detail {
namespace {

constexpr Op window_centres_op{
    .name = "window_centres",
    .attributes = defaults<PoolSettings>,
    .infer =
        [](const Call& call, Specs& results) {
          require_same_dtype(call[0].dtype(), DType::boolean);
          results.push_back({DType::boolean, shape_of_windows(call[0], pool_windows(call))});
        },
    .kernel = [](const Call& call, Outputs out) { kernels::window_centres(pool_windows(call), call[0], *out[0]); },
    .signature = "(..., h, w)",
};

constexpr Op nearest_windows_op{
    .name = "nearest_windows",
    .attributes = defaults<UnpoolSettings>,
    .infer =
        [](const Call& call, Specs& results) {
          require_same_dtype(call[0].dtype(), DType::boolean);
          results.push_back({DType::boolean, shape_of_cells(call[0], unpool_windows(call))});
        },
    .kernel = [](const Call& call, Outputs out) { kernels::nearest_windows(unpool_windows(call), call[0], *out[0]); },
    .signature = "(..., h, w)",
};

Var any_in_window(const Var& flags, const WindowShape& windows) {
  const auto add_up = [&](const Var& numbers, const PoolSettings& part) {
    return windows.transposed ? sum_unpool(numbers, {part}) : sum_pool(numbers, part);
  };
  return greater(by_parts(cast(flags, DType::f32), windows.pool, add_up), 0);
}

}  // namespace

OpList validity_ops() { return {&window_centres_op, &nearest_windows_op}; }

Var valid_outputs(const Var& some_valid, const Var& all_valid, const WindowShape& windows, ValidWhere rule) {
  // The centre also settles a window that reads no entry at all, so under every rule a whole input gives a whole
  // output.
  Var centre = by_parts(some_valid, windows.pool, [&](const Var& flags, const PoolSettings& part) {
    return windows.transposed ? apply(nearest_windows_op, {flags}, UnpoolSettings{part})
                              : apply(window_centres_op, {flags}, part);
  });
  if (rule == ValidWhere::any) return logical_or(centre, any_in_window(some_valid, windows));
  if (rule == ValidWhere::all) return logical_and(centre, logical_not(any_in_window(logical_not(all_valid), windows)));
  return centre;
}

}  // namespace lacuna::detail
