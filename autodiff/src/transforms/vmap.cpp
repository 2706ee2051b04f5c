#include "lacuna/autodiff/vmap.hpp"

#include "autodiff/src/engine/transaction.hpp"
#include "autodiff/src/ops/control/nesting.hpp"
#include "autodiff/src/transforms/batcher.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna::detail {
namespace {

// Only ever in the origin of a loss.
constexpr Op vmap_op{.name = "vmap"};

// Gives the number of rows. An argument for which that is open is made to check it on each run.
Var require_same_rows(std::span<Var> arguments) {
  if (arguments.empty()) fail("needs an argument");
  for (const Var& x : arguments) {
    if (x.rank() == 0) fail("{} has no rows; let the function capture what all rows share", describe(x));
  }
  Var rows = extent(arguments[0], 0);
  for (Var& x : arguments.subspan(1)) {
    const std::int64_t first = arguments[0].shape().dims()[0];
    if (!extents_agree(x.shape().dims()[0], first)) {
      fail("{} and {} have different numbers of rows; let the function capture what all rows share",
           describe(arguments[0]), describe(x));
    }
    if (first == any_size || x.shape().dims()[0] == any_size) x = reshape(x, led_by(rows, sizes_of(like_a_row(x))));
  }
  return rows;
}

}  // namespace

NestedValues vmap_nested(const std::function<NestedValues(NestedValues)>& function, NestedValues arguments) {
  const Var rows = with_context("vmap", [&] { return require_same_rows(arguments.vars); });
  std::string row_name;
  change_names(arguments.nesting, [&](std::vector<std::string>& names, int /*rank*/) {
    if (row_name.empty()) row_name = names[0];
    names.erase(names.begin());
  });
  VarList examples;
  for (const Var& x : arguments.vars) examples.push_back(example_row(x));

  Nesting nesting;
  const Trace trace("vmap", examples, [&](std::span<const Var> row) {
    NestedValues results = function(nested_as(arguments.nesting, row));
    nesting = std::move(results.nesting);
    return VarList(results.vars);
  });
  change_names(nesting, [&](std::vector<std::string>& names, int /*rank*/) {
    names.insert(names.begin(), std::ranges::count(names, row_name) == 0 ? row_name : "");
  });
  Transaction transaction;
  NestedValues stacked = results_of(vmap_op, trace, nesting,
                                    with_context("vmap", [&] { return call_for_rows(trace, arguments.vars, rows); }));
  transaction.commit();
  return stacked;
}

}  // namespace lacuna::detail
