// Slices and gathers.
#include "interop/src/import/idioms.hpp"
#include "interop/src/tensorflow/families.hpp"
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

constexpr Converter indexing_converters[] = {
    {"Gather", [](const Node& node) { return take(node[0], node[1]); }, {table, setting}, "validate_indices"},
    // The empty choice is the default policy, which is an error too.
    {"GatherNd",
     [](const Node& node) { return gather_nd(node[0], node[1]); },
     {table, setting},
     "bad_indices_policy=|DEFAULT|ERROR"},
    {"GatherV2", gathered, {table, setting, setting}, "batch_dims"},
    {"MatrixBandPart", band, {term, setting, setting}},
    {"OneHot", one_hot_values, {setting, setting, setting, setting}, "axis"},
    {"Slice", block, {moved, setting, setting}},
    {"StridedSlice",
     strided,
     {moved, setting, setting, setting},
     "begin_mask ellipsis_mask end_mask new_axis_mask shrink_axis_mask"},
    {"Where", [](const Node& node) { return nonzero(node[0]); }, {setting}},
};

}  // namespace

Family tensorflow_indexing() { return indexing_converters; }

}  // namespace lacuna::interop::importing
