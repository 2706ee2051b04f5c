#include "ops/src/gather/padding.hpp"

#include <algorithm>

#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/padding.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"

namespace lacuna {
namespace detail {
namespace {

void require_width_count(std::int64_t count, int rank) {
  if (count > rank) fail("{} pairs of widths are too many for {} axes", count, rank);
}

void infer_pad(const Call& call, Specs& specs) {
  const auto& widths = call.attributes.as<PadWidths>();
  const Dims& before = numbers_in(widths.before);
  const Dims& after = numbers_in(widths.after);
  require_same_dtype(call[0].dtype(), call[1].dtype());
  if (call[1].rank() != 0) fail("the value must be a scalar, not {}", type_text(call[1]));
  if (before.size() != after.size()) fail("the widths {} and {} do not pair up", list_text(before), list_text(after));
  require_width_count(before.size(), call[0].rank());
  Dims extents = call[0].shape().dims();
  std::int64_t* padded = extents.end() - before.size();
  for (int i = 0; i < before.size(); ++i) padded[i] = kernels::padded_extent(padded[i], before[i], after[i]);
  specs.push_back({call[0].dtype(), extents});
}

void pad_gradient(Backward& rule) {
  const auto& widths = rule.attributes().as<PadWidths>();
  const Var& upstream = rule.upstream();
  if (rule.needs(0)) {
    rule.give(0, apply(rule.op(), {upstream, zeros({}, upstream.dtype())},
                       PadWidths{negated(widths.before), negated(widths.after)}));
  }
  if (rule.needs(1)) {
    const Var border = apply(rule.op(), {zeros(rule.sizes(0), DType::boolean), ones({}, DType::boolean)}, widths);
    rule.give(1, where(border, upstream, 0));
  }
}

// (x, value)
constexpr Op pad_op{
    .name = "pad",
    .inputs = {2},
    .attributes = defaults<PadWidths>,
    .traits = Traits::linear,
    .infer = infer_pad,
    .kernel =
        [](const Call& call, Outputs out) {
          kernels::pad(call[0], call[1], numbers_in(call.attributes.as<PadWidths>().before), *out[0]);
        },
    .signature = "(...), ()",
    .gradient = pad_gradient,
};

// The entry of an axis that stands at `position`, which may lie outside it.
std::int64_t source_of(std::int64_t position, std::int64_t extent, PadMode mode) {
  if (mode == PadMode::edge || extent == 1) return std::clamp<std::int64_t>(position, 0, extent - 1);
  const std::int64_t period = mode == PadMode::wrap ? extent : mode == PadMode::reflect ? 2 * extent - 2 : 2 * extent;
  const std::int64_t phase = (position % period + period) % period;
  if (phase < extent) return phase;
  return mode == PadMode::reflect ? period - phase : period - phase - 1;
}

struct Continuation {
  explicit Continuation(const Call& call) : Continuation(call[0], call.attributes.as<AxisPadding>()) {}
  Continuation(const TensorView& x, const AxisPadding& padding)
      : extent(x.shape().dims()[resolve_axis(padding.axis, x.rank())]),
        before(one_number_in(padding.before)),
        padded(kernels::padded_extent(extent, before, one_number_in(padding.after))),
        mode(padding.mode) {
    require_choice("mode", mode, PadMode::wrap);
    if (extent == 0 && padded > 0) fail("an empty axis has no entries to pad it with");
  }

  std::int64_t extent;
  std::int64_t before;
  std::int64_t padded;
  PadMode mode;
};

// The indices from which `take` gives x with one axis padded.
constexpr Op pad_indices_op{
    .name = "pad_indices",
    .attributes = defaults<AxisPadding>,
    .traits = Traits::reads_shapes_only,
    .infer =
        [](const Call& call, Specs& specs) {
          specs.push_back({DType::i64, {Continuation(call).padded}});
        },
    .kernel =
        [](const Call& call, Outputs out) {
          const Continuation axis(call);
          auto* indices = out[0]->data<std::int64_t>();
          for (std::int64_t i = 0; i < axis.padded; ++i)
            indices[i] = source_of(i - axis.before, axis.extent, axis.mode);
        },
};

PadWidths attributes_of(const std::vector<PadWidth>& widths) {
  Integers before;
  Integers after;
  for (const PadWidth& width : widths) {
    before = joined(before, require_one(width.before, "pad: a width"));
    after = joined(after, require_one(width.after, "pad: a width"));
  }
  return {before, after};
}

template <class X> X continued(X x, const std::vector<PadWidth>& widths, PadMode mode) {
  return with_context("pad", [&] {
    require_width_count(std::ssize(widths), x.rank());
    int axis = x.rank() - static_cast<int>(widths.size());
    for (const PadWidth& width : widths) {
      const Dims none{0};
      if (IntegersAccess::known(width.before) != none || IntegersAccess::known(width.after) != none) {
        const Var indices = apply(pad_indices_op, {values_of(x)}, AxisPadding{axis, width.before, width.after, mode});
        x = take(x, indices, axis);
      }
      ++axis;
    }
    return x;
  });
}

}  // namespace

OpList padding_ops() { return {&pad_op, &pad_indices_op}; }

}  // namespace detail

Var pad(const Var& x, const std::vector<PadWidth>& widths, const Operand& value) {
  const Var filling = detail::with_context("pad", [&] { return value.as(x.dtype()); });
  return detail::apply(detail::pad_op, {x, filling}, detail::attributes_of(widths));
}

Var pad(const Var& x, const std::vector<PadWidth>& widths, PadMode mode) { return detail::continued(x, widths, mode); }
Masked pad(const Masked& x, const std::vector<PadWidth>& widths, PadMode mode) {
  return detail::continued(x, widths, mode);
}

}  // namespace lacuna
