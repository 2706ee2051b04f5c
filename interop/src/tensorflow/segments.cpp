// Reductions of groups of rows.
#include "interop/src/import/idioms.hpp"
#include "interop/src/tensorflow/families.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

// What a group with no rows gives. The extremes of floats are finite.
Var neutral_of(Combine combine, DType dtype) {
  if (combine == Combine::add || combine == Combine::mul) return full({}, combine == Combine::mul ? 1 : 0, dtype);
  const bool is_low = combine == Combine::max;
  if (!is_floating(dtype)) return is_low ? max(zeros({0}, dtype)) : min(zeros({0}, dtype));
  const double most = dtype == DType::f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  return full({}, is_low ? -most : most, dtype);
}

// The ids have the leading axes of x. A row with a negative one is in no group.
Var folded_groups(const Node& node, const Var& x, const Var& count, Combine combine) {
  const Var& ids = node[1];
  if (ids.rank() > x.rank()) fail("the ids {} do not fit the data {}", ids.shape(), x.shape());
  Entries shape = sizes_of(x);
  shape.erase(shape.begin(), shape.begin() + ids.rank());
  shape.insert(shape.begin(), count + 1);
  node.reserve(shape, x.dtype());
  // A spare group in front takes those rows.
  const Var indices = unsqueeze(maximum(cast(ids, DType::i64), -1) + 1, -1);
  return scatter_nd(broadcast_to(neutral_of(combine, x.dtype()), list_of(shape)), indices, x, {combine})(Slice{1});
}

template <Combine How> Var unsorted_groups(const Node& node) {
  return folded_groups(node, node[0], cast(node.scalar(2), DType::i64), How);
}

// These go up to the largest id.
Var sorted_groups(const Node& node, const Var& x, Combine combine) {
  const Var last = max(cast(node[1], DType::i64));
  return folded_groups(node, x, maximum(last, -1) + 1, combine);
}

Var group_sizes(const Node& node) { return sorted_groups(node, ones_like(node[0]), Combine::add); }

template <Combine How> Var sorted_fold(const Node& node) { return sorted_groups(node, node[0], How); }

template <Combine How> Var sorted_extreme(const Node& node) {
  return where(equal(group_sizes(node), 0), 0, sorted_fold<How>(node));
}

Var sorted_mean(const Node& node) { return sorted_fold<Combine::add>(node) / maximum(group_sizes(node), 1); }

constexpr Converter segments_converters[] = {
    {"SegmentMax", sorted_extreme<Combine::max>, {term, setting}},
    {"SegmentMean", sorted_mean, {term, setting}},
    {"SegmentMin", sorted_extreme<Combine::min>, {term, setting}},
    {"SegmentProd", sorted_fold<Combine::mul>, {term, setting}},
    {"SegmentSum", sorted_fold<Combine::add>, {term, setting}},
    {"UnsortedSegmentMax", unsorted_groups<Combine::max>, {term, setting, setting}},
    {"UnsortedSegmentMin", unsorted_groups<Combine::min>, {term, setting, setting}},
    {"UnsortedSegmentProd", unsorted_groups<Combine::mul>, {term, setting, setting}},
    {"UnsortedSegmentSum", unsorted_groups<Combine::add>, {term, setting, setting}},
};

}  // namespace

Family tensorflow_segments() { return segments_converters; }

}  // namespace lacuna::interop::importing
