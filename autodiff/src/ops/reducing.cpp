// The reductions that have kernels. The others are composed from these.
#include "autodiff/src/ops/reducing.hpp"

#include "autodiff/src/engine/batched_call.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/cumulating.hpp"
#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/views.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "ops/src/elementwise/map.hpp"
#include "ops/src/reduce/count.hpp"
#include "ops/src/reduce/reduce.hpp"

namespace lacuna {
namespace detail {
namespace {

using kernels::Fold;

AxisSet axes_of(const Call& call) {
  return resolve_axes(numbers_in(call.attributes.as<Reduction>().axes), call[0].rank());
}

Shape shape_after(const Shape& shape, const Integers& reduced, bool keep_dims) {
  const Dims& axes = numbers_in(reduced);
  if (has_unknown(axes) && axes.size() <= shape.rank())
    return Dims(shape.rank() - (keep_dims ? 0 : axes.size()), any_size);
  return kernels::reduced_shape(shape, resolve_axes(axes, shape.rank()), keep_dims);
}

void allow_any(DType) {}

// With one term for each result, a reduction is a view.
template <void (*Require)(DType)> std::optional<Layout> view_if_single_terms(const Call& call) {
  Require(call[0].dtype());
  const auto& reduction = call.attributes.as<Reduction>();
  for (const std::int64_t axis : numbers_in(reduction.axes)) {
    if (call[0].shape()[axis] != 1) return std::nullopt;
  }
  const AxisSet axes = axes_of(call);
  return reduction.keep_dims ? call[0].layout() : squeezed(call[0].layout(), axes);
}

template <Fold Kind, void (*Require)(DType)>
constexpr Op folding(std::string_view name, Saves saves, void (*gradient)(Backward&)) {
  return {.name = name,
          .attributes = defaults<Reduction>,
          .traits = Traits::numbers_axes | (Kind == Fold::sum ? Traits::linear : Traits::none),
          .saves = saves,
          .view = view_if_single_terms<Require>,
          .infer =
              [](const Call& call, Specs& results) {
                Require(call[0].dtype());
                const auto& [axes, keep_dims] = call.attributes.as<Reduction>();
                results.push_back({call[0].dtype(), shape_after(call[0].shape(), axes, keep_dims)});
              },
          .kernel = [](const Call& call, Outputs out) { kernels::reduce(Kind, call[0], axes_of(call), *out[0]); },
          .row_inputs = [](const Call& call) { return call[0].rank() > 0 && !has_axis(axes_of(call), 0) ? 1U : 0U; },
          .gradient = gradient};
}

// A value in the shape of the result, with the reduced axes back in place so that it broadcasts against the input.
Var lined_up(const Backward& rule, const Var& reduced) {
  const auto& [axes, keep_dims] = rule.attributes().as<Reduction>();
  return keep_dims || reduced.rank() == 0 ? reduced : unsqueeze(reduced, axes);
}

void sum_gradient(Backward& rule) { rule.give(0, broadcast_to(lined_up(rule, rule.upstream()), rule.sizes())); }

void mean_gradient(Backward& rule) {
  const Integers& axes = rule.attributes().as<Reduction>().axes;
  const Var terms = cast(count_valid({}, rule.sizes(), axes, true), rule.spec().dtype);
  rule.give(0, broadcast_to(lined_up(rule, rule.upstream()) / terms, rule.sizes()));
}

// The product of the terms before each one and of those after it, an axis at a time. Dividing the whole product by a
// term would fail on a zero, an infinity or an underflow.
void prod_gradient(Backward& rule) {
  const Integers& axes = rule.attributes().as<Reduction>().axes;
  Var gradient = lined_up(rule, rule.upstream());
  Var terms = rule.input();
  for (int i = 0; i < axes.size(); ++i) {
    const Integers axis = entry_of(axes, i);
    const Var nothing = zeros_like(terms);
    gradient =
        chain(gradient, chain(recurrence(terms, nothing, axis, false, 1), recurrence(terms, nothing, axis, true, 1)));
    if (i + 1 < axes.size()) terms = prod(terms, axis, {.keep_dims = true});
  }
  rule.give(0, gradient);
}

void extreme_gradient(Backward& rule) {
  Var ties = equal(rule.input(0), lined_up(rule, rule.output()));
  if (rule.input_count() > 1) ties = logical_and(ties, rule.input(1));
  const Integers& axes = rule.attributes().as<Reduction>().axes;
  const Var shares = cast(maximum(count_valid(ties, rule.sizes(), axes, true), 1), rule.spec().dtype);
  rule.give(0, where(ties, lined_up(rule, rule.upstream()) / shares, 0));
}

// The second input, if there is one, says which entries may take the gradient.
template <Fold Kind> constexpr Op extreme(std::string_view name) {
  Op op = folding<Kind, allow_any>(name, Saves::inputs | Saves::outputs, extreme_gradient);
  op.inputs = {1, 2};
  return op;
}

constexpr Op prod_op = folding<Fold::prod, require_numbers>("prod", Saves::inputs, prod_gradient);
constexpr Op max_op = extreme<Fold::max>("max");
constexpr Op min_op = extreme<Fold::min>("min");

void count_valid_kernel(const Call& call, Outputs out) {
  const auto& count = call.attributes.as<ValidCount>();
  const Shape shape = numbers_in(count.shape);
  const Layout full_size = broadcast(call[0].layout(), shape);
  kernels::count_true(call[0].with_layout(full_size), resolve_axes(numbers_in(count.axes), shape.rank()), *out[0]);
}

constexpr Op count_valid_op{
    .name = "count_valid",
    .attributes = defaults<ValidCount>,
    .infer =
        [](const Call& call, Specs& results) {
          require_same_dtype(DType::boolean, call[0].dtype());
          const auto& count = call.attributes.as<ValidCount>();
          require_broadcast(call[0].shape(), numbers_in(count.shape));
          results.push_back({DType::i64, shape_after(numbers_in(count.shape), count.axes, count.keep_dims)});
        },
    .kernel = count_valid_kernel,
    .batched =
        [](BatchedCall& call) {
          const auto& count = call.attributes.as<ValidCount>();
          return VarList{count_valid(call.lined_up(0, count.shape.size()), led_by(call.rows, count.shape),
                                     behind_rows(count.axes), count.keep_dims)};
        },
};

template <Fold Kind> constexpr Op finding(std::string_view name) {
  return {.name = name,
          .attributes = defaults<ArgReduction>,
          .traits = Traits::numbers_axes,
          .infer =
              [](const Call& call, Specs& results) {
                const auto& [axis, keep_dims] = call.attributes.as<ArgReduction>();
                if (given_axis(axis) != any_size && call[0].shape().dims()[only_axis(axis, call[0])] == 0) {
                  fail("axis {} is empty, so it has no position to give", only_axis(axis, call[0]));
                }
                results.push_back({DType::i64, shape_after(call[0].shape(), axis, keep_dims)});
              },
          .kernel =
              [](const Call& call, Outputs out) {
                kernels::find_extreme(Kind, call[0], only_axis(call.attributes.as<ArgReduction>().axis, call[0]),
                                      *out[0]);
              }};
}

constexpr Op argmax_op = finding<Fold::max>("argmax");
constexpr Op argmin_op = finding<Fold::min>("argmin");

}  // namespace

constexpr Op sum_op = folding<Fold::sum, require_numbers>("sum", Saves::nothing, sum_gradient);

constexpr Op mean_op = [] {
  Op op = folding<Fold::sum, require_floating>("mean", Saves::nothing, mean_gradient);
  op.kernel = [](const Call& call, Outputs out) {
    sum_op.kernel(call, out);
    if (out[0]->size() == 0) return;
    kernels::map(Function::div, *out[0], Tensor::full({}, call[0].size() / out[0]->size(), out[0]->dtype()), *out[0]);
  };
  return op;
}();

constexpr Op sum_to_op{
    .name = "sum_to",
    .attributes = defaults<ResultShape>,
    .traits = Traits::linear,
    .view = [](const Call& call) -> std::optional<Layout> {
      const Shape shape = numbers_in(call.attributes.as<ResultShape>().shape);
      require_broadcast(shape, call[0].shape());
      return shape.size() == call[0].size() ? reshaped(call[0].layout(), shape) : std::nullopt;
    },
    .infer =
        [](const Call& call, Specs& results) {
          require_numbers(call[0].dtype());
          results.push_back({call[0].dtype(), numbers_in(call.attributes.as<ResultShape>().shape)});
          require_broadcast(results[0].shape, call[0].shape());
        },
    .kernel =
        [](const Call& call, Outputs out) {
          const int added = call[0].rank() - out[0]->rank();
          AxisSet axes = 0;
          for (int axis = 0; axis < call[0].rank(); ++axis) {
            if (axis < added || out[0]->shape()[axis - added] == 1) axes |= AxisSet{1} << axis;
          }
          kernels::reduce(Fold::sum, call[0], axes, *out[0]);
        },
    .batched =
        [](BatchedCall& call) {
          const Integers& shape = call.attributes.as<ResultShape>().shape;
          return VarList{
              sum_to(call.inputs[0], led_by(call.rows, joined(Dims(call.rank(0) - shape.size(), 1), shape)))};
        },
    .gradient = [](Backward& rule) { rule.give(0, broadcast_to(rule.upstream(), rule.sizes())); },
};

OpList reduction_ops() {
  return {&sum_op, &mean_op, &prod_op, &max_op, &min_op, &sum_to_op, &count_valid_op, &argmax_op, &argmin_op};
}

void require_numbers(DType dtype) {
  if (dtype == DType::boolean) fail("not defined for bool; use count_nonzero or cast");
}

std::int64_t given_axis(const Integers& axis) {
  const Dims& axes = numbers_in(axis);
  if (axes.size() != 1) fail("works along one axis, not the axes {}; give one, or flatten first", list_text(axes));
  return axes[0];
}

int only_axis(const Integers& axis, const TensorView& x) { return resolve_axis(given_axis(axis), x.rank()); }

Var terms_of(const Var& x, std::optional<DType> dtype) { return dtype ? cast(x, *dtype) : x; }

Var sum_to(const Var& x, const Integers& shape) { return apply(sum_to_op, {x}, ResultShape{shape}); }

Var count_valid(const Var& mask, const Integers& shape, const Integers& axes, bool keep_dims) {
  return apply(count_valid_op, {mask.has_value() ? mask : Var(Tensor::full({}, true, DType::boolean))},
               ValidCount{{axes, keep_dims}, shape});
}

Var max_among(const Var& x, const Var& valid, const Integers& axes, bool keep_dims) {
  return apply(max_op, {x, valid}, Reduction{axes, keep_dims});
}
Var min_among(const Var& x, const Var& valid, const Integers& axes, bool keep_dims) {
  return apply(min_op, {x, valid}, Reduction{axes, keep_dims});
}

}  // namespace detail

using detail::over_axes;

Var sum(const Var& x, const Axes& axes, ReduceOptions options) {
  return over_axes(detail::sum_op, detail::terms_of(x, options.dtype), axes, options.keep_dims);
}
Var mean(const Var& x, const Axes& axes, ReduceOptions options) {
  return over_axes(detail::mean_op, detail::terms_of(x, options.dtype), axes, options.keep_dims);
}
Var prod(const Var& x, const Axes& axes, ReduceOptions options) {
  return over_axes(detail::prod_op, detail::terms_of(x, options.dtype), axes, options.keep_dims);
}
Var max(const Var& x, const Axes& axes, ReduceOptions options) {
  return over_axes(detail::max_op, detail::terms_of(x, options.dtype), axes, options.keep_dims);
}
Var min(const Var& x, const Axes& axes, ReduceOptions options) {
  return over_axes(detail::min_op, detail::terms_of(x, options.dtype), axes, options.keep_dims);
}
Var argmax(const Var& x, const Axes& axis, ArgOptions options) {
  return over_axes<detail::ArgReduction>(detail::argmax_op, x, axis, options.keep_dims);
}
Var argmin(const Var& x, const Axes& axis, ArgOptions options) {
  return over_axes<detail::ArgReduction>(detail::argmin_op, x, axis, options.keep_dims);
}
Var count(const Var& x, const Axes& axes, ArgOptions options) { return count(Masked(x), axes, options); }

}  // namespace lacuna
