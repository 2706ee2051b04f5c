#pragma once

#include "core/src/views.hpp"
#include "lacuna/core/tensor.hpp"
#include "ops/src/gemm/gemm.hpp"
#include "ops/src/reduce/reduce.hpp"

// A head is one matrix of an attention's operand, numbered in the row-major order of the result's leading axes.
namespace lacuna::kernels {

/// The leading axes of `result`, and then `rows` and `columns`.
inline Shape heads_shape(const Shape& result, std::int64_t rows, std::int64_t columns) {
  Dims extents(detail::extents(result, 0, result.rank() - 2));
  extents.append(Dims{rows, columns});
  return extents;
}

/// The heads of an operand, where they lie.
template <class T> class Heads {
 public:
  Heads(const TensorView& x, const Shape& result)
      : first_(x.data<T>()),
        layout_(detail::broadcast(x.layout(), heads_shape(result, x.shape()[-2], x.shape()[-1]))) {}

  Matrix<T> operator[](std::int64_t head) const {
    const Dims& extents = layout_.shape().dims();
    const Dims& strides = layout_.strides();
    Matrix<T> matrix{first_, strides[strides.size() - 2], strides.back()};
    for (int axis = extents.size() - 3; axis >= 0; head /= extents[axis--]) {
      matrix.data += head % extents[axis] * strides[axis];
    }
    return matrix;
  }

 private:
  const T* first_;
  detail::Layout layout_;
};

/// Where the heads of an operand's gradient are written: in `total` itself, unless heads share that operand.
class HeadGradients {
 public:
  HeadGradients(const TensorRef& total, const Shape& result)
      : total_(total), each_(total), head_size_(total.shape()[-2] * total.shape()[-1]) {
    const Shape shape = heads_shape(result, total.shape()[-2], total.shape()[-1]);
    if (shape.size() == total.size()) return;
    shared_ = Tensor::empty(shape, total.dtype());
    each_ = shared_.mutable_ref();
  }

  template <class T> T* head(std::int64_t head) const { return each_.data<T>() + head * head_size_; }

  /// Call it once every head is written.
  void sum_shared() const {
    if (!shared_.has_value()) return;
    detail::AxisSet repeated = 0;
    for (int axis = 0, own = total_.rank() - each_.rank(); axis < each_.rank(); ++axis, ++own) {
      if (own < 0 || total_.shape()[own] == 1) repeated |= detail::AxisSet{1} << axis;
    }
    reduce(Fold::sum, each_, repeated, total_);
  }

 private:
  const TensorRef& total_;
  Tensor shared_;
  TensorRef each_;
  std::int64_t head_size_;
};

/// A mask that broadcasts to `scores` [..., queries, keys], as [..., keys, queries] with its last axis either
/// contiguous or repeated. Repeats are not copied.
inline Tensor transposed_mask(const TensorView& mask, const Shape& scores) {
  Dims order = detail::axis_range(scores.rank());
  std::swap(order[scores.rank() - 2], order.back());
  detail::Layout layout = detail::permuted(detail::broadcast(mask.layout(), scores), order);
  const Shape whole = layout.shape();
  for (int axis = 0; axis < whole.rank(); ++axis) {
    if (layout.strides()[axis] == 0 && whole[axis] > 1) layout = detail::narrowed(layout, axis, 0, 1);
  }
  return Tensor::copy_of(mask.with_layout(layout)).broadcast_to(whole);
}

}  // namespace lacuna::kernels
