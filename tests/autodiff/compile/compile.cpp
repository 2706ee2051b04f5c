#include "lacuna/autodiff/compile.hpp"

#include "core/src/pool.hpp"
#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/slicing.hpp"
#include "tests/autodiff/values.hpp"
#include "tests/support/heap.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

std::vector<std::string> steps_of(const Profile& profile) {
  std::vector<std::string> ops;
  for (const Profile::Step& step : profile.steps) ops.push_back(step.op);
  return ops;
}

struct Regression {
  Parameter w{"w", random_tensor({3, 5}, DType::f32, 1)};
  Parameter b{"b", Tensor::zeros({3})};
  Masked x{random_tensor({16, 5}, DType::f32, 2), greater(random_tensor({16, 5}, DType::f32, 3), 0)};

  Var step(const Masked& batch) {
    Var loss = mean(square(tanh(linear(batch, w, b)) - 1)).fill(0);
    const Gradients gradients = backward(loss);
    w.assign(w - 0.1 * gradients[w]);
    b.assign(b - 0.1 * gradients[b]);
    require_finite(loss);
    return loss;
  }

  Compiled<Var(const Masked&)> compiled = compile([this](const Masked& batch) { return step(batch); });
};

TEST_CASE_FIXTURE(Regression, "a compiled step follows the eager one") {
  Regression eager;
  for (int i = 0; i < 5; ++i) CHECK(compiled(x).item() == eager.step(x).item());
  CHECK(same_bits(w.value(), eager.w.value()));
}

TEST_CASE_FIXTURE(Regression, "a warm step makes no heap call" * doctest::skip(!detail::pool_reuses_blocks)) {
  for (int i = 0; i < 3; ++i) compiled(x);
  const std::int64_t before = heap_use().calls;
  for (int i = 0; i < 100; ++i) compiled(x);
  CHECK(heap_use().calls == before);
}

TEST_CASE_FIXTURE(Regression, "a step that throws changes nothing") {
  compiled(x);
  const Tensor before = w.value();
  CHECK_THROWS_WITH_AS(compiled(x + std::numeric_limits<double>::quiet_NaN()), doctest::Contains("require_finite"),
                       NonFiniteError);
  CHECK(same_bits(w.value(), before));
}

TEST_CASE_FIXTURE(Regression, "running out of memory at any point of a step changes no cell") {
  compiled(x);
  const Tensor weights = w.value();
  const Tensor biases = b.value();
  int blocks = 0;
  for (;; ++blocks) {
    release_cached_memory();
    try {
      const HeapLimit limit(blocks);
      compiled(x);
      break;
    } catch (const Error& error) {
      CHECK(std::string(error.what()).find("out of memory") != std::string::npos);
      CHECK((same_bits(w.value(), weights) && same_bits(b.value(), biases)));
    }
  }
  CHECK(blocks > 2);
}

TEST_CASE_FIXTURE(Regression, "a profile times each step and changes no cell") {
  const Tensor before = w.value();
  const Profile profile = compiled.profile(x);
  CHECK(same_bits(w.value(), before));
  CHECK(profile.arena_bytes > 0);
  CHECK(to_string(profile).find("linear ") != std::string::npos);
}

TEST_CASE("small powers compile to the values that they have eagerly") {
  const auto powers = [](const Var& x) { return stack({pow(x, 1), pow(x, 2), pow(x, 3), pow(x, 4)}); };
  const Var x = list({-3, 0, 0.5, -inf});
  CHECK(values_of(compile(powers)(x)) == values_of(powers(x)));
}

TEST_CASE("arguments and results nest") {
  auto function = compile([](const std::vector<Var>& parts, const std::tuple<Masked, Var>& pair) {
    const auto& [x, scale] = pair;
    return std::pair(std::vector{sum(x, "time") * scale, x}, stack(parts));
  });
  const Masked x = Masked(list({1, 2, 3}), Tensor::from({true, false, true}, {3})).rename({"time"});
  const auto [masked, stacked] = function({scalar(1), scalar(2)}, {x, scalar(10)});
  CHECK(masked[0].fill(0).item() == 40);
  CHECK(to_string(masked[1]) == to_string(x));
  CHECK(masked[1].axis_names() == x.axis_names());
  CHECK(values_of(stacked) == Values{1, 2});
  CHECK(values_of(function({scalar(7)}, {x, scalar(1)}).second) == Values{7});
}

