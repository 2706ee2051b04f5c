#include "autodiff/src/ops/slicing.hpp"

#include <algorithm>
#include "autodiff/src/engine/batched_call.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/views.hpp"
#include "core/src/walk.hpp"
#include "ops/src/elementwise/map.hpp"

namespace lacuna {
namespace detail {
namespace {

Layout layout_of(const Attributes& attributes, const Layout& whole) {
  const auto& region = attributes.as<Region>();
  const Dims& kinds = numbers_in(region.kinds);
  const Dims& starts = numbers_in(region.starts);
  const Dims& stops = numbers_in(region.stops);
  const Dims& steps = numbers_in(region.steps);
  if (starts.size() != kinds.size() || stops.size() != kinds.size() || steps.size() != kinds.size()) {
    fail("begin {}, end {} and strides {} must each have {} entries", list_text(starts), list_text(stops),
         list_text(steps), kinds.size());
  }
  SmallVector<Index, 6> index;
  for (int i = 0; i < kinds.size(); ++i) {
    const auto bound = [&](const Dims& bounds, EntryKind open) {
      return (kinds[i] & open) != 0 ? std::nullopt : std::optional(bounds[i]);
    };
    if (kinds[i] < 0 || kinds[i] > inserted) fail("{} is not a kind of index", kinds[i]);
    if (kinds[i] == position && steps[i] <= 0 && steps[i] != any_size)
      fail("a single position has the step {}", steps[i]);
    index.push_back(kinds[i] == position ? Index(starts[i])
                    : kinds[i] == rest   ? Index(ellipsis)
                    : kinds[i] == inserted
                        ? Index(new_axis)
                        : Index(Slice{bound(starts, open_start), bound(stops, open_stop), steps[i]}));
  }
  return sliced(whole, index);
}

void infer_update(const Call& call, Specs& results) {
  require_same_dtype(call[0].dtype(), call[1].dtype());
  require_broadcast(call[1].shape(), layout_of(call.attributes, call[0].layout()).shape());
  results.push_back({call[0].dtype(), call[0].shape()});
}

TensorRef part_of(const TensorRef& whole, const Attributes& region) {
  return whole.with_layout(layout_of(region, whole.layout()));
}

unsigned update_row_inputs(const Call& call) {
  const auto& region = call.attributes.as<Region>();
  const Dims& kinds = numbers_in(region.kinds);
  if (kinds.empty()) return 0;
  const bool takes_every_row = kinds[0] == rest
                                   ? kinds.size() <= call[0].rank()
                                   : kinds[0] == open_start + open_stop && numbers_in(region.steps)[0] == 1;
  if (!takes_every_row) return 0;
  return spans_rows(call[1].shape(), layout_of(call.attributes, call[0].layout()).shape()) ? 0b11 : 0b01;
}

// The same region of every row.
VarList in_each_row(BatchedCall& call) {
  const auto& region = call.attributes.as<Region>();
  if (call.inputs.size() > 1 && call.varies[1]) {
    const Dims& kinds = numbers_in(region.kinds);
    const auto gained = std::ranges::count(kinds, inserted) - std::ranges::count(kinds, position);
    call.inputs[1] = call.lined_up(1, call.rank(0) + static_cast<int>(gained));
  }
  if (!call.varies[0]) call.inputs[0] = call.for_each_row(0);
  return call.apply_with(Region{joined(open_start + open_stop, region.kinds), joined(0, region.starts),
                                joined(0, region.stops), joined(1, region.steps)});
}

constexpr Op slice_op{
    .name = "slice",
    .attributes = defaults<Region>,
    .view = [](const Call& call) -> std::optional<Layout> { return layout_of(call.attributes, call[0].layout()); },
    .batched = in_each_row,
    .gradient = [](Backward& rule) { rule.give(0, slice_add(rule.take_total(0), rule.attributes(), rule.upstream())); },
};

constexpr Op slice_add_op{
    .name = "slice_add",
    .inputs = {2},
    .attributes = defaults<Region>,
    .traits = Traits::linear | Traits::updates_first_input,
    .infer = infer_update,
    .kernel =
        [](const Call& call, Outputs out) {
          const TensorRef part = part_of(*out[0], call.attributes);
          kernels::map(Function::add, part, call[1], part);
        },
    .row_inputs = update_row_inputs,
    .batched = in_each_row,
    .gradient =
        [](Backward& rule) {
          rule.give(0, rule.upstream());
          if (rule.needs(1)) rule.give(1, slice(rule.upstream(), rule.attributes()));
        },
};

constexpr Op slice_set_op{
    .name = "update_slice",
    .inputs = {2},
    .attributes = defaults<Region>,
    .traits = Traits::linear | Traits::updates_first_input,
    .infer = infer_update,
    .kernel = [](const Call& call, Outputs out) { copy_elements(call[1], part_of(*out[0], call.attributes)); },
    .row_inputs = update_row_inputs,
    .batched = in_each_row,
    .gradient =
        [](Backward& rule) {
          if (rule.needs(0))
            rule.give(0, slice_set(rule.upstream(), rule.attributes(), Tensor::zeros({}, rule.spec().dtype)));
          if (rule.needs(1)) rule.give(1, slice(rule.upstream(), rule.attributes()));
        },
};

}  // namespace

OpList slicing_ops() { return {&slice_op, &slice_add_op, &slice_set_op}; }

Region region_of(std::span<const Index> index) {
  Dims kinds;
  Dims starts;
  Dims stops;
  Dims steps;
  for (const Index& entry : index) {
    const std::int64_t range = (entry.slice.start ? 0 : +open_start) + (entry.slice.stop ? 0 : +open_stop);
    kinds.push_back(entry.kind == Index::Kind::range      ? range
                    : entry.kind == Index::Kind::position ? +position
                    : entry.kind == Index::Kind::rest     ? +rest
                                                          : +inserted);
    starts.push_back(entry.slice.start.value_or(0));
    stops.push_back(entry.slice.stop.value_or(0));
    steps.push_back(entry.slice.step);
  }
  return {kinds, starts, stops, steps};
}

Region region_of(const Integers& begin, const Integers& end, const Integers& strides, StridedSliceOptions options) {
  if (begin.size() > max_rank) fail("strided_slice: {} entries are over the limit of {}", begin.size(), max_rank);
  if ((options.ellipsis_mask & (options.ellipsis_mask - 1ULL)) != 0) {
    fail("strided_slice: ellipsis_mask {} has more than one bit", options.ellipsis_mask);
  }
  Dims kinds;
  for (int i = 0; i < begin.size(); ++i) {
    // Where several masks name one entry, TensorFlow takes them in this order.
    const auto in = [i](std::int64_t mask) { return (mask >> i & 1) != 0; };
    const std::int64_t range = (in(options.begin_mask) ? +open_start : 0) + (in(options.end_mask) ? +open_stop : 0);
    kinds.push_back(in(options.ellipsis_mask)      ? +rest
                    : in(options.new_axis_mask)    ? +inserted
                    : in(options.shrink_axis_mask) ? +position
                                                   : range);
  }
  return {kinds, begin, end, strides};
}

Region region_along(int axis, const Var& begin, const Var& end) {
  const auto after_whole_axes = [axis](const Var& bound) {
    VarList bounds(axis, Tensor::zeros({}, DType::i64));
    bounds.push_back(bound);
    return integers_from(bounds);
  };
  Dims kinds(axis, open_start + open_stop);
  kinds.push_back(0);
  return {kinds, after_whole_axes(begin), after_whole_axes(end), Dims(axis + 1, 1)};
}

Var slice(const Var& x, const Attributes& region) { return apply(slice_op, {x}, region); }

Var slice_set(Var target, const Attributes& region, const Var& values) {
  return apply_to(std::move(target), slice_set_op, {values}, region);
}

Var slice_add(Var target, const Attributes& region, const Var& values) {
  return apply_to(std::move(target), slice_add_op, {values}, region);
}

}  // namespace detail

Var Var::slice(std::span<const Index> index) const { return detail::slice(*this, detail::region_of(index)); }

Var strided_slice(const Var& x, const Integers& begin, const Integers& end, const Integers& strides,
                  StridedSliceOptions options) {
  return detail::slice(x, detail::region_of(begin, end, strides, options));
}

Var update_slice(const Var& x, std::span<const Index> index, const Operand& values) {
  return detail::slice_set(x, detail::region_of(index),
                           detail::with_context("update_slice", [&] { return values.as(x.dtype()); }));
}

}  // namespace lacuna
