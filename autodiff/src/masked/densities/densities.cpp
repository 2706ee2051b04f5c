// From a user's arguments to a formula's, and the mask rule of the element-wise densities.
#include "lacuna/autodiff/densities.hpp"

#include <cmath>

#include "autodiff/src/masked/densities/formulas.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna::detail {
namespace {

using Arguments = std::initializer_list<Argument>;

std::string_view name_of(Density density) {
  // In the order of Density.
  constexpr std::array names{"normal_log_density",
                             "normal_log_density",
                             "multivariate_normal_log_density",
                             "student_t_log_density",
                             "gamma_log_density",
                             "beta_log_density",
                             "poisson_log_density",
                             "negative_binomial_log_density"};
  return names[static_cast<int>(density)];
}

DType result_dtype(Arguments arguments) {
  std::optional<DType> floating;
  for (const Argument& argument : arguments) {
    if (argument.number != nullptr) continue;
    const DType dtype = argument.plain != nullptr ? argument.plain->dtype() : argument.masked->dtype();
    if (dtype == DType::boolean) fail("needs numbers, not {}; use cast", dtype);
    if (!is_floating(dtype)) continue;
    if (floating) require_same_dtype(*floating, dtype);
    floating = dtype;
  }
  return floating.value_or(DType::f32);
}

// A floating number is rounded as the values are that it meets, so that 0.1 equals their 0.1. Integers keep their
// digits.
Masked converted(const Argument& argument, DType result, DType working) {
  if (argument.masked != nullptr) return cast(*argument.masked, working);
  if (argument.plain != nullptr) return Masked(cast(*argument.plain, working));
  return Masked(cast(Operand(*argument.number).as(argument.number->is_floating() ? result : working), working));
}

Var evaluate(Density density, const std::vector<Var>& x) {
  switch (density) {
    case Density::censored_normal:
      return densities::censored_normal(x[0], x[1], x[2], x[3]);
    case Density::student_t:
      return densities::student_t(x[0], x[1], x[2], x[3]);
    case Density::gamma:
      return densities::gamma(x[0], x[1], x[2]);
    case Density::beta:
      return densities::beta(x[0], x[1], x[2]);
    case Density::poisson:
      return densities::poisson(x[0], x[1]);
    case Density::negative_binomial:
      return densities::negative_binomial(x[0], x[1], x[2]);
    default:
      return densities::normal(x[0], x[1], x[2]);
  }
}

Masked entry_by_entry(Density density, const std::vector<Masked>& operands, DType dtype) {
  // Checked here, so that an error gives the user's shapes and not those of a step on the way.
  Shape shape;
  for (const Masked& operand : operands) shape = broadcast_shapes(shape, operand.shape());
  std::vector<Var> values;
  Var mask;
  AxisNames names;
  for (const Masked& operand : operands) {
    // DetectNonFinite passes over what comes of a NaN.
    values.push_back(operand.fill(NAN));
    mask = both(mask, small_mask(operand));
    merge_names(names, operand, shape.rank(), name_of(density));
  }
  return MaskedAccess::make(cast(evaluate(density, values), dtype), mask, names);
}

}  // namespace

Masked masked_log_density(Density density, Arguments arguments) {
  return Composite::run(name_of(density), arguments, [&] {
    const DType dtype = result_dtype(arguments);
    // The others are small differences of large terms.
    const DType working = density == Density::normal || density == Density::multivariate_normal ? dtype : DType::f64;
    std::vector<Masked> operands;
    for (const Argument& argument : arguments) operands.push_back(converted(argument, dtype, working));
    return density == Density::multivariate_normal
               ? densities::multivariate_normal(operands[0], operands[1], operands[2])
               : entry_by_entry(density, operands, dtype);
  });
}

Var plain_log_density(Density density, Arguments arguments) {
  return raw_values(masked_log_density(density, arguments));
}

}  // namespace lacuna::detail
