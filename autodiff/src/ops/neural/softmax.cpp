#include "ops/src/neural/softmax.hpp"

#include "autodiff/src/ops/neural/fused.hpp"
#include "autodiff/src/ops/neural/logits.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna {
namespace detail {
namespace {

using kernels::SoftmaxForm;

constexpr ReduceOptions keep_dims{.keep_dims = true};

void require_logits(const TensorView& logits, const TensorView* valid) {
  require_floating(logits.dtype());
  if (logits.rank() == 0) fail("needs an axis to work along, and a scalar has none");
  require_mask(valid, logits.shape());
}

// Its inputs are the gradient of the softmax, the softmax itself, and the mask.
template <SoftmaxForm Form>
constexpr Op softmax_backward_op{
    .name = Form == SoftmaxForm::plain ? "softmax_backward" : "log_softmax_backward",
    .inputs = {2, 3},
    .saves = Saves::inputs,
    .infer =
        [](const Call& call, Specs& specs) {
          require_logits(call[1], mask_at(call, 2));
          require_spec("the gradient", call[0], call[1].dtype(), call[1].shape());
          specs.push_back({call[1].dtype(), call[1].shape()});
        },
    .kernel = [](const Call& call,
                 Outputs out) { kernels::softmax_backward(Form, call[0], call[1], mask_at(call, 2), *out[0]); },
    .signature = "(..., n)",
    .composed = [](std::span<const Var> inputs, const Attributes&) -> VarList {
      const Masked upstream = MaskedAccess::make(inputs[0], mask_at(inputs, 2));
      const Var& result = inputs[1];
      const Masked direct = Form == SoftmaxForm::plain ? chain(upstream, result) : upstream;
      const Var shares = Form == SoftmaxForm::plain ? result : exp(result);
      const Masked slopes = direct - shares * sum(direct, -1, keep_dims);
      const Masked dominates = with_values(upstream, greater(shares, kernels::dominant_share));
      return {where(dominates, 0 - sum(where(dominates, 0, slopes), -1, keep_dims), slopes).zero_filled()};
    },
};

// Along the last axis, with zeros where the mask is false.
template <SoftmaxForm Form>
constexpr Op softmax_op{
    .name = Form == SoftmaxForm::plain ? "softmax" : "log_softmax",
    .inputs = {1, 2},
    .traits = Traits::masks_first_input,
    .saves = Saves::selectors | Saves::outputs,
    .infer =
        [](const Call& call, Specs& specs) {
          require_logits(call[0], mask_at(call, 1));
          specs.push_back({call[0].dtype(), call[0].shape()});
        },
    .kernel = [](const Call& call, Outputs out) { kernels::softmax(Form, call[0], mask_at(call, 1), *out[0]); },
    .signature = "(..., n)",
    .gradient =
        [](Backward& rule) {
          const Var valid = rule.input_count() > 1 ? rule.input(1) : Var();
          rule.give(0, apply(softmax_backward_op<Form>, with_mask({rule.upstream(), rule.output()}, valid)));
        },
    .composed = [](std::span<const Var> inputs, const Attributes&) -> VarList {
      const Masked shifted = below_largest(MaskedAccess::make(inputs[0], mask_at(inputs, 1)));
      const Masked log_shares = shifted - logsumexp(shifted, -1, keep_dims);
      return {(Form == SoftmaxForm::plain ? exp(log_shares) : log_shares).zero_filled()};
    },
};

int only_axis(const Masked& x, const Axes& axes) {
  const Integers list = IntegersAccess::resolve(axes, x.rank(), MaskedAccess::names(x).get());
  const Dims& known = IntegersAccess::known(list);
  if (known.size() != 1 || known[0] == any_size) fail("needs one fixed axis, not {}", list_text(known));
  return resolve_axis(known[0], x.rank());
}

Masked along_axis(const Op& op, const Masked& x, const Axes& axes) {
  const auto call = [&] { return describe_call(op.name, {raw_values(x)}); };
  const int axis = with_context(call, [&] { return only_axis(x, axes); });
  const auto swapped = [&](const Var& v) {
    return axis == x.rank() - 1 || !v.has_value() ? v : transpose(v, axis, -1);
  };
  return with_values(x, swapped(apply(op, with_mask({swapped(raw_values(x))}, swapped(small_mask(x))))));
}

// True at each sample's label: [..., classes].
Var at_labels(const Var& logits, const Var& labels) { return equal(unsqueeze(labels, -1), arange(extent(logits, -1))); }

Shape samples_shape(const Shape& logits) { return Shape(extents(logits, 0, logits.rank() - 1)); }

constexpr BackwardArity cross_entropy_arity{.gradients = 1};
extern const Op cross_entropy_backward_op;

// Its inputs are logits, i64 labels and a mask of the logits.
constexpr Op cross_entropy_op{
    .name = "softmax_cross_entropy",
    .inputs = {2, 3},
    .traits = Traits::masks_first_input,
    .saves = Saves::inputs,
    .infer =
        [](const Call& call, Specs& specs) {
          require_logits(call[0], mask_at(call, 2));
          if (call[0].shape().dims().back() == 0) fail("needs at least one class");
          require_spec("the labels", call[1], DType::i64, samples_shape(call[0].shape()));
          specs.push_back({call[0].dtype(), samples_shape(call[0].shape())});
        },
    .kernel =
        [](const Call& call, Outputs out) {
          kernels::cross_entropy({call[0], call[1], mask_at(call, 2)}, *out[0]);
        },
    .signature = "(..., n), (...), (..., n)",
    .gradient = gradient_by<cross_entropy_backward_op, cross_entropy_arity>,
    .composed = [](std::span<const Var> inputs, const Attributes&) -> VarList {
      const Var log_shares = log_softmax(MaskedAccess::make(inputs[0], mask_at(inputs, 2))).zero_filled();
      return {sum(where(at_labels(inputs[0], inputs[1]), -log_shares, 0), -1)};
    },
};

constexpr Op cross_entropy_backward_op = backward_op<cross_entropy_op, cross_entropy_arity>(
    "softmax_cross_entropy_backward",
    [](const Call& call, Outputs out) {
      kernels::cross_entropy_backward({call[1], call[2], mask_at(call, 3)}, call[0], *out[0]);
    },
    "(...), (..., n), (...), (..., n)");

}  // namespace

OpList softmax_ops() {
  return {&softmax_op<SoftmaxForm::plain>,
          &softmax_backward_op<SoftmaxForm::plain>,
          &softmax_op<SoftmaxForm::logarithm>,
          &softmax_backward_op<SoftmaxForm::logarithm>,
          &cross_entropy_op,
          &cross_entropy_backward_op};
}

Masked masked_softmax_cross_entropy(const Masked& logits, const Masked& labels) {
  const Var& values = raw_values(logits);
  if (!is_integer(labels.dtype()) || logits.rank() == 0 ||
      !shapes_agree(labels.shape(), samples_shape(logits.shape()))) {
    fail("{}: needs logits [..., classes] and integer labels [...]",
         describe_call(cross_entropy_op.name, {values, raw_values(labels)}));
  }
  const Var indices = cast(raw_values(labels), DType::i64);
  const Var valid = both(small_mask(logits), has_mask(labels) ? unsqueeze(small_mask(labels), -1) : Var());
  Var losses = apply(cross_entropy_op, with_mask({values, indices}, valid));
  if (!has_mask(logits)) return with_values(labels, std::move(losses));
  const bool hides_whole_rows = valid.shape().dims().back() == 1;
  Var scored = hides_whole_rows ? squeeze(valid, -1) : max(both(valid, at_labels(values, indices)), -1);
  return MaskedAccess::make(std::move(losses), std::move(scored), MaskedAccess::names(labels));
}

}  // namespace detail

Masked softmax(const Masked& x, const Axes& axis) {
  return detail::along_axis(detail::softmax_op<kernels::SoftmaxForm::plain>, x, axis);
}
Var softmax(const Var& x, const Axes& axis) { return detail::raw_values(softmax(Masked(x), axis)); }

Masked log_softmax(const Masked& x, const Axes& axis) {
  return detail::along_axis(detail::softmax_op<kernels::SoftmaxForm::logarithm>, x, axis);
}
Var log_softmax(const Var& x, const Axes& axis) { return detail::raw_values(log_softmax(Masked(x), axis)); }

Var softmax_cross_entropy(const Var& logits, const Var& labels) {
  return detail::raw_values(detail::masked_softmax_cross_entropy(Masked(logits), Masked(labels)));
}

}  // namespace lacuna
