// Joining values along an axis, and cutting one into parts.
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/shared_attributes.hpp"
#include "autodiff/src/ops/slicing.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/views.hpp"
#include "core/src/walk.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna {
namespace detail {
namespace {

void infer_concat(const Call& call, Specs& results) {
  const int axis = resolve_axis(call.attributes.as<OneAxis>().axis, call[0].rank());
  Dims joined = call[0].shape().dims();
  for (int i = 1; i < call.count(); ++i) {
    require_same_dtype(call[0].dtype(), call[i].dtype());
    const Dims& part = call[i].shape().dims();
    bool fits = part.size() == joined.size();
    for (int other = 0; fits && other < part.size(); ++other) {
      fits = other == axis || extents_agree(part[other], joined[other]);
      if (other != axis && joined[other] == any_size) joined[other] = part[other];
    }
    if (!fits)
      fail("part {}, {}, and part 0, {}, may differ only on axis {}", i, call[i].shape(), call[0].shape(), axis);
    joined[axis] = add_extents(joined[axis], part[axis]);
  }
  results.push_back({call[0].dtype(), joined});
}

void concat_kernel(const Call& call, Outputs out) {
  const int axis = resolve_axis(call.attributes.as<OneAxis>().axis, call[0].rank());
  std::int64_t begin = 0;
  for (const TensorView* part : call.inputs) {
    copy_elements(*part, out[0]->with_layout(narrowed(out[0]->layout(), axis, begin, part->shape()[axis])));
    begin += part->shape()[axis];
  }
}

void concat_gradient(Backward& rule) {
  const int axis = resolve_axis(rule.attributes().as<OneAxis>().axis, rule.upstream().rank());
  Var begin = Tensor::zeros({}, DType::i64);
  for (int i = 0; i < rule.input_count(); ++i) {
    const Var end = begin + entry_of(rule.sizes(i), axis);
    if (rule.needs(i)) rule.give(i, slice(rule.upstream(), region_along(axis, begin, end)));
    begin = end;
  }
}

constexpr Op concat_op{.name = "concat",
                       .inputs = {1, Arity::unlimited},
                       .attributes = defaults<OneAxis>,
                       .traits = Traits::numbers_axes | Traits::linear,
                       .infer = infer_concat,
                       .kernel = concat_kernel,
                       .gradient = concat_gradient};

// x with the extent of an axis stated, so that a Graph checks it on each run.
Var with_extent(const Var& x, int axis, const Var& size) {
  VarList sizes;
  for (int other = 0; other < x.rank(); ++other) sizes.push_back(other == axis ? size : extent(x, other));
  return reshape(x, integers_from(sizes));
}

// Throws unless the sizes can make up an axis of that extent. Any of these numbers may be `any_size`.
std::int64_t checked_total(const Dims& sizes, std::int64_t extent, std::int64_t axis) {
  std::int64_t total = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 && size != any_size) fail("the size {} is negative", size);
    total = add_extents(total, size);
  }
  if (!extents_agree(total, extent)) {
    fail("the sizes {} do not add up to {}, the size of axis {}", list_text(sizes), extent, axis);
  }
  return total;
}

// (sizes, extent). It gives the sum of sizes that come at run time, once they are checked.
constexpr Op split_total_op{
    .name = "split_total",
    .inputs = {2},
    .attributes = defaults<OneAxis>,
    .infer =
        [](const Call& call, Specs& results) {
          for (const TensorView* input : call.inputs) require_same_dtype(DType::i64, input->dtype());
          if (call[0].rank() != 1 || call[1].rank() != 0) fail("needs a list of sizes and one extent");
          results.push_back({DType::i64, {}});
        },
    .kernel =
        [](const Call& call, Outputs out) {
          const Integers sizes(Tensor::copy_of(call[0]));
          *out[0]->data<std::int64_t>() = checked_total(IntegersAccess::known(sizes), *call[1].data<std::int64_t>(),
                                                        call.attributes.as<OneAxis>().axis);
        },
    .composed = [](std::span<const Var> inputs, const Attributes&) { return VarList{sum(inputs[0])}; },
};

std::vector<Var> cut(const Var& x, const Integers& sizes, int axis) {
  const std::int64_t known_extent = x.shape().dims()[axis];
  const bool sizes_come_later = checked_total(IntegersAccess::known(sizes), known_extent, axis) == any_size;
  VarList ends{Tensor::zeros({}, DType::i64)};
  for (int i = 0; i < sizes.size(); ++i) ends.push_back(ends.back() + entry_of(sizes, i));
  const Var total =
      sizes_come_later ? apply(split_total_op, {to_var(sizes), extent(x, axis)}, OneAxis{axis}) : ends.back();
  const Var whole = sizes_come_later || known_extent == any_size ? with_extent(x, axis, total) : x;
  std::vector<Var> parts;
  parts.reserve(sizes.size());
  for (int i = 0; i < sizes.size(); ++i) parts.push_back(slice(whole, region_along(axis, ends[i], ends[i + 1])));
  return parts;
}

}  // namespace

OpList joining_ops() { return {&concat_op, &split_total_op}; }

Integers equal_parts(const Var& total, std::int64_t count) {
  constexpr std::int64_t most_parts = std::int64_t{1} << 24;
  if (count < 1 || count > most_parts) fail("split: the count {} is not from 1 to {}", count, most_parts);
  if (!is_symbolic(total) && total.item<std::int64_t>() % count != 0) {
    fail("split: an axis of size {} does not divide into {} equal parts", total.item<std::int64_t>(), count);
  }
  return broadcast_to(total / count, count);
}

}  // namespace detail

Var concat(const std::vector<Var>& parts, int axis) {
  return detail::apply(detail::concat_op, detail::Inputs(std::span(parts)), detail::OneAxis{axis});
}

Var concat(std::initializer_list<Var> parts, int axis) { return concat(std::vector(parts), axis); }

Var stack(const std::vector<Var>& parts, int axis) {
  return detail::with_context("stack", [&] {
    std::vector<Var> slabs;
    slabs.reserve(parts.size());
    for (const Var& part : parts) slabs.push_back(unsqueeze(part, axis));
    return concat(slabs, axis);
  });
}

Var stack(std::initializer_list<Var> parts, int axis) { return stack(std::vector(parts), axis); }

std::vector<Var> split(const Var& x, const Integers& sizes, int axis) {
  return detail::with_context([&] { return detail::describe_call("split", {x}); },
                              [&] { return detail::cut(x, sizes, detail::resolve_axis(axis, x.rank())); });
}

}  // namespace lacuna
