// Kinds of fault that a framework can have without a word, one case for each.
#include <cmath>

#include "expect.hpp"

using namespace lacuna;

namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

Var values(std::vector<float> list) { return Tensor::from<float>(list, {std::ssize(list)}); }

// For numbers near 0, which `expect` would take for 0.
bool within(double actual, double expected, double share) { return std::abs(actual / expected - 1) <= share; }

}  // namespace

TEST_CASE("a huge gradient moves the weight by the rate, or is refused and changes nothing") {
  nn::ParameterStore store;
  const Parameter w = store.root().parameter("w", {}, nn::init::constant(0));
  nn::Adam adam(store.parameters(), {.learning_rate = 0.1});
  const auto step = [&](float gradient) {
    nn::fit(store, adam, nn::Dataset(values({gradient})), [&](const Var& x) { return mean(w * x); },
            {.progress = nullptr});
  };
  try {
    step(1e25F);
  } catch (const NonFiniteError&) {
    step(1);
  }
  expect(w, {-0.1});
}

TEST_CASE("a batch norm's statistics can be frozen with its weights") {
  nn::ParameterStore store;
  const nn::Scope scope = store.root() / "norm";
  const nn::BatchNorm norm(scope, 1);
  scope.set_frozen(true, {.statistics = true});
  expect(norm(Tensor::from<float>({4, 6}, {2, 1}), nn::Mode::training), {4, 6});
  expect(norm.running_mean, {0});
}

TEST_CASE("an evaluation with nothing valid scores NaN") {
  const nn::Dataset data(mask_nan(values({not_a_number, not_a_number})));
  CHECK(std::isnan(nn::evaluate(data, [](const Masked& y) { return nn::mse_loss(ones_like(y), y); }).at("loss")));
}

TEST_CASE("a padded sequence can have exactly the outputs that it has alone") {
  const Masked padded = mask_nan(values({1, 2, 3, not_a_number}));
  expect(avg_pool1d(padded, 2, {.valid_where = ValidWhere::fits}).fill(-1), {1.5, -1});
  expect(max_pool1d(padded, 3, {.stride = 1, .padding = 1, .valid_where = ValidWhere::fits}).fill(-1), {2, 3, 3, -1});
}

TEST_CASE("narrow integers can be added in a wider type") {
  const Var bytes = Tensor::from<std::uint8_t>({200, 200}, {2});
  expect(sum(bytes, all_axes, {.dtype = DType::i64}), {400});
  expect(prod(bytes, all_axes, {.dtype = DType::i64}), {40000});
  expect(cumsum(bytes, 0, {.dtype = DType::i64}), {200, 400});
}

TEST_CASE("a column that varies by rounding alone is constant") {
  nn::ParameterStore store;
  nn::Standardizer standardize(store.root(), {1});
  standardize.adapt(Tensor::from<float>({1000, std::nextafter(1000.0F, 2000.0F)}, {2, 1}));
  expect(standardize.scale, {1});
}

TEST_CASE("many lookups of one row do not drift") {
  const Var table = track(zeros({3, 2}));
  const Var rows = take(table, zeros({2'000'000}, DType::i64));
  expect(grad(sum(rows * 0.1), table), {200'000, 200'000, 0, 0, 0, 0});
}

TEST_CASE("a slope survives where the result has been rounded") {
  const double tiny = std::exp(-20.0);
  const Var logits = track(Tensor::from<float>({20, 0}, {1, 2}));
  const Var loss = nn::cross_entropy(logits, zeros({1}, DType::i64));
  CHECK(within(loss.item(), tiny, 1e-3));
  CHECK(within(grad(loss, logits)(0, 0).item(), -tiny, 1e-3));
}

TEST_CASE("an infinite logit takes all of the weight") {
  const Var x = track(values({infinity, 0}));
  const Var total = logsumexp(x);
  CHECK(total.item() == infinity);
  expect(grad(total, x), {1, 0});
  expect(softmax(x, 0), {1, 0});
}

TEST_CASE("a rule that reads numbers is not differentiated to a silent zero") {
  const CustomFunction cube = custom_gradient(
      "cube", [](const std::vector<Var>& x) { return x[0] * x[0] * x[0]; },
      [](const GradientCall& call) {
        const double x = call.inputs[0].item();
        return std::vector<Var>{full({}, 3 * x * x * call.upstream.item())};
      });
  const auto f = [&](const Var& x) { return cube(x); };
  const Var two = full({}, 2);
  expect(value_and_grad(f, two).derivative, {12});
  CHECK_THROWS_AS(static_cast<void>(jvp(f, two, ones({}))), Error);
  CHECK_THROWS_AS(static_cast<void>(hessian(f, two)), Error);
}

TEST_CASE("an error keeps its type on named axes") {
  const Masked x = Masked(values({-1, 1})).rename({"time"});
  const DetectNonFinite detect;
  CHECK_THROWS_AS(static_cast<void>(log(x)), NonFiniteError);
}
