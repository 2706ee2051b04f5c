#include <filesystem>

#include "expect.hpp"

using namespace lacuna;

namespace {

struct Mlp {
  nn::Linear hidden, out;

  explicit Mlp(const nn::Scope& scope) : hidden(scope / "hidden", 4, 32), out(scope / "out", 32, 1) {}

  Masked operator()(const Masked& x) const { return out(tanh(hidden(x))); }
};

struct Run {
  nn::ParameterStore store{{.seed = 7}};
  Mlp model{store.root()};
  nn::Adam adam{store.parameters(), {.learning_rate = 0.02}};

  Var step(const Masked& x, const Masked& y) {
    const nn::Loss loss = nn::mse_loss(model(x), y);
    adam.step(backward(loss));
    return loss;
  }
};

struct Data {
  Rng rng{1};
  Var noise = normal(rng, {64, 4});
  Masked x{noise, greater(uniform(rng, {64, 4}), 0.2)};
  Masked y = sum(x, 1, {.keep_dims = true}) * 0.5;
};

}  // namespace

TEST_CASE("a model learns from masked data, eagerly and compiled alike") {
  const Data data;
  Run eager, planned;
  auto step = compile([&](const Masked& x, const Masked& y) { return planned.step(x, y); });
  for (int i = 0; i < 10; ++i) expect(step(data.x, data.y), {eager.step(data.x, data.y).item()});
  for (int i = 0; i < 300; ++i) step(data.x, data.y);
  CHECK(step(data.x, data.y).item() < 0.01);
}

TEST_CASE("a resumed run equals an unbroken one") {
  const Data data;
  const auto path = std::filesystem::temp_directory_path() / "acceptance.safetensors";
  Run unbroken, resumed;
  unbroken.adam.set_learning_rate(0.005);
  for (int i = 0; i < 3; ++i) unbroken.step(data.x, data.y);
  nn::save_checkpoint(path, unbroken.store, unbroken.adam);
  nn::load_checkpoint(path, resumed.store, resumed.adam);
  for (int i = 0; i < 3; ++i) CHECK(resumed.step(data.x, data.y).item() == unbroken.step(data.x, data.y).item());
}

TEST_CASE("a loss carries its total and its weight") {
  const nn::Loss loss = nn::mse_loss(Tensor::zeros({3}), mask_nan(Tensor::from<float>({1, not_a_number, 3}, {3})));
  expect(loss, {5});
  expect(loss.total(), {10});
  expect(loss.weight(), {2});
}
