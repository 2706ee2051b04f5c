#include "lacuna/autodiff/elementwise.hpp"

#include "lacuna/autodiff/special.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

// 21 elements fill a vector of any width and leave a tail.
Input values(double low = -2, double high = 2) { return real({3, 7}, low, high); }
Input positive() { return values(0.3, 3); }
Input row(double low = -2, double high = 2) { return real({7}, low, high).fixed(); }

/// A row for a function template of one operand.
Row unary(const std::string& name, const Input& input, Var (*on_var)(const Var&), Masked (*on_masked)(const Masked&)) {
  return {
      name, {input}, {[=](const Vars& x) { return on_var(x[0]); }, [=](const Maskeds& x) { return on_masked(x[0]); }}};
}

Row binary(const std::string& name, const Input& left, const Input& right, Var (*on_vars)(const Var&, const Var&),
           Masked (*on_maskeds)(const Masked&, const Masked&)) {
  return {
      name,
      {left, right},
      {[=](const Vars& x) { return on_vars(x[0], x[1]); }, [=](const Maskeds& x) { return on_maskeds(x[0], x[1]); }}};
}

const Rows unary_rows({
    unary("abs", values(), abs, abs),
    unary("neg", values(), neg, neg),
    unary("square", values(), square, square),
    unary("sqrt", positive(), sqrt, sqrt),
    unary("rsqrt", positive(), rsqrt, rsqrt),
    unary("reciprocal", positive(), reciprocal, reciprocal),
    unary("exp", values(), exp, exp),
    unary("expm1", values(), expm1, expm1),
    unary("log", positive(), log, log),
    unary("log1p", values(-0.7, 3), log1p, log1p),
    unary("sin", values(-7, 7), sin, sin),
    unary("cos", values(-7, 7), cos, cos),
    unary("tan", values(-1.2, 1.2), tan, tan),
    unary("asin", values(-0.9, 0.9), asin, asin),
    unary("acos", values(-0.9, 0.9), acos, acos),
    unary("atan", values(), atan, atan),
    unary("tanh", values(), tanh, tanh),
    unary("erf", values(), erf, erf),
    unary("sigmoid", values(-5, 5), sigmoid, sigmoid),
    unary("relu", values(), relu, relu),
    unary("softplus", values(-5, 5), softplus, softplus),
    unary("silu", values(-5, 5), silu, silu),
    unary("gelu", values(-4, 4), gelu, gelu),
    unary("gelu_tanh", values(-4, 4), gelu_tanh, gelu_tanh),
    unary("elu", values(), elu, elu),
    unary("floor", values(), floor, floor),
    unary("ceil", values(), ceil, ceil),
    unary("sign", values(), sign, sign),
    unary("is_nan", values(), is_nan, is_nan),
    unary("is_inf", values(), is_inf, is_inf),
    unary("is_finite", values(), is_finite, is_finite),
    unary("logical_not", booleans({3, 7}), logical_not, logical_not),
    unary("abs, integers", integers({3, 7}, -9, 9), abs, abs),
});

