#include "lacuna/autodiff/linalg.hpp"

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/products.hpp"
#include "tests/autodiff/ops/literals.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

double largest_gap(const Var& a, const Var& b) { return max(abs(a - b)).item(); }

Var identity(std::int64_t n, DType dtype) { return tril(triu(ones({n, n}, dtype))); }

// The larger order is past the one at which Eigen works in blocks.
template <class Check> void for_each_order_and_dtype(const Check& check) {
  for (const std::int64_t n : {1, 5, 70}) {
    CAPTURE(n);
    check(n, DType::f32, 2e-4);
    check(n, DType::f64, 1e-12);
  }
}

// Well conditioned, but in need of pivoting.
Var matrices(std::int64_t n, DType dtype) {
  return random_tensor({2, 1, n, n}, dtype, 1) + n * flip(identity(n, dtype), 0);
}

TEST_CASE("solve and inverse undo matmul, and leading axes broadcast") {
  for_each_order_and_dtype([](std::int64_t n, DType dtype, double tolerance) {
    const Var a = matrices(n, dtype);
    const Var b = random_tensor({3, n, 2}, dtype, 2);
    const Var x = solve(a, b);
    CHECK(x.shape() == Shape{2, 3, n, 2});
    CHECK(largest_gap(matmul(a, x), b) < tolerance);
    CHECK(largest_gap(matmul(a, inverse(a)), identity(n, dtype)) < tolerance);
  });
  CHECK(listed(solve(reals({0, 2, 4, 0}, {2, 2}), reals({6, 8}))) == List{2, 3});
}

TEST_CASE("solve_triangular reads its own triangle alone") {
  const Var b = reals({2, 9});
  CHECK(listed(solve_triangular(reals({2, nan, 1, 4}, {2, 2}), b, Triangle::lower)) == List{1, 2});
  CHECK(listed(solve_triangular(reals({2, 2, nan, 3}, {2, 2}), b, Triangle::upper)) == List{-2, 3});
  CHECK(listed(solve_triangular(reals({0, nan, 3, nan}, {2, 2}), b, Triangle::lower, {.unit_diagonal = true})) ==
        List{2, 3});
}

TEST_CASE("cholesky finds the factor, and log_determinant the product of its diagonal") {
  for_each_order_and_dtype([](std::int64_t n, DType dtype, double tolerance) {
    const Var factor = tril(random_tensor({2, n, n}, dtype, 3), -1) + 8 * identity(n, dtype);
    const Var a = matmul(factor, transpose(factor));
    CHECK(largest_gap(cholesky(a), factor) < tolerance);
    CHECK(largest_gap(log_determinant(a), full({2}, 2 * n * std::log(8), dtype)) < tolerance);
  });
  CHECK(listed(cholesky(reals({4, 3, 1, 10}, {2, 2}))) == List{2, 0, 1, 3});
  CHECK(log_determinant(reals({0, 2, 3, 0}, {2, 2})).item() == doctest::Approx(std::log(6)));
}

TEST_CASE("a singular matrix is an error, even if rounding leaves it a pivot") {
  const Var dependent = reals({1, 2, 3, 4, 5, 6, 7, 8, 9}, {3, 3}) / 10;
  CHECK_FAILS("the matrix is singular", inverse(dependent));
  CHECK_FAILS("the matrix is singular", solve(cast(dependent, DType::f32), ones({3})));
  CHECK_FAILS("matrix 1 of the batch is singular", log_determinant(reals({1, 0}, {2, 1, 1})));
  CHECK_FAILS("its diagonal holds a zero", solve_triangular(zeros({2, 2}), ones({2}), Triangle::upper));
  CHECK_FAILS("not positive definite", cholesky(reals({1, 2, 2, 1}, {2, 2})));
  CHECK_FAILS("not positive definite", cholesky(matmul(dependent, transpose(dependent))));
}

TEST_CASE("a badly scaled matrix is not singular") {
  const Var a = reals({0x1p-600, 0, 0, 0x1p500}, {2, 2});
  CHECK(listed(inverse(a)) == List{0x1p600, 0, 0, 0x1p-500});
  CHECK(listed(cholesky(a)) == List{0x1p-300, 0, 0, 0x1p250});
}

TEST_CASE("a matrix that is not finite gives NaN, and leaves the rest of its batch alone") {
  const Var a = reals({nan, 1, inf}, {3, 1, 1});
  CHECK(listed(mask_nan(inverse(a))) == List{gap, 1, gap});
  CHECK(listed(mask_nan(cholesky(a))) == List{gap, 1, gap});
  CHECK(listed(mask_nan(log_determinant(a))) == List{gap, 0, gap});
}

TEST_CASE("a matrix of order 0 has determinant 1") {
  CHECK(listed(log_determinant(zeros({2, 0, 0}))) == List{0, 0});
  CHECK(inverse(zeros({0, 0})).shape() == Shape{0, 0});
}

TEST_CASE("a batch gives the same bits on any number of threads") {
  const Var b = random_tensor({5, 40, 3}, DType::f64, 4);
  const auto on = [&](int threads) {
    return with_threads(threads, [&] { return solve(matrices(40, DType::f64), b); });
  };
  CHECK(same_bits(on(1).value(), on(3).value()));
}

TEST_CASE("linear algebra names what is wrong with its arguments") {
  CHECK_FAILS("needs square matrices, not the shape [2, 3]", inverse(ones({2, 3})));
  CHECK_FAILS("one row for each row", solve(ones({2, 2}), ones({3})));
  CHECK_FAILS("do not broadcast", solve(ones({2, 1, 1}), ones({3, 1, 1})));
  CHECK_FAILS("use cast", cholesky(counting({2, 2})));
}

}  // namespace
}  // namespace lacuna::test
