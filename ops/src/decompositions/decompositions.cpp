// The orthogonal decompositions of a batch, with their signs, and least squares.
#include "ops/src/decompositions/decompositions.hpp"

#include <numeric>

#include "core/src/parallel.hpp"
#include "ops/src/decompositions/dense.hpp"
#include "ops/src/decompositions/orthogonal.hpp"

namespace lacuna::kernels {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();

// What rounding leaves of a column that depends on others: that of the matrix itself, or that of our arithmetic.
double column_noise(DType dtype) { return std::max(2 * detail::traits_of(dtype).epsilon, 8 * epsilon); }

// In the units of `parallel_for`.
std::int64_t decomposition_cost(std::int64_t m, std::int64_t n) { return 32 * m * n * std::min(m, n) + 4096; }

// The sign of the largest entry. Of several that agree to a few digits it takes the first, so that rounding does not
// decide for a vector such as [1, -1].
double leading_sign(std::span<const double> vector) {
  const double bar = largest_magnitude(vector) * (1 - 0x1p-16);
  return *std::ranges::find_if(vector, [&](double entry) { return std::abs(entry) >= bar; }) < 0 ? -1 : 1;
}

void set_sign(std::span<double> vector, double sign) {
  // Adding 0 turns a -0 into 0.
  for (double& entry : vector) entry = sign * entry + 0.0;
}

// Marks the zeros among `count` lengths, which lie `stride` apart, and replaces them with descending tiny numbers.
// These are far from underflow, unless they must be smaller to vanish beside `scale` and to stay below the others.
void lift_zeros(double* lengths, std::int64_t count, std::int64_t stride, double scale, DType dtype, bool* lost) {
  const detail::DTypeTraits& traits = detail::traits_of(dtype);
  double ceiling = scale * traits.epsilon;
  std::int64_t zeros = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    lost[i] = lengths[i * stride] == 0;
    zeros += lost[i] ? 1 : 0;
    if (!lost[i]) ceiling = std::min(ceiling, lengths[i * stride]);
  }
  const double unit =
      std::min(std::max(scale, 1.0) * std::sqrt(traits.least_normal), ceiling / static_cast<double>(zeros + 1));
  for (std::int64_t i = 0; i < count; ++i) {
    if (lost[i]) lengths[i * stride] = static_cast<double>(zeros--) * unit;
  }
}

// The decomposition of one matrix of a batch, as u s v' times 2 to the `exponent`.
class SingularValues {
 public:
  explicit SingularValues(const TensorView& a, std::span<const std::int64_t> batch)
      : is_wide_(a.shape()[-2] < a.shape()[-1]),
        tall_(is_wide_ ? transposed_matrices(a) : a, batch),
        work_(tall_.all().shape()[-2], tall_.all().shape()[-1]),
        long_vectors_(work_.rows(), work_.columns()),
        short_vectors_(work_.columns(), work_.columns()),
        values_(work_.columns(), 1) {}

  // False for a matrix that is not finite.
  bool factor(std::int64_t index) {
    if (offset_ == tall_.offset(index)) return is_finite_;
    offset_ = tall_.offset(index);
    work_.read(tall_, index);
    is_finite_ = work_.is_finite();
    if (!is_finite_) return false;
    exponent_ = normalise(work_.cells());
    count_lines();
    factor_svd(work_, column_noise(tall_.all().dtype()), long_vectors_, values_, short_vectors_);
    return true;
  }

  const Dense& u() const { return is_wide_ ? short_vectors_ : long_vectors_; }
  const Dense& s() const { return values_; }
  const Dense& v() const { return is_wide_ ? long_vectors_ : short_vectors_; }
  int exponent() const { return exponent_; }

  // NumPy's bound on the singular values that least squares takes for 0.
  double cutoff() const { return epsilon * static_cast<double>(std::max(lines_, work_.columns())) * values_(0, 0); }

 private:
  // Rows of zeros add no rounding error. With them, padding a problem could change its rank.
  void count_lines() {
    lines_ = 0;
    for (std::int64_t row = 0; row < work_.rows(); ++row) {
      std::int64_t column = 0;
      while (column < work_.columns() && work_(row, column) == 0) ++column;
      if (column < work_.columns()) ++lines_;
    }
  }

  bool is_wide_;
  Matrices tall_;
  Dense work_, long_vectors_, short_vectors_, values_;
  std::optional<std::int64_t> offset_;
  bool is_finite_ = false;
  int exponent_ = 0;
  std::int64_t lines_ = 0;
};

// Overwrites b. Each of its columns is solved at its own scale, and by itself if it is not finite.
void solve_least_squares(const SingularValues& factors, bool transposed, const Dense& b, const Dense& x) {
  const detail::Scratch<std::optional<int>> exponents(b.columns());
  for (std::int64_t column = 0; column < b.columns(); ++column) {
    const bool is_finite = std::ranges::all_of(b.column(column), [](double entry) { return std::isfinite(entry); });
    std::construct_at(&exponents[column], is_finite ? std::optional(normalise(b.column(column))) : std::nullopt);
  }
  const Dense shares(factors.s().rows(), b.columns());
  multiply(transposed ? factors.v() : factors.u(), b, shares, true);
  for (std::int64_t row = 0; row < shares.rows(); ++row) {
    const double value = factors.s()(row, 0);
    for (std::int64_t column = 0; column < b.columns(); ++column) {
      shares(row, column) = value > factors.cutoff() ? shares(row, column) / value : 0;
    }
  }
  multiply(transposed ? factors.u() : factors.v(), shares, x);
  for (std::int64_t column = 0; column < b.columns(); ++column) {
    if (const std::optional<int> exponent = exponents[column]) {
      scale_by_power(x.column(column), *exponent - factors.exponent());
    } else {
      std::ranges::fill(x.column(column), not_a_number);
    }
  }
}

}  // namespace

