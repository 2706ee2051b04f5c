// Diagonals, products of vectors, and evenly spaced numbers.
#include "tests/autodiff/ops/decompositions/samples.hpp"

namespace lacuna::test {
namespace {

TEST_CASE("eye has ones on its diagonal") {
  CHECK(eye(2).dtype() == DType::f32);
  CHECK(listed(eye(2, 3, DType::i64)) == List{1, 0, 0, 0, 1, 0});
  CHECK(eye(0).shape() == Shape{0, 0});
  CHECK_FAILS("eye: the number of rows is -1", eye(-1));
}

TEST_CASE("diag writes a diagonal, and diagonal and trace read one") {
  CHECK(listed(diag(reals({1, inf}))) == List{1, 0, 0, inf});
  CHECK(listed(diag(indices({1, 2}), 1)) == List{0, 1, 0, 0, 0, 2, 0, 0, 0});
  CHECK(listed(diag(flags({1}), -1)) == List{0, 0, 1, 0});
  CHECK(listed(diagonal(grid({2, 2, 3}))) == List{0, 4, 6, 10});
  CHECK(listed(diagonal(grid({3, 4}), 2)) == List{2, 7});
  CHECK(listed(diagonal(transpose(grid({3, 4})), -2)) == List{2, 7});
  CHECK(diagonal(grid({3, 4}), -5).shape() == Shape{0});
  CHECK(listed(trace(grid({2, 2, 2}))) == List{3, 11});
  CHECK(trace(zeros({0, 0})).item() == 0);
  CHECK_FAILS("trace: needs matrices", trace(ones({3})));
  CHECK_FAILS("diag: needs vectors", diag(ones({})));
}

TEST_CASE("outer and cross multiply vectors") {
  CHECK(listed(outer(reals({1, 2}), reals({3, 4, 5}))) == List{3, 4, 5, 6, 8, 10});
  CHECK(listed(cross(reals({1, 2, 3, 1, 0, 0}, {2, 3}), reals({4, 5, 6}))) == List{-3, 6, -3, 0, -6, 5});
  CHECK_FAILS("cross: needs vectors of 3", cross(ones({6}), ones({6})));
}

TEST_CASE("masks follow diagonals and products of vectors") {
  const Masked x = with_gaps(reals({1, gap, 3}));
  CHECK(listed(diag(x)) == List{1, 0, 0, 0, gap, 0, 0, 0, 3});
  CHECK(listed(diagonal(diag(x, 1), 1)) == List{1, gap, 3});
  CHECK(listed(trace(diag(x))) == List{4});
  CHECK(listed(outer(reals({2}), x)) == List{2, gap, 6});
  CHECK(listed(cross(x, reals({4, 5, 6}))) == List{gap, 6, gap});
  const Masked named = x.rename({"xyz"});
  CHECK(listed(trace(outer(named, named))) == List{10});
}

TEST_CASE("linspace has exact ends") {
  CHECK(listed(linspace(0, 1, 5)) == List{0, 0.25, 0.5, 0.75, 1});
  CHECK(linspace(0, 1, 5).dtype() == DType::f32);
  CHECK(linspace(reals({0.1}, {}), 1, 2)(0).item() == 0.1);
  for (int count = 2; count < 60; ++count) CHECK(linspace(0.1, -0.7, count, DType::f64)(-1).item() == -0.7);
  CHECK(listed(linspace(-1e308, 1e308, 3, DType::f64)) == List{-1e308, 0, 1e308});
  CHECK(listed(linspace(2, 3, 1)) == List{2});
  CHECK(linspace(2, 3, 0).size() == 0);
  CHECK_FAILS("linspace: the count is -1", linspace(0, 1, -1));
  CHECK_FAILS("linspace", linspace(0, 1, 3, DType::i64));
}

TEST_CASE("arange computes in the dtype that it is given") {
  CHECK(arange(0, 1, 0.1, DType::f64)(3).item() == 3 * 0.1);
  CHECK(arange(0, 1, 0.1, DType::f64).size() == 10);
  CHECK(arange(2, DType::i32).dtype() == DType::i32);
  CHECK(listed(arange(1, extent(ones({3}), 0), DType::f64)) == List{1, 2});
  CHECK_FAILS("arange", arange(0, 1, 0.5, DType::i64));
  CHECK_FAILS("arange: needs scalars of i64", arange(reals({2.5}, {}), DType::i64));
}

}  // namespace
}  // namespace lacuna::test
