#include "lacuna/nn/layers/recurrent.hpp"

#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/nn/detail/optional_parameter.hpp"
#include "nn/src/layers/building.hpp"

namespace lacuna::nn {
namespace {

using detail::positive;
using Layers = std::vector<std::vector<RecurrentParameters>>;

Layers make_layers(const Scope& scope, int gates, std::int64_t features, std::int64_t width,
                   const RecurrentOptions& options) {
  const std::int64_t rows = detail::multiply_extents(gates, positive(scope, "width", width));
  const int directions = options.bidirectional ? 2 : 1;
  const Initializer first_values = detail::uniform_for(width);
  Layers layers(positive(scope, "layers", options.layers));
  for (int layer = 0; layer < options.layers; ++layer) {
    const std::int64_t inputs = layer == 0 ? positive(scope, "features", features) : directions * width;
    for (int direction = 0; direction < directions; ++direction) {
      const std::string suffix = fmt::format("_l{}{}", layer, direction == 0 ? "" : "_reverse");
      layers[layer].push_back({
          .weight_ih = scope.parameter("weight_ih" + suffix, {rows, inputs}, first_values),
          .weight_hh = scope.parameter("weight_hh" + suffix, {rows, width}, first_values),
          .bias_ih = detail::parameter_if(options.bias, scope, "bias_ih" + suffix, {rows}, first_values),
          .bias_hh = detail::parameter_if(options.bias, scope, "bias_hh" + suffix, {rows}, first_values),
      });
    }
  }
  return layers;
}

/// One kind of state on its way through a stack: each run takes the next initial one and leaves a final one.
class Carried {
 public:
  Carried(std::string_view name, Var initial, const Layers& layers) : initial_(std::move(initial)) {
    const auto runs = static_cast<std::int64_t>(layers.size() * layers.front().size());
    const Shape expected{runs, any_size, layers.front().front().weight_hh.shape()[1]};
    if (initial_.has_value() && !detail::shapes_agree(initial_.shape(), expected)) {
      detail::fail("the initial {} is {}, not [layers * directions, batch, width] = {}", name, initial_.shape(),
                   expected);
    }
  }

  Var next_initial() const { return initial_.has_value() ? initial_(finals_.size()) : Var(); }
  void leave(const Var& final_state) { finals_.push_back(final_state); }
  Var stacked() const { return stack(finals_); }

