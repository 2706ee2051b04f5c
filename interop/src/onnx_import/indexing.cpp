// Slices, gathers and scatters.
#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/slicing.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

Var sliced(const Node& node) {
  const Var& x = node[0];
  const Entries starts = node.entries(1, "starts");
  Entries axes = node.entries(3, "axes");
  if (axes.empty()) axes = entries_of(detail::axis_range(static_cast<int>(starts.size())));
  Entries begin = by_axis(starts, axes, x.rank(), 0);
  const Entries end = by_axis(node.entries(2, "ends"), axes, x.rank(), to_the_end);
  const Entries steps =
      by_axis(node.has_input(4) ? node.entries(4) : Entries(axes.size(), entry(1)), axes, x.rank(), 1);
  // Going backwards from before the first entry, ONNX starts at that entry, where NumPy gives nothing.
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (number_in(steps[axis]).value_or(-1) < 0) begin[axis] = maximum(begin[axis], -extent(x, axis));
  }
  return strided_slice(x, list_of(begin), list_of(end), list_of(steps));
}

int element_axis(const Node& node) {
  if (node[0].rank() != node[1].rank())
    fail("the data {} and the indices {} differ in rank", node[0].shape(), node[1].shape());
  return detail::resolve_axis(node.axis("axis", 0), node[0].rank());
}

// On the other axes, the indices may cover only the start of the data. They never broadcast.
bool covers_other_axes(const Node& node, int axis) {
  for (int other = 0; other < node[0].rank(); ++other) {
    const std::optional<std::int64_t> size = number_in(extent(node[0], other));
    if (other != axis && (!size || size != number_in(extent(node[1], other)))) return false;
  }
  return true;
}

Var gathered_elements(const Node& node) {
  const int axis = element_axis(node);
  if (covers_other_axes(node, axis)) return take_along_axis(node[0], node[1], axis);
  Entries end = sizes_of(node[1]);
  end[axis] = entry(to_the_end);
  const int rank = node[0].rank();
  return take_along_axis(strided_slice(node[0], Dims(rank, 0), list_of(end), Dims(rank, 1)), node[1], axis);
}

Combine combine_of(const Node& node) {
  constexpr std::pair<std::string_view, Combine> reductions[] = {
      {"add", Combine::add}, {"mul", Combine::mul}, {"min", Combine::min}, {"max", Combine::max}};
  for (const auto& [name, combine] : reductions) {
    if (node.text("reduction", "none") == name) return combine;
  }
  return Combine::replace;
}

Var scattered_elements(const Node& node) {
  const int axis = element_axis(node);
  if (covers_other_axes(node, axis)) return scatter(node[0], node[1], node[2], axis, combine_of(node));
  const Entries extents = sizes_of(node[1]);
  const int rank = node[1].rank();
  std::vector<Var> coordinates;
  coordinates.reserve(rank);
  for (int i = 0; i < rank; ++i) {
    coordinates.push_back(i == axis ? cast(node[1], DType::i64)
                                    : broadcast_to(along(positions(node, extents[i]), i, rank), list_of(extents)));
  }
  return scatter_nd(node[0], stack(coordinates, -1), node[2], {.combine = combine_of(node)});
}

Var one_hot_values(const Node& node) {
  const Var depth = cast(node.scalar(1), DType::i64);
  Var indices = cast(node[0], DType::i64);
  if (node.opset() >= 11) indices = where(less(indices, 0), indices + depth, indices);
  const Var values = reshape(node[2], 2);
  return where(marks_at(node, indices, depth, node.axis("axis", -1)), values(1), values(0));
}

Var triangle(const Node& node) {
  node.reserve({extent(node[0], -2), extent(node[0], -1)}, DType::i64);
  const Integers diagonal = node.has_input(1) ? list_of(node.entries(1)) : Integers(0);
  return node.flag("upper", true) ? triu(node[0], diagonal) : tril(node[0], diagonal);
}

std::vector<Var> largest(const Node& node) {
  const auto [values, indices] =
      top_k(node[0], list_of(node.entries(1, "k")), node.axis("axis", -1), {.smallest = !node.flag("largest", true)});
  return {values, indices};
}

Var nonzero_coordinates(const Node& node) {
  if (node[0].rank() == 0) node.refuse("of a scalar");
  return transpose(nonzero(node[0]));
}

Var compressed(const Node& node) {
  const Var kept = flatten(nonzero(node[1]));
  return node.has("axis") ? take(node[0], kept, node.axis("axis")) : take(flatten(node[0]), kept);
}

Var reversed_within_lengths(const Node& node) {
  const int rank = node[0].rank();
  const int time = node.axis("time_axis", 0);
  const Var steps = along(positions(node, extent(node[0], time)), time, rank);
  const Var lengths = along(node[1], node.axis("batch_axis", 1), rank);
  const Var sources = where(less(steps, lengths), lengths - 1 - steps, steps);
  return take_along_axis(node[0], broadcast_to(sources, list_of(sizes_of(node[0]))), time);
}

constexpr Converter indexing_converters[] = {
    {"Compress", compressed, {moved, setting}, "axis"},
    {"Gather", [](const Node& node) { return take(node[0], node[1], node.axis("axis", 0)); }, {table, setting}, "axis"},
    {"GatherElements", gathered_elements, {table, setting}, "axis"},
    {"GatherND",
     [](const Node& node) { return gather_nd(node[0], node[1], {node.axis("batch_dims", 0)}); },
     {table, setting},
     "batch_dims"},
    {"NonZero", nonzero_coordinates, {setting}},
    {"OneHot", one_hot_values, {setting, setting, setting}, "axis"},
    {"ReverseSequence", reversed_within_lengths, {moved, setting}, "batch_axis=0|1 time_axis=0|1"},
    {"Scatter", scattered_elements, {term, setting, term}, "axis"},
    {"ScatterElements", scattered_elements, {term, setting, term}, "axis reduction=none|add|mul|min|max"},
    {"ScatterND",
     [](const Node& node) { return scatter_nd(node[0], node[1], node[2], {.combine = combine_of(node)}); },
     {term, setting, term},
     "reduction=none|add|mul|min|max"},
    {"Slice", sliced, {moved, setting, setting, setting, setting}, "axes ends starts"},
    // An order that is not promised may as well be sorted.
    {"TopK", largest, {term, setting}, "axis k largest sorted"},
    {"Trilu", triangle, {term, setting}, "upper"},
};

}  // namespace

Family onnx_indexing() { return indexing_converters; }

}  // namespace lacuna::interop::importing
