// Layers and losses against PyTorch's values and gradients. fixtures/generate.py says how the tensors are named.
#include "lacuna/autodiff/channels.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/resampling.hpp"
#include "lacuna/core/safetensors.hpp"
#include "lacuna/nn/ctc.hpp"
#include "lacuna/nn/layers.hpp"
#include "lacuna/nn/losses.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {
namespace {

using namespace nn;
using Vars = std::vector<Var>;
using Maskeds = std::vector<Masked>;

Var plain(const Var& x) { return x; }
Var plain(const Masked& x) { return x.zero_filled(); }

/// A function from a case's inputs to its outputs, on Vars and on Maskeds.
struct Model {
  template <class Function> Model(const Function& function) : on_plain(function), on_masked(function) {}

  std::function<Vars(const Vars&)> on_plain;
  std::function<Maskeds(const Maskeds&)> on_masked;
};

struct Case {
  std::string name;
  std::function<Model(const Scope&)> build;
};

/// One case's part of a fixture file, in one precision.
class Fixture {
 public:
  Fixture(const NamedTensors& file, std::string name, DType dtype)
      : file_(file), name_(std::move(name)), dtype_(dtype) {}

  NamedTensors all(std::string_view kind) const {
    const std::string prefix = fmt::format("{}/{}/", name_, kind);
    NamedTensors found;
    for (const auto& [key, tensor] : file_) {
      if (key.starts_with(prefix)) found.emplace(key.substr(prefix.size()), tensor);
    }
    return found;
  }

  /// Tensors whose keys are single digits.
  Vars list(std::string_view kind) const {
    Vars found;
    for (const auto& [key, tensor] : all(kind)) {
      found.push_back(is_floating(tensor.dtype()) ? cast(tensor, dtype_) : Var(tensor));
    }
    return found;
  }

  DType dtype() const { return dtype_; }
  double tolerance() const { return dtype_ == DType::f64 ? 1e-10 : 5e-5; }

 private:
  const NamedTensors& file_;
  std::string name_;
  DType dtype_;
};

/// The inputs with NaN under the fixture's masks. Those that have none get one that hides nothing.
Maskeds with_masks(const Vars& inputs, const NamedTensors& masks) {
  Maskeds masked;
  for (const Var& input : inputs) {
    const auto given = masks.find(std::to_string(masked.size()));
    if (given == masks.end()) {
      masked.emplace_back(input, Tensor::full(input.shape(), true, DType::boolean));
    } else {
      masked.emplace_back(where(given->second, input, nan), given->second);
    }
  }
  return masked;
}

Maskeds outputs_of(const Model& model, const Vars& inputs, const Fixture& fixture, bool masked) {
  if (masked) return model.on_masked(with_masks(inputs, fixture.all("valid")));
  const Vars outputs = model.on_plain(inputs);
  return Maskeds(outputs.begin(), outputs.end());
}

void check_case(const Case& tested, const Fixture& fixture, bool masked) {
  ParameterStore store({.dtype = fixture.dtype()});
  const Model model = tested.build(store.root());
  store.load_state_dict(fixture.all("state"));
  const NamedTensors wanted_gradients = fixture.all("gradient");
  Vars inputs = fixture.list("input");
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (wanted_gradients.contains(std::to_string(i))) inputs[i] = track(inputs[i]);
  }

  const Maskeds outputs = outputs_of(model, inputs, fixture, masked);
  const Vars wanted = fixture.list("output");
  const Vars cotangents = fixture.list("cotangent");
  REQUIRE(outputs.size() == wanted.size());
  Var objective = Tensor::zeros({}, fixture.dtype());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    INFO("output ", i);
    check_close(outputs[i].fill(nan), wanted[i], fixture.tolerance());
    objective += sum(outputs[i].zero_filled() * cotangents[i]);
  }

  const Gradients gradients = backward(objective);
  for (const auto& entry : wanted_gradients) {
    const std::string& key = entry.first;
    INFO("gradient ", key);
    const Var found = key.size() == 1 ? gradients[inputs[std::stoi(key)]] : gradients[store.parameter(key)];
    check_close(found, entry.second, fixture.tolerance());
  }
  for (const auto& [key, tensor] : fixture.all("after")) {
    check_close(store.state_dict().at(key), tensor, fixture.tolerance());
  }
}

