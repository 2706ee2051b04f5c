// Element-wise ops and products.
#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "lacuna/autodiff/products.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

// The exponent may have another type than the base, whose type the result has.
Var power(const Node& node) {
  const DType dtype = node[0].dtype();
  const bool is_mixed = !is_floating(dtype) && is_floating(node[1].dtype());
  const DType working = is_mixed ? DType::f64 : dtype;
  return cast(pow(cast(node[0], working), cast(node[1], working)), dtype);
}

Var clipped(const Node& node) {
  const auto bound = [&](int input, std::string_view attribute) {
    if (node.has_input(input)) return as_scalar(node[input]);
    return node.has(attribute) ? full({}, node.real(attribute, 0), node.floating(0).dtype()) : Var();
  };
  const Var low = bound(1, "min");
  const Var high = bound(2, "max");
  if (low.has_value() && high.has_value()) return clip(node[0], low, high);
  // Not `maximum` and `minimum`, which would halve the gradient at the bound.
  if (low.has_value()) return where(less(node[0], low), low, node[0]);
  return high.has_value() ? where(greater(node[0], high), high, node[0]) : node[0];
}

Var infinite(const Node& node) {
  const bool above = node.flag("detect_positive", true);
  const bool below = node.flag("detect_negative", true);
  if (above == below) return logical_and(is_inf(node[0]), above);
  return equal(node.floating(0), (above ? 1 : -1) * std::numeric_limits<double>::infinity());
}

Var gemm(const Node& node) {
  if (node[0].rank() != 2 || node[1].rank() != 2)
    fail("needs matrices, not {} and {}", node[0].shape(), node[1].shape());
  const Var a = node.flag("transA") ? transpose(node[0]) : node[0];
  const Var b = node.flag("transB") ? transpose(node[1]) : node[1];
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  const Var c = beta != 0 ? node.optional(2) : Var();
  if (alpha != 1 || beta != 1) node.floating(0);

  // What a linear layer exports has one op for it.
  const bool is_bias = c.has_value() && b.shape().is_fixed() && c.shape() == Shape{b.shape()[1]};
  if (is_bias && alpha == 1 && beta == 1 && node.flag("transB") && is_floating(a.dtype())) return linear(a, node[1], c);
  const auto times = [](double number, const Var& x) { return number == 1 ? x : number * x; };
  const Var product = times(alpha, product_of_any_dtype(a, b));
  return c.has_value() ? product + times(beta, c) : product;
}

Var average(const Node& node) {
  node.floating(0);
  return chained<Function::add>(node) / node.input_count();
}

constexpr Converter arithmetic_converters[] = {
    {"And", binary<Function::logical_and>, {setting, setting}},
    // Saturation concerns only the 8-bit floats, which are refused as types.
    {"Cast", [](const Node& node) { return cast(node[0], node.dtype("to")); }, {moved}, "saturate to"},
    {"CastLike", [](const Node& node) { return cast(node[0], node[1].dtype()); }, {moved, sizes}, "saturate"},
    {"Clip", clipped, {term, setting, setting}, "max min"},
    {"Equal", binary<Function::equal>, {setting, setting}},
    {"Gemm", gemm, {weight, weight, weight}, "alpha beta transA transB"},
    {"GreaterOrEqual", binary<Function::greater_equal>, {setting, setting}},
    {"IsInf", infinite, {setting}, "detect_negative detect_positive"},
    {"IsNaN", unary<Function::is_nan>, {setting}},
    {"LessOrEqual", binary<Function::less_equal>, {setting, setting}},
    {"MatMul", [](const Node& node) { return product_of_any_dtype(node[0], node[1]); }, {weight, weight}},
    {"Max", chained<Function::maximum>, {term, more}},
    {"Mean", average, {term, more}},
    {"Min", chained<Function::minimum>, {term, more}},
    {"Mod",
     [](const Node& node) { return node.flag("fmod") ? fmod(node[0], node[1]) : mod(node[0], node[1]); },
     {term, setting},
     "fmod"},
    {"Not", unary<Function::logical_not>, {setting}},
    {"Or", binary<Function::logical_or>, {setting, setting}},
    {"Pow", power, {term, setting}},
    {"Sum", chained<Function::add>, {addend, more}},
    {"Where", [](const Node& node) { return where(node[0], node[1], node[2]); }, {setting, term, term}},
    {"Xor", binary<Function::logical_xor>, {setting, setting}},
};

}  // namespace

Family onnx_arithmetic() { return arithmetic_converters; }

}  // namespace lacuna::interop::importing
