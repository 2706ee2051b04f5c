// Joining values along an axis, and cutting one into parts.
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/slicing.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/views.hpp"
#include "core/src/walk.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna {
namespace detail {
namespace {

void infer_concat(const Call& call, Specs& results) {
  const int axis = resolve_axis(call.attributes.integer(0), call[0].rank());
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
  const int axis = resolve_axis(call.attributes.integer(0), call[0].rank());
  std::int64_t begin = 0;
  for (const TensorView* part : call.inputs) {
    copy_elements(*part, out[0]->with_layout(narrowed(out[0]->layout(), axis, begin, part->shape()[axis])));
    begin += part->shape()[axis];
  }
}

void concat_gradient(Backward& rule) {
  const int axis = resolve_axis(rule.attributes().integer(0), rule.upstream().rank());
  Var begin = Tensor::zeros({}, DType::i64);
  for (int i = 0; i < rule.input_count(); ++i) {
    const Var end = begin + entry_of(rule.sizes(i), axis);
    if (rule.needs(i)) rule.give(i, slice(rule.upstream(), region_along(axis, begin, end)));
    begin = end;
  }
}

constexpr Op concat_op{.name = "concat",
                       .inputs = {1, Arity::unlimited},
                       .attributes = {"axis"},
                       .infer = infer_concat,
                       .kernel = concat_kernel,
                       .gradient = concat_gradient};

// x with the extent of an axis stated, so that a Graph checks it on each run.
Var with_extent(const Var& x, int axis, const Var& size) {
  VarList sizes;
  for (int other = 0; other < x.rank(); ++other) sizes.push_back(other == axis ? size : extent(x, other));
  return reshape(x, integers_from(sizes));
}

std::vector<Var> cut(const Var& x, const Integers& sizes, int axis) {
  VarList ends{Tensor::zeros({}, DType::i64)};
  for (int i = 0; i < sizes.size(); ++i) {
    const std::int64_t size = IntegersAccess::known(sizes)[i];
    if (size < 0 && size != any_size) fail("the size {} is negative", size);
    ends.push_back(ends.back() + entry_of(sizes, i));
  }
  const bool checked_now = !is_symbolic(ends.back()) && x.shape().dims()[axis] != any_size;
  if (checked_now && ends.back().item<std::int64_t>() != x.shape()[axis]) {
    fail("the sizes {} do not add up to {}, the size of axis {}", list_text(IntegersAccess::known(sizes)),
         x.shape()[axis], axis);
  }
  const Var whole = checked_now ? x : with_extent(x, axis, ends.back());
  std::vector<Var> parts;
  parts.reserve(sizes.size());
  for (int i = 0; i < sizes.size(); ++i) parts.push_back(slice(whole, region_along(axis, ends[i], ends[i + 1])));
  return parts;
}

}  // namespace

OpList joining_ops() { return {&concat_op}; }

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
  return detail::apply(detail::concat_op, detail::Inputs(std::span(parts)), {axis});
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
