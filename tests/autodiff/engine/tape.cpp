#include <thread>

#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/autodiff/values.hpp"
#include "tests/support/heap.hpp"
#include "tests/support/sanitizers.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

static_assert(!std::is_assignable_v<Var, Var>, "x(0) = y must not compile");
static_assert(!std::is_assignable_v<Masked, Masked> && !std::is_convertible_v<Masked, Var>);
static_assert(!std::is_convertible_v<bool, Axes>);

TEST_CASE("derivatives go on to any order") {
  const Var x = track(Tensor::full({}, 2.0, DType::f64));
  Var derivative = pow(x, 5);
  for (const double expected : {80, 160, 240, 240, 120, 0, 0}) {
    derivative = grad(derivative, x, {.differentiable = true});
    CHECK(derivative.item() == expected);
  }
}

TEST_CASE("a fused backward op has derivatives of its own, to any order") {
  const Var x = track(Tensor::zeros({}, DType::f64));
  Var derivative = tanh(x);
  for (const double expected : {1, 0, -2, 0, 16}) {
    derivative = grad(derivative, x, {.differentiable = true});
    CHECK(derivative.item() == doctest::Approx(expected));
  }
}

TEST_CASE("the gradient of a product survives zeros, underflow and infinity") {
  const auto slopes = [](const Values& terms) {
    const Var x = track(list(terms));
    return values_of(grad(prod(x), x));
  };
  const double infinity = std::numeric_limits<double>::infinity();
  CHECK(slopes({0x1p-100, 0x1p-100}) == Values{0x1p-100, 0x1p-100});
  CHECK(slopes({infinity, 2}) == Values{2, infinity});

  const Var x = track(Tensor::zeros({3}));
  const Var by_first = grad(prod(x), x, {.differentiable = true})(0);
  const Var by_second = grad(by_first, x, {.differentiable = true})(1);
  CHECK(values_of(grad(by_second, x)) == Values{0, 0, 1});
}

TEST_CASE("grad reaches an intermediate value and frees only what it passes through") {
  const Var x = track(scalar(3));
  const Var inner = x * x;
  CHECK(grad(inner * 5, inner).item() == 5);
  CHECK(grad(inner, x).item() == 6);
}

TEST_CASE("a leaf that the loss does not use has a zero gradient") {
  const Var x = track(scalar(3));
  const Var unused = track(list({1, 2}));
  const Gradients gradients = backward(x * x);
  CHECK_FALSE(gradients.contains(unused));
  CHECK(values_of(gradients[unused]) == Values{0, 0});
  CHECK_FAILS("comes from mul and is no leaf", gradients[x * 2]);
  CHECK_FAILS("is not tracked", gradients[detach(x)]);
}

TEST_CASE("a second pass through a freed graph is an error unless the first kept it") {
  const Var x = track(list({1, 2}));
  const Var loss = sum(x * x);
  CHECK(values_of(backward(loss, {.keep_graph = true})[x]) == Values{2, 4});
  CHECK(values_of(backward(loss)[x]) == Values{2, 4});
  CHECK_FAILS("freed by an earlier pass through mul, whose result is f32[2]", backward(loss));
}

TEST_CASE("an error names the op and the values at fault") {
  const Parameter weight("hidden.weight", Tensor::zeros({256, 784}));
  const Var x = Tensor::zeros({32, 784});
  CHECK_FAILS(R"(matmul(f32[32, 784], "hidden.weight" f32[256, 784]): cannot multiply 784 columns against 256 rows)",
              matmul(x, weight));
  CHECK_FAILS("add(f32[32, 784], f64[]): f32 does not mix with f64; use cast", x + Tensor::zeros({}, DType::f64));
  CHECK_FAILS("sum(f32[32, 784]): axis 2 is out of range for rank 2", sum(x, 2));
  CHECK_FAILS("slice(f32[32, 784]): index -33 is out of range for axis 0 of size 32", x(-33));
  CHECK_FAILS("backward: the loss must be one floating-point element, not f32[32, 784]", backward(track(x)));
  CHECK_FAILS("backward: the loss f32[] is a constant", backward(sum(x)));
  CHECK_FAILS("holds no value", x + Var());
}

TEST_CASE("grad gives zero for a constant, but not for what NoGrad made one") {
  const Var x = track(scalar(2));
  const Var before = square(x);
  CHECK(grad(grad(3 * x, x, {.differentiable = true}), x).item() == 0);
  const NoGrad no_grad;
  CHECK_FAILS("grad: f32[] is not tracked, and NoGrad is on", grad(square(x), x));
  CHECK(grad(before, x).item() == 4);
}

TEST_CASE("a cell keeps its dtype and shape, and does not follow a borrowed buffer") {
  std::array<float, 2> buffer{1, 2};
  State cell("cell", Tensor::borrow(TensorView(buffer.data(), {2})));
  buffer[0] = 9;
  CHECK(values_of(cell) == Values{1, 2});
  CHECK_FAILS(R"(assign: "cell" is f32[2] and cannot take f32[3])", cell.assign(Tensor::zeros({3})));
  CHECK_FAILS("only f32 and f64 can be trained", Parameter("count", Tensor::zeros({}, DType::i64)));
}

