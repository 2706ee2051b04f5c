#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/autodiff/ops/entries.hpp"

namespace lacuna::test {
namespace {

constexpr ReduceOptions propagate{.missing = Missing::propagate};

TEST_CASE("axes are one number, a list, all of them, none, or a Var") {
  const Var x = counting({2, 3, 2}, DType::f32);
  CHECK(sum(x).shape() == Shape{});
  CHECK(entries(sum(x, all_axes)) == Entries{66});
  CHECK(entries(sum(x, -2)) == Entries{6, 9, 24, 27});
  CHECK(entries(sum(x, {2, 0})) == Entries{14, 22, 30});
  CHECK(entries(sum(x, std::vector{0, 2})) == Entries{14, 22, 30});
  CHECK(entries(sum(x, list({0, -1}, DType::i32))) == Entries{14, 22, 30});
  CHECK(entries(sum(x, {})) == entries(x));
  CHECK(sum(x, {0, 2}, {.keep_dims = true}).shape() == Shape{1, 3, 1});
  CHECK(sum(x, all_axes, {.keep_dims = true}).shape() == Shape{1, 1, 1});
  static_assert(!std::is_convertible_v<bool, Axes>, "sum(x, true) must not pass for keep_dims");
}

TEST_CASE("bad axes and dtypes are named") {
  const Var x = counting({2, 3}, DType::f32);
  CHECK_FAILS("sum(f32[2, 3]): axis 2 is out of range for rank 2", sum(x, 2));
  CHECK_FAILS("axis -3 is out of range for rank 2", max(x, -3));
  CHECK_FAILS("is repeated in [1, -1]", mean(x, {1, -1}));
  CHECK_FAILS("must be an integer", sum(x, list({0})));
  CHECK_FAILS("use Masked::rename", sum(x, "time"));
  CHECK_FAILS("use cast", mean(counting({2})));
  CHECK_FAILS("use count_nonzero or cast", sum(less(x, 1)));
  CHECK_FAILS("works along one axis", argmax(x, {0, 1}));
}

TEST_CASE("reducing only axes of size 1 moves no data") {
  const Var x = counting({3, 1, 2, 1}, DType::f32);
  for (const Var& result : {sum(x, {1, 3}), mean(x, 1), prod(x, -1), max(x, 1, {.keep_dims = true}), min(x, {})}) {
    CHECK(result.value().data<float>() == x.value().data<float>());
  }
}

TEST_CASE("a reduction of no terms gives its identity") {
  const Var none = grid({}, {0, 1});
  CHECK(entries(sum(none, 0)) == Entries{0});
  CHECK(entries(prod(none, 0)) == Entries{1});
  CHECK(entries(max(none, 0)) == Entries{-inf});
  CHECK(entries(min(none, 0)) == Entries{inf});
  CHECK(entries(mean(none, 0)) == Entries{nan});
  CHECK(entries(count(none, 0)) == Entries{0});
  CHECK(entries(sum(Masked(none), 0)) == Entries{hidden});
  CHECK_FAILS("axis 0 is empty", argmin(none, 0));
}

TEST_CASE("integers reduce exactly, in their own dtype") {
  const Var x = grid({3, -1, 4, 4, 5, -9}, {2, 3}, DType::i32);
  CHECK(sum(x).dtype() == DType::i32);
  CHECK(entries(sum(x, 1)) == Entries{6, 0});
  CHECK(entries(prod(x, 1)) == Entries{-12, -180});
  CHECK(entries(max(x, 0)) == Entries{4, 5, 4});
  CHECK(entries(min(x, 1)) == Entries{-1, -9});
  CHECK(entries(argmax(x, 1)) == Entries{2, 1});
  CHECK(entries(cumsum(x, 1)) == Entries{3, 2, 6, 4, 9, 0});
  constexpr std::int64_t large = std::int64_t{1} << 60;
  CHECK(sum(Tensor::from<std::int64_t>({large, 1}, {2})).item<std::int64_t>() == large + 1);
}

TEST_CASE("argmax gives the first NaN, or else the first of the largest") {
  CHECK(entries(argmax(list({1, 5, 5}), 0)) == Entries{1});
  CHECK(entries(argmin(list({1, nan, -5, nan}), 0)) == Entries{1});
  CHECK(entries(argmax(gappy({hidden, 2, hidden, 7, 7}), 0)) == Entries{3});
  CHECK(entries(argmax(gappy({hidden, -inf, hidden, hidden}, {2, 2}), 1)) == Entries{1, hidden});
  CHECK(argmax(list({1}), 0).dtype() == DType::i64);
}

TEST_CASE("ties share the gradient of max and min, among valid entries only") {
  CHECK(slopes([](const Var& x) { return min(x); }, list({1, 1, 3, 1})) == Entries{1. / 3, 1. / 3, 0, 1. / 3});
  const auto middle_hidden = [](const Var& x) { return max(Masked(x, list({1, 0, 1}, DType::boolean))); };
  CHECK(slopes(middle_hidden, list({5, 5, 5})) == Entries{0.5, 0, 0.5});
  CHECK(slopes(middle_hidden, list({-inf, 5, -inf})) == Entries{0.5, 0, 0.5});
}

TEST_CASE("the gradient of prod is the product of the other terms, even with zeros among them") {
  const auto product = [](const Var& x) { return prod(x); };
  CHECK(slopes(product, list({3, 0, 5})) == Entries{0, 15, 0});
  CHECK(slopes(product, list({3, 0, 0})) == Entries{0, 0, 0});
}

TEST_CASE("cumsum runs from either end, and passes over hidden entries") {
  CHECK(entries(cumsum(list({1, 2, 3}), 0, {.reverse = true})) == Entries{6, 5, 3});
  CHECK(entries(cumsum(gappy({1, hidden, 3}), 0)) == Entries{1, hidden, 4});
}

TEST_CASE("hidden terms are skipped or propagated") {
  const Masked x = gappy({1, 3, 4, hidden, hidden, hidden}, {3, 2});
  CHECK(entries(sum(x, 1)) == Entries{4, 4, hidden});
  CHECK(entries(mean(x, 1)) == Entries{2, 4, hidden});
  CHECK(entries(prod(x, 1)) == Entries{3, 4, hidden});
  CHECK(entries(max(-x, 1)) == Entries{-1, -4, hidden});
  CHECK(entries(min(x, 1)) == Entries{1, 4, hidden});
  CHECK(entries(count(x, 1)) == Entries{2, 1, 0});
  CHECK(entries(sum(x, 1, propagate)) == Entries{4, hidden, hidden});
  CHECK(entries(mean(x, 1, propagate)) == Entries{2, hidden, hidden});
}

TEST_CASE("a broadcast mask counts every entry that it covers") {
  const Masked x(counting({2, 3}, DType::f32), grid({0, 1}, {2, 1}, DType::boolean));
  CHECK(entries(count(x)) == Entries{3});
  CHECK(entries(mean(x)) == Entries{4});
  CHECK(entries(mean(x, 0)) == Entries{3, 4, 5});
}

TEST_CASE("matmul leaves hidden terms out, but takes them for zeros beside an infinity") {
  const Masked x = gappy({1, 2, 3, hidden, hidden, hidden}, {3, 2});
  CHECK(entries(matmul(x, list({10, 1}))) == Entries{12, 30, hidden});
  CHECK(entries(matmul(x, list({10, 1}), {.missing = Missing::propagate})) == Entries{12, hidden, hidden});
  CHECK(entries(matmul(x, list({10, inf}))) == Entries{inf, nan, hidden});
  CHECK(entries(linear(x, grid({10, 1}, {1, 2}), list({0.5}))) == Entries{12.5, 30.5, hidden});
  // Each has a valid entry, but no term has two.
  CHECK(entries(matmul(gappy({1, hidden}), gappy({hidden, 1}))) == Entries{hidden});
}

TEST_CASE("a product of the wrong shapes names both") {
  const Var x = counting({2, 3}, DType::f32);
  CHECK_FAILS("matmul(f32[2, 3], f32[2, 3])", matmul(x, x));
  CHECK_FAILS("a scalar is no matrix", matmul(x, sum(x)));
  CHECK_FAILS("the input has 3 features and the weight takes 2", linear(x, transpose(x)));
}

TEST_CASE("narrow integers wrap, unless they are reduced in a wider dtype") {
  const Var bytes = list({200, 200}, DType::u8);
  const Masked some(list({200, 9, 200}, DType::u8), flags({1, 0, 1}));
  constexpr ReduceOptions wide{.dtype = DType::i64};
  CHECK(entries(sum(bytes)) == Entries{144});
  CHECK(sum(bytes, 0, wide).dtype() == DType::i64);
  CHECK(entries(sum(bytes, 0, wide)) == Entries{400});
  CHECK(entries(sum(some, 0, wide)) == Entries{400});
  CHECK(entries(prod(bytes, 0, wide)) == Entries{40'000});
  CHECK(entries(prod(some, 0, wide)) == Entries{40'000});
  CHECK(entries(cumsum(bytes, 0, {.dtype = DType::i64})) == Entries{200, 400});
  CHECK(entries(cumsum(some, 0, {.reverse = true, .dtype = DType::i32})) == Entries{400, hidden, 200});
  CHECK(entries(sum(flags({1, 0, 1}), 0, wide)) == Entries{2});
  CHECK(entries(mean(some, 0, {.dtype = DType::f32})) == Entries{200});
  CHECK(max(some, 0, wide).dtype() == DType::i64);
  CHECK(slopes([](const Var& x) { return prod(x, 0, {.dtype = DType::f64}); }, list({2, 3})) == Entries{3, 2});
}

}  // namespace
}  // namespace lacuna::test
