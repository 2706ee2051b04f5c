#include "lacuna/autodiff/indexing.hpp"
#include "tests/autodiff/ops/decompositions/samples.hpp"

namespace lacuna::test {
namespace {

TEST_CASE("lstsq gives the shortest of the best fits") {
  check_close(lstsq(ones({3, 2}, DType::f64), reals({1, 2, 6})), reals({1.5, 1.5}));
  check_close(lstsq(reals({3, 4}, {1, 2}), reals({25})), reals({3, 4}));
  CHECK(listed(lstsq(zeros({2, 2}), ones({2}))) == List{0, 0});
  // In f32, rounding makes the rank full.
  check_close(lstsq(of_rank(2, 9, 4, DType::f32), drawn({9}, 1, DType::f32)), lstsq(of_rank(2, 9, 4), drawn({9}, 1)),
              1e-5);
}

TEST_CASE("the units of a column do not make lstsq drop it") {
  const Var t = linspace(0, 1000, 5000);
  const Var fitted = lstsq(stack({ones_like(t), t, t * t, t * t * t}, -1), 2 + 1e-9 * t * t * t);
  check_close(fitted * Tensor::from<float>({1, 1e3, 1e6, 1e9}, {4}), reals({2, 0, 0, 1}), 1e-5);
}

TEST_CASE("lstsq fits each column to its own valid rows, whatever the others hold") {
  const Var a = track(reals({1, 0, nan, inf, 1, 2, 1, 3, 1, 4}, {5, 2}));
  const Var b = track(reals({1, nan, nan, nan, nan, nan, 4, 1, nan, nan, 5, nan, 9, 6, nan}, {5, 3}));
  const Var x = lstsq(a, mask_nan(b));
  const Var first = indices({0, 2, 4});
  const Var alone = stack(
      {lstsq(take(a, first), take(b, first)(ellipsis, 0)), lstsq(a(Slice{2}), b(Slice{2}, 1)), zeros({2}, DType::f64)},
      -1);
  check_close(x, alone);
  const std::vector<Var> found = grad(sum(square(x)), {a, b});
  const std::vector<Var> wanted = grad(sum(square(alone)), {a, b});
  for (const int i : {0, 1}) check_close(found[i], wanted[i]);
  CHECK(listed(found[0](1)) == List{0, 0});
}

TEST_CASE("a mask can leave out the rows in which the matrix has a gap") {
  const Masked a = mask_nan(reals({1, 0, 1, nan, 1, 2}, {3, 2}));
  const Masked b(reals({1, 100, 5}));
  check_close(lstsq(a.zero_filled(), mask(b, all(a.valid(), -1))), reals({1, 2}));
}

TEST_CASE("a valid NaN spoils only its own column of lstsq") {
  const Var x = lstsq(unit_matrix(2), reals({1, nan, inf, 2, 3, 4}, {2, 3}));
  CHECK(listed(mask_nan(x)) == List{1, gap, gap, 2, gap, gap});
}

TEST_CASE("the leading axes of lstsq broadcast, with masks too") {
  const Var a = drawn({2, 1, 6, 2}, 1);
  const Var b = drawn({3, 6, 4}, 2);
  for (const Var& valid : {greater(b, -0.6), greater(b(0, ellipsis, Slice{0, 1}), -0.6), greater(b(0, 0), 0)}) {
    const Masked target(b, valid);
    const Var x = lstsq(a, target);
    CHECK(x.shape() == Shape{2, 3, 2, 4});
    for (const int column : {0, 3}) check_close(x(1, 2, ellipsis, column), lstsq(a(1, 0), target(2, ellipsis, column)));
  }
}

TEST_CASE("at lost rank, lstsq has its derivatives among the matrices of that rank") {
  const auto fit = [](const std::vector<Var>& x) { return lstsq(matmul(x[0], x[1]), x[2]); };
  CHECK_NOTHROW(check_gradients(fit, {drawn({5, 2}, 1), drawn({2, 3}, 2), drawn({5}, 3)}, {.order = 2}));
}

}  // namespace
}  // namespace lacuna::test
