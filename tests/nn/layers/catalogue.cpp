#include "tests/nn/layers/catalogue.hpp"

#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/nn/layers.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {
namespace {

using namespace nn;
using S = const Scope&;
using M = const Masked&;

/// A layer on (batch, channels, length) as one on [batch, time, features].
AnyLayer along_time(const AnyLayer& layer) {
  const AnyLayer swap = [](const auto& x) { return transpose(x); };
  return Sequential{swap, layer, swap};
}

/// A layer on images as one on [batch, time, features], which is an image of one channel.
AnyLayer as_image(const AnyLayer& layer) {
  return Sequential{[](const auto& x) { return unsqueeze(x, 1); }, layer, [](const auto& x) { return x(Slice{}, 0); }};
}

/// A layer on volumes as one on [batch, time, features], whose depth is the time.
AnyLayer as_volume(const AnyLayer& layer) {
  return as_image(
      Sequential{[](const auto& x) { return unsqueeze(x, -2); }, layer, [](const auto& x) { return squeeze(x, -2); }});
}

/// Classes from 0 to 3, from the first feature. A hidden infinity gives one that is far out of range.
template <class X> X classes_of(const X& x) { return cast((x(ellipsis, 0) + 1) * 2, DType::i64); }

AnyLayer cross_attention(const Scope& scope) {
  return [layer = MultiheadAttention(scope, 4, 2, {.dropout = 0.3})](const auto& x, Mode mode) {
    return layer(x, tanh(x), square(x), mode);
  };
}

AnyLayer block(const Scope& scope, bool like_gpt) {
  return TransformerBlock(scope, 4, 2,
                          {.activation = Activation::gelu, .norm_first = like_gpt, .causal = like_gpt, .dropout = 0.2});
}

Masked probabilities_of(const Masked& target) { return 0.25 + 0.2 * target; }
Var by_entry(const Var& weights) { return weights.has_value() ? unsqueeze(weights, -1) : weights; }

CrossEntropyOptions smoothed(const Var& weights) {
  return {.label_smoothing = 0.1, .class_weights = tensor_of({1, 2, 0.5, 3}, {4}, DType::f64), .weights = weights};
}

}  // namespace

const std::vector<SequenceLayer>& sequence_layers() {
  static constexpr RecurrentOptions deep{.layers = 2, .bidirectional = true, .dropout = 0.25};
  static const PoolOptions sliding{.stride = 1, .padding = 1};
  static const std::vector<SequenceLayer> layers{
      {"Linear", [](S s) { return Linear(s, 4, 3); }},
      {"Embedding",
       [](S s) {
         return Sequential{[](const auto& x) { return classes_of(x); }, Embedding(s, 4, 3)};
       }},
      {"Conv1d",
       [](S s) {
         return along_time(Sequential{Conv1d(s / 0, 4, 2, 3, {.padding = 1}), Conv1d(s / 1, 2, 2, 3, {.padding = 1})});
       }},
      {"causal Conv1d",
       [](S s) {
         return along_time(Conv1d(s, 4, 2, 3, {.padding = {4, 0}, .dilation = 2}));
       }},
      {"strided Conv1d", [](S s) { return along_time(Conv1d(s, 4, 2, 2, {.stride = 2})); }, false},
      {"Conv2d", [](S s) { return as_image(Conv2d(s, 1, 2, 3, {.padding = 1})); }},
      {"Conv3d", [](S s) { return as_volume(Conv3d(s, 1, 2, 3, {.padding = 1})); }},
      {"MaxPool1d", [](S) { return along_time(MaxPool1d(3, sliding)); }},
      {"AvgPool1d", [](S) { return along_time(AvgPool1d(3, sliding)); }},
      {"MaxPool2d", [](S) { return as_image(MaxPool2d(3, sliding)); }},
      {"AvgPool2d", [](S) { return as_image(AvgPool2d(3, sliding)); }},
      {"MaxPool3d", [](S) { return as_volume(MaxPool3d(3, sliding)); }},
      {"AvgPool3d", [](S) { return as_volume(AvgPool3d(3, sliding)); }},
      {"strided MaxPool2d", [](S) { return as_image(MaxPool2d(2)); }, false},
      {"LayerNorm", [](S s) { return LayerNorm(s, 4); }},
      {"RmsNorm", [](S s) { return RmsNorm(s, 4); }},
      {"GroupNorm", [](S s) { return along_time(GroupNorm(s, 2, 4)); }},
      {"BatchNorm", [](S s) { return along_time(BatchNorm(s, 4)); }},
      {"Dropout", [](S s) { return Dropout(s, 0.4); }},
      {"Gru", [](S s) { return Gru(s, 4, 3, deep); }},
      {"Lstm", [](S s) { return Lstm(s, 4, 3, deep); }},
      {"MultiheadAttention", [](S s) { return MultiheadAttention(s, 4, 2); }},
      {"cross-attention", cross_attention},
      {"post-norm TransformerBlock", [](S s) { return block(s, false); }},
      {"pre-norm TransformerBlock", [](S s) { return block(s, true); }},
  };
  return layers;
}