void check_all(const std::string& path, const std::vector<Case>& cases) {
  const NamedTensors file = load_safetensors(path).tensors;
  CHECK(std::ranges::count_if(file, [](const auto& entry) { return entry.first.ends_with("/input/0"); }) ==
        cases.size());
  for (const Case& tested : cases) {
    for (const DType dtype : {DType::f64, DType::f32}) {
      INFO(tested.name, " in ", dtype);
      const Fixture fixture(file, tested.name, dtype);
      if (fixture.all("valid").empty()) check_case(tested, fixture, false);
      INFO("masked");
      check_case(tested, fixture, true);
    }
  }
}

Model called(const AnyLayer& layer, Mode mode = Mode::training) {
  return [=](const auto& x) { return std::vector{layer(x[0], mode)}; };
}

Model with_states(const Gru& layer) {
  return [=]<class X>(const std::vector<X>& x) {
    const auto result = layer.run(x[0], x.size() > 1 ? plain(x[1]) : Var());
    return std::vector{result.outputs, X(result.state)};
  };
}

Model with_states(const Lstm& layer) {
  return [=]<class X>(const std::vector<X>& x) {
    const auto result = x.size() > 1 ? layer.run(x[0], plain(x[1]), plain(x[2])) : layer.run(x[0]);
    return std::vector{result.outputs, X(result.state), X(result.cell)};
  };
}

Model sequential(const Scope& scope) {
  return called(Sequential{[](const auto& x) { return flatten(x, 1); }, Linear(scope / 1, 4, 3),
                           BatchNorm(scope / 2, 3), Activation::elu, Activation::gelu, Activation::silu,
                           Activation::gelu_tanh, Activation::tanh, Activation::relu, Activation::sigmoid,
                           Linear(scope / 10, 3, 1)});
}

Model cross_attention(const Scope& scope) {
  return [layer = MultiheadAttention(scope, 4, 2)](const auto& x) {
    return std::vector{layer(x[0], x[1], x[2], Mode::training, plain(x[3]))};
  };
}

Model tied(const Scope& scope) {
  const Embedding tokens(scope / 0, 4, 2);
  Linear head(scope / 1, 2, 4);
  scope.tie(head.weight, tokens.weight);
  return called(Sequential{tokens, head});
}

using S = const Scope&;

