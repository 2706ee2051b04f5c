// The ops that run along an axis, and give a result for each step.
#include "autodiff/src/ops/cumulating.hpp"

#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/reducing.hpp"
#include "autodiff/src/ops/table.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "ops/src/reduce/reduce.hpp"

namespace lacuna {
namespace detail {
namespace {

using kernels::Fold;

void require_axis(const Integers& axis, const TensorView& x) {
  if (given_axis(axis) != any_size) only_axis(axis, x);
}

// Its gradient is the same recurrence in the other direction.
constexpr Op recurrence_op{
    .name = "recurrence",
    .inputs = {2},
    .attributes = defaults<LinearRecurrence>,
    .traits = Traits::numbers_axes,
    .saves = Saves::inputs | Saves::outputs,
    .infer =
        [](const Call& call, Specs& results) {
          require_floating(call[0].dtype());
          require_same_dtype(call[0].dtype(), call[1].dtype());
          if (!shapes_agree(call[0].shape(), call[1].shape())) fail("the two shapes must be the same");
          require_axis(call.attributes.as<LinearRecurrence>().axis, call[0]);
          results.push_back({call[0].dtype(), call[0].shape()});
        },
    .kernel =
        [](const Call& call, Outputs out) {
          const auto& [axis, reverse, start] = call.attributes.as<LinearRecurrence>();
          kernels::recur(call[0], call[1], only_axis(axis, call[0]), reverse, start, *out[0]);
        },
    .gradient =
        [](Backward& rule) {
          const auto& forward = rule.attributes().as<LinearRecurrence>();
          const Var carried = recurrence(rule.input(0), rule.upstream(), forward.axis, !forward.reverse, 0);
          if (rule.needs(0)) rule.give(0, chain(carried, rule.output()));
          rule.give(1, carried);
        },
};

template <auto Kernel> constexpr Op cumulating(std::string_view name) {
  return {.name = name,
          .attributes = defaults<Cumulation>,
          .traits = Traits::numbers_axes,
          .infer =
              [](const Call& call, Specs& results) {
                require_numbers(call[0].dtype());
                require_axis(call.attributes.as<Cumulation>().axis, call[0]);
                results.push_back({call[0].dtype(), call[0].shape()});
              },
          .kernel =
              [](const Call& call, Outputs out) {
                const auto& [axis, reverse] = call.attributes.as<Cumulation>();
                Kernel(call[0], only_axis(axis, call[0]), reverse, *out[0]);
              }};
}

constexpr Op cumsum_op = [] {
  Op op = cumulating<kernels::cumulative_sum>("cumsum");
  op.traits = op.traits | Traits::linear;
  op.gradient = [](Backward& rule) {
    const auto& [axis, reverse] = rule.attributes().as<Cumulation>();
    rule.give(0, cumsum(rule.upstream(), axis, {.reverse = !reverse}));
  };
  return op;
}();

constexpr Op cumprod_op = [] {
  Op op = cumulating<kernels::cumulative_product>("cumprod");
  op.saves = Saves::inputs;
  // The product before a term, times what the results from it on pass back. It divides by nothing, so a term may be 0.
  op.gradient = [](Backward& rule) {
    const auto& [axis, reverse] = rule.attributes().as<Cumulation>();
    const Var& x = rule.input();
    const Var later = recurrence(x, chain(rule.upstream(), x), axis, !reverse, 0);
    rule.give(0, chain(rule.upstream() + later, recurrence(x, zeros_like(x), axis, reverse, 1)));
  };
  op.composed = [](std::span<const Var> x, const Attributes& attributes) -> VarList {
    const auto& [axis, reverse] = attributes.as<Cumulation>();
    return {x[0] * recurrence(x[0], zeros_like(x[0]), axis, reverse, 1)};
  };
  return op;
}();

template <Fold Kind> constexpr Op finding_so_far(std::string_view name) {
  return {.name = name,
          .attributes = defaults<Cumulation>,
          .traits = Traits::numbers_axes,
          .infer =
              [](const Call& call, Specs& results) {
                require_axis(call.attributes.as<Cumulation>().axis, call[0]);
                results.push_back({DType::i64, call[0].shape()});
              },
          .kernel =
              [](const Call& call, Outputs out) {
                const auto& [axis, reverse] = call.attributes.as<Cumulation>();
                kernels::find_running_extreme(Kind, call[0], only_axis(axis, call[0]), reverse, *out[0]);
              }};
}

constexpr Op running_argmax_op = finding_so_far<Fold::max>("running_argmax");
constexpr Op running_argmin_op = finding_so_far<Fold::min>("running_argmin");

}  // namespace

OpList cumulation_ops() { return {&cumsum_op, &cumprod_op, &recurrence_op, &running_argmax_op, &running_argmin_op}; }

Var recurrence(const Var& a, const Var& b, const Integers& axis, bool reverse, int start) {
  return apply(recurrence_op, {a, b}, LinearRecurrence{axis, reverse, start != 0});
}

Var running_argmax(const Var& x, int axis, bool reverse) {
  return apply(running_argmax_op, {x}, Cumulation{axis, reverse});
}
Var running_argmin(const Var& x, int axis, bool reverse) {
  return apply(running_argmin_op, {x}, Cumulation{axis, reverse});
}

}  // namespace detail

Var cumsum(const Var& x, const Axes& axis, CumsumOptions options) {
  return detail::over_axes<detail::Cumulation>(detail::cumsum_op, detail::terms_of(x, options.dtype), axis,
                                               options.reverse);
}
Masked cumsum(const Masked& x, const Axes& axis, CumsumOptions options) {
  return detail::run_over_valid("cumsum", x, axis, 0,
                                [&](const Var& terms, const Integers& along) { return cumsum(terms, along, options); });
}
Var cumprod(const Var& x, const Axes& axis, CumsumOptions options) {
  return detail::over_axes<detail::Cumulation>(detail::cumprod_op, detail::terms_of(x, options.dtype), axis,
                                               options.reverse);
}
Masked cumprod(const Masked& x, const Axes& axis, CumsumOptions options) {
  return detail::run_over_valid(
      "cumprod", x, axis, 1, [&](const Var& terms, const Integers& along) { return cumprod(terms, along, options); });
}

}  // namespace lacuna
