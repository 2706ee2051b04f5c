#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "lacuna/core/detail/small_vector.hpp"
#include "lacuna/core/dtype.hpp"

namespace lacuna {

/// A short list of extents, strides or axes. Up to six need no allocation.
using Dims = detail::SmallVector<std::int64_t, 6>;

/// An extent that is not known until a Graph runs. Its value is one that no size, axis or bound takes by accident.
inline constexpr std::int64_t any_size = -(std::int64_t{1} << 61) - 1;

/// The most axes that a shape may have.
inline constexpr int max_rank = 32;

/// The extents of a tensor, outermost first. `Shape{}` is a scalar's. Negative or overflowing extents are errors.
class Shape {
 public:
  Shape() = default;
  /// From the extents, such as `{2, 3}`.
  template <Integer... Extents> Shape(Extents... extents) : Shape(Dims{static_cast<std::int64_t>(extents)...}) {}
  explicit Shape(std::span<const std::int64_t> extents) : Shape(Dims(extents)) {}
  Shape(Dims extents);

  /// The number of axes.
  int rank() const { return dims_.size(); }

  /// False if an extent is `any_size`.
  bool is_fixed() const { return size_ != any_size; }

  /// The number of elements. Throws unless the shape is fixed.
  std::int64_t size() const {
    if (!is_fixed()) throw_open();
    return size_;
  }

  /// The extent of an axis, which may be negative. Throws if it is out of range or `any_size`.
  std::int64_t operator[](std::int64_t axis) const {
    const std::int64_t extent = dims_[axis >= 0 && axis < rank() ? axis : resolve(axis)];
    if (extent == any_size) throw_open();
    return extent;
  }

  /// All extents as they stand, `any_size` included.
  const Dims& dims() const { return dims_; }

  /// Whether the extents are the same. `any_size` equals only itself.
  friend bool operator==(const Shape& a, const Shape& b) { return a.dims_ == b.dims_; }

 private:
  int resolve(std::int64_t axis) const;
  [[noreturn]] void throw_open() const;

  Dims dims_;
  std::int64_t size_ = 1;
};

/// Such as "[2, 3]", with "?" for `any_size`.
std::string to_string(const Shape& shape);

}  // namespace lacuna