TEST_CASE("layers load PyTorch's state dicts and give its values, gradients and running statistics") {
  constexpr RecurrentOptions deep{.layers = 2, .bidirectional = true};
  const ConvLayerOptions sparse{.stride = 2, .padding = 2, .dilation = 2, .groups = 2};
  const TransformerBlockOptions gpt{.activation = Activation::gelu, .norm_first = true, .causal = true, .bias = false};
  const TransformerBlockOptions gpt_with_tanh{
      .feedforward = 6, .activation = Activation::gelu_tanh, .norm_first = true, .causal = true};
  const std::vector<Case> cases{
      {"linear", [](S s) { return called(Linear(s, 3, 2)); }},
      {"linear_without_bias", [](S s) { return called(Linear(s, 3, 2, {.bias = false})); }},
      {"embedding", [](S s) { return called(Embedding(s, 4, 2)); }},
      {"conv1d", [&](S s) { return called(Conv1d(s, 4, 2, 3, sparse)); }},
      {"conv2d",
       [](S s) {
         return called(Conv2d(s, 2, 3, {3, 2}, {.stride = {2, 1}, .padding = {1, 0}}));
       }},
      {"conv2d_same", [](S s) { return called(Conv2d(s, 1, 2, 3, {.padding = Padding::same, .bias = false})); }},
      {"max_pool1d", [](S) { return called(MaxPool1d(3, {.stride = 2, .padding = 1})); }},
      {"max_pool2d", [](S) { return called(MaxPool2d(2)); }},
      {"avg_pool1d", [](S) { return called(AvgPool1d(3, {.stride = 2, .padding = 1, .count_padding = true})); }},
      {"avg_pool2d",
       [](S) {
         return called(AvgPool2d({2, 3}, {.padding = 1}));
       }},
      {"dropout_in_evaluation", [](S s) { return called(Dropout(s, 0.5), Mode::evaluation); }},
      {"sequential", sequential},
      {"layer_norm", [](S s) { return called(LayerNorm(s, 4)); }},
      {"layer_norm_over_two_axes",
       [](S s) {
         return called(LayerNorm(s, {2, 3}, {.epsilon = 0.1, .bias = false}));
       }},
      {"layer_norm_without_weights", [](S s) { return called(LayerNorm(s, 4, {.affine = false})); }},
      {"rms_norm", [](S s) { return called(RmsNorm(s, 4)); }},
      {"rms_norm_without_weights",
       [](S s) {
         return called(RmsNorm(s, {2, 3}, {.epsilon = 0.1, .affine = false}));
       }},
      {"batch_norm_in_training", [](S s) { return called(BatchNorm(s, 2, {.momentum = 0.3})); }},
      {"batch_norm_in_evaluation", [](S s) { return called(BatchNorm(s, 2, {.epsilon = 0.1}), Mode::evaluation); }},
      {"batch_norm_without_weights", [](S s) { return called(BatchNorm(s, 3, {.affine = false})); }},
      {"batch_norm_padded", [](S s) { return called(BatchNorm(s, 2, {.channel_axis = -1})); }},
      {"gru", [](S s) { return with_states(Gru(s, 3, 2, {.bias = false})); }},
      {"gru_stacked", [&](S s) { return with_states(Gru(s, 3, 2, deep)); }},
      {"gru_padded", [&](S s) { return with_states(Gru(s, 3, 2, deep)); }},
      {"lstm", [](S s) { return with_states(Lstm(s, 3, 2, {.bias = false})); }},
      {"lstm_stacked", [&](S s) { return with_states(Lstm(s, 3, 2, deep)); }},
      {"lstm_padded", [&](S s) { return with_states(Lstm(s, 3, 2, deep)); }},
      {"causal_attention", [](S s) { return called(MultiheadAttention(s, 4, 2, {.causal = true, .bias = false})); }},
      {"cross_attention", cross_attention},
      {"attention_padded", [](S s) { return called(MultiheadAttention(s, 4, 2)); }},
      {"encoder_padded", [](S s) { return called(TransformerBlock(s, 4, 2, {.feedforward = 6, .epsilon = 0.01})); }},
      {"gpt_block_without_bias", [&](S s) { return called(TransformerBlock(s, 4, 2, gpt)); }},
      {"gpt_block_with_tanh_gelu", [&](S s) { return called(TransformerBlock(s, 4, 2, gpt_with_tanh)); }},
      {"tied", tied},
  };
  check_all("tests/nn/layers/fixtures/layers.safetensors", cases);
}

Model decoder(const Scope& scope, const TransformerBlockOptions& options) {
  return [block = DecoderBlock(scope, 4, 2, options)](const auto& x) { return std::vector{block(x[0], x[1])}; };
}

TEST_CASE("so do the decoder block and rotary positions") {
  const auto rotated = [](const auto& x) {
    return std::vector{rotary_embedding(x[0], plain(x[1]), {.base = 100, .interleaved = true}),
                       rotary_embedding(x[0], plain(x[1]), {.base = 100})};
  };
  const std::vector<Case> cases{
      {"decoder", [](S s) { return decoder(s, {.feedforward = 6}); }},
      {"decoder_padded", [](S s) { return decoder(s, {.feedforward = 6, .norm_first = true, .bias = false}); }},
      {"rotary", [&](S) { return rotated; }},
  };
  check_all("tests/nn/layers/fixtures/decoders.safetensors", cases);
}