const Rows binary_rows({
    binary("add", values(), row(), add, add),
    binary("sub", real({3, 1}), row(), sub, sub),
    binary("mul", values(), values(), mul, mul),
    binary("mul, by a scalar", values(), real({}), mul, mul),
    binary("div", values(), real({3, 1}, 0.5, 2), div, div),
    binary("floor_div", values(), row(0.3, 1), floor_div, floor_div),
    binary("mod", values(), row(0.3, 1), mod, mod),
    binary("fmod", values(), row(0.3, 1), fmod, fmod),
    binary("pow", positive(), row(), pow, pow),
    binary("maximum", values(), row(), maximum, maximum),
    binary("minimum", values(), row(), minimum, minimum),
    binary("atan2", values(), row(), atan2, atan2),
    binary("chain", values(), row(), chain, chain),
    binary("equal", integers({3, 7}, 0, 2), integers({3, 1}, 0, 2), equal, equal),
    binary("not_equal", integers({3, 7}, 0, 2), integers({3, 1}, 0, 2), not_equal, not_equal),
    binary("less", values(), row(), less, less),
    binary("less_equal", values(), row(), less_equal, less_equal),
    binary("greater", values(), row(), greater, greater),
    binary("greater_equal", values(), row(), greater_equal, greater_equal),
    binary("logical_and", booleans({3, 7}), booleans({3, 7}), logical_and, logical_and),
    binary("logical_or", booleans({3, 7}), booleans({3, 7}), logical_or, logical_or),
    binary("logical_xor", booleans({3, 7}), booleans({3, 7}), logical_xor, logical_xor),
    binary("mul, integers", integers({3, 7}, -9, 9, DType::i32), integers({3, 1}, -9, 9, DType::i32), mul, mul),
    binary("div, integers", integers({3, 7}, -9, 9), integers({3, 7}, 1, 4), div, div),
    binary("floor_div, integers", integers({3, 7}, -9, 9), integers({3, 7}, -4, -1), floor_div, floor_div),
    binary("mod, integers", integers({3, 7}, -9, 9), integers({3, 7}, 1, 4), mod, mod),
    binary("fmod, integers", integers({3, 7}, -9, 9), integers({3, 7}, 1, 4), fmod, fmod),
    binary("pow, integers", integers({3, 7}, -3, 3), integers({3, 7}, 0, 4), pow, pow),
});

const Rows special_rows({
    unary("sinh", values(), sinh, sinh),
    unary("cosh", values(), cosh, cosh),
    unary("asinh", values(), asinh, asinh),
    unary("acosh", values(1.2, 4), acosh, acosh),
    unary("atanh", values(-0.9, 0.9), atanh, atanh),
    unary("erfc", values(-2, 4), erfc, erfc),
    unary("erfinv", values(-0.9, 0.9), erfinv, erfinv),
    unary("log_ndtr", values(-5, 3), log_ndtr, log_ndtr),
    unary("lgamma", positive(), lgamma, lgamma),
    unary("digamma, negative", values(-2.8, -2.2), digamma, digamma),
    unary("sinc", values(), sinc, sinc),
    {"polygamma", {values(1, 20)}, both([](const auto& x) { return polygamma(2, x[0]); })},
    binary("xlogy", values(), row(0.3, 3), xlogy, xlogy),
    binary("logaddexp", values(), row(), logaddexp, logaddexp),
    binary("hypot", values(), row(), hypot, hypot),
});

const Rows other_rows({
    {"numbers on either side", {positive()}, both([](const auto& x) {
       return Results{2 - x[0], x[0] * 3, 1.5 / x[0], pow(x[0], 3), pow(2, x[0]), maximum(1, x[0])};
     })},
    {"one value on both sides", {values()}, both([](const auto& x) { return x[0] * x[0] + maximum(x[0], x[0]); })},
    {"a plain operand beside a Masked", {positive(), row().plain()}, both([](const auto& x) {
       return Results{x.plain(1) / x[0], pow(x[0], x.plain(1)), atan2(x.plain(1), x[0])};
     })},
    {"pow, negative base", {values(-2, -0.5)}, both([](const auto& x) { return pow(x[0], -3); })},
    {"where", {booleans({3, 1}), values(), row()}, both([](const auto& x) { return where(x[0], x[1], x[2]); })},
    {"where, untaken branch",
     {values()},
     both([](const auto& x) { return where(greater(x[0], 0.25), log(x[0]), square(x[0])); }),
     {.makes_nan = true}},
    {"clip", {values(), row(-1, 0), real({3, 1}, 0, 1)}, both([](const auto& x) { return clip(x[0], x[1], x[2]); })},
    {"leaky_relu", {values()}, both([](const auto& x) { return leaky_relu(x[0], 0.2); })},
    {"round", {values(-90, 90)}, both([](const auto& x) {
       return Results{round(x[0]), round(x[0], 1), round(x[0], -1)};
     })},
    {"cast", {values(), integers({3, 7}, -9, 9)}, both([](const auto& x) {
       return Results{cast(x[0], DType::f64), cast(x[0], DType::i32), cast(x[1], x.precision)};
     })},
});

}  // namespace
}  // namespace lacuna::op_table
