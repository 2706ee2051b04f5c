// The element-wise ops and their gradient rules. In a rule, `g` is the upstream gradient, and a product with it is a
// `chain`, so that a zero there stays zero whatever the other factor is. Masked relies on that.
#include "autodiff/src/ops/elementwise.hpp"

#include <algorithm>
#include <limits>
#include <numbers>

#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/engine/tape_ops.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/special.hpp"
#include "ops/src/elementwise/map.hpp"
#include "ops/src/elementwise/special_formulas.hpp"

namespace lacuna::detail {
namespace {

using In = const Var&;
using F = Function;

void infer_elementwise(Function function, bool is_predicate, const Call& call, Specs& results) {
  const int first_value = function == F::where ? 1 : 0;
  if (function == F::where && call[0].dtype() != DType::boolean)
    fail("the condition must be bool, not {}", call[0].dtype());
  const DType dtype = call[first_value].dtype();
  Spec& result = results.emplace_back(Spec{is_predicate ? DType::boolean : dtype, call[0].shape()});
  if (function == F::cast) {
    result.dtype = call.attributes.as<Cast>().dtype;
    require_choice("dtype", result.dtype, DType::boolean);
  }
  for (int i = 1; i < call.count(); ++i) {
    require_same_dtype(dtype, call[i].dtype());
    if (call[i].rank() > 0 && call[i].shape() != result.shape)
      result.shape = broadcast_shapes(result.shape, call[i].shape());
  }
  if (!call.has_elements) kernels::require_kernel(function, dtype, result.dtype);
}

template <Function Kind, bool IsPredicate = false> constexpr Op definition(std::string_view name, int inputs) {
  return {.name = name,
          .inputs = {inputs},
          .function = Kind,
          .infer = [](const Call& call, Specs& results) { infer_elementwise(Kind, IsPredicate, call, results); },
          .kernel = [](const Call& call, Outputs outputs) { kernels::map(Kind, call.inputs, *outputs[0]); }};
}

template <Function Kind> constexpr Op predicate(std::string_view name, int inputs) {
  return definition<Kind, true>(name, inputs);
}

// Its gradient is zero wherever it has one.
template <Function Kind> constexpr Op staircase(std::string_view name, int inputs) {
  Op op = definition<Kind>(name, inputs);
  op.gradient = [](Backward&) {};
  return op;
}

// The rule takes the upstream gradient and whichever of the input and the output is saved.
template <Function Kind, class Rule> constexpr Op unary(std::string_view name, Saves saves, Rule) {
  Op op = definition<Kind>(name, 1);
  op.saves = saves;
  op.gradient = [](Backward& rule) {
    const Var output = rule.op().saves == Saves::outputs ? rule.output() : Var();
    rule.give(0, Rule()(rule.upstream(), output.has_value() ? output : rule.input()));
  };
  return op;
}

// Each rule takes the upstream gradient and both inputs, of which it may read those that are saved.
template <Function Kind, class Left, class Right> constexpr Op binary(std::string_view name, Saves saves, Left, Right) {
  Op op = definition<Kind>(name, 2);
  op.saves = saves;
  op.gradient = [](Backward& rule) {
    if (rule.needs(0)) rule.give(0, Left()(rule.upstream(), rule.input(0), rule.input(1)));
    if (rule.needs(1)) rule.give(1, Right()(rule.upstream(), rule.input(0), rule.input(1)));
  };
  return op;
}

// A hot rule as one pass. `Formula` is the same in other ops, and gives it derivatives of its own.
template <Function Kind, class Formula> constexpr Op fused(std::string_view name, Formula) {
  Op op = definition<Kind>(name, 2);
  op.composed = [](std::span<const Var> inputs, const Attributes&) { return VarList{Formula()(inputs[0], inputs[1])}; };
  return op;
}

template <Function Fused> constexpr auto by = [](In g, In saved) { return map(Fused, g, saved); };

constexpr Op with_rule(Op op, Saves saves, void (*gradient)(Backward&)) {
  op.saves = saves;
  op.gradient = gradient;
  return op;
}

// Not -g: a rule that selects would then give -0 or +0 according to a hidden value.
Var opposite(In g) { return 0 - g; }

// What was broadcast is summed first, which leaves less to negate.
void sub_gradient(Backward& rule) {
  In g = rule.upstream();
  rule.give(0, g);
  if (!rule.needs(1)) return;
  const Shape& shape = rule.spec(1).shape;
  rule.give(1, opposite(shape.is_fixed() && shape != g.shape() ? sum_to(g, shape) : g));
}

Var silu_gradient(In g, In x) {
  const Var gate = sigmoid(x);
  return chain(g, gate + chain(x, gate * (1 - gate)));
}

Var gelu_slope(In x) {
  return 0.5 * (1 + erf(x / std::numbers::sqrt2)) + chain(x, kernels::normal_density_at_zero * exp(-0.5 * square(x)));
}

Var gelu_tanh_slope(In x) {
  const Var gate = sigmoid(x * (kernels::gelu_tanh_linear + kernels::gelu_tanh_cubic * square(x)));
  return gate + chain(x * (kernels::gelu_tanh_linear + 3 * kernels::gelu_tanh_cubic * square(x)), gate * (1 - gate));
}

// The part of g that goes to `larger` in max(larger, other).
Var share_of_larger(In g, In larger, In other) {
  return where(less(larger, other), 0, where(equal(larger, other), g / 2, g));
}

// x / (x * x + y * y). Any constant scale cancels, and this one keeps the squares from overflowing or vanishing.
Var over_squared_length(In x, In y) {
  const double least = traits_of(x.dtype()).least_normal;
  const Var scale = clip(maximum(abs(detach(x)), abs(detach(y))), least, 1 / least);
  const Var scaled = x / scale;
  return chain(scaled, reciprocal(square(scaled) + square(y / scale))) / scale;
}

void clip_gradient(Backward& rule) {
  In g = rule.upstream();
  const Var raised = less(rule.input(0), rule.input(1));
  const Var lowered = greater(maximum(rule.input(0), rule.input(1)), rule.input(2));
  if (rule.needs(0)) rule.give(0, where(logical_or(raised, lowered), 0, g));
  if (rule.needs(1)) rule.give(1, where(logical_and(raised, logical_not(lowered)), g, 0));
  if (rule.needs(2)) rule.give(2, where(lowered, g, 0));
}

void where_gradient(Backward& rule) {
  if (rule.needs(1)) rule.give(1, where(rule.input(0), rule.upstream(), 0));
  if (rule.needs(2)) rule.give(2, where(rule.input(0), 0, rule.upstream()));
}

// Its inputs are x and the order of a derivative. Formulas in lower orders would cancel, so its kernel knows them all.
template <Function Kind> constexpr Op of_any_order(std::string_view name) {
  return with_rule(definition<Kind>(name, 2), Saves::inputs, [](Backward& rule) {
    rule.give(0, chain(rule.upstream(), map(*rule.op().function, rule.input(0), rule.input(1) + 1)));
  });
}

// A function that is symmetric in its inputs, and whose derivative by the first is `slope`.
void symmetric_gradient(Backward& rule, Function slope) {
  for (int i = 0; i < 2; ++i) {
    if (rule.needs(i)) rule.give(i, chain(rule.upstream(), map(slope, rule.input(i), rule.input(1 - i))));
  }
}

void logaddexp_slope_gradient(Backward& rule) {
  const Var gradient = chain(rule.upstream(), rule.output() * map(F::logaddexp_slope, rule.input(1), rule.input(0)));
  rule.give(0, gradient);
  if (rule.needs(1)) rule.give(1, opposite(gradient));
}

// The quotient rule on a / hypot(a, b) would cancel where b is small.
void hypot_slope_gradient(Backward& rule) {
  const Var other = map(F::hypot_slope, rule.input(1), rule.input(0));
  const Var turning = other / hypot(rule.input(0), rule.input(1));
  if (rule.needs(0)) rule.give(0, chain(rule.upstream(), chain(other, turning)));
  if (rule.needs(1)) rule.give(1, chain(rule.upstream(), chain(-rule.output(), turning)));
}

// The product keeps the digits of 1 - x^2 near 1, but loses those of its derivative near 0. The root makes it NaN
// outside the domain.
Var atanh_slope(In x) {
  const Var squared = square(x);
  return square(rsqrt(where(less(squared, 0.5), 1 - squared, (1 - x) * (1 + x))));
}

// x / y, but 0 for 0 / 0.
Var xlogy_slope(In x, In y) { return where(equal(y, 0), chain(x, reciprocal(y)), x / y); }

constexpr Op cast_definition() {
  Op op = definition<F::cast>("cast", 1);
  op.attributes = defaults<Cast>;
  return with_rule(op, Saves::nothing, [](Backward& rule) { rule.give(0, cast(rule.upstream(), rule.spec().dtype)); });
}

constexpr auto unchanged = [](In g, In, In) { return g; };
constexpr auto times_right = [](In g, In, In b) { return chain(g, b); };
constexpr auto times_left = [](In g, In a, In) { return chain(g, a); };

// In the order of Function.
constexpr std::array<Op, function_count> definitions{
    unary<F::abs>("abs", Saves::inputs, [](In g, In x) { return chain(g, sign(x)); }),
    unary<F::neg>("neg", Saves::nothing, [](In g, In) { return opposite(g); }),
    unary<F::square>("square", Saves::inputs, by<F::square_gradient>),
    unary<F::sqrt>("sqrt", Saves::outputs, [](In g, In y) { return chain(g, 0.5 / y); }),
    unary<F::rsqrt>("rsqrt", Saves::outputs, [](In g, In y) { return chain(g, -0.5 * y * square(y)); }),
    unary<F::reciprocal>("reciprocal", Saves::outputs, [](In g, In y) { return chain(g, -square(y)); }),
    unary<F::exp>("exp", Saves::outputs, [](In g, In y) { return chain(g, y); }),
    unary<F::expm1>("expm1", Saves::inputs, [](In g, In x) { return chain(g, exp(x)); }),
    unary<F::log>("log", Saves::inputs, [](In g, In x) { return chain(g, reciprocal(x)); }),
    unary<F::log1p>("log1p", Saves::inputs, [](In g, In x) { return chain(g, reciprocal(1 + x)); }),
    unary<F::sin>("sin", Saves::inputs, [](In g, In x) { return chain(g, cos(x)); }),
    unary<F::cos>("cos", Saves::inputs, [](In g, In x) { return chain(g, -sin(x)); }),
    unary<F::tan>("tan", Saves::outputs, [](In g, In y) { return chain(g, 1 + square(y)); }),
    unary<F::asin>("asin", Saves::inputs, [](In g, In x) { return chain(g, rsqrt((1 - x) * (1 + x))); }),
    unary<F::acos>("acos", Saves::inputs, [](In g, In x) { return chain(g, -rsqrt((1 - x) * (1 + x))); }),
    unary<F::atan>("atan", Saves::inputs, [](In g, In x) { return chain(g, reciprocal(1 + square(x))); }),
    unary<F::tanh>("tanh", Saves::outputs, by<F::tanh_gradient>),
    unary<F::erf>("erf", Saves::inputs,
                  [](In g, In x) { return chain(g, 2 * std::numbers::inv_sqrtpi * exp(-square(x))); }),
    unary<F::sigmoid>("sigmoid", Saves::outputs, by<F::sigmoid_gradient>),
    unary<F::relu>("relu", Saves::outputs, by<F::relu_gradient>),
    unary<F::softplus>("softplus", Saves::inputs, [](In g, In x) { return chain(g, sigmoid(x)); }),
    unary<F::silu>("silu", Saves::inputs, [](In g, In x) { return silu_gradient(g, x); }),
    unary<F::gelu>("gelu", Saves::inputs, by<F::gelu_gradient>),
    unary<F::gelu_tanh>("gelu_tanh", Saves::inputs, by<F::gelu_tanh_gradient>),
    unary<F::elu>("elu", Saves::inputs, [](In g, In x) { return where(greater(x, 0), g, chain(g, exp(x))); }),
    staircase<F::floor>("floor", 1),
    staircase<F::ceil>("ceil", 1),
    staircase<F::round>("round", 1),
    staircase<F::sign>("sign", 1),
    predicate<F::is_nan>("is_nan", 1),
    predicate<F::is_finite>("is_finite", 1),
    predicate<F::logical_not>("logical_not", 1),
    cast_definition(),

    binary<F::add>("add", Saves::nothing, unchanged, unchanged),
    with_rule(definition<F::sub>("sub", 2), Saves::nothing, sub_gradient),
    binary<F::mul>("mul", Saves::partners, times_right, times_left),
    binary<F::div>(
        "div", Saves::inputs, [](In g, In, In b) { return chain(g, reciprocal(b)); },
        [](In g, In a, In b) { return chain(g, -(a / b) / b); }),
    staircase<F::floor_div>("floor_div", 2),
    binary<F::mod>("mod", Saves::inputs, unchanged, [](In g, In a, In b) { return chain(g, -floor_div(a, b)); }),
    binary<F::fmod>("fmod", Saves::inputs, unchanged,
                    [](In g, In a, In b) { return chain(g, round((fmod(a, b) - a) / b)); }),
    binary<F::pow>(
        "pow", Saves::inputs, [](In g, In a, In b) { return chain(g, chain(b, pow(a, b - 1))); },
        [](In g, In a, In b) { return chain(g, chain(pow(a, b), log(where(equal(a, 0), 1, a)))); }),
    binary<F::maximum>(
        "maximum", Saves::inputs, [](In g, In a, In b) { return share_of_larger(g, a, b); },
        [](In g, In a, In b) { return share_of_larger(g, b, a); }),
    binary<F::minimum>(
        "minimum", Saves::inputs, [](In g, In a, In b) { return share_of_larger(g, b, a); },
        [](In g, In a, In b) { return share_of_larger(g, a, b); }),
    binary<F::atan2>(
        "atan2", Saves::inputs, [](In g, In a, In b) { return chain(g, over_squared_length(b, a)); },
        [](In g, In a, In b) { return chain(g, -over_squared_length(a, b)); }),
    binary<F::chain>("chain", Saves::partners, times_right, times_left),
    predicate<F::equal>("equal", 2),
    predicate<F::not_equal>("not_equal", 2),
    predicate<F::less>("less", 2),
    predicate<F::less_equal>("less_equal", 2),
    predicate<F::greater>("greater", 2),
    predicate<F::greater_equal>("greater_equal", 2),
    predicate<F::logical_and>("logical_and", 2),
    predicate<F::logical_or>("logical_or", 2),
    predicate<F::logical_xor>("logical_xor", 2),

    fused<F::square_gradient>("square_gradient", [](In g, In x) { return chain(g, 2 * x); }),
    fused<F::tanh_gradient>("tanh_gradient", [](In g, In y) { return chain(g, 1 - square(y)); }),
    fused<F::sigmoid_gradient>("sigmoid_gradient", [](In g, In y) { return chain(g, y * (1 - y)); }),
    fused<F::relu_gradient>("relu_gradient", [](In g, In y) { return where(greater(y, 0), g, 0); }),
    fused<F::gelu_gradient>("gelu_gradient", [](In g, In x) { return chain(g, gelu_slope(x)); }),
    fused<F::gelu_tanh_gradient>("gelu_tanh_gradient", [](In g, In x) { return chain(g, gelu_tanh_slope(x)); }),

    with_rule(definition<F::clip>("clip", 3), Saves::inputs, clip_gradient),
    with_rule(definition<F::where>("where", 3), Saves::selectors, where_gradient),

    unary<F::sinh>("sinh", Saves::inputs, [](In g, In x) { return chain(g, cosh(x)); }),
    unary<F::cosh>("cosh", Saves::inputs, [](In g, In x) { return chain(g, sinh(x)); }),
    unary<F::asinh>("asinh", Saves::inputs, [](In g, In x) { return chain(g, reciprocal(hypot(x, 1))); }),
    unary<F::acosh>("acosh", Saves::inputs, [](In g, In x) { return chain(g, rsqrt(x - 1) * rsqrt(x + 1)); }),
    unary<F::atanh>("atanh", Saves::inputs, [](In g, In x) { return chain(g, atanh_slope(x)); }),
    unary<F::erfc>("erfc", Saves::inputs,
                   [](In g, In x) { return chain(g, -2 * std::numbers::inv_sqrtpi * map(F::gaussian, x)); }),
    unary<F::gaussian>("gaussian", Saves::inputs,
                       [](In g, In x) { return chain(g, chain(-2 * x, map(F::gaussian, x))); }),
    unary<F::erfinv>("erfinv", Saves::outputs,
                     [](In g, In y) { return chain(g, 0.5 / std::numbers::inv_sqrtpi * exp(square(y))); }),
    unary<F::lgamma>("lgamma", Saves::inputs, [](In g, In x) { return chain(g, digamma(x)); }),
    of_any_order<F::polygamma>("polygamma"),
    of_any_order<F::log_ndtr>("log_ndtr"),
    of_any_order<F::sinc>("sinc"),
    binary<F::xlogy>(
        "xlogy", Saves::inputs, [](In g, In, In y) { return chain(g, log(y)); },
        [](In g, In x, In y) { return chain(g, xlogy_slope(x, y)); }),
    with_rule(definition<F::logaddexp>("logaddexp", 2), Saves::inputs,
              [](Backward& rule) { symmetric_gradient(rule, F::logaddexp_slope); }),
    with_rule(definition<F::logaddexp_slope>("logaddexp_slope", 2), Saves::inputs | Saves::outputs,
              logaddexp_slope_gradient),
    with_rule(definition<F::hypot>("hypot", 2), Saves::inputs,
              [](Backward& rule) { symmetric_gradient(rule, F::hypot_slope); }),
    with_rule(definition<F::hypot_slope>("hypot_slope", 2), Saves::inputs | Saves::outputs, hypot_slope_gradient),
};

static_assert(std::ranges::all_of(definitions,
                                  [](const Op& op) { return op.function == Function(&op - definitions.data()); }));

}  // namespace

const Op& elementwise_op(Function function) { return definitions[static_cast<int>(function)]; }

int polygamma_order(int n) {
  // This leaves the kernel room for the result's own derivatives.
  constexpr int most = 100;
  static_assert(most < kernels::special::highest_order);
  if (n < 0 || n > most) fail("polygamma: the order must be from 0 to {}, not {}", most, n);
  return n;
}

OpList elementwise_ops() {
  OpList ops;
  for (const Op& op : definitions) ops.push_back(&op);
  return ops;
}

}  // namespace lacuna::detail
