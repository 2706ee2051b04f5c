// Element-wise ops, products and reductions.
#include "interop/src/import/idioms.hpp"
#include "interop/src/tensorflow/families.hpp"
#include "lacuna/autodiff/products.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

Var divided_or_zero(const Node& node) {
  const Var is_zero = equal(node.floating(1), 0);
  return where(is_zero, 0, node[0] / where(is_zero, 1, node[1]));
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
    {"Cumsum", running_sum, {term, setting}, "exclusive reverse"},
    {"DivNoNan", divided_or_zero, {term, divisor}},
    {"Equal", binary<Function::equal>, {setting, setting}, "incompatible_shape_error"},
    {"Erfc", floating_unary<Function::erfc>, {term}},
    {"Expm1", floating_unary<Function::expm1>, {term}},
    {"FloorDiv", binary<Function::floor_div>, {setting, setting}},
    {"FloorMod", binary<Function::mod>, {term, setting}},
    {"GreaterEqual", binary<Function::greater_equal>, {setting, setting}},
    {"IsFinite", unary<Function::is_finite>, {setting}},
    {"IsInf", [](const Node& node) { return is_inf(node[0]); }, {setting}},
    {"IsNan", unary<Function::is_nan>, {setting}},
    {"LessEqual", binary<Function::less_equal>, {setting, setting}},
    {"Log1p", floating_unary<Function::log1p>, {term}},
    {"LogicalAnd", binary<Function::logical_and>, {setting, setting}},
    {"LogicalNot", unary<Function::logical_not>, {setting}},
    {"LogicalOr", binary<Function::logical_or>, {setting, setting}},
    {"MatMul",
     [](const Node& node) { return product(node, "transpose_a", "transpose_b"); },
     {weight, weight},
     "grad_a grad_b transpose_a transpose_b"},
    reduction<max>("Max"),
    {"Maximum", binary<Function::maximum>, {term, term}},
    reduction<mean_of_any_dtype>("Mean"),
    reduction<min>("Min"),
    {"Minimum", binary<Function::minimum>, {term, term}},
    {"Mod", binary<Function::fmod>, {term, setting}},
    {"MulNoNan", [](const Node& node) { return where(equal(node[1], 0), 0, node[0] * node[1]); }, {factor, factor}},
    {"NotEqual", binary<Function::not_equal>, {setting, setting}, "incompatible_shape_error"},
    {"Pow", binary<Function::pow>, {term, setting}},
    reduction<prod>("Prod"),
    {"RealDiv", binary<Function::div>, {term, divisor}},
    {"Rsqrt", floating_unary<Function::rsqrt>, {radicand}},
    {"Select", selected_rows, {setting, term, term}},
    {"SelectV2", [](const Node& node) { return where(node[0], node[1], node[2]); }, {setting, term, term}},
    {"Square", unary<Function::square>, {term}},
    {"SquaredDifference", [](const Node& node) { return square(node[0] - node[1]); }, {term, term}},
    reduction<sum>("Sum"),
};

}  // namespace

Family tensorflow_arithmetic() { return arithmetic_converters; }

}  // namespace lacuna::interop::importing