TEST_CASE("there is one plan for each signature, in a bounded cache") {
  int recordings = 0;
  auto function = compile([&](const Var& x) { return ++recordings, x + 1; });
  for (const int size : {1, 2, 1, 2}) function(Tensor::zeros({size}));
  function(Tensor::zeros({1}, DType::f64));
  CHECK(recordings == 3);
  for (int size = 3; size < 200; ++size) function(Tensor::zeros({size}));
  function(Tensor::zeros({1}));
  CHECK(recordings == 201);
}

TEST_CASE("freezing a parameter takes effect on the next call") {
  Parameter w("w", scalar(1));
  const Parameter other("other", scalar(1));
  auto step = compile([&] { w.assign(w - backward(w * other)[w]); });
  step();
  w.set_frozen(true);
  step();
  CHECK(w.value().item() == 0);
}

TEST_CASE("a read after an assignment sees it, and cells can swap") {
  State a("a", scalar(1));
  State b("b", scalar(2));
  auto swap = compile([&] {
    const Var old_a = a;
    a.assign(b);
    b.assign(old_a);
    return a * 10 + b;
  });
  CHECK(swap().item() == 21);
  CHECK(swap().item() == 12);
}

TEST_CASE("results alias neither the arena nor each other's later calls") {
  auto function = compile([](const Var& x) {
    const Var product = matmul(x, x);
    return std::tuple(transpose(product), x(1), exp(product * 0));
  });
  const Tensor wide = tensor_of({0, 0, 1, 2, 3, 4}, {3, 2});
  const auto [product, row, ones] = function(wide(Slice{1}));
  function(Tensor::zeros({2, 2}));
  CHECK(values_of(product) == Values{7, 15, 10, 22});
  CHECK(values_of(row) == Values{3, 4});
  CHECK(values_of(ones) == Values{1, 1, 1, 1});
}

TEST_CASE("dead and repeated work is dropped, constants are folded, and a chain fuses with its sum") {
  const Var constant = list({1, 2});
  auto function = compile([&](const Var& x) {
    const Var dead = matmul(x, x);
    return mean(tanh(x) * detach(tanh(reshape(x, {2}))) + exp(constant));
  });
  const Profile profile = function.profile(Tensor::zeros({2}));
  CHECK(steps_of(profile) == std::vector<std::string>{"tanh+mul+add+mean"});
  CHECK(profile.arena_bytes == 0);
}

TEST_CASE("the arena is reused as values die") {
  auto function = compile([](const Var& x) {
    Var y = x;
    for (int i = 0; i < 50; ++i) y = matmul(y, x);
    return y;
  });
  CHECK(function.profile(Tensor::zeros({16, 16})).arena_bytes == 2 * 16 * 16 * sizeof(float));
}

TEST_CASE("an update is made in place only where nothing else needs its target") {
  auto function = compile([](const Var& x) {
    const Var first = update_slice(x, {0}, 7);
    const Var second = update_slice(first, {1}, 8);
    const Var shifted = update_slice(second, {Slice{1}}, second(Slice{0, -1}));
    return std::tuple(first, update_slice(shifted, {0}, 9));
  });
  const Var x = list({1, 2, 3});
  const auto [first, last] = function(x);
  CHECK(values_of(x) == Values{1, 2, 3});
  CHECK(values_of(first) == Values{7, 2, 3});
  CHECK(values_of(last) == Values{9, 7, 8});
}

TEST_CASE("a fused stage over many tiles matches eager ops, with the same bits on one thread and two") {
  const auto body = [](const Masked& x, const Var& bias) {
    const Masked y = tanh(x * bias + transpose(transpose(x) * 2));
    return std::tuple(y.fill(-1), sum(cast(y, DType::f64)).fill(0), greater(y, 0).fill(false));
  };
  auto function = compile(body);
  const Masked x(random_tensor({301, 137, 3}, DType::f32, 1), greater(random_tensor({301, 137, 1}, DType::f32, 2), 0));
  const Var bias = random_tensor({137, 3}, DType::f32, 3);
  const auto eager = body(x, bias);
  const auto one = with_threads(1, [&] { return function(x, bias); });
  const auto two = with_threads(2, [&] { return function(x, bias); });
  CHECK(same_bits(std::get<0>(two).value(), std::get<0>(eager).value()));
  CHECK(same_bits(std::get<2>(two).value(), std::get<2>(eager).value()));
  CHECK(std::get<1>(two).item() == doctest::Approx(std::get<1>(eager).item()).epsilon(1e-12));
  CHECK(std::get<1>(two).item() == std::get<1>(one).item());
}

