#pragma once

#include <cstdint>
#include <optional>

#include "lacuna/core/dtype.hpp"

namespace lacuna {

/// NumPy's `start:stop:step`. An absent bound is the end that the step's sign calls for.
struct Slice {
  /// The first position. A negative one counts from the end.
  std::optional<std::int64_t> start = std::nullopt;
  /// The position at which to stop, which is left out. A negative one counts from the end.
  std::optional<std::int64_t> stop = std::nullopt;
  /// From one position to the next. It may be negative, but not zero.
  std::int64_t step = 1;
};

/// The type of `ellipsis`.
struct Ellipsis {};
/// The type of `new_axis`.
struct NewAxis {};

/// Stands for every axis that the other entries of an index leave out.
inline constexpr Ellipsis ellipsis;
/// Inserts an axis of extent 1.
inline constexpr NewAxis new_axis;

/// One entry of `x(0, Slice{1, -1}, ellipsis, new_axis)`. An integer picks a position and drops its axis.
struct Index {
  /// What an entry was made from: a Slice, an integer, `ellipsis` or `new_axis`, in that order.
  enum class Kind : std::uint8_t { range, position, rest, inserted };

  /// From any of those, implicitly.
  template <Integer T> Index(T position) : kind(Kind::position), slice{.start = static_cast<std::int64_t>(position)} {}
  Index(const Slice& range) : kind(Kind::range), slice(range) {}
  Index(Ellipsis) : kind(Kind::rest) {}
  Index(NewAxis) : kind(Kind::inserted) {}

  /// Which of them it is.
  Kind kind;
  Slice slice;  ///< A position is its `start`.
};

}  // namespace lacuna
