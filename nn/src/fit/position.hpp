#pragma once

#include "lacuna/nn/fit.hpp"
#include "nn/src/fit/feeds.hpp"
#include "nn/src/fit/tallies.hpp"

namespace lacuna::detail {

/// How far a call of `fit` has come: all of a checkpoint but the cells.
struct Position {
  std::int64_t step = 0;
  double seconds = 0;
  Tallies tallies;  ///< Of the epoch that is under way.
  nn::History history;
  NamedTensors notes;
};

/// Adds the section "fit/" to a checkpoint's tensors.
void write_position(const Position& position, const OrderEntries& order, NamedTensors& checkpoint);

/// Throws if that section is absent or malformed, or is a position in another order.
Position read_position(const NamedTensors& checkpoint, const OrderEntries& order);

}  // namespace lacuna::detail
