// Slices and gathers.
#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/tensorflow/families.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/slicing.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

// A size of -1 takes all that is left.
Var block(const Node& node) {
  const Entries begin = node.entries(1);
  Entries lengths = node.entries(2);
  require_length(std::ssize(begin), node[0].rank(), "the starts");
  require_length(std::ssize(lengths), node[0].rank(), "the sizes");
  Entries end;
  for (int axis = 0; axis < node[0].rank(); ++axis) {
    lengths[axis] = pick(equal(lengths[axis], -1), extent(node[0], axis) - begin[axis], lengths[axis]);
    end.push_back(begin[axis] + lengths[axis]);
  }
  // A slice would cut a block that overhangs short, where this op refuses it.
  return reshape(strided_slice(node[0], list_of(begin), list_of(end), Dims(node[0].rank(), 1)), list_of(lengths));
}

Var strided(const Node& node) {
  return strided_slice(node[0], list_of(node.entries(1)), list_of(node.entries(2)), list_of(node.entries(3)),
                       {.begin_mask = node.integer("begin_mask", 0),
                        .end_mask = node.integer("end_mask", 0),
                        .ellipsis_mask = node.integer("ellipsis_mask", 0),
                        .new_axis_mask = node.integer("new_axis_mask", 0),
                        .shrink_axis_mask = node.integer("shrink_axis_mask", 0)});
}

Var gathered(const Node& node) {
  const int batch_dims = node.axis("batch_dims", 0);
  return take(node[0], node[1], node.axis(2), {batch_dims < 0 ? batch_dims + node[1].rank() : batch_dims});
}

Var one_hot_values(const Node& node) {
  return where(marks_at(node, node[0], cast(node.scalar(1), DType::i64), node.axis("axis", -1)), node[2], node[3]);
}

// A negative number of diagonals keeps all on that side.
Var band(const Node& node) {
  const Var& x = node[0];
  node.reserve({extent(x, -2), extent(x, -1)}, DType::i64);
  const auto diagonals = [&](int input, int axis) {
    const Var count = cast(node.scalar(input), DType::i64);
    return pick(less(count, 0), extent(x, axis), count);
  };
  return tril(triu(x, -diagonals(1, -2)), diagonals(2, -1));
}

Var rolled(const Node& node) {
  const Entries shifts = node.entries(1);
  const Entries axes = node.entries(2);
  require_length(std::ssize(shifts), std::ssize(axes), "the shifts");
  Var x = node[0];
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (!number_in(axes[i])) node.refuse("with an axis that is not a constant");
    const int axis = detail::resolve_axis(*number_in(axes[i]), x.rank());
    x = take(x, mod(positions(node, extent(x, axis)) - shifts[i], maximum(extent(x, axis), 1)), axis);
  }
  return x;
}

// Each item's steps are reversed up to its length, in input 1.
Var reversed_sequences(const Node& node) {
  const int axis = node.axis("seq_dim");
  const Var steps = along(positions(node, extent(node[0], axis)), axis, node[0].rank());
  const Var lengths = along(cast(node[1], DType::i64), node.axis("batch_dim", 0), node[0].rank());
  return take_along_axis(node[0], where(less(steps, lengths), lengths - 1 - steps, steps), axis);
}

Var scattered_on_zeros(const Node& node) {
  const Entries shape = node.entries(2);
  node.reserve(shape, node[1].dtype());
  return scatter_nd(zeros(list_of(shape), node[1].dtype()), node[0], node[1], {Combine::add});
}

template <Combine How, bool Negated = false> constexpr Converter scatter_onto(std::string_view op) {
  const auto convert = [](const Node& node) {
    return scatter_nd(node[0], node[1], Negated ? -node[2] : node[2], {How});
  };
  return {op, convert, {term, setting, term}, "bad_indices_policy=|DEFAULT|ERROR"};
}

std::vector<Var> largest_entries(const Node& node) {
  const TopK<Var> top = top_k(node[0], cast(node.scalar(1), DType::i64));
  return {top.values, cast(top.indices, node.dtype("index_type", DType::i32))};
}

constexpr Converter indexing_converters[] = {
    {"Gather", [](const Node& node) { return take(node[0], node[1]); }, {table, setting}, "validate_indices"},
    // The empty choice is the default policy, which is an error too.
    {"GatherNd",
     [](const Node& node) { return gather_nd(node[0], node[1]); },
     {table, setting},
     "bad_indices_policy=|DEFAULT|ERROR"},
    {"GatherV2", gathered, {table, setting, setting}, "batch_dims"},
    {"InvertPermutation", [](const Node& node) { return cast(argsort(node[0]), node[0].dtype()); }, {setting}},
    {"MatrixBandPart", band, {term, setting, setting}},
    {"OneHot", one_hot_values, {setting, setting, setting, setting}, "axis"},
    {"ReverseSequence", reversed_sequences, {term, setting}, "batch_dim seq_dim"},
    {"Roll", rolled, {moved, setting, setting}},
    {"ScatterNd", scattered_on_zeros, {setting, term, setting}, "bad_indices_policy=|DEFAULT|ERROR"},
    {"Slice", block, {moved, setting, setting}},
    {"StridedSlice",
     strided,
     {moved, setting, setting, setting},
     "begin_mask ellipsis_mask end_mask new_axis_mask shrink_axis_mask"},
    scatter_onto<Combine::add>("TensorScatterAdd"),
    scatter_onto<Combine::add, true>("TensorScatterSub"),
    scatter_onto<Combine::replace>("TensorScatterUpdate"),
    {"TopKV2", largest_entries, {term, setting}, "index_type sorted"},
    {"Where", [](const Node& node) { return nonzero(node[0]); }, {setting}},
};

}  // namespace

Family tensorflow_indexing() { return indexing_converters; }

}  // namespace lacuna::interop::importing
