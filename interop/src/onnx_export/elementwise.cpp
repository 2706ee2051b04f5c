#include <cmath>
#include <numbers>

#include "interop/src/onnx_export/converter.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using S = const Step&;

std::vector<Var> wide_inputs(S step) {
  std::vector<Var> inputs;
  for (const Var& input : step.inputs) inputs.push_back(wide(input));
  return inputs;
}

auto arithmetic(const char* type) {
  return [type](S step) { return step.wide_node(type, wide_inputs(step)); };
}

auto comparison(const char* type) {
  return [type](S step) { return step.node(type, wide_inputs(step)); };
}

auto logic(const char* type) {
  return [type](S step) { return step.node(type, step.inputs); };
}

auto rounding(const char* type) {
  return [type](S step) { return is_floating(step[0].dtype()) ? step.node(type, step.inputs) : step[0]; };
}

// Scaled by the part of x that survived the sum, which keeps the digits of a small x.
Var log_of_one_plus(S step) {
  const Var& x = step[0];
  const Var sum = 1 + x;
  return where(logical_or(equal(sum, 1), equal(sum, infinity)), x, log(sum) * (x / (sum - 1)));
}

Var tanh_gelu(S step) {
  const Var& x = step[0];
  return 0.5 * x * (1 + tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * square(x))));
}

// ONNX's Mod takes the divisor's sign only for integers, and the dividend's exactly only for floats.
Var floored_remainder(S step) {
  if (!is_floating(step[0].dtype())) return step.wide_node("Mod", wide_inputs(step));
  const Var remainder = fmod(step[0], step[1]);
  const Var signs_differ = logical_xor(less(remainder, 0), less(step[1], 0));
  return where(logical_and(not_equal(remainder, 0), signs_differ), remainder + step[1], remainder);
}

Var truncated_remainder(S step) {
  if (!is_floating(step[0].dtype())) return step[0] - step[0] / step[1] * step[1];
  return step.node("Mod", step.inputs, {{"fmod", 1}});
}

Var floored_quotient(S step) {
  const Var quotient = round((step[0] - mod(step[0], step[1])) / step[1]);
  return is_floating(quotient.dtype()) ? where(is_finite(quotient), quotient, floor(step[0] / step[1])) : quotient;
}

// The reciprocal tells -0 from 0.
Var has_sign_bit(const Var& x) { return less(x + reciprocal(x), 0); }

// The smaller coordinate over the larger, so that the axes have a gradient too.
Var angle_of_point(S step) {
  constexpr double pi = std::numbers::pi;
  const Var& y = step[0];
  const Var& x = step[1];
  const Var is_steep = greater(abs(y), abs(x));
  const Var is_origin = logical_and(equal(x, 0), equal(y, 0));
  const Var angle = atan(where(is_origin, detach(y), where(is_steep, x, y) / where(is_steep, y, x)));
  const Var half_turn = where(has_sign_bit(y), full({}, -pi, x.dtype()), pi);
  return where(is_steep, half_turn / 2 - angle, where(has_sign_bit(x), angle + half_turn, angle));
}

// Max and Min alone would halve the gradient at a bound.
Var clamped(S step) {
  const Var& x = step[0];
  const auto is_number = [](const Var& bound) {
    return !detail::is_symbolic(bound) && bound.rank() == 0 && !std::isnan(bound.item());
  };
  if (!is_floating(x.dtype())) return minimum(maximum(x, step[1]), step[2]);
  if (is_number(step[1]) && is_number(step[2])) return step.node("Clip", step.inputs);
  const Var raised = where(greater_equal(x, step[1]), x, maximum(x, step[1]));
  return where(less_equal(raised, step[2]), raised, minimum(raised, step[2]));
}

// A product that is 0 wherever `vanishes`. It is replaced only where it is NaN, since a 0 has a gradient.
Var product_or_zero(const Var& a, const Var& b, const Var& vanishes) {
  const Var product = a * b;
  return where(logical_and(vanishes, is_nan(product)), 0, product);
}

// 1 - erf(x) has no digits left in the tail, so Laplace's continued fraction takes over there.
Var complementary_erf(S step) {
  constexpr double tail_start = 2;
  const Var& x = step[0];
  Var fraction = x;
  for (int depth = x.dtype() == DType::f64 ? 50 : 14; depth > 0; --depth) fraction = x + depth / 2.0 / fraction;
  return where(greater(x, tail_start), std::numbers::inv_sqrtpi * exp(-square(x)) / fraction, 1 - erf(x));
}

Var longer_side(S step) { return maximum(abs(step[0]), abs(step[1])); }

// A side in units of the longer one, which may be 0 or infinite.
Var scaled_side(S step, int side) {
  const Var longer = longer_side(step);
  return where(equal(abs(step[side]), longer), sign(step[side]), step[side] / longer);
}

