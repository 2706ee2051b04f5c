#include "nn/src/fit/steps.hpp"

#include <algorithm>
#include <set>

#include "autodiff/src/engine/apply.hpp"
#include "lacuna/autodiff/checks.hpp"
#include "nn/src/batches/shares.hpp"
#include "nn/src/flat.hpp"
#include "nn/src/losses/access.hpp"

namespace lacuna::detail {
namespace {

std::vector<Parameter> parameters_reached(const nn::Optimizer& optimizer, const Gradients& gradients) {
  std::vector<Parameter> reached = optimizer.parameters();
  std::erase_if(reached, [&](const Parameter& parameter) { return !gradients.contains(parameter); });
  if (reached.empty()) fail("fit: the loss depends on none of the optimizer's parameters that are not frozen");
  return reached;
}

// Totals, weights and the gradients of the loss's total all add up over ranks, so they travel as one list.
void sum_across(const nn::Ranks& ranks, std::vector<nn::Loss>& scores, const std::vector<Parameter>& parameters,
                Gradients& gradients) {
  std::vector<Var> parts;
  for (const nn::Loss& score : scores) parts.insert(parts.end(), {score.total(), score.weight()});
  for (const Parameter& parameter : parameters) parts.push_back(gradients[parameter]);
  const bool wide = std::any_of(parts.begin(), parts.end(), [](const Var& part) { return part.dtype() == DType::f64; });

  parts = split_flat(ranks.sum(join_flat(parts, wide ? DType::f64 : DType::f32)), parts);
  for (std::size_t i = 0; i < scores.size(); ++i) scores[i] = {parts[2 * i], parts[2 * i + 1], scores[i].reduction()};
  for (std::size_t i = 0; i < parameters.size(); ++i) gradients.set(parameters[i], parts[2 * scores.size() + i]);
}

}  // namespace

nn::Metrics metrics_of(const Tallies& tallies) {
  nn::Metrics metrics;
  for (const auto& [name, tally] : tallies) {
    metrics[name] = tally.is_mean && tally.weight != 0 ? tally.total / tally.weight : tally.total;
  }
  return metrics;
}

BatchStep::BatchStep(const nn::Objective& objective, nn::Optimizer* optimizer, int micro_batches,
                     const nn::Ranks* ranks)
    : objective_(objective),
      optimizer_(optimizer),
      micro_batches_(micro_batches),
      ranks_(ranks),
      compiled_([this](std::vector<Masked> columns) { return record(nn::Dataset(std::move(columns))); }) {}

void BatchStep::run(const nn::Batches& batches, std::int64_t index, Tallies& tallies) {
  const nn::Dataset shard = ranks_ ? batches.shard(index, ranks_->rank(), ranks_->count()) : batches[index];
  const Scores scores = compiled_(shard.columns());
  for (std::size_t i = 0; i < scores.size(); ++i) {
    Tally& tally = tallies[names_[i]];
    tally.total += scores[i].total().item();
    tally.weight += scores[i].weight().item();
    tally.is_mean = is_mean(scores[i].reduction());
  }
}

nn::Metrics BatchStep::run_all(const nn::Batches& batches) {
  Tallies tallies;
  for (std::int64_t index = 0; index < batches.count(); ++index) run(batches, index, tallies);
  return metrics_of(tallies);
}

BatchStep::Scores BatchStep::record(const nn::Dataset& shard) {
  // In evaluation too, since a loss may hold a gradient. The plan drops whatever only a backward pass would need.
  const TrackingScope tracking(true);
  std::vector<nn::Accumulator> sums;
  // An empty part runs too, since a model may itself sum across the ranks.
  for (int part = 0; part < micro_batches_; ++part) {
    const Scores scores = scores_of(objective_(shard.slice(share_of(0, shard.size(), part, micro_batches_)),
                                               optimizer_ ? nn::Mode::training : nn::Mode::evaluation));
    sums.resize(scores.size());
    // With every parameter frozen the loss is a constant, which is refused below in plainer words than backward's.
    const bool differentiates = optimizer_ && scores.front().total().is_tracked();
    differentiates ? sums.front().backward(scores.front()) : sums.front().add(scores.front());
    for (std::size_t i = 1; i < scores.size(); ++i) sums[i].add(scores[i]);
  }

  Gradients gradients = LossAccess::gradients_of_total(sums.front());
  Scores scores;
  scores.reserve(sums.size());
  for (const nn::Accumulator& sum : sums) scores.push_back(sum.loss());
  const auto parameters = optimizer_ ? parameters_reached(*optimizer_, gradients) : std::vector<Parameter>();
  if (ranks_) sum_across(*ranks_, scores, parameters, gradients);
  if (!optimizer_) return scores;

  gradients *= gradient_scale(scores.front());
  require_finite(scores.front());
  optimizer_->step(gradients);
  // An infinite slope, or a rate that overflows, would ruin the weights a step before the loss showed it.
  for (const Parameter& parameter : parameters) require_finite(Var(parameter));
  return scores;
}

BatchStep::Scores BatchStep::scores_of(const nn::Outcome& outcome) {
  Scores scores{outcome.loss};
  std::vector<std::string> names{"loss"};
  std::set<std::string_view> taken{"loss"};
  for (const nn::Metric& metric : outcome.metrics) {
    if (!taken.insert(metric.name).second) fail("the objective has two scores called {:?}", metric.name);
    scores.push_back(metric.value);
    names.push_back(metric.name);
  }
  if (!names_.empty() && names != names_) fail("the objective must give the same metrics for every batch");
  names_ = std::move(names);
  return scores;
}

}  // namespace lacuna::detail
