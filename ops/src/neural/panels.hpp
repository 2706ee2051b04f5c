#pragma once

#include <algorithm>

#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "ops/src/gemm/gemm.hpp"

namespace lacuna::kernels {

/// `count` rounded up to whole vectors of any instruction set.
template <class T> constexpr std::int64_t padded(std::int64_t count) { return detail::round_up(count, 64 / sizeof(T)); }

/// The right-hand matrix of many products, copied once into aligned panels that `gemm` reads in place.
template <class T> class Panels {
 public:
  /// Unless it `is_reused`, nothing is copied, and the matrix must outlive this.
  Panels(const Matrix<T>& matrix, std::int64_t rows, std::int64_t columns, bool is_reused)
      : matrix_(matrix), rows_(rows), columns_(is_reused ? padded<T>(columns) : columns) {
    if (!is_reused) return;
    elements_ = detail::Scratch<T>(rows_ * columns_);
    if (columns_ != columns) std::fill_n(elements_.data(), rows_ * columns_, T{0});
    for (std::int64_t column = 0; column < columns; column += panel_width) {
      pack(matrix.from(0, column), rows, std::min(panel_width, columns - column), panel(column), width_at(column));
    }
  }

  /// out = left [count, rows] times the matrix, plus out itself if `accumulate`. Its padded columns may be written too.
  void multiply(const Matrix<T>& left, std::int64_t count, T* out, std::int64_t stride, bool accumulate = false) const {
    if (elements_.data() == nullptr)
      return gemm(Gemm<T>{count, columns_, rows_, left, matrix_, out, stride, nullptr, accumulate});
    for (std::int64_t column = 0; column < columns_; column += panel_width) {
      const std::int64_t width = width_at(column);
      gemm(Gemm<T>{count, width, rows_, left, {panel(column), width}, out + column, stride, nullptr, accumulate});
    }
  }

 private:
  // As wide as the widest tile of `gemm`.
  static constexpr std::int64_t panel_width = 4 * padded<T>(1);

  T* panel(std::int64_t column) const { return elements_.data() + column * rows_; }
  std::int64_t width_at(std::int64_t column) const { return std::min(panel_width, columns_ - column); }

  Matrix<T> matrix_;
  std::int64_t rows_;
  std::int64_t columns_;
  detail::Scratch<T> elements_;
};

}  // namespace lacuna::kernels
