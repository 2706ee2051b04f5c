// A whole training program, whose size and compile time the manual gives.
#include <lacuna/lacuna.hpp>

using namespace lacuna;

int main() {
  Rng rng(1);
  const Masked x(normal(rng, {64, 4}), greater(uniform(rng, {64, 4}), 0.2));
  const Masked y = sum(x, 1, {.keep_dims = true}) * 0.5;

  nn::ParameterStore store({.seed = 7});
  const nn::Linear hidden(store.root() / "hidden", 4, 32), out(store.root() / "out", 32, 1);
  nn::Adam adam(store.parameters(), {.learning_rate = 0.02});
  auto step = compile([&](const Masked& input, const Masked& target) -> Var {
    const nn::Loss loss = nn::mse_loss(out(tanh(hidden(input))), target);
    adam.step(backward(loss));
    return loss;
  });

  for (int i = 0; i < 300; ++i) step(x, y);
  const double loss = step(x, y).item();
  fmt::print("loss {:.4f}\n", loss);
  return loss < 0.01 ? 0 : 1;
}
