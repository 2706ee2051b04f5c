// A language model whose output layer is its embedding table.
#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>

using namespace lacuna;

namespace {

struct NextToken {
  nn::Embedding tokens;
  nn::Linear mix, head;

  explicit NextToken(const nn::Scope& scope)
      : tokens(scope / "tokens", 10, 8), mix(scope / "mix", 8, 8), head(scope / "head", 8, 10, {.bias = false}) {
    scope.tie(head.weight, tokens.weight);
  }

  Var operator()(const Var& token) const { return head(mix(tokens(token))); }
};

}  // namespace

TEST_CASE("tied weights are counted once, trained as one and saved under both names") {
  nn::ParameterStore store({.seed = 1});
  const NextToken model(store.root());
  CHECK(store.parameter_count() == 10 * 8 + 8 * 8 + 8);

  const nn::Dataset counting(arange(10), mod(arange(10) + 1, 10));
  const auto objective = [&](const Var& token, const Var& next) {
    const Var logits = model(token);
    return nn::Outcome{nn::cross_entropy(logits, next), {{"accuracy", nn::accuracy(logits, next)}}};
  };
  nn::Adam adam(store.parameters(), {.learning_rate = 0.05});
  nn::fit(store, adam, counting, objective, {.epochs = 50, .progress = nullptr});
  CHECK(nn::evaluate(counting, objective).at("accuracy") == 1);

  const NamedTensors saved = store.state_dict();
  CHECK(saved.at("head.weight").to_vector<float>() == saved.at("tokens.weight").to_vector<float>());

  nn::ParameterStore other_store({.seed = 2});
  const NextToken restored(other_store.root());
  other_store.load_state_dict(saved);
  CHECK(restored.head.weight.is(restored.tokens.weight));
  CHECK(all(equal(restored(arange(10)), model(arange(10)))).item<bool>());
}
