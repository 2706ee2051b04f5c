#include "ops/src/gemm/matmul.hpp"

#include "core/src/dispatch.hpp"
#include "core/src/parallel.hpp"
#include "core/src/views.hpp"
#include "ops/src/gemm/gemm.hpp"
#include "ops/src/packed.hpp"

namespace lacuna::kernels {
namespace {

Shape batch_shape(const Shape& shape) { return Shape(detail::extents(shape, 0, shape.rank() - 2)); }

template <class T> Matrix<T> first_matrix(const TensorView& x) {
  return {x.data<T>(), x.strides()[x.rank() - 2], x.strides()[x.rank() - 1]};
}

// Where matrix `index` of the broadcast batch starts in `x`.
std::int64_t matrix_offset(const TensorView& x, const Shape& result, std::int64_t index) {
  std::int64_t offset = 0;
  for (int axis = -3; axis >= -x.rank(); --axis) {
    if (x.shape()[axis] != 1) offset += index % result[axis] * x.strides()[x.rank() + axis];
    index /= result[axis];
  }
  return offset;
}

template <class T> void multiply(const TensorView& a, const TensorView& b, const T* bias, const TensorRef& out) {
  const std::int64_t m = out.shape().dims()[out.rank() - 2];
  const std::int64_t n = out.shape().dims().back();
  const std::int64_t k = a.shape().dims().back();
  Gemm<T> job{m, n, k, first_matrix<T>(a), first_matrix<T>(b), out.data<T>(), n, bias};
  if (out.size() == m * n) return gemm(job);
  if (b.size() == k * n && k > 0) {
    // With one matrix on the right, the batch is just more rows.
    if (const auto rows = detail::reshaped(a.layout(), {a.size() / k, k})) {
      job.m = a.size() / k;
      job.a = first_matrix<T>(a.with_layout(*rows));
      return gemm(job);
    }
  }
  const std::int64_t cost = m * n * k / multiply_adds_per_unit + 256;
  detail::parallel_for(out.size() / (m * n), cost, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t index = begin; index < end; ++index) {
      Gemm<T> one = job;
      one.a.data += matrix_offset(a, out.shape(), index);
      one.b.data += matrix_offset(b, out.shape(), index);
      one.c += index * m * n;
      gemm(one);
    }
  });
}

}  // namespace

Shape matmul_shape(const Shape& a, const Shape& b) {
  if (a.rank() < 2 || b.rank() < 2) detail::fail("needs matrices, not the shapes {} and {}", a, b);
  const std::int64_t columns = a.dims().back();
  const std::int64_t rows = b.dims()[b.rank() - 2];
  if (!detail::extents_agree(columns, rows)) detail::fail("cannot multiply {} columns against {} rows", columns, rows);
  Dims extents = b.rank() == 2 ? Dims(detail::extents(a, 0, a.rank() - 2))
                               : detail::broadcast_shapes(batch_shape(a), batch_shape(b)).dims();
  extents.push_back(a.dims()[a.rank() - 2]);
  extents.push_back(b.dims().back());
  return extents;
}

void matmul(const TensorView& a, const TensorView& b, const TensorView* bias, const TensorRef& out) {
  if (out.size() == 0) return;
  detail::dispatch_floating(out.dtype(), [&]<class T>() {
    if (bias == nullptr) return multiply<T>(a, b, nullptr, out);
    multiply<T>(a, b, Packed(*bias).data<T>(), out);
  });
}

}  // namespace lacuna::kernels