 private:
  Var initial_;
  std::vector<Var> finals_;
};

/// The last layer's outputs, where `run(x, weights, reverse)` gives those of one layer in one direction.
template <class X, class Run>
X through_stack(const Layers& layers, const Dropout& dropout, X x, OptionalMode mode, const Run& run) {
  for (const auto& directions : layers) {
    if (&directions != &layers.front()) x = dropout(x, mode);
    std::vector<X> outputs;
    for (const RecurrentParameters& parameters : directions) {
      const RecurrentWeights weights{parameters.weight_ih, parameters.weight_hh,
                                     detail::read_optional(parameters.bias_ih),
                                     detail::read_optional(parameters.bias_hh)};
      outputs.push_back(run(x, weights, !outputs.empty()));
    }
    x = outputs.size() == 1 ? outputs.front() : concat(outputs, -1);
  }
  return x;
}

template <class X>
GruResult<X> run_gru(const Layers& layers, const Dropout& dropout, const X& x, const Var& state, OptionalMode mode) {
  Carried states("state", state, layers);
  const auto run = [&](const X& input, const RecurrentWeights& weights, bool reverse) {
    const GruResult<X> result = gru(input, weights, {.initial_state = states.next_initial(), .reverse = reverse});
    states.leave(result.state);
    return result.outputs;
  };
  return {through_stack(layers, dropout, x, mode, run), states.stacked()};
}

template <class X>
LstmResult<X> run_lstm(const Layers& layers, const Dropout& dropout, const X& x, const Var& state, const Var& cell,
                       OptionalMode mode) {
  Carried states("state", state, layers);
  Carried cells("cell", cell, layers);
  const auto run = [&](const X& input, const RecurrentWeights& weights, bool reverse) {
    const LstmResult<X> result =
        lstm(input, weights,
             {.initial_state = states.next_initial(), .initial_cell = cells.next_initial(), .reverse = reverse});
    states.leave(result.state);
    cells.leave(result.cell);
    return result.outputs;
  };
  return {through_stack(layers, dropout, x, mode, run), states.stacked(), cells.stacked()};
}

Var zero_states(const Layers& layers, const Integers& batch) {
  const Parameter& weight = layers.front().front().weight_hh;
  const Var rows = detail::zero_rows(batch, weight.shape()[1], weight.dtype());
  return stack(std::vector(layers.size() * layers.front().size(), rows));
}

/// x [batch, features] as a sequence of one step, so that a stream goes through the kernel that training did.
template <class X> X as_sequence(const Layers& layers, const X& x) {
  const Parameter& weight = layers.front().front().weight_ih;
  if (layers.front().size() > 1) {
    detail::fail("step: the layer of {:?} is bidirectional, so it needs the whole sequence", weight.name());
  }
  if (const Shape expected{any_size, weight.shape()[1]}; !detail::shapes_agree(x.shape(), expected)) {
    detail::fail("step: x is {}, but the layer of {:?} needs [batch, features] = {}", x.shape(), weight.name(),
                 expected);
  }
  return unsqueeze(x, 1);
}

template <class X> std::tuple<Var, X> step_gru(const Gru& layer, const Var& state, const X& x, OptionalMode mode) {
  const GruResult<X> result = layer.run(as_sequence(layer.layers, x), state, mode);
  return {result.state, squeeze(result.outputs, 1)};
}

template <class X>
std::tuple<LstmState, X> step_lstm(const Lstm& layer, const LstmState& state, const X& x, OptionalMode mode) {
  const LstmResult<X> result = layer.run(as_sequence(layer.layers, x), std::get<0>(state), std::get<1>(state), mode);
  return {LstmState(result.state, result.cell), squeeze(result.outputs, 1)};
}

}  // namespace

Gru::Gru(const Scope& scope, std::int64_t features, std::int64_t width, RecurrentOptions options)
    : layers(make_layers(scope, 3, features, width, options)), dropout_(scope / "dropout", options.dropout) {}

GruResult<Var> Gru::run(const Var& x, const Var& state, OptionalMode mode) const {
  return run_gru(layers, dropout_, x, state, mode);
}

GruResult<Masked> Gru::run(const Masked& x, const Var& state, OptionalMode mode) const {
  return run_gru(layers, dropout_, x, state, mode);
}

Var Gru::initial_state(const Integers& batch) const { return zero_states(layers, batch); }

std::tuple<Var, Var> Gru::step(const Var& state, const Var& x, OptionalMode mode) const {
  return step_gru(*this, state, x, mode);
}

std::tuple<Var, Masked> Gru::step(const Var& state, const Masked& x, OptionalMode mode) const {
  return step_gru(*this, state, x, mode);
}

Lstm::Lstm(const Scope& scope, std::int64_t features, std::int64_t width, RecurrentOptions options)
    : layers(make_layers(scope, 4, features, width, options)), dropout_(scope / "dropout", options.dropout) {}

LstmResult<Var> Lstm::run(const Var& x, const Var& state, const Var& cell, OptionalMode mode) const {
  return run_lstm(layers, dropout_, x, state, cell, mode);
}

LstmResult<Masked> Lstm::run(const Masked& x, const Var& state, const Var& cell, OptionalMode mode) const {
  return run_lstm(layers, dropout_, x, state, cell, mode);
}

LstmState Lstm::initial_state(const Integers& batch) const {
  const Var states = zero_states(layers, batch);
  return {states, states};
}

std::tuple<LstmState, Var> Lstm::step(const LstmState& state, const Var& x, OptionalMode mode) const {
  return step_lstm(*this, state, x, mode);
}

std::tuple<LstmState, Masked> Lstm::step(const LstmState& state, const Masked& x, OptionalMode mode) const {
  return step_lstm(*this, state, x, mode);
}

}  // namespace lacuna::nn
