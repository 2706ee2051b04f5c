// Running extremes and products. ONNX has only a running sum, so these are loops.
#include "autodiff/src/ops/control/control.hpp"
#include "autodiff/src/ops/cumulating.hpp"
#include "autodiff/src/ops/integer_lists.hpp"
#include "interop/src/onnx_export/converter.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using S = const Step&;

// The steps of an op's inputs along an axis, each flattened to a list.
class Lanes {
 public:
  Lanes(S step, const Integers& axis)
      : axis_(step.axis(require_fixed(numbers_in(axis), "an axis")[0])), turned_(transpose(step[0], 0, axis_)) {}

  Var steps_of(const Var& x) const { return flatten(unsqueeze(transpose(x, 0, axis_), -1), 1); }
  Var restored(const Var& steps) const { return transpose(reshape(steps, detail::sizes_of(turned_)), 0, axis_); }

 private:
  int axis_;
  Var turned_;
};

auto running_position(bool of_largest) {
  return [of_largest](S s) {
    const auto& [axis, reverse] = s.attributes.as<detail::Cumulation>();
    const Lanes lanes(s, axis);
    const Var steps = lanes.steps_of(wide(s[0]));
    const Integers row = extent(steps, 1);
    // The first step always wins, since the position starts at -1.
    const detail::ScanInputs inputs{
        {zeros(row, steps.dtype()), full(row, -1, DType::i64)}, {steps, arange(extent(steps, 0))}, {}, reverse};
    return lanes.restored(detail::apply_scan(inputs, [&](std::span<const Var> given) {
      const Var& best = given[0];
      const Var& x = given[2];
      const Var is_as_good = of_largest ? greater_equal(x, best) : less_equal(x, best);
      const Var wins = logical_or(logical_or(is_as_good, is_nan(x)), less(given[1], 0));
      const Var position = where(wins, given[3], given[1]);
      return VarList{where(wins, x, best), position, position};
    })[2]);
  };
}

Var linear_recurrence(S step) {
  const auto& [axis, reverse, start] = step.attributes.as<detail::LinearRecurrence>();
  const Lanes lanes(step, axis);
  const Var factors = lanes.steps_of(step[0]);
  const detail::ScanInputs inputs{
      {full(extent(factors, 1), start ? 1 : 0, factors.dtype())}, {factors, lanes.steps_of(step[1])}, {}, reverse};
  return lanes.restored(detail::apply_scan(inputs, [](std::span<const Var> given) {
    return VarList{detail::map(detail::Function::chain, given[1], given[0]) + given[2], given[0]};
  })[1]);
}

}  // namespace

Converters running_converters() {
  return {{"running_argmax", running_position(true)},
          {"running_argmin", running_position(false)},
          {"recurrence", linear_recurrence}};
}

}  // namespace lacuna::interop::onnx_export
