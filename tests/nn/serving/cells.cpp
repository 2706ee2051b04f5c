#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/control.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/nn/layers.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {
namespace {

/// [2, 6, 3], with NaN in its gaps, one of which is a whole step.
Masked gappy_readings() {
  Rng rng(1);
  const Var seen = bernoulli(rng, {2, 6, 3}, 0.7) && unsqueeze(arange(6) != 2, 1);
  return mask_nan(where(seen, normal(rng, {2, 6, 3}), NAN));
}

template <class Layer, class First> void check_steps(const Layer& layer, const First& first, const Parameter& weight) {
  const auto stepped = [&](const Masked& x) {
    const auto body = [&](const First& state, const Masked& frame) { return layer.step(state, frame); };
    return std::get<1>(scan(body, first, x, {.axis = 1}));
  };
  const Masked x = gappy_readings();
  check_close(stepped(x).fill(NAN), layer(x).fill(NAN), 1e-5);
  check_close(compile(stepped)(x).fill(NAN), layer(x).fill(NAN), 1e-5);
  check_close(backward(sum(stepped(x)))[weight], backward(sum(layer(x)))[weight], 1e-4);
}

}  // namespace

TEST_CASE("a scan of a recurrent layer's steps is the layer, in value and gradient") {
  const nn::ParameterStore store;
  const nn::Gru gru(store.root() / "gru", 3, 4, {.layers = 2});
  const nn::Lstm lstm(store.root() / "lstm", 3, 4, {.layers = 2});
  const nn::GruD gru_d(store.root() / "gru_d", 3, 4);
  check_steps(gru, gru.initial_state(2), gru.layers[0][0].weight_hh);
  check_steps(lstm, lstm.initial_state(2), lstm.layers[0][0].weight_hh);
  check_steps(gru_d, gru_d.initial_memory(2), gru_d.state_decay_weight);
  const nn::Gru both_ways(store.root() / "both", 3, 4, {.bidirectional = true});
  CHECK_FAILS("needs the whole sequence", both_ways.step(both_ways.initial_state(2), zeros({2, 3})));
}

TEST_CASE("GRU-D goes on from its memory, tells the seconds of a date apart, and refuses times that run backwards") {
  const nn::ParameterStore store;
  const nn::GruD layer(store.root(), 3, 4);
  const Masked x = gappy_readings();
  const Var times = square(arange(6));
  const Masked whole = layer(x, times);
  check_close(layer(x, times + 1'800'000'000).fill(NAN), whole.fill(NAN), 1e-6);
  const nn::GruDResult start = layer.run(x(Slice{}, Slice{0, 3}), times(Slice{0, 3}));
  const nn::GruDResult rest = layer.run(x(Slice{}, Slice{3}), times(Slice{3}), start.memory);
  check_close(rest.outputs.fill(NAN), whole(Slice{}, Slice{3}).fill(NAN), 1e-6);
  CHECK_FAILS("backwards", layer(x, -times));
}

}  // namespace lacuna::test
