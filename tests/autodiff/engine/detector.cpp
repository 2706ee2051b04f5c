#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "tests/autodiff/values.hpp"

#define CHECK_DETECTS(text, ...) \
  CHECK_THROWS_WITH_AS(static_cast<void>(__VA_ARGS__), doctest::Contains(text), NonFiniteError)

namespace lacuna::test {
namespace {

TEST_CASE("a hidden NaN does not excuse an op that reads a whole row") {
  const Masked x = mask_nan(list({3e38, -3e38, nan}));
  const Var large = full({3}, 3e38);
  const Var leaf = track(list({1e-3, 2e-3, 4e-3, nan}));
  const DetectNonFinite detect;
  CHECK_DETECTS("layer_norm(", layer_norm(x * 1, large, large));
  CHECK_DETECTS("rms_norm(", rms_norm(mask_nan(list({1, 0, nan})), large));
  CHECK_DETECTS("log_softmax(", log_softmax(x));
  CHECK_DETECTS("softmax_cross_entropy(", softmax_cross_entropy(x, Var(Tensor::full({}, 1, DType::i64))));
  CHECK_DETECTS("the gradient of layer_norm", backward(layer_norm(mask_nan(leaf), full({4}, 1e38), {})(0)));
}

TEST_CASE("a NaN that comes of infinities is detected, and one that is passed on is not") {
  const DetectNonFinite detect;
  CHECK_DETECTS("sum(", sum(list({inf, -inf})));
  CHECK_DETECTS("sum(", sum(mask_nan(list({inf, nan, -inf}))));
  CHECK_DETECTS("softmax(", softmax(list({-inf, -inf})));
  CHECK_DETECTS("matmul(", matmul(list({inf, 1}), list({0, 1})));
  CHECK(sum(list({inf, 1})).item() == inf);
  CHECK(std::isnan(sum(list({nan, 1})).item()));
}

TEST_CASE("an overflow in the sum of gradients is detected") {
  const Var x = track(list({1e-30}));
  const DetectNonFinite detect;
  CHECK_DETECTS("the gradient of mul: add(", backward(x * 3e38 + x * 3e38));
  CHECK_DETECTS("the gradient of mul: sum_to(", backward(sum(x * list({3e38, 3e38}))));
  CHECK_DETECTS("the gradient of slice", backward(x(0) * 3e38 + x(0) * 3e38));
}

TEST_CASE("a function of several ops is judged by its valid results alone") {
  const Var none = track(zeros({0}));
  const Var extreme = track(list({3e38, -3e38}));
  const Var impossible = track(list({-inf, -inf}));
  const DetectNonFinite detect;
  for (const Var& zero : {norm2(none), norm_max(none), angle(none, none), cosine_similarity(none, none)}) {
    CHECK(zero.item() == 0);
    CHECK(backward(zero)[none].size() == 0);
  }
  const Masked no_terms = mask_nan(none);
  for (const Masked& gap : {max(no_terms), min(no_terms), logsumexp(no_terms), stddev(no_terms), norm2(no_terms)}) {
    CHECK_FALSE(gap.valid().item<bool>());
    CHECK(backward(gap)[none].size() == 0);
  }
  CHECK(values_of(backward(logsumexp(extreme))[extreme]) == Values{1, 0});
  CHECK(values_of(backward(logsumexp(impossible))[impossible]) == Values{0, 0});
  CHECK(leaky_relu(extreme(0), 2).item<float>() == 3e38F);
  CHECK(leaky_relu(scalar(inf), 0).item() == inf);
  CHECK(round(extreme, 2)(0).item<float>() == 3e38F);
  CHECK_NOTHROW(sum(mask_nan(list({3e38, 3e38, nan})), 0, {.missing = Missing::propagate}));

  CHECK_DETECTS("leaky_relu(f32[2]) made", leaky_relu(extreme, 2));
  CHECK_DETECTS("norm2(f32[2]) made", norm2(extreme));
  CHECK_DETECTS("stddev(f32[0]) made", stddev(none));
}

TEST_CASE("a compiled call that is stopped by the detector changes no cell") {
  State total("total", scalar(1));
  auto step = compile([&](const Var& x) {
    total.assign(total + 1);
    total.assign(total * 2);
    return log(x);
  });
  const DetectNonFinite detect;
  CHECK_DETECTS("log(", step(scalar(-1)));
  CHECK(total.value().item() == 1);
  step(scalar(1));
  CHECK(total.value().item() == 4);
}

}  // namespace
}  // namespace lacuna::test
