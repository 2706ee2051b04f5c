#include "lacuna/autodiff/segments.hpp"

#include <limits>

#include "autodiff/src/ops/checks.hpp"
#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"

namespace lacuna::detail {
namespace {

constexpr std::array<std::string_view, 3> segment_names{"segment_sum", "segment_mean", "segment_max"};

// A scatter would count a negative id from the end, and so put an unlabelled row into the last segment.
Masked checked_ids(const Masked& given, const Masked& x, const Integers& count) {
  if (x.rank() == 0 || given.rank() != 1 || is_floating(given.dtype()) || given.dtype() == DType::boolean ||
      !extents_agree(given.shape().dims()[0], x.shape().dims()[0])) {
    fail("the ids {} are not one integer for each row of {}", describe(raw_values(given)), x.shape());
  }
  const Masked ids = cast(given, DType::i64);
  const Var segments = entry_of(require_count(count, "the count"), 0);
  const Var is_in_range = (ids >= 0 && ids < segments).fill(true);
  return with_values(
      ids, checked(ids.zero_filled(), Requirement::segment_in_range, is_in_range, ids.zero_filled(), segments));
}

Masked folded(SegmentFold fold, const Masked& x, const Masked& given_ids, const Integers& count) {
  const Masked ids = checked_ids(given_ids, x, count);
  Dims later_axes;
  for (int axis = 1; axis < x.rank(); ++axis) later_axes.push_back(axis);
  const Integers shape = joined(count, picked(sizes_of(raw_values(x)), later_axes));
  const auto totals = [&](const Var& terms) {
    return scatter_add(zeros(shape, terms.dtype()), ids, terms).zero_filled();
  };
  const Var terms = totals(cast(x.valid(), DType::i64));

  Var values;
  if (fold == SegmentFold::max) {
    const Masked nothing(zeros(shape, x.dtype()), Operand(false).as(DType::boolean));
    values = raw_values(scatter(nothing, unsqueeze(ids, later_axes), x, 0, Combine::max));
  } else {
    values = totals(x.zero_filled());
  }
  if (fold == SegmentFold::mean) {
    require_floating(x.dtype());
    values = values / cast(maximum(terms, 1), x.dtype());
  }
  Dims sources{-1};
  sources.append(later_axes);
  return MaskedAccess::make(values, terms > 0, names_from(x, sources));
}

}  // namespace

Masked fold_segments(SegmentFold fold, const Masked& x, const Masked& ids, const Integers& count) {
  return composite(segment_names[static_cast<std::size_t>(fold)], x, ids, [&] { return folded(fold, x, ids, count); });
}

Var fold_segments(SegmentFold fold, const Var& x, const Var& ids, const Integers& count) {
  const Masked result = fold_segments(fold, Masked(x), Masked(ids), count);
  return fold == SegmentFold::mean ? result.fill(std::numeric_limits<double>::quiet_NaN()) : raw_values(result);
}

}  // namespace lacuna::detail
