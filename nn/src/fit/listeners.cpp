#include "lacuna/nn/listeners.hpp"

#include <algorithm>
#include <fstream>

#include "core/src/files.hpp"
#include "nn/src/checkpoint.hpp"
#include "nn/src/fit/notices.hpp"
#include "nn/src/fit/reports.hpp"
#include "nn/src/option_ranges.hpp"

namespace lacuna::nn {
namespace {

namespace fs = std::filesystem;

// What early stopping keeps in the notes, each followed by a cell's name.
constexpr auto best_weights_notes = "early_stopping/weights/";
constexpr auto latest_weights_notes = "early_stopping/latest_weights/";

/// Follows a metric for one listener, and keeps its best value and the epochs since then in the notes.
class Watch {
 public:
  /// `instance` tells apart the listeners of one kind that watch the same metric.
  template <class Options>
  Watch(std::string_view listener, const Options& options, std::string_view instance = "")
      : listener_(listener),
        metric_(options.metric),
        best_(fmt::format("{}/best/{}{}", listener, metric_, instance)),
        waited_(fmt::format("{}/waited/{}{}", listener, metric_, instance)),
        sign_(std::optional<bool>(options.higher_is_better).value_or(false) ? 1 : -1),
        min_improvement_(options.min_improvement) {
    detail::require_not_negative(fmt::format("{}: min_improvement", listener), min_improvement_);
    if (metric_ != "loss" && !std::optional<bool>(options.higher_is_better).has_value())
      detail::fail("{}: set higher_is_better to say which way {:?} improves", listener, metric_);
  }

  /// Whether the epoch that has just ended improves on the best.
  bool judge_epoch(Training& training) const {
    NamedTensors& notes = training.notes();
    const double value = value_in(training.history().back());
    const bool improves =
        notes.contains(best_) ? sign_ * (value - notes[best_].item()) > min_improvement_ : std::isfinite(value);
    notes[waited_] = Tensor::full({}, improves ? 0 : epochs_waited(training) + 1, DType::i64);
    if (improves) notes[best_] = Tensor::full({}, value, DType::f64);
    return improves;
  }

  std::int64_t epochs_waited(Training& training) const {
    const auto found = training.notes().find(waited_);
    return found == training.notes().end() ? 0 : found->second.item<std::int64_t>();
  }

  /// Whether the best epoch has the lowest value and yet the highest loss, as when a score is taken for an error.
  bool is_best_at_worst_loss(Training& training) const {
    const History& history = training.history();
    const std::int64_t best = std::ssize(history) - 1 - epochs_waited(training);
    if (history.size() < 2 || best < 0) return false;
    const auto loss = [](const Epoch& epoch) { return metrics_of(epoch).at("loss"); };
    const auto disagrees = [&](const Epoch& epoch) {
      return loss(epoch) < loss(history[best]) && value_in(epoch) >= value_in(history[best]);
    };
    return std::ranges::count_if(history, disagrees) == std::ssize(history) - 1;
  }

 private:
  static const Metrics& metrics_of(const Epoch& epoch) {
    return epoch.validation.empty() ? epoch.training : epoch.validation;
  }

  double value_in(const Epoch& epoch) const {
    const Metrics& metrics = metrics_of(epoch);
    if (metrics.contains(metric_)) return metrics.at(metric_);
    std::string names;
    for (const auto& [name, value] : metrics) names += fmt::format(" {:?}", name);
    detail::fail("{}: there is no metric {:?}, only{}", listener_, metric_, names);
  }

