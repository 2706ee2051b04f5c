// The checks that watch every op that a row runs, forward and backward.
#include <algorithm>
#include <cmath>

#include "autodiff/src/engine/observer.hpp"
#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/checks.hpp"
#include "tests/harness/comparison.hpp"
#include "tests/op_table/checks.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::op_table {
namespace {

using detail::fail;
using detail::with_context;
using test::require_close;

class FusedOpChecker : public detail::Observer {
 public:
  void ran(const detail::Op& op, const detail::Inputs& inputs, const detail::Attributes& attributes,
           std::span<const Var> results) override {
    if (op.composed == nullptr) return;
    const NoGrad no_grad;
    std::vector<Var> arguments(inputs.size());
    for (int input = 0; input < inputs.size(); ++input) arguments[input] = inputs[input];
    const detail::VarList expected = op.composed(arguments, attributes);
    if (expected.size() != std::ssize(results)) {
      fail("{} has {} results, but its composed form has {}", op.name, results.size(), expected.size());
    }
    for (int output = 0; output < expected.size(); ++output) {
      with_context(fmt::format("result {} of {} against its composed form", output, op.name), [&] {
        require_close(results[output].value(), expected[output].value(), rounding_tolerance(results[output].dtype()));
      });
    }
  }
};

class RowByRowChecker : public detail::Observer {
 public:
  void ran(const detail::Op& op, const detail::Inputs& inputs, const detail::Attributes& attributes,
           std::span<const Var> results) override {
    if (op.row_inputs == nullptr) return;
    std::vector<const TensorView*> views(inputs.size());
    for (int input = 0; input < inputs.size(); ++input) views[input] = &detail::VarAccess::tensor(inputs[input]).view();
    const unsigned by_rows = op.row_inputs({views, attributes});
    const NoGrad no_grad;
    for (std::int64_t row = 0; by_rows != 0 && row < results[0].shape()[0]; ++row) {
      const Slice block{row, row + 1};
      std::vector<Var> arguments(inputs.size());
      for (int i = 0; i < inputs.size(); ++i) arguments[i] = (by_rows >> i & 1) != 0 ? inputs[i](block) : inputs[i];
      const detail::VarList alone = detail::apply_all(op, detail::Inputs(arguments), attributes);
      for (int output = 0; output < alone.size(); ++output) {
        const std::string name = fmt::format("row {} of result {} of {}", row, output, op.name);
        test::require_same_bits({{name, alone[output].value()}}, {{name, results[output](block).value()}});
      }
    }
  }
};

template <class Checker> void watch(const Row& row) {
  for_each_hiding(row, Masks::every_pattern, [&](const Hiding& hiding) {
    const Trial trial(row, {hiding});
    Checker checker;
    test::run_eagerly(trial.computation(), trial.feeds);
  });
}

}  // namespace

void check_fused_ops(const Row& row) { watch<FusedOpChecker>(row); }
void check_row_by_row(const Row& row) { watch<RowByRowChecker>(row); }

void check_no_false_alarm(const Row& row) {
  if (row.options.makes_nan) return;
  const auto is_finite = [](const auto& result) {
    return std::ranges::all_of(result.second.template to_vector<double>(), [](double x) { return std::isfinite(x); });
  };
  for_each_hiding(row, Masks::every_pattern, [&](const Hiding& hiding) {
    std::vector<Setting> settings{{hiding}};
    if (batch_of(row) && !row.options.refuses_empty) settings.push_back({.hiding = hiding, .batch = 0});
    for (const Setting& setting : settings) {
      const Trial trial(row, setting);
      if (!std::ranges::all_of(test::run_eagerly(trial.computation(), trial.feeds), is_finite)) continue;
      for (const double poison : {0.0, test::inf}) {
        const NamedTensors feeds = poisoned(trial.feeds, poison);
        const DetectNonFinite detect;
        with_context(setting.batch ? "empty" : "whole", [&] { test::run_eagerly(trial.computation(), feeds); });
      }
    }
  });
}

}  // namespace lacuna::op_table
