#pragma once

#include "nn/src/imputer/network.hpp"
#include "nn/src/imputer/regression.hpp"
#include "nn/src/imputer/verdict.hpp"

namespace lacuna::detail {
namespace imputer {

inline constexpr std::int64_t most_periods = 16;
inline constexpr std::int64_t most_networks = 8;
inline constexpr std::int64_t widest_network = 256;

/// The share of the cells that a trial holds out.
inline constexpr double held_out_share = 0.06;

/// What decides the shapes of a model's cells.
struct Outline {
  std::int64_t numbers = 0;
  std::vector<std::int64_t> labels = {};
  bool has_times = false;
  bool has_groups = false;
  std::int64_t periods = 0;
  std::int64_t networks = 1;
  NetworkSize size = {};
};

/// What every method makes of some rows, in the cells' own units.
struct Estimates {
  Var values;   ///< f64 [rows, columns, methods], and NaN for a method that does not apply.
  Var spreads;  ///< f64 [rows, columns], in standard deviations.
};

}  // namespace imputer

/// All that an Imputer has learnt is in the store.
struct ImputerModel {
  ImputerModel(imputer::Outline given, std::uint64_t seed);

  /// Calls `visit` on pieces of the sheet in turn, with the mean of `voters` as the network. Where the pieces end
  /// changes no estimate.
  void estimate(const imputer::Sheet& sheet, std::span<const imputer::Network> voters,
                const std::function<void(Slice rows, const imputer::Estimates&)>& visit) const;

  /// Scores the estimates from `kept` on the valid cells of `held`.
  imputer::Trials try_methods(const imputer::Sheet& kept, const Masked& held,
                              std::span<const imputer::Network> voters) const;

  imputer::Outline outline;
  nn::ParameterStore store;
  imputer::Columns columns;
  imputer::Features features;
  std::optional<imputer::Regression> regression;  ///< Absent if there are too many channels.
  std::vector<imputer::Network> networks;
  imputer::Verdict verdict;
};

std::shared_ptr<const ImputerModel> fit_imputer(const imputer::Given& given, const nn::ImputerOptions& options);

}  // namespace lacuna::detail
