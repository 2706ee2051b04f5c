// The mask rule of every element-wise op: valid where every operand is.
#include "autodiff/src/ops/elementwise.hpp"

#include <limits>

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna {
namespace detail {
namespace {

AxisNames joint_names(std::span<const Argument> arguments, int rank, std::string_view op) {
  AxisNames joint;
  for (const Argument& operand : arguments) {
    if (operand.masked != nullptr) merge_names(joint, *operand.masked, rank, op);
  }
  return joint;
}

// DetectNonFinite passes over what comes of a NaN, so under it, that is what hidden entries hold.
Var operand_values(const Masked& x) {
  const bool marks_hidden = thread_context.detects_non_finite && is_floating(x.dtype());
  return marks_hidden ? x.fill(std::numeric_limits<double>::quiet_NaN()) : raw_values(x);
}

// On integers these refuse some right-hand operands, which a hidden entry may hold.
bool checks_right_operand(Function function) {
  return function == Function::div || function == Function::floor_div || function == Function::mod ||
         function == Function::fmod || function == Function::pow;
}

Var chosen_mask(const Var& condition, const Var& a, const Var& b) {
  if (!a.has_value()) return b.has_value() ? logical_or(condition, b) : Var();
  return b.has_value() ? where(condition, a, b) : logical_or(logical_not(condition), a);
}

}  // namespace

Masked map_masked(Function function, std::initializer_list<Argument> arguments) {
  std::array<Var, 3> values;
  std::array<Var, 3> masks;
  SmallVector<Argument, 3> plain{std::span(arguments)};
  for (int i = 0; i < plain.size(); ++i) {
    if (plain[i].plain != nullptr) values[i] = *plain[i].plain;
    if (plain[i].masked == nullptr) continue;
    values[i] = operand_values(*plain[i].masked);
    masks[i] = small_mask(*plain[i].masked);
    plain[i] = argument(values[i]);
  }
  if (checks_right_operand(function) && values[1].has_value() && is_integer(values[1].dtype())) {
    if (const Var valid = both(masks[0], masks[1]); valid.has_value()) {
      values[1] = where(valid, values[1], 1);
      plain[1] = argument(values[1]);
    }
  }
  try {
    Var result = map_plain(function, plain);
    Var mask = both(
        masks[0], function == Function::where ? chosen_mask(values[0], masks[1], masks[2]) : both(masks[1], masks[2]));
    AxisNames names = joint_names(arguments, result.rank(), elementwise_op(function).name);
    return MaskedAccess::make(std::move(result), std::move(mask), std::move(names));
  } catch (const Error&) {
    for (const Argument& operand : arguments) {
      if (operand.masked != nullptr && MaskedAccess::names(*operand.masked))
        with_axis_names(*operand.masked, [] { throw; });
    }
    throw;
  }
}

}  // namespace detail

Masked round(const Masked& x, int digits) {
  return detail::composite("round", x, [&] { return detail::with_values(x, round(detail::raw_values(x), digits)); });
}
Masked cast(const Masked& x, DType dtype) { return detail::with_values(x, cast(detail::operand_values(x), dtype)); }

}  // namespace lacuna
