#include "autodiff/src/ops/updates/updates.hpp"

#include "autodiff/src/ops/updates/table_rows.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

Results adam_update(const Vars& x) {
  const Var settings = detail::to_var(detail::AdamSettings{0.8, 0.9, 1e-3, 0.1, 0.2});
  const auto next = detail::adam_update({x[0], x[1], x[2], x[3]}, x[4], cast(x[5], DType::f64), settings);
  return {next.weights, next.first_moment, next.second_moment, next.steps};
}

const Rows rows({
    {"adam_update",
     {real({3, 7}), real({3, 7}), real({3, 7}, 0.5, 2), integers({}, 0, 9), real({3, 7}), real({}, 0.1, 0.5)},
     plain(adam_update)},
    {"first_uses", {integers({9}, -2, 4)}, plain([](const Vars& x) { return detail::first_uses(x[0]); })},
    {"replace_rows", {real({5, 2}), integers({4}, -1, 7), real({4, 2})}, plain([](const Vars& x) {
       return detail::replace_rows(x[0], x[1], x[2]);
     })},
});

}  // namespace
}  // namespace lacuna::op_table
