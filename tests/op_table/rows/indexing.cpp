#include "lacuna/autodiff/indexing.hpp"

#include "lacuna/autodiff/shapes.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

Row scatter_row(const std::string& name, Combine combine, const Input& updates = real({3, 5})) {
  return {"scatter, " + name, {real({3, 4}), integers({3, 5}, -4, 3), updates}, both([=](const auto& x) {
            return scatter(x[0], x[1], x[2], 1, combine);
          })};
}

Row scatter_nd_row(const std::string& name, Combine combine) {
  return {"scatter_nd, " + name,
          {real({3, 4, 2}), integers({3, 5, 1}, -4, 3), real({3, 5, 2})},
          both([=](const auto& x) { return scatter_nd(x[0], x[1], x[2], {.combine = combine, .batch_dims = 1}); })};
}

Row pad_row(const std::string& name, PadMode mode) {
  return {"pad, " + name, {real({3, 2, 4})}, both([=](const auto& x) { return pad(x[0], {{1, 3}, {2, -1}}, mode); })};
}

// One place gets a lone zero among its factors, and the other gets two.
Row zero_factors_row() {
  return {"scatter, mul by zeros",
          {real({2}).fixed(), given(Tensor::from<std::int64_t>({0, 0, 1, 1, 1}, {5})),
           given(Tensor::from<double>({0, 1.5, 0, -2, 0}, {5}))},
          plain([](const Vars& x) { return scatter(x[0], x[1], x[2], 0, Combine::mul); })};
}

const Rows rows({
    {"take", {real({3, 4, 2}), integers({2, 3}, -4, 3).fixed()}, both([](const auto& x) {
       return take(x[0], x[1], 1);
     })},
    {"take, rows", {integers({3, 2}, 0, 4, DType::i32), real({5, 4}).plain().fixed()}, both([](const auto& x) {
       return take(x.plain(1), x[0]);
     })},
    {"take, batch_dims", {real({3, 2, 4}), integers({3, 5}, -4, 3)}, both([](const auto& x) {
       return take(x[0], x[1], 2, {.batch_dims = 1});
     })},
    {"take_along_axis", {real({3, 4, 2}), integers({3, 5, 2}, -4, 3)}, both([](const auto& x) {
       return take_along_axis(x[0], x[1], 1);
     })},
    {"take_along_axis, broadcast", {real({3, 4, 1}), integers({1, 5, 2}, -4, 3).fixed()}, both([](const auto& x) {
       return take_along_axis(x[0], x[1], -2);
     })},
    {"gather_nd", {real({3, 2, 4, 2}), integers({3, 5, 2}, -2, 1)}, both([](const auto& x) {
       return gather_nd(x[0], x[1], {.batch_dims = 1});
     })},
    {"scatter_add", {real({3, 4}), integers({5}, -4, 3).fixed(), real({3, 5})}, both([](const auto& x) {
       return scatter_add(x[0], x[1], x[2], 1);
     })},
    scatter_row("replace", Combine::replace),
    scatter_row("broadcast updates", Combine::replace, real({5}).fixed()),
    scatter_row("add", Combine::add),
    scatter_row("mul", Combine::mul),
    scatter_row("mul by broadcast updates", Combine::mul, real({5}).fixed()),
    scatter_row("min", Combine::min),
    zero_factors_row(),
    scatter_nd_row("replace", Combine::replace),
    scatter_nd_row("max", Combine::max),
    {"nonzero", {integers({3, 4}, 0, 1)}, both([](const auto& x) { return nonzero(x[0]); })},
    {"masked_select", {real({3, 4}), booleans({3, 4}).plain()}, both([](const auto& x) {
       return masked_select(x[0], x.plain(1));
     })},
    {"masked_fill", {real({3, 4}), booleans({3, 1}).plain(), real({}).plain()}, both([](const auto& x) {
       return masked_fill(x[0], x.plain(1), x.plain(2));
     })},
    {"one_hot", {integers({3, 2}, 0, 3)}, both([](const auto& x) { return one_hot(x[0], 4, x.precision); })},
    {"sequence_mask", {integers({3}, 0, 4)}, both([](const auto& x) { return sequence_mask(x[0], extent(x[0], 0)); })},
    {"tril", {real({3, 4})}, both([](const auto& x) { return tril(x[0], 1); })},
    {"triu", {real({3, 2, 4})}, both([](const auto& x) { return triu(x[0]); })},
    {"pad", {real({3, 4}), real({}).plain()}, both([](const auto& x) {
       return pad(x[0], {{1, 2}, {-1, extent(x[0], 0)}}, x.plain(1));
     })},
    {"pad_hidden", {real({3, 4})}, masked([](const Maskeds& x) {
       return pad_hidden(x[0], {{1, 2}});
     })},
    pad_row("edge", PadMode::edge),
    pad_row("reflect", PadMode::reflect),
});

}  // namespace
}  // namespace lacuna::op_table
