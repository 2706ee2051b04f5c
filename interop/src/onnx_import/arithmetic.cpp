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
  const DType exponent = node[1].dtype();
  if (exponent == dtype) return pow(node[0], node[1]);
  const Value& given = node.value(1);
  // Rounding a large exponent to the base's type could turn an odd one even.
  const bool is_exact =
      given.is_constant() && min(equal(cast(cast(given.known, dtype), exponent), given.known)).item<bool>();
  const DType wide = is_floating(dtype) || is_floating(exponent) ? DType::f64 : DType::i64;
  const DType working = is_exact ? dtype : wide;
  return cast(pow(cast(node[0], working), cast(node[1], working)), dtype);
}

Value converted(const Node& node, DType dtype, const NarrowType* narrow) {
  if (narrow == nullptr || (narrow == node.value(0).narrow && narrow->bits > 8))
    return {.var = cast(node[0], dtype), .narrow = narrow};
  Var x = node[0];
  // The types without a minus zero used to take an infinity for NaN, even when they saturate.
  if (narrow->specials == Specials::nan_for_zero && node.opset() < 24 && is_floating(x.dtype()))
    x = where(is_inf(x), std::numeric_limits<double>::quiet_NaN(), x);
  return {.var = narrowed(x, *narrow, narrow->bits <= 8 && node.flag("saturate", true)), .narrow = narrow};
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
    // The mode of rounding concerns only FLOAT8E8M0, which is refused as a type.
    {"Cast",
     [](const Node& node) { return converted(node, node.dtype("to"), node.attribute("to").narrow); },
     {moved},
     "round_mode saturate to"},
    {"CastLike",
     [](const Node& node) { return converted(node, node[1].dtype(), node.value(1).narrow); },
     {moved, sizes},
     "round_mode saturate"},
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