void eigh(const TensorView& a, const TensorRef& values, const TensorRef& vectors) {
  if (a.size() == 0) return;
  const std::int64_t n = a.shape()[-1];
  const Matrices matrices(a, batch_of(a));
  const Matrices all_values(values(ellipsis, new_axis), batch_of(a));
  const Matrices all_vectors(vectors, batch_of(a));
  detail::parallel_for(count_of(a), decomposition_cost(n, n), [&](std::int64_t begin, std::int64_t end) {
    const Dense matrix(n, n), w(n, 1), v(n, n);
    for (std::int64_t index = begin; index < end; ++index) {
      matrix.read(matrices, index);
      if (matrix.is_finite()) {
        for (std::int64_t column = 0; column < n; ++column) {
          for (std::int64_t row = 0; row < column; ++row) {
            matrix(row, column) = matrix(column, row) = std::midpoint(matrix(row, column), matrix(column, row));
          }
        }
        factor_eigh(matrix, w, v);
        for (std::int64_t column = 0; column < n; ++column) set_sign(v.column(column), leading_sign(v.column(column)));
      } else {
        for (const Dense* result : {&w, &v}) result->fill(not_a_number);
      }
      w.write(all_values, index);
      v.write(all_vectors, index);
    }
  });
}

void svd(const TensorView& a, const TensorRef& u, const TensorRef& s, const TensorRef& v, const TensorRef& lost) {
  if (a.size() == 0) return;
  const std::int64_t k = s.shape()[-1];
  const Matrices all_u(u, batch_of(a));
  const Matrices all_s(s(ellipsis, new_axis), batch_of(a));
  const Matrices all_v(v, batch_of(a));
  const std::int64_t cost = decomposition_cost(a.shape()[-2], a.shape()[-1]);
  detail::parallel_for(count_of(a), cost, [&](std::int64_t begin, std::int64_t end) {
    SingularValues factors(a, batch_of(a));
    const Dense values(k, 1);
    for (std::int64_t index = begin; index < end; ++index) {
      if (factors.factor(index)) {
        for (std::int64_t column = 0; column < k; ++column) {
          const double sign = leading_sign(factors.v().column(column));
          for (const Dense* vectors : {&factors.u(), &factors.v()}) set_sign(vectors->column(column), sign);
          values(column, 0) = std::ldexp(factors.s()(column, 0), factors.exponent());
        }
      } else {
        for (const Dense* result : {&factors.u(), &values, &factors.v()}) result->fill(not_a_number);
      }
      lift_zeros(values.data(), k, 1, values(0, 0), a.dtype(), lost.data<bool>() + index * k);
      factors.u().write(all_u, index);
      values.write(all_s, index);
      factors.v().write(all_v, index);
    }
  });
}

void qr(const TensorView& a, const TensorRef& q, const TensorRef& r, const TensorRef& lost) {
  if (a.size() == 0) return;
  const std::int64_t m = a.shape()[-2];
  const std::int64_t n = a.shape()[-1];
  const std::int64_t k = std::min(m, n);
  const Matrices matrices(a, batch_of(a));
  const Matrices all_q(q, batch_of(a));
  const Matrices all_r(r, batch_of(a));
  detail::parallel_for(count_of(a), decomposition_cost(m, n), [&](std::int64_t begin, std::int64_t end) {
    const Dense matrix(m, n), basis(m, k), triangle(k, n);
    for (std::int64_t index = begin; index < end; ++index) {
      matrix.read(matrices, index);
      if (matrix.is_finite()) {
        factor_qr(matrix, column_noise(a.dtype()), basis, triangle);
      } else {
        for (const Dense* result : {&basis, &triangle}) result->fill(not_a_number);
      }
      lift_zeros(triangle.data(), k, k + 1, largest_magnitude(triangle.cells()), a.dtype(),
                 lost.data<bool>() + index * k);
      basis.write(all_q, index);
      triangle.write(all_r, index);
    }
  });
}

void lstsq(const TensorView& a, const TensorView& b, bool transposed, const TensorRef& out) {
  if (out.size() == 0) return;
  const Matrices right_sides(b, batch_of(out));
  const Matrices solutions(out, batch_of(out));
  const std::int64_t cost =
      decomposition_cost(a.shape()[-2], a.shape()[-1]) + b.shape()[-2] * out.shape()[-2] * b.shape()[-1];
  detail::parallel_for(count_of(out), cost, [&](std::int64_t begin, std::int64_t end) {
    SingularValues factors(a, batch_of(out));
    const Dense targets(b.shape()[-2], b.shape()[-1]), x(out.shape()[-2], out.shape()[-1]);
    for (std::int64_t index = begin; index < end; ++index) {
      if (targets.rows() == 0) {
        x.fill(0);
      } else if (factors.factor(index)) {
        targets.read(right_sides, index);
        solve_least_squares(factors, transposed, targets, x);
      } else {
        x.fill(not_a_number);
      }
      x.write(solutions, index);
    }
  });
}

}  // namespace lacuna::kernels
