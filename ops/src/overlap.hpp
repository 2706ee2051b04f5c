#pragma once

#include "core/src/fail.hpp"
#include "core/src/walk.hpp"

// What the public buffer calls share: they take any output, and their kernels do not.
namespace lacuna::kernels {

/// Throws if two positions of `out` are one element, as in a broadcast view.
inline void require_distinct_elements(const TensorRef& out) {
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (out.size() > 0 && out.shape()[axis] > 1 && out.strides()[axis] == 0) {
      detail::fail("the output {} has stride 0 on axis {}, so its elements are not distinct", out.shape(), axis);
    }
  }
}

/// Calls `write(target)` with contiguous memory that overlaps no input, and leaves the result in `out`.
template <class Write>
void write_apart(std::initializer_list<const TensorView*> inputs, const TensorRef& out, const Write& write) {
  require_distinct_elements(out);
  bool direct = out.is_contiguous();
  for (const TensorView* input : inputs) direct = direct && !detail::may_overlap(*input, out);
  if (direct) return write(out);
  Tensor staged = Tensor::empty(out.shape(), out.dtype());
  write(staged.mutable_ref());
  detail::copy_elements(staged, out);
}

}  // namespace lacuna::kernels