TEST_CASE("a product and the sum after it keep their bits, and sums for small ops do not end a fused stage") {
  const Var t = random_tensor({5000}, DType::f64, 1);
  const auto fit_slopes = [&](const Var& x, const Var& given) {
    const Var c = track(given);
    const Var product = c(0) * x;
    const Var fitted = c(2) + (product + c(1)) * x + chain(product, x);
    return std::tuple{detach(fitted), grad(sum(square(fitted)), c)};
  };
  auto compiled = compile(fit_slopes);
  const Var c = random_tensor({3}, DType::f64, 2);
  CHECK(same_bits(std::get<0>(compiled(t, c)).value(), std::get<0>(fit_slopes(t, c)).value()));
  CHECK(max(abs(std::get<1>(compiled(t, c)) / std::get<1>(fit_slopes(t, c)) - 1)).item() < 1e-12);
  CHECK(compiled.profile(t, c).steps.size() == 2);
}

TEST_CASE("a fused sum of products takes every term once, and no hidden NaN") {
  const auto sums = [](const Var& a, const Var& b) {
    const Var gapped = where(equal(a, 0), std::nan(""), b);
    return std::vector<Var>{sum(a * b), sum(chain(a, gapped)), sum(a + b), sum(mask_nan(gapped) * b).zero_filled()};
  };
  auto compiled = compile(sums);
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const std::int64_t size : {65, 127, 1024, 1025, 2047, 9001}) {
      // Small whole numbers, whose sums are exact in any order.
      const Var a = cast(mod(arange(size), 7) - 3, dtype);
      const Var b = cast(mod(arange(size), 11) + 1, dtype);
      on_each_instruction_set([&] { CHECK(same_bits(stack(compile(sums)(a, b)).value(), stack(sums(a, b)).value())); });
      CHECK(compiled.profile(a, b).steps.size() < 5);
    }
  }
}

TEST_CASE("work on equal short constants is done once") {
  const auto constant = [](float last) { return Tensor::from<float>({1, last}, {2}); };
  const auto products = [&](float last) {
    return [&, last](const Var& x) { return std::tuple{matmul(x, constant(0)), matmul(x, constant(last))}; };
  };
  const Var x = random_tensor({100, 2}, DType::f32, 1);
  CHECK(compile(products(0)).profile(x).steps.size() == 1);
  CHECK(compile(products(-0.0F)).profile(x).steps.size() == 2);
  CHECK(same_bits(std::get<1>(compile(products(2))(x)).value(), matmul(x, constant(2)).value()));
}

TEST_CASE("a small addend goes ahead of a choice between small values, with the same bits") {
  const auto shifted = [](const Var& x, const Var& column, const Var& row) {
    return broadcast_to(row, x.shape()) + where(greater(x, 0), column, -0.0);
  };
  const Var x = random_tensor({30, 20}, DType::f32, 1);
  const Var column = random_tensor({30, 1}, DType::f32, 2);
  auto compiled = compile(shifted);
  for (const Tensor& row : {random_tensor({20}, DType::f32, 3), Tensor::full({}, 0.0), Tensor::full({}, -0.0)})
    CHECK(same_bits(compiled(x, column, Var(row)).value(), shifted(x, column, row).value()));
  CHECK(compiled.profile(x, column, scalar(1)).steps.back().op == "greater+where");
}

TEST_CASE("a long dot product compiles to one pass") {
  auto dot = compile([](const Var& a, const Var& b) { return matmul(a, b); });
  const Var halves = Tensor::full({4096}, 0.5);
  CHECK(dot(halves, halves).item() == 1024);
  CHECK(dot.profile(halves, halves).steps.at(0).op == "mul+sum");
}

TEST_CASE("a compiled function can be called inside another, and refuses a tracked argument") {
  auto inner = compile([](const Var& x) { return x * 2; });
  auto outer = compile([&](const Var& x) { return inner(x) + 1; });
  CHECK(outer(scalar(3)).item() == 7);
  CHECK_FAILS("no gradient flows through a compiled function", inner(track(scalar(1))));
}

}  // namespace
}  // namespace lacuna::test
