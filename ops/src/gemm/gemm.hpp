#pragma once

#include <cstdint>

#include "ops/src/gemm/matmul.hpp"

namespace lacuna::kernels {

/// A matrix with any strides, counted in elements.
template <class T> struct Matrix {
  const T* data;
  std::int64_t row_stride;
  std::int64_t column_stride = 1;

  Matrix from(std::int64_t row, std::int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

/// c [m, n] = a [m, k] times b [k, n], plus a bias [n] if there is one, or else plus c itself if `accumulate`.
template <class T> struct Gemm {
  std::int64_t m, n, k;
  Matrix<T> a, b;
  T* c;
  std::int64_t c_stride;
  const T* bias = nullptr;
  bool accumulate = false;
};

/// The multiply-adds in one unit of `parallel_for`'s cost.
inline constexpr std::int64_t multiply_adds_per_unit = 8;

/// Threaded when large. Each element's terms are added in an order that depends on k alone.
void gemm(const Gemm<float>& job);
void gemm(const Gemm<double>& job);

/// Copies `from` [rows, columns] to row-major memory whose rows are `stride` apart. It is fast for a transpose.
void pack(const Matrix<float>& from, std::int64_t rows, std::int64_t columns, float* to, std::int64_t stride);
void pack(const Matrix<double>& from, std::int64_t rows, std::int64_t columns, double* to, std::int64_t stride);

}  // namespace lacuna::kernels
