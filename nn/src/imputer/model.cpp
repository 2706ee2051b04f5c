#include "nn/src/imputer/model.hpp"

#include <cmath>

#include "lacuna/autodiff/creation.hpp"

namespace lacuna::detail {
namespace {

constexpr std::int64_t most_regression_channels = 400;
// A piece's features then take a few megabytes.
constexpr std::int64_t piece_entries = 1 << 17;

// Numbers are weighted by how sure each guess is, and labels, which have no spread, equally.
Var blend(const imputer::Guess& a, const imputer::Guess& b, std::int64_t numbers) {
  const Var share = where(arange(a.value.shape()[1]) < numbers, sigmoid(2 * (b.log_spread - a.log_spread)), 0.5);
  return b.value + share * (a.value - b.value);
}

}  // namespace

using imputer::Estimates;
using imputer::Guess;
using imputer::Network;
using imputer::Sheet;

ImputerModel::ImputerModel(imputer::Outline given, std::uint64_t seed)
    : outline(std::move(given)),
      store({.seed = seed}),
      columns(store.root() / "columns", outline.numbers, outline.labels),
      features(store.root() / "features", columns.channels(), outline.has_times || outline.has_groups, outline.periods),
      verdict(store.root() / "verdict", outline.numbers, columns.count()) {
  if (columns.channels() <= most_regression_channels)
    regression.emplace(store.root() / "regression", columns.channels());
  for (std::int64_t i = 0; i < outline.networks; ++i) {
    networks.emplace_back(store.root() / "networks" / i, features, columns.channels(), outline.size);
  }
}

void ImputerModel::estimate(const Sheet& sheet, std::span<const Network> voters,
                            const std::function<void(Slice, const Estimates&)>& visit) const {
  const NoGrad constant;
  const std::int64_t margin = features.is_series() ? imputer::neighbour_reach + (1 << outline.size.blocks) : 0;
  const std::int64_t length = std::clamp<std::int64_t>(piece_entries / columns.channels(), 4 * margin + 64, 8192);
  for (std::int64_t first = 0; first < sheet.rows(); first += length) {
    const std::int64_t end = std::min(first + length, sheet.rows());
    const std::int64_t start = std::max<std::int64_t>(first - margin, 0);
    const Slice own{first - start, end - start};
    const Sheet piece = sheet.at(arange(start, std::min(end + margin, sheet.rows())));
    const Masked channels = columns.encode(piece.cells);
    const imputer::Features::Rows rows = features(channels, piece);

    Guess network{zeros_like(channels(own)), zeros_like(channels(own))};
    for (const Network& voter : voters) {
      const Guess guess = voter(rows, nn::Mode::evaluation);
      network.value += guess.value(own) / voters.size();
      network.log_spread += guess.log_spread(own) / voters.size();
    }
    std::vector<Var> values(imputer::method_count, full({end - first, columns.count()}, NAN, DType::f64));
    const auto give = [&](nn::ImputerMethod method, const Var& guess) {
      values[static_cast<std::size_t>(method)] = columns.decode(guess);
    };
    give(nn::ImputerMethod::typical, zeros_like(network.value));
    give(nn::ImputerMethod::network, network.value);
    if (features.is_series()) give(nn::ImputerMethod::interpolation, rows.first_guess(own));
    if (regression) {
      const Guess linear = (*regression)(channels(own));
      give(nn::ImputerMethod::regression, linear.value);
      give(nn::ImputerMethod::blend, blend(linear, network, outline.numbers));
    }
    visit({first, end},
          {stack(values, 2), exp(cast(network.log_spread(ellipsis, Slice{0, columns.count()}), DType::f64))});
  }
}

imputer::Trials ImputerModel::try_methods(const Sheet& kept, const Masked& held,
                                          std::span<const Network> voters) const {
  std::vector<imputer::Trials> trials;
  estimate(kept, voters, [&](Slice rows, const Estimates& estimates) {
    const Var positions = nonzero(held(rows).valid());
    const Var fills =
        columns.habits().imposed_on(permute(estimates.values, {2, 0, 1}), [](const Var& x) { return round(x); });
    const Var distances = abs(fills - cast(held(rows).zero_filled(), DType::f64));
    const Var misses =
        where(arange(columns.count()) < outline.numbers, distances / columns.scale(), minimum(distances, 1));
    trials.push_back({positions(ellipsis, 1), gather_nd(permute(misses, {1, 2, 0}), positions),
                      gather_nd(estimates.spreads, positions)});
  });
  return imputer::Trials::of_all(trials);
}

}  // namespace lacuna::detail
