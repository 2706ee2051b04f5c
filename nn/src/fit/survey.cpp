#include "nn/src/fit/survey.hpp"

#include "autodiff/src/engine/origin.hpp"
#include "autodiff/src/engine/replay.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/reducing.hpp"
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

std::size_t mixed(std::size_t hash, std::size_t part) { return hash * 1'000'003 + part; }

// Adds those of the values that the graph has gained.
void extend_formulas(const GraphData& graph, std::vector<Formula>& formulas) {
  for (auto value = static_cast<ValueId>(formulas.size()); value < std::ssize(graph.values); ++value) {
    const ValueRecord& record = graph.values[value];
    Formula formula = 0;
    const auto mix = [&](Formula part) { formula = formula && part ? Formula(mixed(*formula, *part)) : Formula(); };
    if (record.source == Source::placeholder) mix({});
    if (record.source == Source::cell) mix(std::hash<std::shared_ptr<Cell>>()(graph.cells[record.index].cell));
    if (record.source == Source::result) mix(std::hash<const Op*>()(graph.instructions[record.index].op));
    if (record.source == Source::constant && record.spec.shape.size() <= largest_origin) {
      for (const double number : graph.constants[record.index].to_vector<double>()) mix(std::hash<double>()(number));
    }
    graph.for_each_dependency(value, [&](ValueId source) { mix(formulas[source]); });
    formulas.push_back(formula);
  }
}

// Something that a rest adds in, which is no sum or multiple of other things.
struct Addend {
  bool reads_batch;
  std::int64_t summed;  // The number of entries that it is the sum of, or 0.
  std::size_t factor;   // A hash of what it is scaled by.
};

std::vector<Addend> addends_of(const GraphData& graph, const std::vector<Formula>& formulas, ValueId rest) {
  std::vector<Addend> addends;
  std::set<ValueId> seen;
  for (std::vector<std::pair<ValueId, std::size_t>> waiting{{rest, 0}}; !waiting.empty();) {
    const auto [value, factor] = waiting.back();
    waiting.pop_back();
    if (!seen.insert(value).second) continue;
    const ValueRecord& record = graph.values[value];
    if (record.source != Source::result) {
      const auto is_zero = [&] { return record.spec.shape.rank() == 0 && graph.constants[record.index].item() == 0; };
      // A loss stands as a zero in the rest.
      if (record.source != Source::constant || !is_zero()) addends.push_back({!formulas[value], 0, factor});
      continue;
    }
    const auto& inputs = graph.instructions[record.index].inputs;
    const Op& op = *graph.instructions[record.index].op;
    const auto is = [&](auto... functions) { return ((op.function == functions) || ...); };
    const int scaled = is(Function::mul) && formulas[inputs[0]] && !formulas[inputs[1]] ? 1 : 0;
    if (is(Function::add, Function::sub, Function::neg, Function::cast)) {
      for (const ValueId input : inputs) waiting.emplace_back(input, factor);
    } else if (is(Function::mul, Function::div) && !formulas[value] && formulas[inputs[1 - scaled]]) {
      waiting.emplace_back(inputs[scaled], mixed(factor, *formulas[inputs[1 - scaled]]));
    } else {
      addends.push_back({!formulas[value], &op == &sum_op ? graph.values[inputs[0]].spec.shape.size() : 0, factor});
    }
  }
  return addends;
}

// Of one score at one size.
struct Structure {
  std::int64_t size;
  int summands;
  std::vector<Formula> coefficients = {};
  std::vector<Formula> totals = {};
  std::vector<Addend> addends = {};
};

std::vector<Structure> try_size(const nn::Objective& objective, nn::Mode mode, const nn::Dataset& batch,
                                std::int64_t size) {
  Recording recording;
  VarList unused;
  std::vector<Structure> structures;
  std::vector<Formula> formulas;
  const auto known = [&](const Var& x) {
    const ValueId value = recording.value_of(x);
    extend_formulas(recording.data(), formulas);
    return value;
  };
  for (const nn::Loss& score : scores_of(objective(stand_in(recording, batch, size, unused), mode))) {
    const Summands summands = summands_of(score);
    Structure& structure = structures.emplace_back(Structure{size, summands.list.size()});
    for (int i = 0; i < std::ssize(summands.coefficients); ++i) {
      structure.coefficients.push_back(formulas[known(summands.coefficients[i])]);
      structure.totals.push_back(formulas[known(summands.list[i].total)]);
    }
    if (summands.rest.has_value()) structure.addends = addends_of(recording.data(), formulas, known(summands.rest));
  }
  return structures;
}

