#pragma once

#include <initializer_list>

#include "lacuna/autodiff/integers.hpp"
#include "lacuna/autodiff/masked.hpp"

/// @file
/// Slicing itself is `x(0, Slice{1, -1}, ellipsis, new_axis)`, on Var and on Masked.
namespace lacuna {

/// Bit i of each mask is about entry i of `begin`, `end` and `strides`, as in TensorFlow.
struct StridedSliceOptions {
  /// Ignore `begin`, and start from the end that the stride's sign calls for.
  std::int64_t begin_mask = 0;
  /// Ignore `end`, and go as far as the axis does.
  std::int64_t end_mask = 0;
  /// The entry is `ellipsis`. At most one bit may be set.
  std::int64_t ellipsis_mask = 0;
  /// The entry is `new_axis`.
  std::int64_t new_axis_mask = 0;
  /// Take the one position `begin`, and drop the axis.
  std::int64_t shrink_axis_mask = 0;
};

/// TensorFlow's spelling of a slice, whose bounds may be Vars.
Var strided_slice(const Var& x, const Integers& begin, const Integers& end, const Integers& strides,
                  StridedSliceOptions options = {});
Masked strided_slice(const Masked& x, const Integers& begin, const Integers& end, const Integers& strides,
                     StridedSliceOptions options = {});

/// A copy of x in which the slice `index` holds `values`, broadcast: NumPy's `x[index] = values`.
Var update_slice(const Var& x, std::span<const Index> index, const Operand& values);
Masked update_slice(const Masked& x, std::span<const Index> index, const Operand& values);
Masked update_slice(const Masked& x, std::span<const Index> index, const Masked& values);

template <Value X, class Values>
Result<X, Values> update_slice(const X& x, std::initializer_list<Index> index, const Values& values) {
  return update_slice(detail::as<Result<X, Values>>(x), std::span(index), values);
}

}  // namespace lacuna
