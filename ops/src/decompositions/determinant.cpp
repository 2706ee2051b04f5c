// The determinant and its derivatives.
#include <numbers>
#include <numeric>

#include "core/src/parallel.hpp"
#include "ops/src/decompositions/decompositions.hpp"
#include "ops/src/decompositions/dense.hpp"
#include "ops/src/linalg/factor.hpp"

namespace lacuna::kernels {
namespace {

// A product that neither overflows nor underflows on the way.
struct Product {
  double fraction = 1;
  int exponent = 0;

  Product times(double factor) const {
    Product other;
    other.fraction = std::frexp(factor, &other.exponent);
    return times(other);
  }
  Product times(const Product& other) const {
    Product result;
    result.fraction = std::frexp(fraction * other.fraction, &result.exponent);
    result.exponent += exponent + other.exponent;
    return result;
  }
  double value() const { return std::ldexp(fraction, exponent); }
};

// Calls `take(index, determinant, is singular)` for each matrix.
template <class Take> void for_each_determinant(const TensorView& a, const Take& take) {
  const std::int64_t n = a.shape()[-1];
  const Matrices matrices(a, batch_of(a));
  detail::parallel_for(count_of(a), matrix_cost(n, 0), [&](std::int64_t begin, std::int64_t end) {
    const Dense factors(n, n);
    const detail::Scratch<int> swaps(n);
    for (std::int64_t index = begin; index < end; ++index) {
      factors.read(matrices, index);
      if (!factors.is_finite()) {
        take(index, Product{not_a_number}, false);
        continue;
      }
      if (n > 0) factor_lu(factors.data(), n, swaps.data());
      Product product;
      for (std::int64_t i = 0; i < n; ++i) product = product.times(swaps[i] == i ? factors(i, i) : -factors(i, i));
      take(index, product, is_singular(factors, a.dtype()));
    }
  });
}

void store(double value, const TensorRef& out, std::int64_t index) {
  // Adding 0 turns a -0 into 0.
  detail::dispatch_floating(out.dtype(), [&]<class T>() { out.data<T>()[index] = static_cast<T>(value + 0.0); });
}

double sign_of_order(const Dims& order) {
  double sign = 1;
  for (int i = 0; i < order.size(); ++i) {
    for (int j = 0; j < i; ++j) sign = order[j] > order[i] ? -sign : sign;
  }
  return sign;
}

// Complete pivoting writes a matrix of any rank, with its rows and columns reordered, as l d u: d is diagonal, and the
// triangles l and u have ones on their diagonals and no larger entry. Those leave a determinant as it is, so the
// derivatives are found at d, where they are sums of products and nothing is divided by a pivot.
class Cofactors {
 public:
  Cofactors(std::int64_t n, std::int64_t order)
      : n_(n),
        order_(order),
        factors_(n, n),
        directions_(n, n * order),
        sums_(n, n),
        rows_(n),
        columns_(n),
        tails_(n + 1) {}

  // Overwrites a.
  void find(const Dense& a, std::span<const Matrices> directions, std::int64_t index) {
    if (!a.is_finite()) return a.fill(not_a_number);
    std::ranges::copy(a.cells(), factors_.data());
    const double sign = eliminate();
    for (std::int64_t i = 0; i < order_; ++i) {
      a.read(directions[i], index);
      carry_in(a, i * n_);
    }
    tails_[n_] = {};
    for (std::int64_t i = n_; i-- > 0;) tails_[i] = tails_[i + 1].times(factors_(i, i));
    sums_.fill(0);
    Dims chosen;
    add_minors(chosen, 0, {sign});
    carry_out(a);
  }

 private:
  // Gives the sign of the reordering.
  double eliminate() {
    std::iota(rows_.data(), rows_.data() + n_, 0);
    std::iota(columns_.data(), columns_.data() + n_, 0);
    double sign = 1;
    for (std::int64_t step = 0; step < n_; ++step) {
      sign *= move_up_largest(step);
      const double pivot = factors_(step, step);
      if (pivot == 0) break;
      for (std::int64_t row = step + 1; row < n_; ++row) factors_(row, step) /= pivot;
      for (std::int64_t column = step + 1; column < n_; ++column) {
        const double above = factors_(step, column);
        for (std::int64_t row = step + 1; row < n_; ++row) factors_(row, column) -= factors_(row, step) * above;
        factors_(step, column) = above / pivot;
      }
    }
    return sign;
  }

  double move_up_largest(std::int64_t step) {
    std::int64_t row = step;
    std::int64_t column = step;
    double largest = 0;
    for (std::int64_t j = step; j < n_; ++j) {
      for (std::int64_t i = step; i < n_; ++i) {
        if (std::abs(factors_(i, j)) > largest)
          std::tie(row, column, largest) = std::tuple(i, j, std::abs(factors_(i, j)));
      }
    }
    for (std::int64_t j = 0; j < n_; ++j) std::swap(factors_(step, j), factors_(row, j));
    for (std::int64_t i = 0; i < n_; ++i) std::swap(factors_(i, step), factors_(i, column));
    std::swap(rows_[step], rows_[row]);
    std::swap(columns_[step], columns_[column]);
    return (row == step) == (column == step) ? 1 : -1;
  }