// A plain sum over the batch adds up beside losses that are sums, as in a variational autoencoder. Beside a mean it may
// be one too, with its weights inside.
void judge_rest(std::span<const Structure> tried, bool has_sums_alone, Verdict& verdict) {
  const std::vector<Addend>& addends = tried.front().addends;
  const std::vector<Addend>& others = tried.back().addends;
  if (std::ranges::none_of(addends, &Addend::reads_batch) || !verdict.flaw.empty()) return;
  verdict.partition.rest = Rest::mean_over_samples;
  std::size_t sums = 0;
  for (std::size_t i = 0; i < std::min(addends.size(), others.size()); ++i) {
    const bool grows = addends[i].reads_batch && addends[i].summed != others[i].summed;
    sums += grows && addends[i].factor == others[i].factor ? 1 : 0;
  }
  if (has_sums_alone && sums == addends.size()) {
    verdict.partition.rest = Rest::sum_over_samples;
  } else if (sums > 0) {
    verdict.flaw = "it adds in a plain sum over the batch, which nn::reduce_loss would make a loss of";
  }
}

Verdict judge(const nn::Loss& score, std::span<const Structure> tried, std::int64_t size) {
  const Summands summands = summands_of(score);
  const auto count = std::ssize(summands.coefficients);
  const auto differs = [&](const Structure& other) {
    return other.summands != summands.list.size() || std::ssize(other.coefficients) != count;
  };
  if (std::ranges::any_of(tried, differs)) {
    const auto by_sample = [&](const Structure& other) {
      return std::ssize(other.coefficients) * size == count * other.size;
    };
    return {{.is_whole = true}, std::ranges::all_of(tried, by_sample) ? "" : "its losses change with the batch's size"};
  }

  Verdict verdict{{std::vector<bool>(count)}, summands.flaw};
  bool has_sums_alone = true;
  for (int i = 0; i < count; ++i) {
    const bool reads_batch = !tried.empty() && !tried[0].coefficients[i];
    const auto changes = [&](const Structure& other) { return other.coefficients[i] != tried[0].coefficients[i]; };
    const bool follows_size = std::ranges::any_of(tried, changes);
    const bool is_penalty = !tried.empty() && tried[0].totals[i];
    const bool is_sum = !is_mean(summands.list[i].reduction);
    // An objective that takes one size alone may have divided by it.
    verdict.partition.joins_rest[i] = reads_batch || (is_sum && (follows_size || is_penalty || tried.size() < 2));
    has_sums_alone = has_sums_alone && is_sum && !verdict.partition.joins_rest[i];
    if (follows_size && !is_sum) verdict.flaw = "a mean in it has a factor that changes with the batch's size";
    if (reads_batch) verdict.flaw = "a loss in it has a factor that is computed from the batch";
  }
  if (!tried.empty() && count > 0) judge_rest(tried, has_sums_alone, verdict);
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
  for (std::size_t i = 0; i < scores.size(); ++i) verdicts.push_back(judge(scores[i], tried[i], batch.size()));
  return verdicts;
}

std::vector<State> generators_drawn(const GraphData& graph) {
  std::vector<State> generators;
  for (const CellRecord& used : graph.cells) {
    if (used.cell->kind == CellKind::generator) generators.push_back(CellAccess::state(used.cell));
  }
  return generators;
}

std::vector<State> generators_drawn(const nn::Objective& objective, const nn::Dataset& batch) {
  const TrackingScope tracking(true);
  Recording recording;
  VarList unused;
  objective(stand_in(recording, batch, batch.size(), unused), nn::Mode::evaluation);
  return generators_drawn(recording.data());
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