Var scaled_hypotenuse(S step) { return sqrt(square(scaled_side(step, 0)) + square(scaled_side(step, 1))); }

// Equal infinities have none.
Var gap(S step) { return where(equal(step[0], step[1]), 0, step[0] - step[1]); }

}  // namespace

Converters elementwise_converters() {
  return {
      {"abs", arithmetic("Abs")},
      {"neg", arithmetic("Neg")},
      {"square", [](S s) { return s[0] * s[0]; }},
      {"sqrt", arithmetic("Sqrt")},
      {"rsqrt", [](S s) { return reciprocal(sqrt(s[0])); }},
      {"reciprocal", arithmetic("Reciprocal")},
      {"exp", arithmetic("Exp")},
      // Unlike exp(x) - 1, this keeps the digits of a small x.
      {"expm1", [](S s) { return tanh(s[0] / 2) * (exp(s[0]) + 1); }},
      {"log", arithmetic("Log")},
      {"log1p", log_of_one_plus},
      {"sin", arithmetic("Sin")},
      {"cos", arithmetic("Cos")},
      {"tan", arithmetic("Tan")},
      {"asin", arithmetic("Asin")},
      {"acos", arithmetic("Acos")},
      {"atan", arithmetic("Atan")},
      {"tanh", arithmetic("Tanh")},
      {"erf", arithmetic("Erf")},
      {"sigmoid", arithmetic("Sigmoid")},
      {"relu", [](S s) { return is_floating(s[0].dtype()) ? s.node("Relu", s.inputs) : maximum(s[0], 0); }},
      {"softplus", arithmetic("Softplus")},
      {"silu", [](S s) { return s[0] * sigmoid(s[0]); }},
      {"gelu", [](S s) { return s[0] * (erf(s[0] / std::numbers::sqrt2) + 1) * 0.5; }},
      {"gelu_tanh", tanh_gelu},
      {"elu", arithmetic("Elu")},
      {"floor", rounding("Floor")},
      {"ceil", rounding("Ceil")},
      {"round", rounding("Round")},
      {"sign", arithmetic("Sign")},
      {"is_nan", [](S s) { return is_floating(s[0].dtype()) ? s.node("IsNaN", s.inputs) : not_equal(s[0], s[0]); }},
      {"is_finite", [](S s) { return is_floating(s[0].dtype()) ? less(abs(s[0]), infinity) : equal(s[0], s[0]); }},
      {"logical_not", logic("Not")},
      {"cast",
       [](S s) {
         return s.node("Cast", s.inputs, {{"to", type_code(s.results[0].dtype)}});
       }},

      {"add", arithmetic("Add")},
      {"sub", arithmetic("Sub")},
      {"mul", arithmetic("Mul")},
      {"div", arithmetic("Div")},
      {"floor_div", floored_quotient},
      {"mod", floored_remainder},
      {"fmod", truncated_remainder},
      {"pow", arithmetic("Pow")},
      {"maximum", arithmetic("Max")},
      {"minimum", arithmetic("Min")},
      {"atan2", angle_of_point},
      {"chain", [](S s) { return product_or_zero(s[0], s[1], logical_or(equal(s[0], 0), equal(s[1], 0))); }},
      {"equal", comparison("Equal")},
      {"not_equal", [](S s) { return logical_not(equal(s[0], s[1])); }},
      {"less", comparison("Less")},
      {"less_equal", comparison("LessOrEqual")},
      {"greater", comparison("Greater")},
      {"greater_equal", comparison("GreaterOrEqual")},
      {"logical_and", logic("And")},
      {"logical_or", logic("Or")},
      {"logical_xor", logic("Xor")},

      {"clip", clamped},
      {"where",
       [](S s) {
         return s.wide_node("Where", {s[0], wide(s[1]), wide(s[2])});
       }},

      {"sinh", arithmetic("Sinh")},
      {"cosh", arithmetic("Cosh")},
      {"asinh", arithmetic("Asinh")},
      {"acosh", arithmetic("Acosh")},
      {"atanh", arithmetic("Atanh")},
      {"erfc", complementary_erf},
      {"gaussian", [](S s) { return exp(-square(s[0])); }},
      {"xlogy",
       [](S s) { return product_or_zero(s[0], log(s[1]), logical_and(equal(s[0], 0), logical_not(is_nan(s[1])))); }},
      {"logaddexp", [](S s) { return maximum(s[0], s[1]) + log1p(exp(-abs(gap(s)))); }},
      {"logaddexp_slope", [](S s) { return sigmoid(gap(s)); }},
      {"hypot", [](S s) { return longer_side(s) * scaled_hypotenuse(s); }},
      {"hypot_slope", [](S s) { return scaled_side(s, 0) / maximum(scaled_hypotenuse(s), 1); }},
  };
}

}  // namespace lacuna::interop::onnx_export
