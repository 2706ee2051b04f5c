#pragma once

#include <set>

#include "autodiff/src/engine/recording.hpp"
#include "lacuna/nn/objective.hpp"
#include "nn/src/losses/summands.hpp"

// Trial recordings of an objective, which compute nothing and change no cell.
namespace lacuna::detail {

/// The loss, and then the metrics.
std::vector<nn::Loss> scores_of(const nn::Outcome& outcome);

/// How a score is taken apart in every batch, and why it does not add up exactly, if it does not.
struct Verdict {
  Partition partition;
  std::string flaw;
};

/// One for each score, from batches like `batch` of each of the `sizes`. The objective is C++, so only trying it shows
/// that a sum is divided by the batch's size, which makes it a mean over the samples, or that each sample adds a loss.
std::vector<Verdict> survey(const nn::Objective& objective, nn::Mode mode, const nn::Dataset& batch,
                            std::set<std::int64_t> sizes, std::span<const nn::Loss> scores);

/// The generators that a recording has drawn from, and those that the objective draws from in evaluation mode.
std::vector<State> generators_drawn(const GraphData& graph);
std::vector<State> generators_drawn(const nn::Objective& objective, const nn::Dataset& batch);

/// The weight of each summand of the loss, added over the parts. Only what the weights need is applied, which is
/// mostly the masks, so the parts can still run one after another.
std::vector<Var> weights_ahead(const nn::Objective& objective, const std::vector<nn::Dataset>& parts,
                               const Partition& partition);

}  // namespace lacuna::detail
