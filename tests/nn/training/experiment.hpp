#pragma once

#include <cmath>

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/nn/fit.hpp"
#include "lacuna/nn/layers.hpp"
#include "lacuna/nn/losses.hpp"

namespace lacuna::test {

/// Inputs [samples, 3] and targets [samples, 1], both with gaps.
inline nn::Dataset gappy_data(int samples) {
  const Var waves = sin(square(reshape(arange(0.0, 3.0 * samples), {samples, 3})));
  const Masked x = mask_nan(where(greater(waves, 0.9), NAN, waves));
  return nn::Dataset(x, mask(sum(x, 1, {.keep_dims = true}), greater(waves(Slice{}, Slice{0, 1}), -0.8)));
}

struct ExperimentOptions {
  std::uint64_t seed = 1;
  double dropout = 0.25;
  bool batch_norm = true;
};

/// A small model with every kind of state. fixtures/format1.safetensors holds one, so it must stay as it is.
struct Experiment {
  explicit Experiment(ExperimentOptions chosen = {}) : options(chosen) {}

  Masked predict(const Masked& x, nn::Mode mode) const {
    const Masked features = tanh(hidden(x));
    return out(dropout(options.batch_norm ? norm(features, mode) : features, mode));
  }

  nn::Objective objective() const {
    return [this](const Masked& x, const Masked& y, nn::Mode mode) {
      const Masked prediction = predict(x, mode);
      return nn::Outcome{nn::mse_loss(prediction, y), {{"error", nn::l1_loss(prediction, y)}}};
    };
  }

  /// Silently, and with 5 steps to an epoch.
  nn::History fit(nn::FitOptions settings) {
    settings.batches = {.size = 8, .seed = 5};
    settings.validation = gappy_data(48).slice({34});
    settings.progress = nullptr;
    return nn::fit(store, optimizer, gappy_data(34), objective(), settings);
  }

  std::vector<Tensor> snapshot() const {
    std::vector<Tensor> values;
    for (const auto& cells : {store.cells(), optimizer.cells()}) {
      for (const State& cell : cells) values.push_back(cell.value());
    }
    return values;
  }

  ExperimentOptions options;
  nn::ParameterStore store{{.seed = options.seed}};
  nn::Linear hidden{store.root() / "hidden", 3, 4};
  nn::BatchNorm norm{store.root() / "norm", 4};
  nn::Dropout dropout{store.root() / "dropout", options.dropout};
  nn::Linear out{store.root() / "out", 4, 1};
  nn::Adam optimizer{store.parameters(), {.learning_rate = 0.05, .schedule = nn::cosine_decay(40, 0.1)}};
};

/// Does `action` after one step.
inline nn::Listener at_step(std::int64_t step, const nn::Listener::Hook& action) {
  return {.on_step = [=](nn::Training& training) {
    if (training.step() == step) action(training);
  }};
}

}  // namespace lacuna::test