  // A direction e at the matrix is inverse(l) e inverse(u) at d. It goes into `directions_` from column `first` on.
  void carry_in(const Dense& e, std::int64_t first) const {
    for (std::int64_t j = 0; j < n_; ++j) {
      const std::span<double> column = directions_.column(first + j);
      for (std::int64_t i = 0; i < n_; ++i) column[i] = e(rows_[i], columns_[j]);
      for (std::int64_t step = 0; step < n_; ++step) {
        for (std::int64_t i = step + 1; i < n_; ++i) column[i] -= factors_(i, step) * column[step];
      }
      for (std::int64_t step = 0; step < j; ++step)
        subtract(factors_(step, j), directions_.column(first + step), column);
    }
  }

  // The transpose of `carry_in`.
  void carry_out(const Dense& out) const {
    for (std::int64_t j = n_; j-- > 0;) {
      const std::span<double> column = sums_.column(j);
      for (std::int64_t step = n_; step-- > 0;) {
        for (std::int64_t i = step + 1; i < n_; ++i) column[step] -= factors_(i, step) * column[i];
      }
      for (std::int64_t step = j + 1; step < n_; ++step) subtract(factors_(j, step), sums_.column(step), column);
      for (std::int64_t i = 0; i < n_; ++i) out(rows_[i], columns_[j]) = column[i];
    }
  }

  static void subtract(double times, std::span<const double> from, std::span<double> target) {
    for (std::size_t i = 0; i < target.size(); ++i) target[i] -= times * from[i];
  }

  // A derivative of order p takes p of the diagonal positions, in every way, times the pivots of all the other
  // positions.
  void add_minors(Dims& chosen, std::int64_t next, Product others) const {
    if (chosen.size() > order_) return add_minor(chosen, others.times(tails_[next]));
    for (std::int64_t place = next; place + order_ - chosen.size() < n_; ++place) {
      chosen.push_back(place);
      add_minors(chosen, place + 1, others);
      chosen.pop_back();
      others = others.times(factors_(place, place));
    }
  }

  // Each direction takes one of these rows and one of these columns, and the result has the pair that is left.
  void add_minor(const Dims& positions, const Product& weight) const {
    if (weight.fraction == 0) return;
    Dims rows = positions;
    Dims columns = positions;
    do {
      do {
        Product term = weight;
        for (int i = 0; i < order_; ++i) term = term.times(directions_(rows[i], i * n_ + columns[i]));
        sums_(rows.back(), columns.back()) += sign_of_order(rows) * sign_of_order(columns) * term.value();
      } while (std::next_permutation(columns.begin(), columns.end()));
    } while (std::next_permutation(rows.begin(), rows.end()));
  }

  std::int64_t n_, order_;
  Dense factors_, directions_, sums_;
  detail::Scratch<std::int64_t> rows_, columns_;
  detail::Scratch<Product> tails_;  // The product of the pivots from each place on.
};

}  // namespace

void det(const TensorView& a, const TensorRef& out) {
  for_each_determinant(a,
                       [&](std::int64_t index, const Product& product, bool) { store(product.value(), out, index); });
}

void slogdet(const TensorView& a, const TensorRef& sign, const TensorRef& log_abs, const TensorRef& singular) {
  for_each_determinant(a, [&](std::int64_t index, const Product& product, bool is_singular) {
    const double size = std::abs(product.fraction);
    store(size == 0 ? 0 : product.fraction / size, sign, index);
    // Near 1, the logarithms of the two parts would cancel.
    const double whole = std::abs(product.value());
    store(std::isnormal(whole) ? std::log(whole) : std::log(size) + product.exponent * std::numbers::ln2, log_abs,
          index);
    singular.data<bool>()[index] = is_singular;
  });
}

void cofactors(const TensorView& a, std::span<const TensorView* const> directions, const TensorRef& out) {
  if (out.size() == 0) return;
  const std::int64_t n = out.shape()[-1];
  const Matrices matrices(a, batch_of(out));
  const Matrices results(out, batch_of(out));
  detail::SmallVector<Matrices, 3> along;
  for (const TensorView* direction : directions) along.emplace_back(*direction, batch_of(out));
  detail::parallel_for(count_of(out), 8 * matrix_cost(n, n * along.size()), [&](std::int64_t begin, std::int64_t end) {
    Cofactors finder(n, along.size());
    const Dense matrix(n, n);
    for (std::int64_t index = begin; index < end; ++index) {
      matrix.read(matrices, index);
      finder.find(matrix, along, index);
      matrix.write(results, index);
    }
  });
}

}  // namespace lacuna::kernels
