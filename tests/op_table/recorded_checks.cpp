#include "autodiff/src/engine/observer.hpp"
#include "tests/harness/comparison.hpp"
#include "tests/op_table/checks.hpp"

namespace lacuna::op_table {
namespace {

/// Which ops ran while it was alive.
class OpLog : public detail::Observer {
 public:
  void ran(const detail::Op& op, const detail::Inputs& /*inputs*/, const detail::Attributes& attributes,
           std::span<const Var> /*results*/) override {
    names.insert(op.name);
    if (has(op.traits, detail::Traits::shape_depends_on_data)) can_be_compiled = false;
    if (attributes.closure) can_be_saved = false;
  }

  std::set<std::string_view> names;
  bool can_be_compiled = true;
  bool can_be_saved = true;
};

NamedTensors eager_outcome(const Trial& trial) { return test::run_eagerly(trial.computation(), trial.feeds); }

Graph graph_of(const Trial& trial) { return test::record(trial.computation(), trial.feeds, trial.free_axes); }

bool holds(const Trial& trial, bool OpLog::*property) {
  OpLog log;
  eager_outcome(trial);
  return log.*property;
}

}  // namespace

void check_compiled(const Row& row) {
  for_each_hiding(row, Masks::one_pattern, [&](const Hiding& hiding) {
    std::vector<Setting> settings{{hiding, DType::f32}, {hiding, DType::f64}};
    if (batch_of(row) && !row.options.refuses_empty) settings.push_back({.hiding = hiding, .batch = 0});
    for (const Setting& setting : settings) {
      const Trial trial(row, setting);
      if (!holds(trial, &OpLog::can_be_compiled)) return;
      detail::with_context(setting.batch ? "empty" : to_string(setting.precision), [&] {
        test::require_close(test::run_compiled(trial.computation(), trial.feeds), eager_outcome(trial),
                            rounding_tolerance(setting.precision));
      });
    }
  });
}

void check_saved_graph(const Row& row) {
  std::vector<std::optional<std::int64_t>> batches{batch_of(row)};
  if (batch_of(row)) batches.emplace_back(*batch_of(row) + 2);
  if (batch_of(row) && !row.options.refuses_empty) batches.emplace_back(0);

  for_each_hiding(row, Masks::one_pattern, [&](const Hiding& hiding) {
    const Trial recorded(row, {hiding});
    const bool can_be_saved = holds(recorded, &OpLog::can_be_saved);
    for (const auto& batch : batches) {
      const Trial trial(row, {.hiding = hiding, .batch = batch});
      // Recorded afresh, since a run advances any random generator.
      const Graph graph = can_be_saved ? test::saved_and_loaded(graph_of(recorded)) : graph_of(recorded);
      detail::with_context(fmt::format("batch of {}", batch.value_or(1)), [&] {
        test::require_close(test::run_graph(graph, trial.feeds), eager_outcome(trial), rounding_tolerance(DType::f64));
      });
    }
  });
}

std::set<std::string_view> ops_reached(const Row& row) {
  OpLog log;
  for_each_hiding(row, Masks::one_pattern, [&](const Hiding& hiding) {
    const Trial trial(row, {hiding});
    eager_outcome(trial);
    test::run_graph(graph_of(trial), trial.feeds);
  });
  return log.names;
}

}  // namespace lacuna::op_table
