#pragma once

#include <functional>

#include "lacuna/nn/store.hpp"

// What data-parallel training asks of a model that is already built.
namespace lacuna::detail {

/// The sum of a value over all ranks. It is differentiable, and every rank calls it at the same points.
using SumAcrossRanks = std::function<Var(const Var&)>;

/// Makes the store's batch norms take their statistics over all ranks or, given an empty function, over this one. A
/// function that is already compiled keeps what it recorded.
void set_sum_across_ranks(const nn::ParameterStore& store, SumAcrossRanks sum);

/// Moves each of the store's generators from rank 0's stream to the same place in this rank's. A second call moves
/// them back, so rank 0's checkpoint serves every rank.
void toggle_rank_streams(const nn::ParameterStore& store, int rank);

}  // namespace lacuna::detail
