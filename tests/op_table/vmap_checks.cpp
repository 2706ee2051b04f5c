#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/vmap.hpp"
#include "tests/harness/comparison.hpp"
#include "tests/op_table/checks.hpp"
#include "tests/op_table/op_log.hpp"

namespace lacuna::op_table {
namespace {

using Names = std::vector<std::string>;

/// Two rows of some feeds. The second has the entries of the first in reverse, which keeps them in their range.
class TwoRows {
 public:
  TwoRows(const Trial& trial, Names varying) : trial_(trial), varying_(std::move(varying)), second_(trial.feeds) {
    for (const std::string& name : varying_) {
      const Tensor& first = trial.feeds.at(name);
      second_[name] = reshape(flip(flatten(first), 0), first.shape()).value();
    }
  }

  NamedTensors by_loop(int order) {
    const NamedTensors first = test::run_eagerly(trial_.computation(order), trial_.feeds);
    const auto beside_first = [&] {
      NamedTensors both = test::run_eagerly(trial_.computation(order), second_);
      for (auto& [name, result] : both) result = stack({first.at(name), result}).value();
      return both;
    };
    try {
      return beside_first();
    } catch (const Error&) {
      // Entries that were chosen by hand may not suit the row in another order.
      second_ = trial_.feeds;
      return beside_first();
    }
  }

  NamedVars stacked() const {
    NamedVars values(trial_.feeds.begin(), trial_.feeds.end());
    for (const std::string& name : varying_) values[name] = stack({trial_.feeds.at(name), second_.at(name)});
    return values;
  }

  NamedVars by_vmap(int order, NamedVars values) const {
    std::vector<Var> arguments;
    for (const std::string& name : varying_) arguments.push_back(values.at(name));
    NamedVars named;
    const std::vector<Var> results = vmap([&](const std::vector<Var>& row) {
      for (std::size_t i = 0; i < row.size(); ++i) values[varying_[i]] = row[i];
      std::vector<Var> listed;
      for (const auto& result : named = trial_.computation(order)(values)) listed.push_back(result.second);
      return listed;
    })(arguments);
    auto next = results.begin();
    for (auto& result : named) result.second = *next++;
    return named;
  }

 private:
  const Trial& trial_;
  Names varying_;
  NamedTensors second_;
};

void require_like_loop(const NamedVars& found, NamedTensors expected, bool draws) {
  for (auto& [name, result] : expected) {
    const Var& mapped = found.at(name);
    // Each row has draws of its own, so only the types can agree.
    detail::with_context(name, [&, &looped = result] {
      test::require_close((draws ? zeros_like(mapped) : mapped).value(), draws ? zeros_like(looped).value() : looped,
                          rounding_tolerance(DType::f64));
    });
  }
}

void check_gradient_of_vmap(const Trial& trial, const TwoRows& rows, const NamedTensors& looped, bool draws) {
  NamedVars values = rows.stacked();
  NamedVars leaves;
  for (const std::string& name : trial.variables) leaves[name + "_gradient"] = values[name] = track(values[name]);
  const NamedVars results = rows.by_vmap(0, values);
  Var loss = zeros({}, DType::f64);
  for (const std::string& name : trial.weighted_results) {
    loss += cast(sum(results.at(name) * values.at(name + "_cotangent")), DType::f64);
  }
  NamedTensors expected;
  for (const auto& leaf : leaves) expected[leaf.first] = looped.at(leaf.first);
  require_like_loop(test::gradients_of(loss, leaves), expected, draws);
}

}  // namespace

void check_vmap(const Row& row) {
  for_each_hiding(row, Masks::one_pattern, [&](const Hiding& hiding) {
    const Trial trial(row, {hiding});
    const bool draws = [&] {
      OpLog log;
      test::run_eagerly(trial.computation(0), trial.feeds);
      return log.draws;
    }();
    Names all;
    Names cotangents;
    std::vector<Names> choices;
    for (const auto& feed : trial.feeds) {
      all.push_back(feed.first);
      if (feed.first.ends_with("_cotangent")) cotangents.push_back(feed.first);
      if (feed.first.find('_') == std::string::npos || feed.first == "x0_valid") choices.push_back({feed.first});
    }
    if (all.empty()) return;
    if (!cotangents.empty()) choices.push_back(cotangents);
    choices.push_back(all);
    for (const Names& varying : choices) {
      detail::with_context(varying == all ? "all with rows" : varying[0] + " with rows", [&] {
        TwoRows rows(trial, varying);
        const int order = varying == all && row.options.derivatives == 2 ? 2 : 1;
        const NamedTensors looped = rows.by_loop(order);
        require_like_loop(rows.by_vmap(order, rows.stacked()), looped, draws);
        if (varying == all) check_gradient_of_vmap(trial, rows, looped, draws);
      });
    }
  });
}

}  // namespace lacuna::op_table
