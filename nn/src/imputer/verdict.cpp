#include "nn/src/imputer/verdict.hpp"

#include <cmath>

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/segments.hpp"
#include "lacuna/autodiff/series.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "nn/src/imputer/sheet.hpp"

namespace lacuna::detail::imputer {
namespace {

constexpr int percentile_count = 101;
// A column leaves the method that is best overall only for one that beats it by this many standard errors.
constexpr double proof = 2;
// The weight, in cells, of all columns' calibration in that of one.
constexpr int pooled_cells = 100;

// Of ties the first, which is the simplest.
Var best_of(const Masked& errors) { return argmin(errors, -1).zero_filled(); }

// [cells, 1], by each column's method.
Masked misses_by(const Trials& trials, const Var& methods) {
  return take_along_axis(mask_nan(trials.misses), unsqueeze(take(methods, trials.columns), 1), 1);
}

}  // namespace

Trials Trials::of_all(const std::vector<Trials>& parts) {
  return {joined(parts, &Trials::columns), joined(parts, &Trials::misses), joined(parts, &Trials::spreads)};
}

Verdict::Verdict(const nn::Scope& scope, std::int64_t numbers, std::int64_t columns)
    : numbers_(numbers),
      methods_(scope.buffer("methods", Tensor::zeros({columns}, DType::i64))),
      cells_(scope.buffer("cells", Tensor::zeros({}, DType::i64))),
      errors_(scope.buffer("errors", Tensor::full({2, method_count + 1}, NAN, DType::f64))),
      column_widening_(scope.buffer("column_widening", Tensor::full({columns}, NAN, DType::f64))),
      percentiles_(scope.buffer("percentiles", Tensor::full({percentile_count}, NAN, DType::f64))) {}

void Verdict::reach(const Trials& trials) {
  const std::int64_t columns = methods_.shape()[0];
  const Var kind_of_column = cast(arange(columns) >= numbers_, DType::i64);
  const Var kinds = take(kind_of_column, trials.columns);
  const Masked misses = mask_nan(trials.misses);
  const auto by_column = [&](const Masked& x) { return segment_mean(x, trials.columns, columns); };

  const Var favourites = take(best_of(segment_mean(misses, kinds, 2)), kind_of_column);
  const Masked behind = misses - misses_by(trials, favourites);
  const Masked cells = segment_sum(Masked(ones_like(trials.misses)), trials.columns, columns);
  // With the mean square in place of the variance, a few cells prove nothing however alike they are.
  const Masked at_worst = by_column(behind) + proof * sqrt(by_column(square(behind)) / cells);
  const Var best = where((min(at_worst, -1) < 0).zero_filled(), best_of(at_worst), favourites);
  // Every method is right about a constant, and only interpolation follows it to another level.
  constexpr int interpolation = static_cast<int>(nn::ImputerMethod::interpolation);
  methods_.assign(where((by_column(misses)(ellipsis, interpolation) == 0).zero_filled(), interpolation, best));

  const Masked chosen = misses_by(trials, methods_);
  cells_.assign(extent(trials.columns, 0));
  errors_.assign(segment_mean(concat({misses, chosen}, 1), kinds, 2).fill(NAN));
  calibrate(ratios_in(trials), trials.columns);
}

Masked Verdict::ratios_in(const Trials& trials) const {
  return mask(flatten(misses_by(trials, methods_)) / trials.spreads, trials.columns < numbers_);
}

// Split conformal prediction: a new cell's ratio is one more draw from those that were held out.
void Verdict::calibrate(const Masked& ratios, const Var& columns) {
  if (count(ratios).item() < 10) return;
  const Var pooled = maximum(quantile(ratios, 0.9).zero_filled(), 1e-9);
  std::vector<Var> widening;
  for (std::int64_t column = 0; column < methods_.shape()[0]; ++column) {
    const Masked own = masked_select(ratios, columns == column);
    const Var weight = cast(count(own), DType::f64);
    widening.push_back((weight * quantile(own, 0.9).zero_filled() + pooled_cells * pooled) / (weight + pooled_cells));
  }
  column_widening_.assign(stack(widening));

  const Masked sorted = sort(ratios / take(column_widening_, columns));
  const Var last = cast(count(sorted) - 1, DType::f64);
  const Var positions = round(cast(arange(percentile_count), DType::f64) * last / (percentile_count - 1));
  percentiles_.assign(take(sorted, cast(positions, DType::i64)).zero_filled());
}

Var Verdict::widening(double coverage, const std::optional<Trials>& later) const {
  const double place = coverage * (percentile_count - 1);
  const auto below = static_cast<int>(place);
  Var factor = percentiles_(below) + (place - below) * (percentiles_(below + 1) - percentiles_(below));
  if (later) {
    // Never narrower, since those rows may be the very ones that the network learnt from.
    const Masked ratios = ratios_in(*later) / take(column_widening_, later->columns);
    factor = maximum(factor, mask(quantile(ratios, coverage), count(ratios) >= pooled_cells).zero_filled());
  }
  return column_widening_ * factor;
}

nn::ImputerReport Verdict::report() const {
  const auto errors_of = [&](int method) -> nn::ImputerReport::Errors {
    const auto known = [](double error) { return std::isnan(error) ? std::nullopt : std::optional(error); };
    return {known(errors_(0, method).item()), known(errors_(1, method).item())};
  };
  nn::ImputerReport report{cells_.value().item<std::int64_t>(), {}, {}, errors_of(method_count)};
  for (int method = 0; method < method_count; ++method) {
    const nn::ImputerReport::Errors errors = errors_of(method);
    if (errors.numbers || errors.categories) report.tried.emplace_back(static_cast<nn::ImputerMethod>(method), errors);
  }
  for (const std::int64_t method : methods_.value().to_vector<std::int64_t>()) {
    report.methods.push_back(static_cast<nn::ImputerMethod>(method));
  }
  return report;
}

}  // namespace lacuna::detail::imputer
