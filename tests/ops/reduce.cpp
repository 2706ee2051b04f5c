#include "ops/src/reduce/reduce.hpp"

#include <cmath>

#include "tests/support/instruction_sets.hpp"
#include "tests/support/tensors.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

using detail::AxisSet;
using kernels::Fold;
using Values = std::vector<double>;

constexpr std::array all_folds{Fold::sum, Fold::prod, Fold::max, Fold::min};

Tensor reduced(Fold fold, const Tensor& x, AxisSet axes) {
  Tensor out = Tensor::empty(kernels::reduced_shape(x.shape(), axes, false), x.dtype());
  kernels::reduce(fold, x, axes, out.mutable_ref());
  return out;
}

Values naive(Fold fold, const Tensor& x, AxisSet axes) {
  const Shape kept = kernels::reduced_shape(x.shape(), axes, true);
  const auto targets = counting(kept).broadcast_to(x.shape()).to_vector<std::int64_t>();
  const Values terms = x.to_vector<double>();
  Values results(kept.size(), std::array{0.0, 1.0, -inf, inf}[static_cast<int>(fold)]);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const double a = results[targets[i]];
    const double b = terms[i];
    results[targets[i]] = fold == Fold::sum                ? a + b
                          : fold == Fold::prod             ? a * b
                          : (fold == Fold::max) == (a > b) ? a
                                                           : b;
  }
  return results;
}

// Values whose fold is exact in any order.
Tensor terms_for(Fold fold, const Shape& shape, DType dtype) {
  Values values = random_tensor(shape, DType::i32, 1, -100, 100).to_vector<double>();
  if (fold == Fold::prod) {
    for (double& value : values) value = value < 0 ? -1 : 1;
    for (std::size_t i = 0; i < values.size(); i += 1 + values.size() / 20) values[i] *= 2;
  }
  return tensor_of(values, shape, dtype);
}

void check_folds(const Shape& shape, AxisSet axes, std::initializer_list<DType> dtypes) {
  CAPTURE(shape);
  CAPTURE(axes);
  for (const Fold fold : all_folds) {
    const Values expected = naive(fold, terms_for(fold, shape, DType::f64), axes);
    for (const DType dtype : dtypes) {
      const Tensor x = terms_for(fold, shape, dtype);
      on_each_instruction_set(
          [&] { CHECK_MESSAGE(reduced(fold, x, axes).to_vector<double>() == expected, fold, dtype); });
    }
  }
}

TEST_CASE("folds over every set of axes match a naive loop") {
  for (const Shape& shape : {Shape{}, Shape{1}, Shape{3, 1, 4, 5}, Shape{1, 2, 35, 1}}) {
    for (AxisSet axes = 0; axes < AxisSet{1} << shape.rank(); ++axes) {
      check_folds(shape, axes, {DType::f32, DType::f64, DType::i32, DType::i64});
    }
  }
}

TEST_CASE("folds are right at lengths and widths around a vector, a strip and a piece") {
  for (const int extent : {2, 7, 8, 15, 16, 17, 63, 64, 65, 127, 128, 129, 300}) {
    check_folds({3, extent}, 0b10, {DType::f32, DType::f64});
    check_folds({33, extent}, 0b01, {DType::f32, DType::f64});
  }
  check_folds({70'001}, 0b1, {DType::f32, DType::i32});
  check_folds({2, 67, 1025}, 0b010, {DType::f32});
}

TEST_CASE("a fold of nothing is its identity, and booleans fold to any and all") {
  on_each_instruction_set([] {
    for (const int width : {1, 3}) {
      const Tensor empty = Tensor::zeros({0, width});
      for (const Fold fold : all_folds)
        CHECK(reduced(fold, empty, 0b01).to_vector<double>() == naive(fold, empty, 0b01));
      CHECK(reduced(Fold::sum, empty, 0b10).shape() == Shape{0});
    }
    const Tensor flags = tensor_of({0, 0, 0, 1, 1, 1}, {3, 2}, DType::boolean);
    CHECK(reduced(Fold::max, flags, 0b10).to_vector<double>() == Values{0, 1, 1});
    CHECK(reduced(Fold::min, flags, 0b10).to_vector<double>() == Values{0, 0, 1});
    CHECK(same_bits(reduced(Fold::min, flags(Slice{0, 0}), 0b11), Tensor::full({}, true, DType::boolean)));
  });
}

TEST_CASE("a NaN anywhere reaches its own result and no other") {
  constexpr int side = 150;
  Values values(side * side, 1);
  for (int i = 1; i < side; ++i) values[i * side + i] = nan;
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Tensor x = tensor_of(values, {side, side}, dtype);
    on_each_instruction_set([&] {
      for (const Fold fold : all_folds) {
        for (const AxisSet axes : {0b01, 0b10}) {
          const Values results = reduced(fold, x, axes).to_vector<double>();
          CHECK(results[0] == (fold == Fold::sum ? side : 1));
          CHECK(std::ranges::count_if(results, [](double value) { return std::isnan(value); }) == side - 1);
        }
      }
    });
  }
}

TEST_CASE("a float32 sum does not drift on any axis") {
  const Tensor tenths = Tensor::full({2'000'000, 2}, 0.1);
  on_each_instruction_set([&] {
    CHECK(reduced(Fold::sum, tenths, 0b01)(1).item() == doctest::Approx(200'000).epsilon(1e-6));
    CHECK(reduced(Fold::sum, tenths, 0b11).item() == doctest::Approx(400'000).epsilon(1e-6));
  });
}

TEST_CASE("a sum has the same bits for any layout and number of threads") {
  const Tensor x = random_tensor({3, 4001, 37}, DType::f32, 1);
  const Tensor strided = x.permute({2, 0, 1}).contiguous().permute({1, 2, 0});
  on_each_instruction_set([&] {
    for (AxisSet axes = 1; axes < 8; ++axes) {
      const Tensor expected = with_threads(1, [&] { return reduced(Fold::sum, x, axes); });
      CHECK(same_bits(with_threads(2, [&] { return reduced(Fold::sum, strided, axes); }), expected));
    }
  });
}

TEST_CASE("an extreme is the first NaN, or else the first of its ties") {
  const Tensor x = tensor_of({1, 5, 5, 1, 2, nan, 9, nan, -inf, -inf, -inf, -inf}, {3, 4});
  const auto positions = [](Fold fold, const Tensor& values, int axis) {
    Tensor out = Tensor::empty({3}, DType::i64);
    kernels::find_extreme(fold, values, axis, out.mutable_ref());
    return out.to_vector<double>();
  };
  CHECK(positions(Fold::max, x, 1) == Values{1, 1, 0});
  CHECK(positions(Fold::min, x.permute({1, 0}), 0) == Values{0, 1, 0});
}

TEST_CASE("running sums go either way and do not drift") {
  const auto sums = [](const Tensor& x, int axis, bool reverse) {
    Tensor out = Tensor::empty(x.shape(), x.dtype());
    kernels::cumulative_sum(x, axis, reverse, out.mutable_ref());
    return out;
  };
  const Tensor x = tensor_of({1, -2, 3, 4, 5, -6}, {2, 3}, DType::i32);
  CHECK(sums(x, 1, false).to_vector<double>() == Values{1, -1, 2, 4, 9, 3});
  CHECK(sums(x, 0, true).to_vector<double>() == Values{5, 3, -3, 4, 5, -6});
  CHECK(sums(Tensor::full({1'000'000}, 0.1), 0, false)(-1).item() == doctest::Approx(100'000).epsilon(1e-6));
}

}  // namespace
}  // namespace lacuna::test
