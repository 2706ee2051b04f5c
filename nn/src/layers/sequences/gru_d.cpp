#include "lacuna/nn/layers/gru_d.hpp"

#include "autodiff/src/ops/checks.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/control.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "nn/src/layers/building.hpp"

namespace lacuna::nn {
namespace {

using detail::fail;
using detail::positive;
using Times = std::optional<MaybeMasked>;

/// A memory's parts, each with a row for each sequence:
/// - the state;
/// - each feature's last reading less the mean, so that one never read is the mean;
/// - the time of each of those readings, or of the first step;
/// - the time of the last step;
/// - whether any step has run.
/// Times are f64, since f32 cannot tell the seconds of a date apart.
using MemoryParts = std::tuple<Var, Var, Var, Var, Var>;

/// The first rates of decay are positive, since a rate that `relu` cuts off would never learn. They are small, so that
/// a state keeps about nine tenths of itself over one unit of time.
constexpr double highest_first_rate = 0.2;

Tensor first_mean(const Scope& scope, std::int64_t features, const std::optional<MaybeMasked>& given) {
  if (!given) return Tensor::zeros({features}, scope.dtype());
  if (given->masked().shape() != Shape{features}) {
    fail("layer {:?}: the mean is {}, not [features] = [{}]", scope.name(), given->masked().shape(), features);
  }
  return cast(given->masked().zero_filled(), scope.dtype()).value();
}

std::int64_t features_of(const GruD& layer) { return layer.mean.shape()[0]; }
std::int64_t width_of(const GruD& layer) { return layer.weight_hh.shape()[1]; }
std::int64_t memory_width(const GruD& layer) { return width_of(layer) + 2 * features_of(layer) + 2; }

MemoryParts unpack_memory(const GruD& layer, const Var& memory, const Masked& x) {
  const Shape expected{x.shape().dims()[0], memory_width(layer)};
  if (memory.dtype() != DType::f64 || !detail::shapes_agree(memory.shape(), expected)) {
    fail("the memory is {}{}, not f64{}; start from `initial_memory`", memory.dtype(), memory.shape(), expected);
  }
  const std::vector<Var> parts = split(memory, {width_of(layer), features_of(layer), features_of(layer), 1, 1}, 1);
  return {cast(parts[0], x.dtype()), cast(parts[1], x.dtype()), parts[2], parts[3], parts[4] != 0};
}

Var pack_memory(const MemoryParts& parts) {
  return std::apply([](const auto&... part) { return concat(std::vector{cast(part, DType::f64)...}, 1); }, parts);
}

void require_readings(const GruD& layer, const Masked& x, int rank, std::string_view axes) {
  if (x.dtype() != layer.mean.dtype() || x.rank() != rank ||
      !detail::extents_agree(x.shape().dims().back(), features_of(layer))) {
    fail("x is {}{}, but the layer of {:?} needs {}[{}, {}]", x.dtype(), x.shape(), layer.weight_ih.name(),
         layer.mean.dtype(), axes, features_of(layer));
  }
}

/// An f64 time for each row of x, with a last axis of extent 1.
Masked time_of_each_row(const Masked& times, const Masked& x) {
  const Shape own(detail::extents(x.shape(), 0, x.rank() - 1));
  const Shape shared(detail::extents(x.shape(), 1, x.rank() - 1));
  if (times.dtype() == DType::boolean ||
      (!detail::shapes_agree(times.shape(), own) && !detail::shapes_agree(times.shape(), shared))) {
    fail("the times are {}{}, but x {} needs numbers {} or {}", times.dtype(), times.shape(), x.shape(), own, shared);
  }
  return unsqueeze(broadcast_to(cast(times, DType::f64), shape_of(x)(Slice{.stop = -1})), -1);
}

Var decay_by(const Var& exponent) { return exp(-relu(exponent)); }

/// One step on x [batch, features], at a time [batch, 1] unless that is null.
std::tuple<MemoryParts, Masked> advance_gru_d(const GruD& layer, bool skips_empty_steps, const MemoryParts& memory,
                                              const Masked& x, const Masked* time) {
  const auto& [state, deviations, read_at, clock, has_started] = memory;
  Var runs = time != nullptr ? time->valid() : ones_like(has_started);
  if (skips_empty_steps) runs = runs && count(x, -1, {.keep_dims = true}) > 0;

  // The time of a step that does not run is not looked at, as padding may hold anything.
  Var now = time != nullptr ? mask(*time, runs).fill(clock) : clock + 1;
  if (time != nullptr) {
    const Var before = where(has_started, clock, now);
    now = detail::checked(now, detail::Requirement::times_in_order, now - before >= 0, before, now);
  }
  const Var since = where(has_started, read_at, now);
  const Var ages = cast(now - since, x.dtype());

  const Masked readings = mask(x, runs);
  const Var is_read = readings.valid();
  const Var filled =
      readings.fill(layer.mean + decay_by(layer.input_decay_weight * ages + layer.input_decay_bias) * deviations);
  const Var decayed = decay_by(linear(ages, layer.state_decay_weight, layer.state_decay_bias)) * state;
  const Var inputs = unsqueeze(concat({filled, cast(is_read, x.dtype())}, 1), 1);
  const Var next = gru(inputs, {layer.weight_ih, layer.weight_hh, layer.bias},
                       {.initial_state = decayed, .linear_before_reset = false})
                       .state;
  return {MemoryParts(where(runs, next, state), (readings - layer.mean).fill(deviations), where(is_read, now, since),
                      now, has_started || runs),
          Masked(next, runs)};
}

}  // namespace

GruD::GruD(const Scope& scope, std::int64_t features, std::int64_t width, const GruDOptions& options)
    : weight_ih(scope.parameter("weight_ih",
                                {detail::multiply_extents(3, positive(scope, "width", width)),
                                 detail::multiply_extents(2, positive(scope, "features", features))},
                                detail::uniform_for(width))),
      weight_hh(scope.parameter("weight_hh", {3 * width, width}, detail::uniform_for(width))),
      bias(scope.parameter("bias", {3 * width}, detail::uniform_for(width))),
      input_decay_weight(scope.parameter("input_decay_weight", {features}, init::uniform(0, highest_first_rate))),
      input_decay_bias(scope.parameter("input_decay_bias", {features}, init::constant(0))),
      state_decay_weight(scope.parameter("state_decay_weight", {width, features},
                                         init::uniform(0, highest_first_rate / static_cast<double>(features)))),
      state_decay_bias(scope.parameter("state_decay_bias", {width}, init::constant(0))),
      mean(scope.buffer("mean", first_mean(scope, features, options.mean))),
      skips_empty_steps_(options.skip_empty_steps) {}

GruDResult GruD::run(const Masked& x, const Times& times, const Var& memory) const {
  return detail::with_context("GruD", [&]() -> GruDResult {
    require_readings(*this, x, 3, "batch, time");
    const auto advance = [&](const MemoryParts& parts, const std::vector<Masked>& row) {
      return advance_gru_d(*this, skips_empty_steps_, parts, row[0], times ? &row[1] : nullptr);
    };
    std::vector<Masked> rows{x};
    if (times) rows.push_back(time_of_each_row(times->masked(), x));
    const MemoryParts first = unpack_memory(*this, memory.has_value() ? memory : initial_memory(extent(x, 0)), x);
    const auto [last, outputs] = scan(advance, first, rows, {.axis = 1});
    return {outputs, std::get<0>(last), pack_memory(last)};
  });
}

Var GruD::initial_memory(const Integers& batch) const {
  return detail::zero_rows(batch, memory_width(*this), DType::f64);
}

std::tuple<Var, Masked> GruD::step(const Var& memory, const Masked& x, const Times& time) const {
  return detail::with_context("GruD", [&]() -> std::tuple<Var, Masked> {
    require_readings(*this, x, 2, "batch");
    const Masked now = time ? time_of_each_row(time->masked(), x) : Masked();
    const MemoryParts parts = unpack_memory(*this, memory.has_value() ? memory : initial_memory(extent(x, 0)), x);
    const auto [next, output] = advance_gru_d(*this, skips_empty_steps_, parts, x, time ? &now : nullptr);
    return {pack_memory(next), output};
  });
}

}  // namespace lacuna::nn
