#include "ops/src/decompositions/orthogonal.hpp"

#include "ops/src/decompositions/dense.hpp"
#include "ops/src/linalg/own_eigen.hpp"

// Only after own_eigen.hpp.
#include <Eigen/Eigenvalues>

namespace lacuna::kernels {
namespace {

using Vector = Eigen::Map<Eigen::VectorXd>;
using Matrix = Eigen::Map<Eigen::MatrixXd>;

// A column, from row `first` down.
Vector column_of(const Dense& x, std::int64_t column, std::int64_t first = 0) {
  return {x.column(column).data() + first, x.rows() - first};
}

// A Householder reflection of the rows from `row` down, whose vector is a 1 and then `rest`.
struct Reflection {
  std::int64_t row;
  const double* rest;
  double weight;

  void apply(const Dense& x, std::int64_t first_column) const {
    const Eigen::Map<const Eigen::VectorXd> vector(rest, x.rows() - row - 1);
    for (std::int64_t column = first_column; column < x.columns(); ++column) {
      Vector below = column_of(x, column, row + 1);
      const double share = weight * (x(row, column) + vector.dot(below));
      x(row, column) -= share;
      below -= share * vector;
    }
  }
};

// Sets q to the first columns of the product of the reflections, whose rows ascend.
void multiply_out(const Reflection* reflections, std::int64_t count, const Dense& q) {
  q.set_identity();
  while (count-- > 0) reflections[count].apply(q, reflections[count].row);
}

// One-sided Jacobi: rotates pairs of columns of w, and the same pairs of v, until those of w are orthogonal. Each
// column keeps its own scale, so small singular values keep their digits.
class ColumnRotations {
 public:
  ColumnRotations(const Dense& w, const Dense& v, double noise)
      : w_(w), v_(v), noise_(noise), squares_(w.columns()), terms_(w.columns()) {
    v.set_identity();
    for (std::int64_t column = 0; column < w.columns(); ++column) {
      terms_[column] = column_of(w, column).squaredNorm();
      measure(column);
    }
  }

  // Leaves the columns in descending order of length, and is true if it found them all orthogonal.
  bool sweep() {
    const std::int64_t k = w_.columns();
    bool is_done = true;
    for (std::int64_t first = 0; first < k; ++first) {
      swap(first, std::max_element(&squares_[first], squares_.data() + k) - squares_.data());
      for (std::int64_t second = first + 1; second < k; ++second) is_done = !rotate(first, second) && is_done;
    }
    return is_done;
  }

  double length(std::int64_t column) const { return std::sqrt(squares_[column]); }

 private:
  static constexpr double epsilon = std::numeric_limits<double>::epsilon();

  void measure(std::int64_t column) {
    squares_[column] = column_of(w_, column).squaredNorm();
    // Below the second bound, products of entries underflow.
    if (squares_[column] > std::max(noise_ * noise_ * terms_[column], std::numeric_limits<double>::min() / epsilon))
      return;
    column_of(w_, column).setZero();
    squares_[column] = 0;
  }

  void swap(std::int64_t first, std::int64_t second) {
    if (first == second) return;
    for (const Dense* x : {&w_, &v_}) std::ranges::swap_ranges(x->column(first), x->column(second));
    std::swap(squares_[first], squares_[second]);
    std::swap(terms_[first], terms_[second]);
  }

  bool rotate(std::int64_t first, std::int64_t second) {
    const double overlap = column_of(w_, first).dot(column_of(w_, second));
    if (std::abs(overlap) <= (2 + std::sqrt(w_.rows())) * epsilon * length(first) * length(second)) return false;
    Eigen::JacobiRotation<double> rotation;
    rotation.makeJacobi(squares_[first], overlap, squares_[second]);
    // Its tangent is too small to square. Such a rotation is the first term of its series.
    if (rotation.s() == 0) rotation = {1, overlap / (squares_[second] - squares_[first])};
    for (const Dense* x : {&w_, &v_})
      Matrix(x->data(), x->rows(), x->columns()).applyOnTheRight(first, second, rotation);
    const double moved = rotation.s() * rotation.s() * (terms_[second] - terms_[first]);
    terms_[first] += moved;
    terms_[second] -= moved;
    measure(first);
    measure(second);
    return true;
  }

