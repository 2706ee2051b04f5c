#include "nn/src/fit/survey.hpp"

#include "autodiff/src/engine/origin.hpp"
#include "autodiff/src/engine/replay.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "nn/src/losses/access.hpp"

namespace lacuna::detail {
namespace {

// A batch like this one with `size` samples, made of placeholders. What they stand for is added to `arguments`.
nn::Dataset stand_in(Recording& recording, const nn::Dataset& batch, std::int64_t size, VarList& arguments) {
  const auto placeholder = [&](const Var& x) {
    if (!x.has_value()) return x;
    Dims dims = x.shape().dims();
    if (dims[0] == batch.size()) dims[0] = size;
    arguments.push_back(x);
    return recording.placeholder({x.dtype(), dims});
  };
  std::vector<Masked> columns;
  for (const Masked& column : batch.columns()) {
    Var values = placeholder(raw_values(column));
    columns.push_back(
        MaskedAccess::make(std::move(values), placeholder(small_mask(column)), MaskedAccess::names(column)));
  }
  return nn::Dataset(std::move(columns));
}

// For each value, a hash of how it is computed from constants and cells. It is empty if the batch goes into it.
using Formula = std::optional<std::size_t>;

std::vector<Formula> formulas_of(const GraphData& graph) {
  std::vector<Formula> formulas;
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    const ValueRecord& record = graph.values[value];
    Formula formula = 0;
    const auto mix = [&](Formula part) {
      formula = formula && part ? Formula(*formula * 1'000'003 + *part) : Formula();
    };
    if (record.source == Source::placeholder) mix({});
    if (record.source == Source::cell) mix(std::hash<std::shared_ptr<Cell>>()(graph.cells[record.index].cell));
    if (record.source == Source::result) mix(std::hash<const Op*>()(graph.instructions[record.index].op));
    if (record.source == Source::constant && record.spec.shape.size() <= largest_origin) {
      for (const double number : graph.constants[record.index].to_vector<double>()) mix(std::hash<double>()(number));
    }
    graph.for_each_dependency(value, [&](ValueId source) { mix(formulas[source]); });
    formulas.push_back(formula);
  }
  return formulas;
}

// Of one score at one size.
struct Structure {
  std::vector<Formula> coefficients;
  int summands;
};

std::vector<Structure> try_size(const nn::Objective& objective, nn::Mode mode, const nn::Dataset& batch,
                                std::int64_t size) {
  Recording recording;
  VarList unused;
  std::vector<Structure> structures;
  std::vector<ValueId> coefficients;
  for (const nn::Loss& score : scores_of(objective(stand_in(recording, batch, size, unused), mode))) {
    const Summands summands = summands_of(score);
    structures.push_back({std::vector<Formula>(summands.coefficients.size()), summands.list.size()});
    for (const Var& coefficient : summands.coefficients) coefficients.push_back(recording.value_of(coefficient));
  }
  const std::vector<Formula> formulas = formulas_of(recording.data());
  auto next = coefficients.begin();
  for (Structure& structure : structures) {
    for (Formula& formula : structure.coefficients) formula = formulas[*next++];
  }
  return structures;
}

Verdict judge(const nn::Loss& score, std::span<const Structure> tried) {
  const Summands summands = summands_of(score);
  const std::size_t count = summands.coefficients.size();
  const auto differs = [&](const Structure& other) {
    return other.summands != summands.list.size() || other.coefficients.size() != count;
  };
  if (std::ranges::any_of(tried, differs)) return {{.is_whole = true}, {}};

  Verdict verdict{{std::vector<bool>(count)}, summands.flaw};
  for (std::size_t i = 0; i < count; ++i) {
    const bool reads_batch = !tried.empty() && !tried[0].coefficients[i];
    const auto changes = [&](const Structure& other) { return other.coefficients[i] != tried[0].coefficients[i]; };
    // An objective that takes one size alone may have divided by it.
    const bool follows_size = tried.size() < 2 || std::ranges::any_of(tried, changes);
    verdict.partition.joins_rest[i] = reads_batch || (follows_size && !is_mean(summands.list[i].reduction));
    if (reads_batch) verdict.flaw = "a loss in it has a factor that is computed from the batch";
  }
  return verdict;
}

}  // namespace

std::vector<nn::Loss> scores_of(const nn::Outcome& outcome) {
  std::vector<nn::Loss> scores{outcome.loss};
  for (const nn::Metric& metric : outcome.metrics) scores.push_back(metric.value);
  return scores;
}

std::vector<Verdict> survey(const nn::Objective& objective, nn::Mode mode, const nn::Dataset& batch,
                            std::set<std::int64_t> sizes, std::span<const nn::Loss> scores) {
  const auto holds_losses = [](const nn::Loss& score) {
    return LossAccess::is_combination(score) && VarAccess::origin(Var(score));
  };
  if (std::ranges::none_of(scores, holds_losses)) return std::vector<Verdict>(scores.size(), {{.is_whole = true}, {}});

  if (sizes.size() == 1) sizes.insert(*sizes.begin() + 1);
  std::vector<std::vector<Structure>> tried(scores.size());
  for (const std::int64_t size : sizes) {
    try {
      const std::vector<Structure> structures = try_size(objective, mode, batch, size);
      for (std::size_t i = 0; i < std::min(structures.size(), tried.size()); ++i) tried[i].push_back(structures[i]);
    } catch (const std::exception&) {
      // If a real batch has this size, the error comes again there.
    }
  }
  std::vector<Verdict> verdicts;
  for (std::size_t i = 0; i < scores.size(); ++i) verdicts.push_back(judge(scores[i], tried[i]));
  return verdicts;
}

std::vector<Var> weights_ahead(const nn::Objective& objective, const std::vector<nn::Dataset>& parts,
                               const Partition& partition) {
  VarList arguments;
  const GraphData graph = [&] {
    Recording recording;
    std::vector<Var> weights;
    for (const nn::Dataset& part : parts) {
      const nn::Loss loss = objective(stand_in(recording, part, part.size(), arguments), nn::Mode::training).loss;
      const Summands summands = summands_of(loss, partition, Tensor::full({}, part.size(), DType::f64));
      weights.resize(summands.list.size());
      for (int i = 0; i < summands.list.size(); ++i) weights[i] = sum_of_present(weights[i], summands.list[i].weight);
    }
    return recording.finish(weights);
  }();
  const NoGrad constant;
  const VarList weights = replay(graph, std::move(arguments), graph.results, Effects::skip);
  return {weights.begin(), weights.end()};
}

}  // namespace lacuna::detail
