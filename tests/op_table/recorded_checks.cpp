#include "tests/harness/comparison.hpp"
#include "tests/op_table/checks.hpp"
#include "tests/op_table/op_log.hpp"

namespace lacuna::op_table {
namespace {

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
        test::require_close(test::compiled(trial.computation())(trial.feeds), eager_outcome(trial),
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
    // Either way each run starts afresh, since it advances any random generator.
    const test::Runner unsaved = [&](const NamedTensors& feeds) { return test::run_graph(graph_of(recorded), feeds); };
    const test::Runner run = holds(recorded, &OpLog::can_be_saved) ? test::saved(graph_of(recorded)) : unsaved;
    for (const auto& batch : batches) {
      const Trial trial(row, {.hiding = hiding, .batch = batch});
      detail::with_context(fmt::format("batch of {}", batch.value_or(1)), [&] {
        test::require_close(run(trial.feeds), eager_outcome(trial), rounding_tolerance(DType::f64));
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
