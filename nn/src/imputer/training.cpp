#include <cmath>

#include "autodiff/src/engine/apply.hpp"
#include "core/src/fail.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/segments.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "lacuna/nn/optimizers.hpp"
#include "nn/src/imputer/model.hpp"
#include "nn/src/imputer/practice.hpp"

namespace lacuna::detail {
namespace imputer {
namespace {

// More would judge the methods no better.
constexpr double most_held_out = 50'000;
// A small table gets several networks, each with other held-out cells, until it has about this many.
constexpr double enough_held_out = 2000;

// Those that a few steps divide and that the data runs through a few times.
std::vector<double> visible_periods(const Given& given, double step, const std::vector<double>& periods) {
  const double span = (max(given.times) - min(given.times)).zero_filled().item();
  if (std::ssize(periods) > most_periods) fail("there may be {} periods, not {}", most_periods, periods.size());
  std::vector<double> visible;
  for (const double period : periods) {
    if (!(period > 0)) fail("a period must be above 0, not {}", period);
    if (given.has_times && period >= 3 * step && span >= 3 * period) visible.push_back(period);
  }
  return visible;
}

Outline outline_of(const Given& given, std::int64_t valid_cells, std::int64_t periods) {
  Outline outline{given.numbers.shape()[1], {}, given.has_times, given.has_groups, periods};
  const Var highest = minimum(max(given.categories, 0).zero_filled(), std::numeric_limits<int>::max());
  outline.labels = (highest + 1).value().to_vector<std::int64_t>();
  const double held_out = std::max(held_out_share * static_cast<double>(valid_cells), 1.0);
  outline.networks = std::clamp<std::int64_t>(std::llround(enough_held_out / held_out), 1, most_networks);
  const std::int64_t channels = outline.numbers + sum(highest + 1).item<std::int64_t>();
  const bool is_series = given.has_times || given.has_groups;
  const std::int64_t wanted = std::min(std::max<std::int64_t>(2 * channels, 64), valid_cells / 16);
  outline.size = {std::clamp<std::int64_t>(wanted / 16 * 16, 16, widest_network), is_series ? 4 : 3};
  return outline;
}

struct Budget {
  std::int64_t steps;
  std::int64_t batch;
};

Budget budget_for(const ImputerModel& model, std::int64_t rows, std::optional<std::int64_t> asked) {
  if (asked.value_or(1) < 1) fail("the steps must be at least 1, not {}", *asked);
  const std::int64_t batch = model.features.is_series() ? 384 : 128;
  if (asked) return {(*asked + model.outline.networks - 1) / model.outline.networks, batch};
  // Rows times weights, over all networks. More passes than these would learn the rows by heart.
  constexpr double most_work = 3.2e11;
  constexpr double passes = 200;
  const double seen =
      std::min(passes * static_cast<double>(rows), most_work / static_cast<double>(model.store.parameter_count()));
  return {std::clamp<std::int64_t>(std::llround(seen) / batch, 20, 20'000), batch};
}

void train(const ImputerModel& model, const Network& network, const Sheet& sheet, Practice& practice, Budget budget,
           const std::function<void(std::int64_t)>& after_step) {
  const std::int64_t warm_up = budget.steps / 20 + 1;
  nn::AdamW adam(network.parameters(), {.learning_rate = 4e-3,
                                        .weight_decay = 0.1,
                                        .schedule = nn::warm_up(warm_up, nn::cosine_decay(budget.steps)),
                                        .clip = {.norm = 1}});
  auto step =
      compile([&](const Masked& cells, const Var& hidden, const Var& series, const Var& times, const Var& intervals) {
        const Sheet seen{mask(cells, !hidden), series, times, intervals};
        const Guess guess = network(model.features(model.columns.encode(seen.cells), seen), nn::Mode::training);
        adam.step(backward(Network::loss(guess, model.columns.encode(mask(cells, hidden)), model.outline.numbers)));
      });
  for (std::int64_t done = 0; done < budget.steps; after_step(++done)) {
    const Practice::Batch batch = practice.next_batch(budget.batch);
    const Sheet rows = sheet.at(batch.rows);
    step(rows.cells, batch.hidden, rows.series * budget.batch + batch.stretches, rows.times, rows.intervals);
  }
}

void fit_regression(ImputerModel& model, const Sheet& sheet) {
  if (!model.regression) return;
  const Sheet sample = sample_of(sheet, model.regression->affordable_rows(), 10);
  model.regression->fit(model.columns.encode(sample.cells), model.outline.numbers);
}

}  // namespace
}  // namespace imputer

std::shared_ptr<const ImputerModel> fit_imputer(const imputer::Given& given, const nn::ImputerOptions& options) {
  using namespace imputer;
  if (given.rows() == 0) fail("the table has no rows");
  const TrackingScope tracked(true);
  Sheet sheet = sheet_of(given, order_in_time(given));
  const auto valid_cells = count(sheet.cells).item<std::int64_t>();
  const Var step = Features::usual_step(sheet);
  const std::vector<double> periods = visible_periods(given, step.item(), options.periods);
  auto model = std::make_shared<ImputerModel>(outline_of(given, valid_cells, std::ssize(periods)), options.seed);
  sheet.cells = model->columns.adapt(sheet.cells);
  const Sheet sample = sample_of(sheet, std::max<std::int64_t>(1'000'000 / model->columns.channels(), 1000), 100);
  model->features.adapt(model->columns.encode(sample.cells), sample, step, periods);

  const Budget budget = budget_for(*model, sheet.rows(), options.steps);
  const std::int64_t all_steps = budget.steps * model->outline.networks;
  Practice practice(sheet, model->features.is_series(), options.seed);
  std::vector<Trials> trials;
  for (std::int64_t i = 0; i < model->outline.networks; ++i) {
    const Var is_held =
        practice.cells_to_hold_out(std::min(held_out_share, most_held_out / static_cast<double>(valid_cells + 1)));
    Sheet kept = sheet;
    kept.cells = mask(sheet.cells, !is_held);
    train(*model, model->networks[i], kept, practice, budget, [&](std::int64_t done) {
      done += i * budget.steps;
      if (options.on_progress && done * 100 / all_steps > (done - 1) * 100 / all_steps) {
        options.on_progress(static_cast<double>(done) / static_cast<double>(all_steps));
      }
    });
    fit_regression(*model, kept);
    // A column's only value says nothing of a method.
    const Masked held = mask(sheet.cells, is_held && any(kept.cells.valid(), 0));
    trials.push_back(model->try_methods(kept, held, {&model->networks[i], 1}));
  }
  model->verdict.reach(Trials::of_all(trials));
  fit_regression(*model, sheet);
  return model;
}

}  // namespace lacuna::detail
