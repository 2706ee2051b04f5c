#include "nn/src/imputer/network.hpp"

#include <numbers>

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/series.hpp"

namespace lacuna::detail::imputer {
namespace {

// Nearly x up to 3, and never beyond 6, so that an outlier does not drown the rest of its row.
Var softened(const Var& x) { return x * rsqrt(1 + square(x / 6)); }

Var nearness(const Surroundings::Neighbour& neighbour) { return (2 * rsqrt(1 + neighbour.distance)).zero_filled(); }

}  // namespace

Features::Features(const nn::Scope& scope, std::int64_t channels, bool is_series, std::int64_t periods)
    : is_series_(is_series),
      step_(scope.buffer("step", Tensor::full({}, 1, DType::f64))),
      periods_(scope.buffer("periods", Tensor::full({periods}, 1, DType::f64))),
      roughness_(scope.buffer("roughness", Tensor::full({channels}, 1))) {}

Var Features::usual_step(const Sheet& sheet) { return median(Masked(sheet.intervals, sheet.intervals > 0)).fill(1); }

void Features::adapt(const Masked& channels, const Sheet& sheet, const Var& step, const std::vector<double>& periods) {
  if (!is_series_) return;
  step_.assign(step);
  periods_.assign(Tensor::from(periods, {periods.size()}));
  roughness_.assign(clip(mean(abs(channels - Surroundings(channels, sheet, step).line), 0).fill(1), 1e-3, 1));
}

std::int64_t Features::width() const {
  const std::int64_t channels = roughness_.shape()[0];
  return is_series_ ? 6 * channels + 4 * periods_.shape()[0] + 1 : 2 * channels;
}

Features::Rows Features::operator()(const Masked& channels, const Sheet& sheet) const {
  const Var is_valid = cast(channels.valid(), DType::f32);
  if (!is_series_) {
    return {concat({softened(channels.zero_filled()), 1 - is_valid}, 1), zeros_like(channels), roughness_,
            sheet.series};
  }
  const Surroundings around(channels, sheet, step_);
  const Var guess = channels.fill(around.line).zero_filled();
  // What a value does that its own past and future do not foretell is what the other channels are likely to share.
  const Var surprise = (channels - around.line).zero_filled() / roughness_;
  const Var rise = (around.after.value - around.before.value).zero_filled() / (3 * roughness_);
  const Var phases = cast(mod(unsqueeze(sheet.times, 1), periods_) / periods_, DType::f32) * (2 * std::numbers::pi);
  const Var pause = cast(log1p(unsqueeze(sheet.intervals, 1) / step_), DType::f32);
  return {concat({softened(guess), 1 - is_valid, softened(surprise), softened(rise), nearness(around.before),
                  nearness(around.after), sin(phases), cos(phases), sin(2 * phases), cos(2 * phases), softened(pause)},
                 1),
          guess, sqrt(roughness_), sheet.series};
}

Network::Network(const nn::Scope& scope, const Features& features, std::int64_t channels, NetworkSize size)
    : scope_(scope),
      is_series_(features.is_series()),
      input_(scope / "input", features.width(), size.width),
      output_(scope / "output", size.width, 2 * channels) {
  for (std::int64_t i = 0; i < size.blocks; ++i) {
    const nn::Scope block = scope / "blocks" / i;
    blocks_.push_back({nn::LayerNorm(block / "norm", size.width),
                       nn::Linear(block / "mix", (is_series_ ? 3 : 1) * size.width, 2 * size.width),
                       nn::Dropout(block / "dropout", is_series_ ? 0 : 0.2),
                       nn::Linear(block / "back", size.width, size.width)});
  }
  scope.initialize(output_.weight, nn::init::constant(0));
  scope.initialize(*output_.bias, nn::init::constant(0));
}

Guess Network::operator()(const Features::Rows& rows, nn::Mode mode) const {
  Var state = input_(rows.features);
  std::int64_t distance = 1;
  for (const Block& block : blocks_) {
    Var seen = block.norm(state);
    if (is_series_) seen = flatten(take(seen, rows_around(rows.series, distance)).zero_filled(), 1);
    const std::vector<Var> halves = split(block.mix(seen), 2, 1);
    state += block.back(block.dropout(halves[0] * silu(halves[1]), mode));
    distance *= 2;
  }
  const std::vector<Var> halves = split(output_(state), 2, 1);
  return {rows.first_guess + rows.unit * halves[0], log(rows.unit) + 3 * halves[1]};
}

Var Network::loss(const Guess& guess, const Masked& truth, std::int64_t numbers) {
  const Masked miss = abs(truth - guess.value);
  // The pinball loss of the 0.9 quantile. On logarithms, small spreads are learnt as well as large ones.
  const Masked excess = log(detach(miss) + 1e-3) - guess.log_spread;
  // Cells that can be known closely count for more, or the noise of the others would drown them.
  const Var weight = exp(-0.5 * maximum(detach(guess.log_spread) + 1, -3));
  const Masked of_numbers = weight * miss + 0.1 * maximum(0.9 * excess, -0.1 * excess);
  // The squared error is least for a label's true probability, as the absolute error is for a number's median.
  const Masked terms = where(arange(truth.shape()[1]) < numbers, of_numbers, square(miss));
  return mean(terms).zero_filled();
}

}  // namespace lacuna::detail::imputer
