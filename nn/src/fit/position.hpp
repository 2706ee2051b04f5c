#pragma once

#include <array>

#include "lacuna/nn/fit.hpp"
#include "nn/src/fit/tallies.hpp"

namespace lacuna::detail {

/// What decides the batch that a step sees, and the epoch that it belongs to.
struct DataOrder {
  std::int64_t samples;
  nn::BatchOptions batches;
  std::int64_t steps_per_epoch;
};

/// Its members as numbers, under their names in a checkpoint.
std::array<std::pair<std::string_view, std::int64_t>, 6> entries_of(const DataOrder& order);

/// How far a call of `fit` has come: all of a checkpoint but the cells.
struct Position {
  std::int64_t step = 0;
  double seconds = 0;
  Tallies tallies;  ///< Of the epoch that is under way.
  nn::History history;
  NamedTensors notes;
};

/// Adds the section "fit/" to a checkpoint's tensors.
void write_position(const Position& position, const DataOrder& order, NamedTensors& checkpoint);

/// Throws if that section is absent or malformed, or is a position in another order.
Position read_position(const NamedTensors& checkpoint, const DataOrder& order);

}  // namespace lacuna::detail
