// Element-wise ops, products and reductions.
#include "autodiff/src/engine/apply.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/tensorflow/families.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/special.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

Var divided_or_zero(const Node& node) {
  const Var is_zero = equal(node.floating(1), 0);
  return where(is_zero, 0, node[0] / where(is_zero, 1, node[1]));
}

// A tie gives all of the gradient to the first operand.
template <Function Extreme, Function Keeps> Var first_of_ties(const Node& node) {
  Var extreme = binary<Extreme>(node);
  return is_floating(extreme.dtype()) ? where(binary<Keeps>(node), node[0], extreme) : extreme;
}

// The quotient is rounded before its floor is taken, so 1 by 0.1 is 10.
Var floor_of_quotient(const Node& node) {
  return is_floating(node[0].dtype()) ? floor(node[0] / node[1]) : floor_div(node[0], node[1]);
}

Var truncated_quotient(const Node& node) {
  Var quotient = node[0] / node[1];
  return is_floating(quotient.dtype()) ? where(less(quotient, 0), ceil(quotient), floor(quotient)) : quotient;
}

// The gradient to the divisor has that quotient too.
Var remainder_of_floor(const Node& node) {
  const Var& y = node[1];
  if (!is_floating(y.dtype())) return mod(node[0], y);
  const Var zero = where(is_finite(y), y - detach(y), 0);
  return mod(node[0], detach(y)) - detail::map(Function::chain, floor_of_quotient(node), zero);
}

// The gradient to the exponent is 0, and not NaN, at a negative base.
Var power_of_any_base(const Node& node) {
  const Var& y = node[1];
  const bool is_number = y.rank() == 0 && !detail::is_symbolic(node.scalar(1));
  return pow(node[0], is_number || !is_floating(y.dtype()) ? y : where(less(node[0], 0), detach(y), y));
}

// It is 0 where `factor` is, whatever the other is. So is `chain`, which keeps the gradient to that factor.
Var product_or_zero(const Var& factor, const Var& other) {
  return where(equal(factor, 0), detail::map(Function::chain, factor, other), factor * other);
}

// Floats are counted in their own dtype, so 0 to 1 by 0.01f has 100 entries, although that step is below 0.01.
Var range_in_own_dtype(const Node& node) {
  if (!is_floating(node[0].dtype())) return range(node);
  const Var start = node.scalar(0);
  const Var step = node.scalar(2);
  if (!detail::is_symbolic(step) && step.item() == 0) fail("the step cannot be 0");
  const Var count = cast(ceil((node.scalar(1) - start) / step), DType::i64);
  return start + cast(positions(node, count), start.dtype()) * step;
}

Var evenly_spaced(const Node& node) {
  const Var count = cast(node.scalar(2), DType::i64);
  node.reserve({count}, DType::f64);
  return linspace(node.scalar(0), node.scalar(1), count);
}

Var running_product(const Node& node) {
  return cumprod(running_terms(node, 1), list_of(node.entries(1)), {.reverse = node.flag("reverse")});
}

// A list of conditions picks whole rows.
Var selected_rows(const Node& node) {
  const bool picks_rows = node[0].rank() == 1 && node[1].rank() > 1;
  return where(picks_rows ? along(node[0], 0, node[1].rank()) : node[0], node[1], node[2]);
}

Var product(const Node& node, std::string_view transposes_left, std::string_view transposes_right) {
  if (node[0].rank() < 2 || node[1].rank() < 2) fail("needs matrices, not {} and {}", node[0].shape(), node[1].shape());
  return product_of_any_dtype(node.flag(transposes_left) ? transpose(node[0]) : node[0],
                              node.flag(transposes_right) ? transpose(node[1]) : node[1]);
}

Var batched_product(const Node& node) { return product(node, "adj_x", "adj_y"); }

template <Var (*Reduce)(const Var&, const Axes&, ReduceOptions)> constexpr Converter reduction(std::string_view op) {
  const auto convert = [](const Node& node) {
    return Reduce(node[0], list_of(node.entries(1)), {.keep_dims = node.flag("keep_dims")});
  };
  return {op, convert, {term, setting}, "keep_dims"};
}

template <Var (*Find)(const Var&, const Axes&, ArgOptions)> Var position(const Node& node) {
  return cast(Find(node[0], list_of(node.entries(1)), {}), node.dtype("output_type", DType::i64));
}

