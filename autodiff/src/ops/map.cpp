// Element-wise calls, from a user's operands to an op's inputs.
#include "lacuna/autodiff/detail/map.hpp"

#include <cmath>

#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/ops/elementwise.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna {
namespace detail {
namespace {

DType dtype_for_numbers(std::span<const Argument> operands) {
  bool floating = false;
  for (const Argument& operand : operands) {
    if (operand.plain != nullptr) return operand.plain->dtype();
    floating = floating || operand.number->is_floating();
  }
  return floating ? DType::f32 : DType::i64;
}

}  // namespace

Var map_plain(Function function, std::span<const Argument> arguments) {
  const Op& op = elementwise_op(function);
  std::array<Var, 3> numbers;
  Inputs inputs{};
  for (const Argument& operand : arguments) {
    if (operand.plain != nullptr) {
      inputs.push_back(*operand.plain);
      continue;
    }
    Var& number = numbers[inputs.size()];
    number = with_context(op.name, [&] {
      return Operand(*operand.number).as(dtype_for_numbers(arguments.subspan(function == Function::where ? 1 : 0)));
    });
    inputs.push_back(number);
  }
  return apply(op, inputs);
}

Var map_plain(Function function, std::initializer_list<Argument> arguments) {
  return map_plain(function, std::span(arguments));
}

}  // namespace detail

Var cast(const Var& x, DType dtype) {
  return x.dtype() == dtype ? x
                            : detail::apply(detail::elementwise_op(detail::Function::cast), {x}, detail::Cast{dtype});
}

Var round(const Var& x, int digits) {
  const auto nearest = [](const Var& value) { return detail::map(detail::Function::round, value); };
  if (digits == 0 || (digits > 0 && is_integer(x.dtype()))) return nearest(x);
  return detail::composite("round", x, [&] {
    if (!is_floating(x.dtype())) return cast(round(cast(x, DType::f64), digits), x.dtype());
    // A power of ten is exact and its reciprocal is not. A value too large to scale has no such digits to lose.
    const double scale = std::pow(10.0, std::abs(static_cast<double>(digits)));
    if (digits < 0) return chain(nearest(x / scale), scale);
    const Var scaled = x * scale;
    return where(is_finite(scaled), nearest(scaled) / scale, detach(x));
  });
}

}  // namespace lacuna
