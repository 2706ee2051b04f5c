#pragma once

#include <functional>
#include <vector>

#include "lacuna/nn/store.hpp"

// What data-parallel training asks of a model that is already built.
namespace lacuna::detail {

/// The sum of a value over all ranks. It is differentiable, and every rank calls it at the same points.
using SumAcrossRanks = std::function<Var(const Var&)>;

/// Makes the store's batch norms take their statistics over all ranks or, given an empty function, over this one. A
/// function that is already compiled keeps what it recorded.
void set_sum_across_ranks(const nn::ParameterStore& store, SumAcrossRanks sum);

/// While one is alive, each of the store's generators is at the same place in this rank's stream as it would be in
/// rank 0's. They then move back, so rank 0's checkpoint serves every rank.
class RankStreams {
 public:
  RankStreams(const nn::ParameterStore& store, int rank);
  RankStreams(const RankStreams&) = delete;
  RankStreams& operator=(const RankStreams&) = delete;
  ~RankStreams();

 private:
  // Each move has its tensor beforehand, since the way back may be taken because memory has run out.
  struct Generator {
    State cell;
    Tensor moved;
    Tensor moved_back;
  };

  void move_into(Tensor Generator::*room);

  std::vector<Generator> generators_;
  std::int64_t flipped_bits_ = 0;
};

}  // namespace lacuna::detail
