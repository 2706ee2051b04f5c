#include "lacuna/core/shape.hpp"

#include "core/src/fail.hpp"
#include "core/src/shape_rules.hpp"

namespace lacuna {

// Leaves room to multiply by the widest element and by a small cost per element.
constexpr std::int64_t max_elements = std::int64_t{1} << 48;

Shape::Shape(Dims extents) : dims_(std::move(extents)) {
  if (rank() > max_rank) detail::fail("a shape of {} axes is over the limit of {}", rank(), max_rank);
  bool open = false;
  bool empty = false;
  for (const std::int64_t extent : dims_) {
    open = open || extent == any_size;
    empty = empty || extent == 0;
    // Empty axes are passed over, because the strides of the others must still fit.
    if (extent == any_size || extent == 0) continue;
    if (extent < 0) detail::fail("the shape {} has a negative extent", *this);
    if (__builtin_mul_overflow(size_, extent, &size_) || size_ > max_elements) {
      detail::fail("the shape {} is too large: the limit is 2^48 elements", *this);
    }
  }
  if (empty) size_ = 0;
  if (open) size_ = any_size;
}

int Shape::resolve(std::int64_t axis) const { return detail::resolve_axis(axis, rank()); }

void Shape::throw_open() const {
  detail::fail("an extent of {} is any_size, which has no number until the Graph runs; use extent or shape_of", *this);
}

std::string to_string(const Shape& shape) { return detail::list_text(shape.dims()); }

}  // namespace lacuna