TEST_CASE("a frozen parameter is a constant") {
  Parameter frozen("frozen", scalar(2));
  const Parameter trained("trained", scalar(3));
  frozen.set_frozen(true);
  const Gradients gradients = backward(frozen * trained);
  CHECK_FALSE(gradients.contains(frozen));
  CHECK(gradients[trained].item() == 2);
}

TEST_CASE("gradients add up and scale leaf by leaf") {
  const Parameter a("a", scalar(1));
  const Parameter b("b", scalar(1));
  Gradients total = backward(b * 3);
  total += backward(a * b * 5);
  total *= 0.5;
  CHECK(total[a].item() == 2.5);
  CHECK(total[b].item() == 4);
  total.set(a, scalar(7));
  CHECK(total[a].item() == 7);
}

TEST_CASE("a million-op chain is differentiated and destroyed") {
  const Var x = track(Tensor::zeros({}, DType::f64));
  for (const bool differentiate : {true, false}) {
    Var y = x;
    for (int i = 0; i < turns(1'000'000); ++i) y = y + x;
    if (differentiate) CHECK(backward(y)[x].item() == turns(1'000'000) + 1);
  }
  release_cached_memory();
}

TEST_CASE("memory is flat over 100,000 steps") {
  Parameter w("w", list({1, 2}));
  const auto steps = [&](int count) {
    for (int i = 0; i < count; ++i) {
      const Var never_differentiated = exp(w);
      const Var slope = grad(sum(tanh(w) * w), w, {.differentiable = true});
      w.assign(w - 1e-6 * backward(sum(slope * slope))[w]);
    }
    return heap_use().live_blocks;
  };
  const std::int64_t warm = steps(10);
  CHECK(steps(turns(100'000)) == warm);
}

TEST_CASE("a value that no rule needs dies before backward") {
  Tensor elements = list({1, 2});
  const auto* address = elements.data<float>();
  const Var x = track(list({3, 4}));
  const Var y = x + elements;
  CHECK(elements.mutable_ref().data<float>() == address);
  const Var z = x * elements;
  CHECK(elements.mutable_ref().data<float>() != address);
}

TEST_CASE("a loop over slices adds each gradient into one buffer") {
  // A copy for each row would move 160 GB.
  constexpr int rows = 100'000;
  const Var x = track(Tensor::zeros({rows, 4}));
  Var total = x(0);
  for (int t = 1; t < rows; ++t) total += x(t);
  CHECK(sum(backward(sum(total))[x]).item() == 4 * rows);
}

TEST_CASE("threads share a parameter and nothing of the engine") {
  const Parameter x("x", scalar(3));
  std::array<int, 4> right{};
  std::vector<std::thread> threads;
  for (int k = 1; k <= 4; ++k) {
    threads.emplace_back([&, k] {
      for (int i = 0; i < 2000; ++i) right[k - 1] += backward(k * x * x)[x].item() == 6 * k ? 1 : 0;
    });
  }
  const NoGrad on_this_thread_alone;
  for (std::thread& thread : threads) thread.join();
  CHECK(right == std::array{2000, 2000, 2000, 2000});
}

TEST_CASE("a masked step has the same bits on one thread and two") {
  const Masked x(random_tensor({700, 300}, DType::f32, 1), greater(random_tensor({700, 1}, DType::f32, 2), -0.5));
  const Parameter w("w", random_tensor({300, 257}, DType::f32, 3));
  const Parameter b("b", random_tensor({257}, DType::f32, 4));
  const auto step = [&] {
    const Masked loss = mean(square(tanh(matmul(x, w) + b)));
    const Gradients gradients = backward(loss);
    return concat({flatten(loss.fill(0)), flatten(gradients[w]), gradients[b]}).value();
  };
  CHECK(same_bits(with_threads(1, step), with_threads(2, step)));
}

TEST_CASE("DetectNonFinite names the first op to make a NaN or an infinity in a valid entry") {
  const Var x = track(list({4, 0, -1}));
  const DetectNonFinite detect;
  CHECK_THROWS_WITH_AS(exp(log(x)), doctest::Contains("log(f32[3]) made a NaN"), NonFiniteError);
  CHECK_THROWS_WITH_AS(sum(Var(list({3e38, 3e38}))), doctest::Contains("sum(f32[2])"), NonFiniteError);
  CHECK_THROWS_WITH_AS(backward(sum(sqrt(abs(x)))), doctest::Contains("the gradient of sqrt"), NonFiniteError);

  const Masked positive(x, greater(x, 0));
  CHECK(values_of(backward(mean(log(positive) / positive * 0 + sqrt(positive)) + max(positive))[x]) ==
        Values{1.25, 0, 0});
  CHECK_THROWS_AS(log(positive - 4), NonFiniteError);
}

}  // namespace
}  // namespace lacuna::test