  const Dense& w_;
  const Dense& v_;
  double noise_;
  detail::Scratch<double> squares_;  // Each column's squared length,
  detail::Scratch<double> terms_;    // and what that would be if nothing had cancelled.
};

}  // namespace

void factor_eigh(const Dense& a, const Dense& values, const Dense& vectors) {
  const std::int64_t n = a.rows();
  const int exponent = normalise(a.cells());
  const Dense room(n - 1, 2);
  Vector weights = column_of(room, 0);
  Vector beside = column_of(room, 1);
  Matrix matrix(a.data(), n, n);
  Eigen::internal::tridiagonalization_inplace(matrix, weights);

  const detail::Scratch<Reflection> reflections(n - 1);
  for (std::int64_t i = 0; i < n; ++i) values(i, 0) = a(i, i);
  for (std::int64_t i = 0; i + 1 < n; ++i) {
    beside[i] = a(i + 1, i);
    reflections[i] = {i + 1, &a(i + 1, i) + 1, weights[i]};
  }
  multiply_out(reflections.data(), n - 1, vectors);

  Vector diagonal = column_of(values, 0);
  Matrix basis(vectors.data(), n, n);
  constexpr int steps_per_value = Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>::m_maxIterations;
  if (Eigen::internal::computeFromTridiagonal_impl(diagonal, beside, steps_per_value, true, basis) != Eigen::Success) {
    detail::fail("the eigenvalues did not converge");
  }
  scale_by_power(values.cells(), exponent);
}

void factor_qr(const Dense& a, double noise, const Dense& q, const Dense& r) {
  const std::int64_t k = r.rows();
  const detail::Scratch<int> exponents(a.columns());
  for (std::int64_t column = 0; column < a.columns(); ++column) exponents[column] = normalise(a.column(column));

  // A column that depends on those before it takes no reflection, and gets one of the rows that are left at the end.
  const detail::Scratch<Reflection> reflections(k);
  const detail::Scratch<std::int64_t> rows(k);
  std::int64_t rank = 0;
  for (std::int64_t column = 0, last_free = k; column < a.columns(); ++column) {
    Vector rest = column_of(a, column, rank);
    const bool depends = rest.norm() <= noise * column_of(a, column).norm();
    if (depends) rest.setZero();
    if (column >= k) continue;
    if (depends) {
      rows[column] = --last_free;
      continue;
    }
    double weight = 0;
    double pivot = 0;
    rest.makeHouseholderInPlace(weight, pivot);
    rest[0] = pivot;
    reflections[rank] = {rank, rest.data() + 1, weight};
    reflections[rank].apply(a, column + 1);
    rows[column] = rank++;
  }

  const Dense basis(a.rows(), k);
  multiply_out(reflections.data(), rank, basis);
  r.fill(0);
  for (std::int64_t row = 0; row < k; ++row) {
    const bool is_lost = rows[row] >= rank;
    const double sign = !is_lost && a(rows[row], row) < 0 ? -1 : 1;
    // Adding 0 turns a -0 into 0.
    column_of(q, row) = sign * column_of(basis, rows[row]).array() + 0.0;
    for (std::int64_t column = is_lost ? k : row; column < a.columns(); ++column) {
      r(row, column) = sign * a(rows[row], column) + 0.0;
    }
  }
  for (std::int64_t column = 0; column < a.columns(); ++column) scale_by_power(r.column(column), exponents[column]);
}

void factor_svd(const Dense& a, double noise, const Dense& u, const Dense& s, const Dense& v) {
  const std::int64_t k = a.columns();
  const Dense q(a.rows(), k);
  const Dense w(k, k);
  factor_qr(a, noise, q, w);

  // It takes about ten.
  constexpr int most_sweeps = 100;
  ColumnRotations rotations(w, v, noise);
  for (int sweeps = 1; !rotations.sweep(); ++sweeps) {
    if (sweeps == most_sweeps) detail::fail("the singular values did not converge");
  }
  for (std::int64_t column = 0; column < k; ++column) s(column, 0) = rotations.length(column);

  // This gives each column length 1, and finds a direction for those that are 0.
  const Dense directions(k, k);
  factor_qr(w, noise, directions, Dense(k, k));
  multiply(q, directions, u);
}

}  // namespace lacuna::kernels
