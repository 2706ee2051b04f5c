#include "ops/src/linalg/linalg.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/src/dispatch.hpp"
#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "core/src/views.hpp"
#include "ops/src/linalg/factor.hpp"

namespace lacuna::kernels {
namespace {

using detail::fail;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// The matrices of a tensor, in the row-major order of the leading axes `batch`, to which its own broadcast.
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

// One matrix in the form that factor.hpp takes.
class Dense {
 public:
  Dense(std::int64_t rows, std::int64_t columns) : rows_(rows), columns_(columns), cells_(rows * columns) {}

  double* data() const { return cells_.data(); }
  double& operator()(std::int64_t row, std::int64_t column) const { return cells_[column * rows_ + row]; }
  void fill(double value) const { std::fill_n(data(), rows_ * columns_, value); }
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

// A pivot that is at most this fraction of the terms that cancelled to make it is rounding noise. Unlike a bound on
// the pivot itself, that does not depend on how the rows and columns are scaled.
double noise_level(DType dtype, std::int64_t n) {
  const double arithmetic = static_cast<double>(n) * std::numeric_limits<double>::epsilon();
  return std::max(detail::traits_of(dtype).epsilon, arithmetic);
}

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
    const double noise = noise_level(a.all().dtype(), n_);
    for (std::int64_t pivot = 0; pivot < n_; ++pivot) {
      double cancelled = 0;
      for (std::int64_t term = 0; term < pivot; ++term) {
        cancelled += std::abs(factors_(pivot, term) * factors_(term, pivot));
      }
      if (std::abs(factors_(pivot, pivot)) <= noise * cancelled) fail_on(a, index, "singular");
    }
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

std::span<const std::int64_t> batch_of(const TensorView& x) { return detail::extents(x.shape(), 0, x.rank() - 2); }

// The work on one matrix [n, n] and its right sides [n, k], in the units of `parallel_for`.
std::int64_t matrix_cost(std::int64_t n, std::int64_t k) { return n * n * (n + k) + 1024; }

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
  identity.fill(0);
  for (std::int64_t row = 0; row < n; ++row) identity(row, row) = 1;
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
