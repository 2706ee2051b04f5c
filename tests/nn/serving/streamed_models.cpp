#include "tests/nn/serving/streamed_models.hpp"

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/nn/layers.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {
namespace {

constexpr std::int64_t capacity = 12;

StreamedModel gru_model(const nn::Scope& scope) {
  const nn::Gru layer(scope, 4, 3, {.layers = 2});
  // An export must say where a state starts that does not start from zeros.
  const Tensor first = Tensor::full({2, 2, 3}, 0.25);
  return {"GRU", [=](const Masked& x) { return layer.run(x, first).outputs; },
          [layer, state = State("state", first)](const Masked& x) mutable {
            const auto result = layer.run(x, state);
            state.assign(result.state);
            return result.outputs;
          }};
}

StreamedModel convolution_model(const nn::Scope& scope) {
  const auto filtered = [layer = nn::Conv1d(scope, 4, 3, 3)](const Masked& x) {
    return transpose(layer(transpose(x)));
  };
  const Masked nothing(zeros({2, 2, 4}), zeros({2, 2, 4}, DType::boolean));
  return {"convolution",
          [=](const Masked& x) {
            return filtered(concat({nothing, x}, 1));
          },
          [filtered, values = State("past", Tensor::zeros({2, 2, 4})),
           valid = State("past.valid", Tensor::zeros({2, 2, 4}, DType::boolean))](const Masked& x) mutable {
            const Masked all = concat({Masked(values, valid), x}, 1);
            values.assign(all(Slice{}, Slice{-2}).zero_filled());
            valid.assign(all(Slice{}, Slice{-2}).valid());
            return filtered(all);
          }};
}

StreamedModel transformer_model(const nn::Scope& scope) {
  const nn::TransformerBlock first(scope / 0, 4, 2, {.causal = true, .rotary = RotaryOptions{.base = 10}});
  const nn::TransformerBlock second(scope / 1, 4, 1, {.norm_first = true, .causal = true});
  return {"transformer", [=](const Masked& x) { return second(first(x)); },
          [=, early = nn::KeyValueCache(first.self_attn, capacity, {.batch = 2}),
           late = nn::KeyValueCache(second.self_attn, capacity, {.batch = 2})](const Masked& x) mutable {
            return second(first(x, early), late);
          }};
}

StreamedModel decoder_model(const nn::Scope& scope) {
  const nn::DecoderBlock block(scope, 4, 2, {.rotary = RotaryOptions{.interleaved = true}});
  const Masked memory = steps_of(sequence_with_gaps(), 2, 5);
  return {"decoder", [=](const Masked& x) { return block(x, memory); },
          [=, cache = nn::KeyValueCache(block.self_attn, capacity, {.batch = 2})](const Masked& x) mutable {
            return block(x, memory, cache);
          }};
}

}  // namespace

Graph StreamedModel::recorded() const {
  return Graph::record([&](Recorder& r) {
    r.output("y", next(r.masked_placeholder("x", DType::f32, {2, any_size, 4})));
  });
}

std::vector<StreamedModel> streamed_models() {
  std::vector<StreamedModel> models;
  for (const auto make : {gru_model, convolution_model, transformer_model, decoder_model}) {
    nn::ParameterStore store({.seed = 1});
    models.push_back(make(store.root()));
  }
  return models;
}

Masked sequence_with_gaps() {
  std::vector<double> values = random_tensor({2, 9, 4}, DType::f32, 3).to_vector<double>();
  std::fill_n(values.begin(), 4, nan);
  std::fill_n(values.begin() + 48, 12, nan);
  values[9] = values[22] = values[71] = nan;
  return mask_nan(tensor_of(values, {2, 9, 4}));
}

}  // namespace lacuna::test
