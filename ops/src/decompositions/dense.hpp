#pragma once

#include "ops/src/gemm/matmul.hpp"
#include "ops/src/linalg/matrices.hpp"

// Arithmetic on one matrix.
namespace lacuna::kernels {

inline double largest_magnitude(std::span<const double> numbers) {
  double largest = 0;
  for (const double number : numbers) largest = std::max(largest, std::abs(number));
  return largest;
}

/// Multiplies by 2 to the `exponent`, which is exact.
inline void scale_by_power(std::span<double> numbers, int exponent) {
  const double factor = std::ldexp(1.0, exponent);
  const bool is_one_product = std::isnormal(factor);
  for (double& number : numbers) number = is_one_product ? number * factor : std::ldexp(number, exponent);
}

/// Brings the largest of some finite numbers near 1, where squares are safe, and gives the exponent that undoes that.
inline int normalise(std::span<double> numbers) {
  int exponent = 0;
  std::frexp(largest_magnitude(numbers), &exponent);
  scale_by_power(numbers, -exponent);
  return exponent;
}

/// out = a b, or with `transposes_a` the transpose of a times b.
inline void multiply(const Dense& a, const Dense& b, const Dense& out, bool transposes_a = false) {
  // To a row-major product, each matrix is its transpose.
  const TensorView right = transposes_a ? TensorView(a.data(), {a.rows(), a.columns()}, {1, a.rows()})
                                        : TensorView(a.data(), {a.columns(), a.rows()});
  matmul(TensorView(b.data(), {b.columns(), b.rows()}), right, nullptr,
         TensorRef(out.data(), {out.columns(), out.rows()}));
}

inline TensorView transposed_matrices(const TensorView& x) {
  Dims extents = x.shape().dims();
  Dims strides = x.strides();
  for (Dims* list : {&extents, &strides}) std::swap((*list)[x.rank() - 2], list->back());
  return x.with_layout(detail::Layout(std::move(extents), std::move(strides), x.layout().offset()));
}

/// The number of matrices.
inline std::int64_t count_of(const TensorView& x) { return Shape(batch_of(x)).size(); }

}  // namespace lacuna::kernels