Model ctc_reductions(std::int64_t blank) {
  return [=]<class X>(const std::vector<X>& x) {
    const Masked labels(plain(x[1]), sequence_mask(plain(x[2]), x[1].shape()[1]));
    std::vector<X> losses;
    for (const Reduction reduction : {Reduction::none, Reduction::sum, Reduction::mean}) {
      losses.emplace_back(
          Var(ctc_loss(x[0], labels, {.blank = blank, .unalignable = Unalignable::zero, .reduction = reduction})));
    }
    return losses;
  };
}

Model gru_d(const Scope& scope) {
  return [layer = GruD(scope, 3, 2, {.skip_empty_steps = false})]<class X>(const std::vector<X>& x) {
    return std::vector{X(layer(Masked(x[0]), plain(x[1])).zero_filled())};
  };
}

TEST_CASE("so do GRU-D and the CTC loss, with repeated labels, empty targets and impossible alignments") {
  const std::vector<Case> cases{
      {"ctc", [](S) { return ctc_reductions(0); }},
      {"ctc_last_blank", [](S) { return ctc_reductions(3); }},
      {"ctc_long", [](S) { return ctc_reductions(0); }},
      {"gru_d", gru_d},
  };
  check_all("tests/nn/layers/fixtures/sequences.safetensors", cases);
}

/// A loss with its default reduction, and then in all four with the weights that are the last input.
template <class Options, class Function> Case loss_case(std::string name, const Options& settings, Function loss) {
  Model model = [=]<class X>(const std::vector<X>& x) {
    Options options = settings;
    std::vector<X> values{X(loss(x, options))};
    options.weights = plain(x.back());
    for (const Reduction reduction : {Reduction::none, Reduction::sum, Reduction::mean, Reduction::mean_nonzero}) {
      options.reduction = reduction;
      values.emplace_back(loss(x, options));
    }
    return values;
  };
  return {std::move(name), [=](S) { return model; }};
}

/// The same for a loss of two inputs. A third is the weights that `extra` names among its options.
template <class Options>
Case pair_case(std::string name, Loss (*loss)(const LossInput&, const LossInput&, const Options&),
               const Options& settings = {}, Var Options::*extra = nullptr) {
  return loss_case(std::move(name), settings, [=](const auto& x, Options options) {
    if (extra) options.*extra = plain(x[2]);
    return loss(x[0], x[1], options);
  });
}

TEST_CASE("losses give PyTorch's values and gradients in every reduction") {
  const auto gaussian = [](const auto& x, const GaussianOptions& options) {
    return gaussian_nll_loss(x[0], x[1], x[2], options);
  };
  const std::vector<Case> cases{
      pair_case("mse", mse_loss),
      pair_case("l1", l1_loss),
      pair_case("huber", huber_loss, {.delta = 0.7}),
      pair_case("labels", cross_entropy),
      pair_case("probabilities", cross_entropy),
      pair_case("labels_smoothed", cross_entropy, {.label_smoothing = 0.2}, &CrossEntropyOptions::class_weights),
      pair_case("probabilities_smoothed", cross_entropy, {.label_smoothing = 0.2}, &CrossEntropyOptions::class_weights),
      pair_case("binary", binary_cross_entropy_with_logits),
      pair_case("binary_weighted", binary_cross_entropy_with_logits, {}, &BinaryCrossEntropyOptions::positive_weights),
      pair_case("hinge", hinge_loss),
      pair_case("kl", kl_div_loss),
      pair_case("cosine", cosine_loss),
      loss_case("gaussian", GaussianOptions{}, gaussian),
      loss_case("gaussian_full", GaussianOptions{.full = true, .epsilon = 0.5}, gaussian),
      pair_case("poisson", poisson_nll_loss),
      pair_case("poisson_of_rates", poisson_nll_loss, {.log_input = false, .full = true}),
  };
  check_all("tests/nn/layers/fixtures/losses.safetensors", cases);
}

