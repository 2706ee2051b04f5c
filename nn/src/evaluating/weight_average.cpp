#include "lacuna/nn/weight_average.hpp"

#include <atomic>
#include <cmath>
#include <set>

#include "autodiff/src/engine/transaction.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "nn/src/option_ranges.hpp"
#include "nn/src/registry.hpp"

namespace lacuna::nn {
namespace {

WeightAverageOptions checked_average_options(WeightAverageOptions options) {
  detail::require_share("WeightAverage: decay", options.decay);
  detail::require_not_negative("WeightAverage: skip", options.skip);
  detail::require_positive("WeightAverage: every", options.every);
  return options;
}

std::vector<State> cells_to_average(const detail::Registry& registry, const std::vector<Parameter>& parameters,
                                    bool buffers) {
  if (parameters.empty()) detail::fail("WeightAverage: there are no parameters; build the model before its average");
  std::vector<State> cells(parameters.begin(), parameters.end());
  for (const detail::NamedCell& entry : registry.model_cells()) {
    const bool is_buffer = detail::kind_of(entry.cell) == detail::CellKind::state;
    if (buffers && is_buffer && is_floating(entry.cell.dtype())) cells.push_back(entry.cell);
  }
  std::set<std::string_view> names;
  for (const State& cell : cells) {
    if (!names.insert(cell.name()).second) detail::fail("WeightAverage: {:?} is listed twice", cell.name());
  }
  return cells;
}

// The newest weights' share of the average of `count` sets: 1 over the sum of the first `count` powers of the decay.
Var newest_share(const Var& count, double decay) {
  if (decay == 0) return Tensor::full({}, 1, DType::f64);
  const Var sets = cast(maximum(count, 1), DType::f64);
  return decay == 1 ? 1 / sets : (decay - 1) / expm1(sets * std::log(decay));
}

}  // namespace

struct WeightAverage::Cells {
  struct Member {
    State weights;
    State average;  // In f32, a slow average would stall: its steps would round to nothing.
  };

  Cells(const Scope& scope, WeightAverageOptions chosen)
      : options(checked_average_options(chosen)),
        steps((scope / "steps").name(), Tensor::zeros({}, DType::i64)),
        count((scope / "count").name(), Tensor::zeros({}, DType::i64)) {}

  // Whether the next update takes the weights.
  Var is_due() const { return steps >= options.skip && mod(steps + 1 - options.skip, options.every) == 0; }

  void require_unused() const {
    if (uses > 0) detail::fail("WeightAverage: update was called inside use, where the weights are the average");
  }

  WeightAverageOptions options;
  State steps;
  State count;
  std::vector<Member> members;
  std::atomic<int> uses = 0;  // The calls of `use` that are under way.
};

WeightAverage::WeightAverage(const Scope& scope, const std::vector<Parameter>& parameters, WeightAverageOptions options)
    : cells_(std::make_shared<Cells>(scope, options)) {
  detail::Registry& registry = detail::StoreAccess::registry(scope);
  const std::vector<State> averaged = cells_to_average(registry, parameters, options.buffers);
  registry.add_average(cells_->steps);
  registry.add_average(cells_->count);
  for (const State& weights : averaged) {
    const State average(scope.name() + "/" + weights.name(), Tensor::zeros(weights.shape(), DType::f64));
    registry.add_average(average);
    cells_->members.push_back({weights, average});
  }
}

void WeightAverage::update() {
  cells_->require_unused();
  const NoGrad untracked;
  const Var steps = cells_->steps + 1;
  const Var is_taken = cells_->is_due();
  if (detail::thread_context.recording == nullptr && !is_taken.item<bool>()) return cells_->steps.assign(steps);
  const Var count = cells_->count + cast(is_taken, DType::i64);
  const Var share = newest_share(count, cells_->options.decay);
  const Var starts_afresh = count == 1 || share == 1;

  detail::Transaction transaction;
  for (auto& [weights, average] : cells_->members) {
    const Var newest = cast(weights, DType::f64);
    // The test for equality keeps an infinite constant, such as an attention mask, from turning into NaN.
    const Var blended = where(starts_afresh || newest == average, newest, average + share * (newest - average));
    average.assign(where(is_taken, blended, average));
  }
  cells_->steps.assign(steps);
  cells_->count.assign(count);
  transaction.commit();
}

Listener WeightAverage::listener() const {
  const auto step = std::make_shared<Compiled<void()>>([average = *this]() mutable { average.update(); });
  return {.on_step = [step, average = *this](Training&) mutable {
    // A plan passes over all the weights even in a step that leaves them out.
    average.cells_->require_unused();
    average.cells_->is_due().item<bool>() ? (*step)() : average.update();
  }};
}

std::int64_t WeightAverage::count() const { return cells_->count.value().item<std::int64_t>(); }

void WeightAverage::assign_to_weights() const {
  const NoGrad untracked;
  const Var has_sets = cells_->count > 0;
  detail::Transaction transaction;
  for (auto& [weights, average] : cells_->members) {
    weights.assign(where(has_sets, cast(average, weights.dtype()), weights));
  }
  transaction.commit();
}

// The weights are frozen, or a gradient of the average, as of a teacher's answers, would be taken for theirs.
void WeightAverage::run_in_place_of_weights(const std::function<void()>& function) const {
  struct Earlier {
    State weights;
    Var value;
    bool frozen;
  };
  const auto frozen = [](const State& weights) -> std::atomic<bool>& {
    return detail::CellAccess::cell(weights)->frozen;
  };
  std::vector<Earlier> earlier;
  earlier.reserve(cells_->members.size());
  for (const auto& [weights, average] : cells_->members) earlier.push_back({weights, detach(weights), frozen(weights)});
  const auto put_back = [&] {
    --cells_->uses;
    for (const Earlier& each : earlier) frozen(each.weights) = each.frozen;
    detail::Transaction transaction;
    for (Earlier& each : earlier) each.weights.assign(each.value);
    transaction.commit();
  };

  assign_to_weights();
  ++cells_->uses;
  for (const Earlier& each : earlier) {
    if (detail::kind_of(each.weights) == detail::CellKind::parameter) frozen(each.weights) = true;
  }
  try {
    function();
  } catch (...) {
    put_back();
    throw;
  }
  put_back();
}

}  // namespace lacuna::nn
