#pragma once

#include <limits>

#include "interop/src/import/node.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"

// Arithmetic on sizes, axes and bounds that keeps whatever is known of them known.
namespace lacuna::interop::importing {

/// A bound that lies past the end of any axis.
inline constexpr std::int64_t to_the_end = std::numeric_limits<std::int64_t>::max();

Var entry(std::int64_t number);
Entries entries_of(const Dims& numbers);
/// The extents of x.
Entries sizes_of(const Var& x);

/// The number, if it is known before a run.
std::optional<std::int64_t> number_in(const Var& entry);

/// The form in which ops take them.
Integers list_of(const Entries& entries);

/// The one element of x, with rank 0.
Var as_scalar(const Var& x);

/// `where`, but a condition that is known picks at once, and so leaves a known entry known.
Var pick(const Var& condition, const Var& if_true, const Var& if_false);

/// An entry for each of `rank` axes: `values` at `axes`, and `otherwise` at the rest.
Entries by_axis(const Entries& values, const Entries& axes, int rank, std::int64_t otherwise);

/// Throws unless there are `count` entries. `what` is such as "the sizes".
void require_length(std::int64_t length, std::int64_t count, std::string_view what);

}  // namespace lacuna::interop::importing