  std::string listener_, metric_, best_, waited_;
  double sign_, min_improvement_;
};

void note_weights(Training& training, std::string_view prefix) {
  detail::add_section(training.notes(), prefix,
                      detail::values_by_name(detail::weight_cells(training.store(), training.optimizer())));
}

void assign_weights(Training& training, const NamedTensors& weights) {
  detail::assign_by_name(detail::weight_cells(training.store(), training.optimizer()), weights);
}

// The optimizer's moments belong to the latest weights, so those are set aside for a run that goes on.
void restore_best_weights(Training& training) {
  NamedTensors& notes = training.notes();
  const NamedTensors best = detail::section_of(notes, best_weights_notes);
  if (best.empty() || !detail::section_of(notes, latest_weights_notes).empty()) return;
  note_weights(training, latest_weights_notes);
  assign_weights(training, best);
}

void restore_latest_weights(Training& training) {
  const NamedTensors latest = detail::section_of(training.notes(), latest_weights_notes);
  if (latest.empty()) return;
  assign_weights(training, latest);
  std::erase_if(training.notes(), [](const auto& note) { return note.first.starts_with(latest_weights_notes); });
}

// A hook that works on one file, on the main rank alone, and whose errors name that file.
Listener::Hook file_hook(const fs::path& path, std::function<void(const History&, const fs::path&)> body) {
  if (path.empty()) detail::fail("a listener cannot write to an empty path");
  return [path, body = std::move(body)](Training& training) {
    if (training.is_main_rank()) detail::with_context(path.string(), [&] { body(training.history(), path); });
  };
}

// Better now than after the first hour of training. An older file stays as it is.
void require_writable(const History& /*history*/, const fs::path& path) {
  const detail::AtomicFile never_committed(path);
}

Listener::Hook try_checkpoint(const fs::path& path) {
  return [try_file = file_hook(path, require_writable)](Training& training) {
    try_file(training);
    detail::capture_checkpoint(training.store(), training.optimizer());  // It refuses names that clash.
  };
}

void write_csv(const History& history, const fs::path& path) {
  if (history.empty()) return require_writable(history, path);
  std::string text = detail::csv_header(history.back());
  for (std::size_t row = 0; row < history.size(); ++row) text += detail::csv_row(history.back(), row + 1, history[row]);
  detail::write_file(path, text);
}

void extend_csv(const History& history, const fs::path& path) {
  const Epoch& last = history.back();
  if (history.size() == 1 || detail::csv_header(last) != detail::csv_header(history[history.size() - 2])) {
    return write_csv(history, path);
  }
  std::ofstream file(path, std::ios::app);
  file << detail::csv_row(last, history.size(), last) << std::flush;
  if (!file) detail::fail("cannot add a row to the file");
}

void write_svg(const History& history, const fs::path& path) {
  if (!history.empty()) detail::write_file(path, detail::to_svg(history));
}

// At most once in each second, or a run of many short epochs would spend its time drawing.
void refresh_svg(const History& history, const fs::path& path) {
  const auto second_of = [&](std::size_t back) { return std::floor(history[history.size() - back].seconds); };
  if (history.size() == 1 || second_of(1) != second_of(2)) write_svg(history, path);
}

}  // namespace

Listener early_stopping(EarlyStoppingOptions options) {
  detail::require_positive("early_stopping: patience", options.patience);
  const Watch watch("early_stopping", options);
  const auto stop_if_waited = [watch, patience = options.patience](Training& training) {
    if (watch.epochs_waited(training) >= patience) training.stop();
  };
  return {
      .on_start =
          [stop_if_waited](Training& training) {
            restore_latest_weights(training);
            stop_if_waited(training);
          },
      .on_epoch =
          [stop_if_waited, watch, restore_best = options.restore_best](Training& training) {
            if (watch.judge_epoch(training) && restore_best) note_weights(training, best_weights_notes);
            stop_if_waited(training);
          },
      .on_end =
          [watch, options = std::move(options)](Training& training) {
            if (!options.restore_best || training.is_interrupted()) return;
            restore_best_weights(training);
            if (options.metric != "loss" && !options.higher_is_better && watch.is_best_at_worst_loss(training))
              detail::notices_of(training).of_worst_epoch_kept(options.metric);
          },
  };
}

Listener reduce_on_plateau(PlateauOptions options) {
  detail::require_positive("reduce_on_plateau: patience", options.patience);
  detail::require_not_negative("reduce_on_plateau: min_rate", options.min_rate);
  if (!(options.factor > 0 && options.factor < 1)) {
    detail::fail("reduce_on_plateau: factor must be between 0 and 1, not {}", options.factor);
  }
  const Watch watch("reduce_on_plateau", options);
  return {.on_epoch = [watch, options = std::move(options)](Training& training) {
    if (watch.judge_epoch(training) || watch.epochs_waited(training) % options.patience != 0) return;
    const double rate = training.optimizer().learning_rate();
    training.optimizer().set_learning_rate(std::min(rate, std::max(rate * options.factor, options.min_rate)));
  }};
}

Listener best_checkpoint(const fs::path& path, const BestCheckpointOptions& options) {
  const Watch watch("best_checkpoint", options, "/" + path.filename().string());
  // Files of one name in two folders share their notes, so each epoch is judged once for both.
  const std::string judged = fmt::format("best_checkpoint/judged/{}/{}", options.metric, path.filename().string());
  const auto save_if_best = [watch, path, judged](Training& training) {
    const Tensor before = std::exchange(training.notes()[judged], Tensor::full({}, training.step(), DType::i64));
    if (!before.has_value() || before.item<std::int64_t>() != training.step()) watch.judge_epoch(training);
    if (watch.epochs_waited(training) == 0) training.save_checkpoint(path);
  };
  return {.on_start = try_checkpoint(path), .on_epoch = save_if_best};
}

Listener checkpoints(const fs::path& path, CheckpointOptions options) {
  detail::require_not_negative("checkpoints: every_epochs", options.every_epochs);
  detail::require_not_negative("checkpoints: every_steps", options.every_steps);
  const auto save_each = [path](Training& training, std::int64_t period, std::int64_t count) {
    if (period > 0 && count % period == 0) training.save_checkpoint(path);
  };
  return {
      .on_start = try_checkpoint(path),
      .on_step = [=](Training& training) { save_each(training, options.every_steps, training.step()); },
      .on_epoch =
          [=](Training& training) { save_each(training, options.every_epochs, std::ssize(training.history())); },
      .on_end = [path](Training& training) { training.save_checkpoint(path); },
  };
}

// Writing it whole at the start drops the rows of epochs that a resumed run will repeat.
Listener csv_log(const fs::path& path) {
  return {.on_start = file_hook(path, write_csv), .on_epoch = file_hook(path, extend_csv)};
}

Listener svg_curves(const fs::path& path) {
  return {.on_start = file_hook(path, require_writable),
          .on_epoch = file_hook(path, refresh_svg),
          .on_end = file_hook(path, write_svg)};
}

}  // namespace lacuna::nn
