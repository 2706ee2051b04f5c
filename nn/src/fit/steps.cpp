#include "nn/src/fit/steps.hpp"

#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "nn/src/batches/shares.hpp"
#include "nn/src/findings.hpp"
#include "nn/src/flat.hpp"
#include "nn/src/losses/access.hpp"
#include "nn/src/optimizers/part.hpp"

namespace lacuna::detail {
namespace {

std::int64_t part_count(const Split& split) {
  return std::int64_t{split.micro_batches} * (split.ranks ? split.ranks->count() : 1);
}

// The sizes of the parts that the objective is called on, on any rank, as far as they are known.
std::set<std::int64_t> part_sizes(const Feed& feed, const Split& split, const nn::Dataset& first) {
  if (feed.batch_sizes.empty()) return {std::max<std::int64_t>(first.size(), 1)};
  const std::int64_t parts = part_count(split);
  std::set<std::int64_t> sizes;
  for (const std::int64_t size : feed.batch_sizes) sizes.insert({size / parts, (size + parts - 1) / parts});
  return sizes;
}

Sum::Kind kind_of(const Summand& summand) {
  return summand.is_penalty ? Sum::Kind::penalty : is_mean(summand.reduction) ? Sum::Kind::mean : Sum::Kind::sum;
}

// The sum of each value over the ranks, in one exchange.
std::vector<Var> sum_across(const nn::Ranks& ranks, const std::vector<Var>& values) {
  const bool wide = std::ranges::count(values, DType::f64, &Var::dtype) > 0;
  return split_flat(ranks.sum(join_flat(values, wide ? DType::f64 : DType::f32)), values);
}

// A metric on the same targets would count them again, so only the loss that left out the most counts.
void add_unscored(const Findings& findings, std::vector<Var>& sums) {
  Var count = Tensor::zeros({}, DType::i64);
  Var valid_targets = count;
  for (const Findings::Unscored& unscored : findings.unscored) {
    const bool is_first = &unscored == findings.unscored.data();
    valid_targets = is_first ? unscored.valid_targets
                             : where(greater(unscored.count, count), unscored.valid_targets, valid_targets);
    count = is_first ? unscored.count : maximum(unscored.count, count);
  }
  const DType dtype = sums.front().dtype();
  sums.insert(sums.end(), {cast(count, dtype), cast(valid_targets, dtype)});
}

}  // namespace

BatchStep::BatchStep(const nn::Objective& objective, nn::Optimizer* optimizer, const Feed& feed, Split split,
                     Notices& notices)
    : objective_(objective),
      optimizer_(optimizer),
      feed_(feed),
      split_(split),
      notices_(notices),
      compiled_([this](std::vector<Masked> columns) { return record(nn::Dataset(std::move(columns))); }) {}

void BatchStep::run(const nn::Dataset& shard, Tallies& tallies) {
  const std::vector<Var> sums = compiled_(shard.columns());
  auto next = [at = sums.begin()]() mutable { return at++->item(); };
  for (std::size_t i = 0; i < layouts_.size(); ++i) {
    for (Sum& sum : layouts_[i]) sum = {next(), next(), sum.kind};
    add_batch(tallies[names_[i]], layouts_[i]);
  }
  unscored_ += next();
  valid_targets_ += next();
}

void BatchStep::report_unscored() {
  if (unscored_ > 0) notices_.of_unscored(std::llround(unscored_), std::llround(valid_targets_));
  unscored_ = valid_targets_ = 0;
}

std::vector<Var> BatchStep::record(const nn::Dataset& shard) {
  // In evaluation too, since a loss may hold a gradient. The plan drops whatever only a backward pass would need.
  const TrackingScope tracking(true);
  // An empty part runs too, since a model may itself sum across the ranks.
  std::vector<nn::Dataset> parts;
  parts.reserve(split_.micro_batches);
  for (int part = 0; part < split_.micro_batches; ++part) {
    parts.push_back(shard.slice(share_of(0, shard.size(), part, split_.micro_batches)));
  }

  std::vector<Var> sums;
  std::vector<Var> divisors;
  Gradients gradients;
  for (const nn::Dataset& part : parts) {
    const Scored scored = score(part);
    sums.resize(scored.sums.size());
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = sum_of_present(sums[i], scored.sums[i]);
    if (!optimizer_) continue;
    // The gradients of several summands merge, so their divisors must come first. That of one can be divided at the
    // end, which costs a pass over it but spares a look at the other parts.
    if ((scored.loss.size() > 1 || part_count(split_) == 1) && divisors.empty())
      divisors = whole_divisors(scored.loss, {parts.begin() + 1, parts.end()});
    Var share;
    for (int i = 0; i < scored.loss.size(); ++i) {
      share = sum_of_present(share, divisors.empty() ? scored.loss[i].total : scored.loss[i].total / divisors[i]);
    }
    // With every parameter frozen the loss is a constant, which is refused below in plainer words than backward's.
    if (share.is_tracked()) gradients += backward(share);
  }

  const std::vector<Parameter> parameters = optimizer_ ? parameters_reached(gradients) : std::vector<Parameter>();
  if (split_.ranks) {
    // The sums and the gradients all add up over ranks, so they travel as one list.
    for (const Parameter& parameter : parameters) sums.push_back(gradients[parameter]);
    sums = sum_across(*split_.ranks, sums);
    for (auto parameter = parameters.rbegin(); parameter != parameters.rend(); ++parameter, sums.pop_back()) {
      gradients.set(*parameter, sums.back());
    }
  }
  if (optimizer_) update(sums, std::move(gradients), divisors.empty());
  return sums;
}

BatchStep::Scored BatchStep::score(const nn::Dataset& part) {
  const nn::Mode mode = optimizer_ ? nn::Mode::training : nn::Mode::evaluation;
  Findings findings;
  const nn::Outcome outcome = objective_(part, mode);
  const std::vector<nn::Loss> scores = scores_of(outcome);
  if (optimizer_) require_untracked_weight(outcome.loss);
  const bool is_first = names_.empty();
  note_names(outcome);
  if (is_first) verdicts_ = survey(objective_, mode, part, part_sizes(feed_, split_, part), scores);
  notices_.of_moving_statistics(findings.moving_statistics);
  draws_ = draws_ || (thread_context.recording && !generators_drawn(thread_context.recording->data()).empty());

  const bool is_split = feed_.batches_per_pass > 1 || part_count(split_) > 1;
  Scored scored;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const Verdict& verdict = verdicts_[i];
    if (!verdict.flaw.empty() && is_split) notices_.of_inexact(names_[i], verdict.flaw);
    Summands summands = summands_of(scores[i], verdict.partition, Tensor::full({}, part.size(), DType::f64));
    Tally layout;
    for (const Summand& summand : summands.list) {
      layout.push_back({.kind = kind_of(summand)});
      scored.sums.insert(scored.sums.end(), {detach(summand.total), detach(summand.weight)});
    }
    if (is_first) layouts_.push_back(layout);
    if (!std::ranges::equal(layout, layouts_[i], {}, &Sum::kind, &Sum::kind)) {
      fail("the objective must give the same kind of {:?} for every batch", names_[i]);
    }
    if (i == 0) scored.loss = std::move(summands.list);
  }
  add_unscored(findings, scored.sums);
  return scored;
}

