#pragma once

#include <algorithm>
#include <cmath>

#include "core/src/dispatch.hpp"
#include "core/src/pool.hpp"
#include "core/src/views.hpp"

// Between a batch of matrices in a tensor and one matrix in f64.
namespace lacuna::kernels {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The matrices of a tensor, in the row-major order of the leading axes `batch`, to which its own broadcast.
class Matrices {
 public:
  Matrices(const TensorView& tensor, std::span<const std::int64_t> batch) {
    Dims extents(batch);
    extents.append(Dims{tensor.shape()[-2], tensor.shape()[-1]});
    all_ = tensor.with_layout(detail::broadcast(tensor.layout(), extents));
  }

  const TensorView& all() const { return all_; }

  // Where a matrix starts, in elements.
  std::int64_t offset(std::int64_t index) const {
    std::int64_t offset = 0;
    for (int axis = all_.rank() - 3; axis >= 0; index /= all_.shape()[axis--]) {
      offset += index % all_.shape()[axis] * all_.strides()[axis];
    }
    return offset;
  }

 private:
  TensorView all_;
};

/// One matrix in the form that factor.hpp takes.
class Dense {
 public:
  Dense(std::int64_t rows, std::int64_t columns) : rows_(rows), columns_(columns), cells_(rows * columns) {}

  std::int64_t rows() const { return rows_; }
  std::int64_t columns() const { return columns_; }
  double* data() const { return cells_.data(); }
  std::span<double> cells() const { return {data(), static_cast<std::size_t>(rows_ * columns_)}; }
  std::span<double> column(std::int64_t index) const { return cells().subspan(index * rows_, rows_); }
  double& operator()(std::int64_t row, std::int64_t column) const { return cells_[column * rows_ + row]; }
  void fill(double value) const { std::fill_n(data(), rows_ * columns_, value); }
  void set_identity() const {
    fill(0);
    for (std::int64_t row = 0; row < std::min(rows_, columns_); ++row) (*this)(row, row) = 1;
  }
  bool is_finite() const {
    return std::all_of(data(), data() + rows_ * columns_, [](double cell) { return std::isfinite(cell); });
  }

  void read(const Matrices& source, std::int64_t index) const {
    visit(source, index, [](double& own, const auto& theirs) { own = theirs; });
  }
  // `target` was made from a TensorRef.
  void write(const Matrices& target, std::int64_t index) const {
    visit(target, index,
          []<class T>(const double& own, const T& theirs) { const_cast<T&>(theirs) = static_cast<T>(own); });
  }

 private:
  template <class Visit> void visit(const Matrices& matrices, std::int64_t index, const Visit& body) const {
    if (cells().empty()) return;
    const TensorView& all = matrices.all();
    const std::int64_t down = all.strides()[all.rank() - 2];
    const std::int64_t across = all.strides().back();
    detail::dispatch_floating(all.dtype(), [&]<class T>() {
      const T* first = all.data<T>() + matrices.offset(index);
      for (std::int64_t column = 0; column < columns_; ++column) {
        for (std::int64_t row = 0; row < rows_; ++row) body((*this)(row, column), first[row * down + column * across]);
      }
    });
  }

  std::int64_t rows_, columns_;
  detail::Scratch<double> cells_;
};

/// A pivot that is at most this fraction of the terms that cancelled to make it is rounding noise. Unlike a bound on
/// the pivot itself, that does not depend on how the rows and columns are scaled.
inline double noise_level(DType dtype, std::int64_t n) {
  const double arithmetic = static_cast<double>(n) * std::numeric_limits<double>::epsilon();
  return std::max(detail::traits_of(dtype).epsilon, arithmetic);
}

inline std::span<const std::int64_t> batch_of(const TensorView& x) {
  return detail::extents(x.shape(), 0, x.rank() - 2);
}

/// The work on one matrix [n, n] and its right sides [n, k], in the units of `parallel_for`.
inline std::int64_t matrix_cost(std::int64_t n, std::int64_t k) { return n * n * (n + k) + 1024; }

/// Whether a matrix of that dtype, which `factor_lu` has turned into `factors`, is singular to working precision.
inline bool is_singular(const Dense& factors, DType dtype) {
  const double noise = noise_level(dtype, factors.rows());
  for (std::int64_t pivot = 0; pivot < factors.rows(); ++pivot) {
    double cancelled = 0;
    for (std::int64_t term = 0; term < pivot; ++term)
      cancelled += std::abs(factors(pivot, term) * factors(term, pivot));
    if (std::abs(factors(pivot, pivot)) <= noise * cancelled) return true;
  }
  return false;
}

}  // namespace lacuna::kernels
