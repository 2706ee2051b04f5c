// The matrix exponential: a Taylor series for a small fraction of the matrix, squared back up.
#include <array>

#include "core/src/parallel.hpp"
#include "ops/src/decompositions/decompositions.hpp"
#include "ops/src/decompositions/dense.hpp"

namespace lacuna::kernels {
namespace {

// For a 1-norm below 1/2, the first term that is left out is under 1e-19 of the first one.
constexpr int degree = 16;
// The series is a polynomial in x to this power, whose coefficients are made of the lower powers.
constexpr int stride = 4;

constexpr auto coefficients = [] {
  std::array<double, degree + 1> inverse_factorials{1};
  for (int i = 1; i <= degree; ++i) inverse_factorials[i] = inverse_factorials[i - 1] / i;
  return inverse_factorials;
}();

class Exponential {
 public:
  explicit Exponential(std::int64_t n)
      : n_(n), powers_{Dense(n, n), Dense(n, n), Dense(n, n), Dense(n, n)}, product_(n, n), ones_(n) {}

  // Overwrites a finite matrix.
  void find(const Dense& a) const {
    std::ranges::copy(a.cells(), powers_[0].data());
    const int halvings = shrink(powers_[0]);
    sum_series(a);
    std::fill_n(ones_.data(), n_, 1.0);
    for (int i = 0; i < halvings; ++i) square(a);
    for (std::int64_t i = 0; i < n_; ++i) a(i, i) += ones_[i];
  }

 private:
  // Halves x until its 1-norm is below 1/2, and gives the number of times.
  int shrink(const Dense& x) const {
    // Each term is scaled down, so that the sums cannot overflow.
    constexpr int headroom = 64;
    double norm = 0;
    for (std::int64_t column = 0; column < n_; ++column) {
      double sum = 0;
      for (const double entry : x.column(column)) sum += std::abs(entry) * std::ldexp(1.0, -headroom);
      norm = std::max(norm, sum);
    }
    const int halvings = norm == 0 ? 0 : std::max(std::ilogb(norm) + headroom + 2, 0);
    scale_by_power(x.cells(), -halvings);
    return halvings;
  }

  // All of the series but the identity.
  void sum_series(const Dense& sum) const {
    for (int i = 1; i < stride; ++i) multiply(powers_[i - 1], powers_[0], powers_[i]);
    product_.fill(0);
    for (int done = degree - stride; done >= 0; done -= stride) {
      for (std::int64_t cell = 0; cell < n_ * n_; ++cell) {
        double total = product_.data()[cell];
        for (int i = stride; i-- > 0;) total += coefficients[done + i + 1] * powers_[i].data()[cell];
        sum.data()[cell] = total;
      }
      if (done > 0) multiply(sum, powers_.back(), product_);
    }
  }

  // The matrix is `rest` plus the diagonal `ones_`. While an entry is near 1, keeping the 1 apart saves the digits of a
  // slow rate beside a fast one. Once it has decayed the 1 joins it, which saves those of a result near 0.
  void square(const Dense& rest) const {
    for (std::int64_t i = 0; i < n_; ++i) {
      if (rest(i, i) < -0.5) rest(i, i) += std::exchange(ones_[i], 0.0);
    }
    multiply(rest, rest, product_);
    for (std::int64_t column = 0; column < n_; ++column) {
      for (std::int64_t row = 0; row < n_; ++row) {
        rest(row, column) = product_(row, column) + (ones_[row] + ones_[column]) * rest(row, column);
      }
    }
  }

  std::int64_t n_;
  std::array<Dense, stride> powers_;
  Dense product_;
  detail::Scratch<double> ones_;
};

}  // namespace

void expm(const TensorView& a, const TensorRef& out) {
  if (out.size() == 0) return;
  const std::int64_t n = a.shape()[-1];
  const Matrices matrices(a, batch_of(a));
  const Matrices results(out, batch_of(a));
  detail::parallel_for(count_of(a), 8 * matrix_cost(n, 0), [&](std::int64_t begin, std::int64_t end) {
    const Exponential exponential(n);
    const Dense matrix(n, n);
    for (std::int64_t index = begin; index < end; ++index) {
      matrix.read(matrices, index);
      matrix.is_finite() ? exponential.find(matrix) : matrix.fill(not_a_number);
      matrix.write(results, index);
    }
  });
}

}  // namespace lacuna::kernels
