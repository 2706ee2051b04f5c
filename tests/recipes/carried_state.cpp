// A recurrent network on a stream too long to unroll: each chunk starts from the state that the last one left.
#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>

using namespace lacuna;

namespace {

constexpr int streams = 16;
constexpr int chunk_length = 4;

struct Echo {
  nn::Gru gru;
  nn::Linear out;
  State carried;  // As a buffer of the store it travels in checkpoints.

  explicit Echo(const nn::Scope& scope)
      : gru(scope / "gru", 1, 8),
        out(scope / "out", 8, 1),
        carried(scope.buffer("carried", Tensor::zeros({1, streams, 8}))) {}

  Masked operator()(const Masked& chunk) {
    const auto [outputs, state] = gru.run(chunk, carried);
    carried.assign(state);  // A cell keeps the value alone, so gradients stop at the chunk's edge.
    return out(outputs);
  }
};

}  // namespace

TEST_CASE("a stream with gaps gives the same outputs in chunks as whole") {
  nn::ParameterStore store;
  Echo echo(store.root());
  Rng rng(1);
  const Masked stream(normal(rng, {streams, 3 * chunk_length, 1}), bernoulli(rng, {streams, 3 * chunk_length, 1}, 0.7));

  std::vector<Masked> pieces;
  for (const Masked& chunk : split(stream, 3, 1)) pieces.push_back(echo(chunk));
  CHECK(abs_max(concat(pieces, 1) - echo.out(echo.gru(stream))).fill(1).item() < 1e-6);
}

TEST_CASE("truncated backpropagation learns to repeat the last input, across the edges of chunks too") {
  nn::ParameterStore store({.seed = 2});
  Echo echo(store.root());
  nn::Adam adam(store.parameters(), {.learning_rate = 0.03});
  auto step = compile([&](const Masked& chunk, const Var& target) {
    const Masked errors = square(echo(chunk) - target);
    adam.step(backward(nn::reduce_loss(errors)));
    return nn::reduce_loss(errors(Slice{}, 0));  // Only the carried state can tell a chunk's first target.
  });

  constexpr int length = 300 * chunk_length;
  Rng rng(3);
  const Var signal = uniform(rng, {streams, length + 1, 1}, {.low = -1, .high = 1});
  nn::Loss at_edge;
  for (int t = 0; t < length; t += chunk_length) {
    at_edge =
        step(Masked(signal(Slice{}, Slice{t + 1, t + 1 + chunk_length})), signal(Slice{}, Slice{t, t + chunk_length}));
  }
  CHECK(at_edge.item() < 0.01);  // With no memory it would be 1/3.
}
