// Ops that move entries by indices, or find indices.
#include "autodiff/src/ops/indexing/indexed_region.hpp"
#include "autodiff/src/ops/ordering.hpp"
#include "autodiff/src/ops/random.hpp"
#include "autodiff/src/ops/shared_attributes.hpp"
#include "interop/src/onnx_export/converter.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using S = const Step&;
using detail::IndexedRegion;
using detail::Indexing;
using detail::integers_from;
using detail::sizes_of;

// A hidden index may hold anything, so it is replaced before the runtime checks it.
Var safe_indices(S step) {
  const Var indices = cast(step[1], DType::i64);
  return step.optional(2).has_value() ? where(step[2], indices, 0) : indices;
}

Var full_mask(S step) { return broadcast_to(step[2], sizes_of(step[1])); }

// Axes [begin, end).
Dims axes_between(int begin, int end) {
  Dims axes;
  for (int axis = begin; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

// x with the axes [middle, end) moved in front of the axes [begin, middle).
Var rotated(const Var& x, int begin, int middle, int end) {
  Dims order = detail::axis_range(x.rank());
  std::rotate(order.begin() + begin, order.begin() + middle, order.begin() + end);
  return permute(x, order);
}

Var gather_slices(S step) {
  const auto& indexing = step.attributes.as<Indexing>();
  const int axis = step.axis(indexing.axis);
  const auto batch = static_cast<int>(indexing.batch_dims);
  const Var indices = safe_indices(step);
  const int listed = indices.rank() - batch;
  if (step.optional(2).has_value()) {
    const Var values = take(step[0], indices, axis, {batch});
    Dims other_axes = axes_between(batch, axis);
    other_axes.append(axes_between(axis + listed, values.rank()));
    return where(unsqueeze(full_mask(step), other_axes), values, 0);
  }
  if (batch == 0) return step.node("Gather", {step[0], indices}, {{"axis", axis}});
  const Var values = gather_nd(rotated(step[0], batch, axis, axis + 1), unsqueeze(indices, -1), {batch});
  return rotated(values, batch, batch + listed, axis + listed);
}

// x broadcast against `other` on every axis but one.
Var stretched(const Var& x, const Var& other, int kept_axis) {
  VarList sizes;
  for (int axis = 0; axis < x.rank(); ++axis) sizes.push_back(axis == kept_axis ? integer(1) : extent(other, axis));
  return node("Expand", {x, detail::to_var(integers_from(sizes))}, open_spec(x.dtype(), x.rank()));
}

Var gather_elements(S step) {
  const int axis = step.axis(step.attributes.as<Indexing>().axis);
  const Var indices = safe_indices(step);
  const Var values = step.node("GatherElements", {stretched(step[0], indices, axis), stretched(indices, step[0], axis)},
                               {{"axis", axis}});
  return step.optional(2).has_value() ? where(step[2], values, 0) : values;
}

Var gather_points(S step) {
  const auto batch = static_cast<int>(step.attributes.as<Indexing>().batch_dims);
  const Var indices = safe_indices(step);
  // ONNX wants at least one coordinate.
  if (indices.shape()[-1] == 0) return gather_nd(unsqueeze(step[0], batch), pad(indices, {{0, 1}}), {batch});
  Var values = step.node("GatherND", {step[0], indices}, {{"batch_dims", batch}});
  if (!step.optional(2).has_value()) return values;
  return where(unsqueeze(min(full_mask(step), -1), axes_between(indices.rank() - 1, values.rank())), values, 0);
}

Var scattered(S step) {
  const auto& indexing = step.attributes.as<Indexing>();
  const IndexedRegion region{indexing.addressing(), step[1], step.optional(3)};
  return write_through([&](const Var& x) { return region.read(x); }, step[0], step[2], indexing.combine);
}

Var true_positions(S step) {
  if (step[0].rank() == 0) return nonzero(unsqueeze(step[0], 0))(Slice{}, Slice{0, 0});
  return transpose(node("NonZero", step.inputs, {DType::i64, {step[0].rank(), any_size}}));
}

// The positions of the first `count` in order. Of equal keys the earlier comes first.
Var top_positions(const Var& keys, const Var& count, int axis, bool descending) {
  const Node top{"TopK",
                 {open_spec(keys.dtype(), keys.rank()), open_spec(DType::i64, keys.rank())},
                 {{"axis", axis}, {"largest", descending ? 1 : 0}}};
  return record(top, {keys, count(new_axis)})[1];
}

// ONNX gives NaN no place in the order, so NaNs and hidden entries are put in theirs by a second, stable sort.
Var sorted_positions(S step) {
  const auto& order = step.attributes.as<detail::SortOrder>();
  const int axis = step.axis(order.axis);
  const bool descending = order.descending;
  const Var x = wide(step[0]);
  const Var length = extent(x, axis);
  Var classes = where(is_nan(x), descending ? -1 : 1, 0);
  if (step.optional(1).has_value()) classes = where(step[1], classes, 2);
  const Var by_value = top_positions(where(equal(classes, 0), x, 0), length, axis, descending);
  const Var count = order.count.size() > 0 ? entry_of(order.count, 0) : length;
  return take_along_axis(by_value, top_positions(take_along_axis(classes, by_value, axis), count, axis, false), axis);
}

// The runtime draws from a generator of its own, so the distribution is kept and the numbers are not.
Var drawn(const char* type, S step, const Integers& shape, DType dtype) {
  return node(type, {zeros(shape, dtype)}, {dtype, step.results[0].shape});
}

Var uniform_draw(S step) {
  const Integers& shape = step.attributes.as<detail::ResultShape>().shape;
  const Var width = step[2] - step[1];
  if (is_floating(width.dtype())) return step[1] + width * drawn("RandomUniformLike", step, shape, width.dtype());
  const Var offsets = cast(cast(width, DType::f64) * drawn("RandomUniformLike", step, shape, DType::f64), DType::i64);
  return step[1] + minimum(offsets, width - 1);
}

Var normal_draw(S step) {
  const auto& [shape, dtype] = step.attributes.as<detail::NormalDraw>();
  return drawn("RandomNormalLike", step, shape, dtype);
}

}  // namespace

Var write_through(const std::function<Var(const Var&)>& read, const Var& target, const Var& values, Combine combine) {
  // Reading the entries' own numbers shows where each value goes. They count from 1, and a spare entry takes the rest.
  const Var entries = pad(wide(flatten(target)), {{1, 0}});
  const Var numbers = node("Range", {integer(1), extent(entries, 0), integer(1)}, open_spec(DType::i64, 1));
  const Var indices = read(reshape(numbers, sizes_of(target)));
  constexpr std::array reductions{"none", "add", "mul", "min", "max"};  // In the order of Combine.
  const Var written =
      node("ScatterElements", {entries, flatten(indices), flatten(broadcast_to(wide(values), sizes_of(indices)))},
           {entries.dtype(), entries.shape()}, {{"reduction", reductions.at(static_cast<int>(combine))}});
  return reshape(written(Slice{1}), sizes_of(target));
}

Converters indexing_converters() {
  return {
      {"take", gather_slices},      {"take_along_axis", gather_elements},
      {"gather_nd", gather_points}, {"scatter_add", scattered},
      {"scatter", scattered},       {"scatter_reduce", scattered},
      {"scatter_nd", scattered},    {"scatter_nd_reduce", scattered},
      {"nonzero", true_positions},  {"argsort", sorted_positions},
      {"uniform", uniform_draw},    {"normal", normal_draw},
  };
}

}  // namespace lacuna::interop::onnx_export
