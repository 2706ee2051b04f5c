#include <algorithm>

#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/table.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "tests/op_table/checks.hpp"
#include "tests/op_table/each_row.hpp"
#include "tests/support/errors.hpp"

namespace lacuna::op_table {
namespace {

TEST_CASE("derivatives agree with central differences") { check_each(all_rows(), check_derivatives); }
TEST_CASE("forward mode agrees with central differences") { check_each(all_rows(), check_forward_mode); }
TEST_CASE("vmap gives what a loop over the rows does") { check_each(all_rows(), check_vmap); }
TEST_CASE("f32 agrees with f64") { check_each(all_rows(), check_precisions); }
TEST_CASE("a view gives what its copy does") { check_each(all_rows(), check_views); }
TEST_CASE("an empty batch goes forward and backward") { check_each(all_rows(), check_empty_batch); }
TEST_CASE("hidden entries change no bit") { check_each(all_rows(), check_hidden_entries); }
TEST_CASE("a fused op agrees with its composed form") { check_each(all_rows(), check_fused_ops); }
TEST_CASE("an op that may run in blocks gives the same bits row by row") { check_each(all_rows(), check_row_by_row); }
TEST_CASE("finite results raise no alarm") { check_each(all_rows(), check_no_false_alarm); }
TEST_CASE("a compiled row gives the eager results") { check_each(all_rows(), check_compiled); }
TEST_CASE("a saved Graph gives the eager results at any batch size") { check_each(all_rows(), check_saved_graph); }

TEST_CASE("every op is reached by a row" * doctest::skip(!row_filter().empty())) {
  std::set<std::string_view> reached;
  check_each(all_rows(), [&](const Row& row) { reached.merge(ops_reached(row)); });
  for (const detail::Op* op : detail::all_ops()) {
    CHECK_MESSAGE(reached.contains(op->name), "no row reaches ", std::string(op->name));
  }
}

TEST_CASE("no two rows have one name") {
  const auto repeat = std::ranges::adjacent_find(all_rows(), {}, &Row::name);
  CHECK((repeat == all_rows().end() ? "" : repeat->name) == "");
}

TEST_CASE("the checks notice faults") {
  const auto row = [](const Forms& forms) { return Row{"faulty", {real({3, 4})}, forms}; };
  CHECK_FAILS("x0_gradient", check_derivatives(row(plain([](const Vars& x) { return x[0] * detach(x[0]); }))));

  // A tangent line has the value and the slope of the curve, but not its curvature.
  const auto tangent = [](const Vars& x) { return exp(detach(x[0])) * (1 + x[0] - detach(x[0])); };
  CHECK_FAILS("x0_second", check_derivatives(row(plain(tangent))));

  CHECK_FAILS("element", check_precisions(row(plain([](const Vars& x) { return (x[0] + 1e7) - 1e7; }))));

  const auto by_layout = [](const Vars& x) { return x[0] * (x[0].value().is_contiguous() ? 1 : 2); };
  CHECK_FAILS("strided", check_views(row(plain(by_layout))));

  CHECK_FAILS("argmax", check_empty_batch(row(plain([](const Vars& x) { return argmax(x[0], 0); }))));

  const auto multiplied = [](const Maskeds& x) { return detail::raw_values(x[0]) * cast(x[0].valid(), x.precision); };
  CHECK_FAILS("hidden: y0: the bits", check_hidden_entries(row(masked(multiplied))));
}

}  // namespace
}  // namespace lacuna::op_table
