#include "ops/src/linalg/linalg.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "ops/src/linalg/factor.hpp"
#include "ops/src/linalg/matrices.hpp"

namespace lacuna::kernels {
namespace {

using detail::fail;

[[noreturn]] void fail_on(const Matrices& matrices, std::int64_t index, std::string_view fault) {
  if (matrices.all().rank() == 2) fail("the matrix is {}", fault);
  fail("matrix {} of the batch is {}", index, fault);
}

// A factorisation has `factor`, which is false for a matrix that is not finite, and `solve`.
class Lu {
 public:
  explicit Lu(std::int64_t n) : n_(n), factors_(n, n), swaps_(n) {}

  bool factor(const Matrices& a, std::int64_t index) {
    factors_.read(a, index);
    if (!factors_.is_finite()) return false;
    factor_lu(factors_.data(), n_, swaps_.data());
    if (is_singular(factors_, a.all().dtype())) fail_on(a, index, "singular");
    return true;
  }

  void solve(const Dense& b, std::int64_t k) const {
    for (std::int64_t column = 0; column < k; ++column) {
      for (std::int64_t row = 0; row < n_; ++row) std::swap(b(row, column), b(swaps_[row], column));
    }
    solve_unit_lower(factors_.data(), n_, b.data(), k);
    solve_upper(factors_.data(), n_, b.data(), k);
  }

  double log_determinant() const {
    double sum = 0;
    for (std::int64_t pivot = 0; pivot < n_; ++pivot) sum += std::log(std::abs(factors_(pivot, pivot)));
    return sum;
  }

 private:
  std::int64_t n_;
  Dense factors_;
  detail::Scratch<int> swaps_;
};

class UpperTriangle {
 public:
  UpperTriangle(std::int64_t n, bool unit_diagonal) : n_(n), unit_diagonal_(unit_diagonal), triangle_(n, n) {}

  bool factor(const Matrices& a, std::int64_t index) {
    triangle_.read(a, index);
    for (std::int64_t column = 0; column < n_; ++column) {
      if (unit_diagonal_) triangle_(column, column) = 1;
      if (triangle_(column, column) == 0) fail_on(a, index, "singular: its diagonal holds a zero");
      std::fill_n(&triangle_(column, column) + 1, n_ - column - 1, 0.0);
    }
    return triangle_.is_finite();
  }

  void solve(const Dense& b, std::int64_t k) const { solve_upper(triangle_.data(), n_, b.data(), k); }

 private:
  std::int64_t n_;
  bool unit_diagonal_;
  Dense triangle_;
};

template <class Factorisation, class... Settings>
void solve_each(const TensorView& a, const TensorView& b, const TensorRef& out, const Settings&... settings) {
  if (out.size() == 0) return;
  const std::int64_t n = out.shape()[-2];
  const std::int64_t k = out.shape()[-1];
  const Matrices matrices(a, batch_of(out));
  const Matrices right_sides(b, batch_of(out));
  const Matrices solutions(out, batch_of(out));
  detail::parallel_for(out.size() / (n * k), matrix_cost(n, k), [&](std::int64_t begin, std::int64_t end) {
    Factorisation factors(n, settings...);
    const Dense x(n, k);
    bool finite = false;
    for (std::int64_t index = begin; index < end; ++index) {
      const bool repeats = index > begin && matrices.offset(index) == matrices.offset(index - 1);
      if (!repeats) finite = factors.factor(matrices, index);
      x.read(right_sides, index);
      finite ? factors.solve(x, k) : x.fill(not_a_number);
      x.write(solutions, index);
    }
  });
}

// Overwrites a finite matrix with its lower factor, and is false if it has none.
bool factor_symmetric_part(const Dense& matrix, std::int64_t n, double noise) {
  for (std::int64_t column = 0; column < n; ++column) {
    for (std::int64_t row = column + 1; row < n; ++row) {
      matrix(row, column) = std::midpoint(matrix(row, column), std::exchange(matrix(column, row), 0.0));
    }
  }
  if (!factor_cholesky(matrix.data(), n)) return false;
  for (std::int64_t pivot = 0; pivot < n; ++pivot) {
    double cancelled = 0;
    for (std::int64_t term = 0; term < pivot; ++term) cancelled += matrix(pivot, term) * matrix(pivot, term);
    if (matrix(pivot, pivot) * matrix(pivot, pivot) <= noise * cancelled) return false;
  }
  return true;
}

}  // namespace

void solve(const TensorView& a, const TensorView& b, const TensorRef& out) { solve_each<Lu>(a, b, out); }

void solve_triangular(const TensorView& a, const TensorView& b, bool upper, bool unit_diagonal, const TensorRef& out) {
  // With its equations and its unknowns in reverse order, a lower triangle is an upper one.
  const Slice order{.step = upper ? 1 : -1};
  solve_each<UpperTriangle>(a(ellipsis, order, order), b(ellipsis, order, Slice{}), out(ellipsis, order, Slice{}),
                            unit_diagonal);
}

void invert(const TensorView& a, const TensorRef& out) {
  if (out.size() == 0) return;
  const std::int64_t n = out.shape()[-1];
  const Dense identity(n, n);
  identity.set_identity();
  solve(a, TensorView(identity.data(), {n, n}), out);
}

void cholesky(const TensorView& a, const TensorRef& out) {
  if (out.size() == 0) return;
  const std::int64_t n = out.shape()[-1];
  const Matrices matrices(a, batch_of(a));
  const Matrices factors(out, batch_of(a));
  detail::parallel_for(out.size() / (n * n), matrix_cost(n, 0), [&](std::int64_t begin, std::int64_t end) {
    const Dense matrix(n, n);
    for (std::int64_t index = begin; index < end; ++index) {
      matrix.read(matrices, index);
      if (!matrix.is_finite()) {
        matrix.fill(not_a_number);
      } else if (!factor_symmetric_part(matrix, n, noise_level(a.dtype(), n))) {
        fail_on(matrices, index, "not positive definite");
      }
      matrix.write(factors, index);
    }
  });
}

void log_determinant(const TensorView& a, const TensorRef& out) {
  const std::int64_t n = a.shape()[-1];
  const Matrices matrices(a, batch_of(a));
  const Matrices results(out(ellipsis, new_axis, new_axis), batch_of(a));
  detail::parallel_for(out.size(), matrix_cost(n, 0), [&](std::int64_t begin, std::int64_t end) {
    Lu factors(n);
    const Dense result(1, 1);
    for (std::int64_t index = begin; index < end; ++index) {
      result.fill(n == 0 || factors.factor(matrices, index) ? factors.log_determinant() : not_a_number);
      result.write(results, index);
    }
  });
}

}  // namespace lacuna::kernels