void BatchStep::note_names(const nn::Outcome& outcome) {
  std::vector<std::string> names{"loss"};
  std::set<std::string_view> taken{"loss"};
  for (const nn::Metric& metric : outcome.metrics) {
    if (!taken.insert(metric.name).second) fail("the objective has two scores called {:?}", metric.name);
    names.push_back(metric.name);
  }
  if (!names_.empty() && names != names_) fail("the objective must give the same metrics for every batch");
  names_ = std::move(names);
}

std::vector<Var> BatchStep::whole_divisors(const SummandList& first,
                                           const std::vector<nn::Dataset>& later_parts) const {
  std::vector<Var> weights(first.size());
  if (!later_parts.empty()) weights = weights_ahead(objective_, later_parts, verdicts_.front().partition);
  for (int i = 0; i < first.size(); ++i) weights.at(i) = sum_of_present(first[i].weight, weights.at(i));
  if (split_.ranks) weights = sum_across(*split_.ranks, weights);
  for (int i = 0; i < first.size(); ++i) weights[i] = divisor_of(weights[i], first[i].reduction);
  return weights;
}

std::vector<Parameter> BatchStep::parameters_reached(const Gradients& gradients) {
  std::vector<Parameter> reached;
  std::vector<Parameter> unreached;
  for (const Parameter& parameter : optimizer_->parameters()) {
    if (!parameter.is_frozen()) (gradients.contains(parameter) ? reached : unreached).push_back(parameter);
  }
  if (reached.empty()) fail("fit: the loss depends on none of the optimizer's parameters that are not frozen");
  notices_.of_unreached(unreached);
  return reached;
}

void BatchStep::update(const std::vector<Var>& sums, Gradients gradients, bool is_undivided) {
  const Tally& layout = layouts_.front();
  const auto reduction = [&](int i) {
    return layout[i].kind == Sum::Kind::sum ? nn::Reduction::sum : nn::Reduction::mean;
  };
  if (is_undivided) gradients *= reciprocal(divisor_of(sums[1], reduction(0)));
  Var loss;
  for (int i = 0; i < layout.size(); ++i) {
    loss = sum_of_present(loss, value_of_sums(sums[2 * i], sums[2 * i + 1], reduction(i)));
  }
  require_finite(loss);
  // An infinite slope, or a rate that overflows, would ruin the weights a step before the loss showed it.
  OptimizerAccess::step_checked(*optimizer_, gradients);
}

}  // namespace lacuna::detail