Model resized_every_way(S /*scope*/) {
  return [](const auto& x) {
    std::vector results{resize(x[0], {5, 3}, {.coordinates = ResizeCoordinates::asymmetric}), resize(x[0], {5, 3})};
    for (const Interpolation interpolation : {Interpolation::linear, Interpolation::cubic}) {
      results.push_back(resize(x[0], {5, 3}, {interpolation}));
      results.push_back(resize(x[0], {5, 3}, {interpolation, ResizeCoordinates::align_corners}));
      results.push_back(resize(x[0], {5, 3}, {.interpolation = interpolation, .antialias = true}));
    }
    return results;
  };
}

Case grid_case(const std::string& name, const std::vector<Interpolation>& interpolations, bool align_corners = false) {
  const Model model = [=]<class X>(const std::vector<X>& x) {
    std::vector<X> results;
    for (const Interpolation interpolation : interpolations) {
      for (const GridPadding outside : {GridPadding::zeros, GridPadding::border, GridPadding::reflection}) {
        results.push_back(grid_sample(x[0], x[1], {interpolation, outside, align_corners}));
      }
    }
    return results;
  };
  return {name, [=](S) { return Model(model); }};
}

TEST_CASE("ops on volumes, groups and grids give PyTorch's values and gradients") {
  using enum Interpolation;
  const ConvLayerOptions sparse{.stride = {2, 1, 1}, .padding = {2, 0, 1}, .dilation = {2, 1, 1}, .groups = 2};
  const ConvTransposeOptions back{.stride = {2, 1, 2}, .padding = {1, 0, 0}, .groups = 2, .output_padding = {1, 0, 1}};
  const PoolOptions overhanging{.stride = 2, .padding = {1, 0, 1}, .ceil_mode = true, .count_padding = true};
  const Model transposed = [&](const auto& x) {
    return std::vector{conv_transpose3d(x[0], plain(x[1]), plain(x[2]), back)};
  };
  const Model shuffled = [](const auto& x) {
    constexpr DepthOptions as_pytorch{DepthOrder::channels_first};
    return std::vector{depth_to_space(x[0], 2, as_pytorch), space_to_depth(x[0], 2, as_pytorch)};
  };
  const std::vector<Case> cases{
      {"conv3d",
       [&](S s) {
         return called(Conv3d(s, 2, 4, {3, 1, 2}, sparse));
       }},
      {"conv_transpose3d", [&](S) { return Model(transposed); }},
      {"max_pool3d",
       [&](S) {
         return called(MaxPool3d({3, 2, 2}, overhanging));
       }},
      {"avg_pool3d",
       [&](S) {
         return called(AvgPool3d({3, 2, 2}, overhanging));
       }},
      {"group_norm", [](S s) { return called(GroupNorm(s, 2, 4, {.epsilon = 0.1})); }},
      {"group_norm_without_weights", [](S s) { return called(GroupNorm(s, 2, 6, {.affine = false})); }},
      {"pixel_shuffle", [&](S) { return Model(shuffled); }},
      {"resize", resized_every_way},
      {"resize_volume", [](S) { return called([](const auto& x) {
                                  return resize(x, {3, 1, 4}, {linear});
                                }); }},
      grid_case("grid_sample", {nearest, linear, cubic}),
      grid_case("grid_sample_by_corners", {nearest, linear, cubic}, true),
      grid_case("grid_sample_at_ties", {nearest, linear, cubic}),
      grid_case("grid_sample_volume", {nearest, linear}),
  };
  check_all("tests/nn/layers/fixtures/spatial.safetensors", cases);
}

}  // namespace
}  // namespace lacuna::test