const std::vector<SequenceLoss>& sequence_losses() {
  using W = const Var&;
  static const std::vector<SequenceLoss> losses{
      {"mse", [](M x, M y, W w) { return mse_loss(x, y, {.weights = by_entry(w)}); }},
      {"l1", [](M x, M y, W w) { return l1_loss(x, y, {.weights = by_entry(w)}); }},
      {"huber", [](M x, M y, W w) { return huber_loss(x, y, {.delta = 0.5, .weights = by_entry(w)}); }},
      {"labels", [](M x, M y, W w) { return cross_entropy(x, classes_of(y), {.weights = w}); }},
      {"smoothed labels", [](M x, M y, W w) { return cross_entropy(x, classes_of(y), smoothed(w)); }},
      {"probabilities", [](M x, M y, W w) { return cross_entropy(x, probabilities_of(y), smoothed(w)); }},
      {"binary",
       [](M x, M y, W w) {
         return binary_cross_entropy_with_logits(x, probabilities_of(y), {.weights = by_entry(w)});
       }},
      {"hinge", [](M x, M y, W w) { return hinge_loss(2 * x, greater(y, 0), {.weights = by_entry(w)}); }},
      {"kl", [](M x, M y, W w) { return kl_div_loss(x, probabilities_of(y), {.weights = w}); }},
      {"cosine", [](M x, M y, W w) { return cosine_loss(x, y, {.weights = w, .reduction = Reduction::mean_nonzero}); }},
      {"gaussian", [](M x, M y, W w) { return gaussian_nll_loss(x, y, exp(x), {.weights = by_entry(w)}); }},
      {"poisson", [](M x, M y, W w) { return poisson_nll_loss(x, 2 * y + 2, {.full = true, .weights = by_entry(w)}); }},
  };
  return losses;
}

Built::Built(const SequenceLayer& entry) : layer(entry.build(store.root())) {
  // First values such as zeros and ones would hide faults.
  for (const Parameter& parameter : store.parameters()) store.root().initialize(parameter, init::uniform(-1, 1));
}

Tensor sequences(std::int64_t batch, std::int64_t time, unsigned seed) {
  return random_tensor({batch, time, feature_count}, DType::f64, seed);
}

Tensor first_steps(const std::vector<int>& lengths, std::int64_t time) {
  return less(counting({time, 1}, DType::i32), Tensor::from(lengths, {lengths.size(), 1, 1})).value();
}

Tensor with_gaps(const std::vector<int>& lengths, std::int64_t time, unsigned seed) {
  return logical_and(first_steps(lengths, time), greater(sequences(std::ssize(lengths), time, seed), -0.6)).value();
}

Var objective_of(const Masked& y) { return sum(sin(y + 1).zero_filled()); }

}  // namespace lacuna::test
