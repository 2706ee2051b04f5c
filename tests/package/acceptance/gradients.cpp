#include "expect.hpp"

using namespace lacuna;

TEST_CASE("a masked loss has a clean gradient although the data holds NaN") {
  const Masked x = mask_nan(Tensor::from<float>({1, 2, not_a_number, not_a_number, 3, 4}, {3, 2}));
  const Masked y = mask_nan(Tensor::from<float>({1, 5, not_a_number}, {3}));
  const Parameter w("w", Tensor::full({2}, 1.0));

  const Masked loss = mean(square(matmul(x, w) - y));
  const Gradients g = backward(loss);

  expect(loss.fill(0), {4});
  expect(g[w], {4, 8});
}

TEST_CASE("a mask broadcasts to its values, and reductions skip or propagate") {
  const Masked x(Tensor::from<float>({1, 2, 3, 4}, {2, 2}), Tensor::from<bool>({true, false}, {2}));
  expect(sum(x, 1).fill(-1), {1, 3});
  expect(sum(x, 1, {.missing = Missing::propagate}).fill(-1), {-1, -1});
  expect(mean(x, 0).valid(), {1, 0});
  CHECK(sum(x, {0, 1}, {.keep_dims = true}).shape() == Shape{1, 1});
}

TEST_CASE("slices read as they do in NumPy") {
  const Var x = track(Tensor::from<float>({0, 1, 2, 3, 4, 5}, {2, 3}));
  const Var y = x(-1, new_axis, ellipsis, Slice{.step = -2});
  CHECK(y.shape() == Shape{1, 2});
  expect(y, {5, 3});
  expect(backward(sum(y * y))[x], {0, 0, 0, 6, 0, 10});
  expect(x(Slice{}, Slice{1, -1}), {1, 4});
  expect(take(x, Tensor::from<std::int64_t>({2, 0}, {2}), 1), {2, 0, 5, 3});
  expect(gather_nd(x, Tensor::from<std::int64_t>({2, 0}, {2, 1}), {.batch_dims = 1}), {2, 3});
}

TEST_CASE("a gradient can be differentiated") {
  const Var x = track(Tensor::full({}, 2.0, DType::f64));
  const Var slope = grad(x * x * x, x, {.differentiable = true});
  CHECK(slope.item() == 12);
  CHECK(grad(slope, x).item() == 12);
}

TEST_CASE("an update between forward and backward does not change the gradient") {
  Parameter w("w", Tensor::full({}, 3.0));
  const Var y = w * w;
  w.assign(Tensor::full({}, 10.0));
  expect(backward(y)[w], {6});
}

TEST_CASE("detach and NoGrad stop gradients") {
  const Var x = track(Tensor::full({}, 3.0));
  const Var frozen = [&] {
    const NoGrad guard;
    return x * 2;
  }();
  expect(backward(x * detach(x) + x * frozen)[x], {9});
}

TEST_CASE("an error names the op and both shapes") {
  const Var x = Tensor::zeros({2, 3});
  CHECK_THROWS_WITH_AS(static_cast<void>(matmul(x, x)), doctest::Contains("matmul"), Error);
  CHECK_THROWS_WITH_AS(static_cast<void>(matmul(x, x)), doctest::Contains("[2, 3]"), Error);
}
