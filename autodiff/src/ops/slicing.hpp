#pragma once

#include "autodiff/src/ir/attributes.hpp"
#include "lacuna/autodiff/slicing.hpp"

// The one slicing mechanism. A region is an index in the form of an op's attributes, so its bounds may be Vars.
namespace lacuna::detail {

/// Each list has one number for each entry of the index.
struct Region {
  Integers kinds;
  Integers starts;
  Integers stops;
  Integers steps;
  Fields fields() { return {{"kinds", &kinds}, {"starts", &starts}, {"stops", &stops}, {"steps", &steps}}; }
};

/// An entry of the attribute "kinds". A range is the sum of the flags for the bounds that it leaves open.
enum EntryKind : std::int64_t { open_start = 1, open_stop = 2, position = 4, rest = 5, inserted = 6 };

Region region_of(std::span<const Index> index);
Region region_of(const Integers& begin, const Integers& end, const Integers& strides, StridedSliceOptions options);

/// Positions [begin, end) of an axis that is counted from the front. The bounds are integer scalars.
Region region_along(int axis, const Var& begin, const Var& end);

/// These take a Region as Attributes, so that a gradient rule shares its op's and copies nothing.
Var slice(const Var& x, const Attributes& region);

/// `target` with `values` broadcast into the region, or added to it. Its buffer is reused if nothing else holds it.
Var slice_set(Var target, const Attributes& region, const Var& values);
Var slice_add(Var target, const Attributes& region, const Var& values);

}  // namespace lacuna::detail