// The attributes grad_a to grad_y only tell TensorFlow's compiler that a product is part of a gradient.
constexpr Converter arithmetic_converters[] = {
    {"AddN", chained<Function::add>, {addend, more}},
    {"AddV2", binary<Function::add>, {addend, addend}},
    reduction<min>("All"),
    reduction<max>("Any"),
    {"ArgMax", position<argmax>, {setting, setting}, "output_type"},
    {"ArgMin", position<argmin>, {setting, setting}, "output_type"},
    {"Atan2", [](const Node& node) { return atan2(node.floating(0), node[1]); }, {term, term}},
    {"BatchMatMul", batched_product, {weight, weight}, "adj_x adj_y grad_x grad_y"},
    {"BatchMatMulV2", batched_product, {weight, weight}, "adj_x adj_y grad_x grad_y"},
    {"Cast", [](const Node& node) { return cast(node[0], node.dtype("DstT")); }, {moved}, "DstT Truncate=0"},
    {"ClipByValue", [](const Node& node) { return clip(node[0], node[1], node[2]); }, {term, setting, setting}},
    {"Cumprod", running_product, {term, setting}, "exclusive reverse"},
    {"Cumsum", running_sum, {term, setting}, "exclusive reverse"},
    // The sum has no negative zero, whose side of the pole TensorFlow does not tell apart.
    {"Digamma", [](const Node& node) { return digamma(node.floating(0) + 0); }, {term}},
    {"DivNoNan", divided_or_zero, {term, divisor}},
    {"Equal", binary<Function::equal>, {setting, setting}, "incompatible_shape_error"},
    {"Erfc", floating_unary<Function::erfc>, {term}},
    {"Erfinv", floating_unary<Function::erfinv>, {term}},
    {"Expm1", floating_unary<Function::expm1>, {term}},
    {"FloorDiv", floor_of_quotient, {setting, setting}},
    {"FloorMod", remainder_of_floor, {term, setting}},
    {"GreaterEqual", binary<Function::greater_equal>, {setting, setting}},
    {"Inv", floating_unary<Function::reciprocal>, {term}},
    {"IsFinite", unary<Function::is_finite>, {setting}},
    {"IsInf", [](const Node& node) { return is_inf(node[0]); }, {setting}},
    {"IsNan", unary<Function::is_nan>, {setting}},
    {"L2Loss", [](const Node& node) { return sum(square(node.floating(0))) / 2; }, {term}},
    {"LessEqual", binary<Function::less_equal>, {setting, setting}},
    {"Lgamma", floating_unary<Function::lgamma>, {term}},
    {"LinSpace", evenly_spaced, {setting, setting, setting}},
    {"Log1p", floating_unary<Function::log1p>, {term}},
    {"LogicalAnd", binary<Function::logical_and>, {setting, setting}},
    {"LogicalNot", unary<Function::logical_not>, {setting}},
    {"LogicalOr", binary<Function::logical_or>, {setting, setting}},
    {"MatMul",
     [](const Node& node) { return product(node, "transpose_a", "transpose_b"); },
     {weight, weight},
     "grad_a grad_b transpose_a transpose_b"},
    reduction<max>("Max"),
    {"Maximum", first_of_ties<Function::maximum, Function::greater_equal>, {term, term}},
    reduction<mean_of_any_dtype>("Mean"),
    reduction<min>("Min"),
    {"Minimum", first_of_ties<Function::minimum, Function::less_equal>, {term, term}},
    {"Mod", binary<Function::fmod>, {term, setting}},
    {"MulNoNan", [](const Node& node) { return product_or_zero(node.floating(1), node[0]); }, {factor, factor}},
    {"NotEqual", binary<Function::not_equal>, {setting, setting}, "incompatible_shape_error"},
    {"Pow", power_of_any_base, {term, setting}},
    reduction<prod>("Prod"),
    {"Range", range_in_own_dtype, {setting, setting, setting}},
    {"RealDiv", binary<Function::div>, {term, divisor}},
    {"Rint", unary<Function::round>, {setting}},
    {"Rsqrt", floating_unary<Function::rsqrt>, {radicand}},
    {"Select", selected_rows, {setting, term, term}},
    {"SelectV2", [](const Node& node) { return where(node[0], node[1], node[2]); }, {setting, term, term}},
    {"Square", unary<Function::square>, {term}},
    {"SquaredDifference", [](const Node& node) { return square(node[0] - node[1]); }, {term, term}},
    reduction<sum>("Sum"),
    {"TruncateDiv", truncated_quotient, {setting, setting}},
    {"TruncateMod", binary<Function::fmod>, {term, setting}},
    {"Xdivy",
     [](const Node& node) { return where(equal(node.floating(0), 0), 0, node[0] / node[1]); },
     {term, divisor}},
    {"Xlog1py", [](const Node& node) { return product_or_zero(node.floating(0), log1p(node[1])); }, {term, term}},
    {"Xlogy", [](const Node& node) { return product_or_zero(node.floating(0), log(node[1])); }, {term, term}},
};

}  // namespace

Family tensorflow_arithmetic() { return arithmetic_converters; }

}  // namespace lacuna::interop::importing
