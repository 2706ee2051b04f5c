#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lacuna/nn/optimizers.hpp"
#include "lacuna/nn/store.hpp"

namespace lacuna::detail {
class Trainer;
}

namespace lacuna::nn {

/// "loss" and the objective's metrics, by name. Each is summed over the batches and divided once.
/// With nothing valid it is NaN.
using Metrics = std::map<std::string, double, std::less<>>;

/// What `fit` notes at the end of an epoch.
struct Epoch {
  std::int64_t step = 0;     ///< The steps taken so far.
  double seconds = 0;        ///< The time taken so far, that before a resumption included.
  double learning_rate = 0;  ///< That of the next step.
  Metrics training = {};     ///< Over the epoch's batches, each before its own update.
  Metrics validation = {};   ///< Empty without validation data.
  /// What `fit` found amiss in this epoch, such as weights that no gradient reaches. A call says each thing once.
  std::vector<std::string> notices = {};
};

/// An entry for each epoch that has ended.
using History = std::vector<Epoch>;

/// A call of `fit` in progress, as its listeners see it.
class Training {
 public:
  /// The store that `fit` was given.
  virtual ParameterStore& store() = 0;
  /// The optimizer that `fit` was given.
  virtual Optimizer& optimizer() = 0;

  /// The steps taken so far, those before a resumption included.
  virtual std::int64_t step() const = 0;
  /// The step at which it will end, unless it is stopped.
  virtual std::int64_t last_step() const = 0;
  /// The epochs that have ended, those before a resumption included.
  virtual const History& history() const = 0;
  /// The training metrics of the epoch that is under way.
  virtual Metrics metrics() const = 0;
  /// Listeners run on every rank. Only the main one should print or write.
  virtual bool is_main_rank() const = 0;
  /// Whether it is ending for a signal or a failure of its source, and so may be resumed.
  virtual bool is_interrupted() const = 0;

  /// Where listeners keep what they must remember, since it travels in checkpoints.
  virtual NamedTensors& notes() = 0;
  /// Ends the training before another step. An epoch that is cut short gets no entry in the history.
  virtual void stop() = 0;
  /// Writes a checkpoint that `fit` can resume from, once every listener has seen this step.
  virtual void save_checkpoint(const std::filesystem::path& path) = 0;

 private:
  friend class detail::Trainer;
  Training() = default;
  ~Training() = default;
};

/// What to do at each point of `fit`. Any may be left out.
struct Listener {
  /// An exception from one ends the training.
  using Hook = std::function<void(Training&)>;

  Hook on_start = {};  ///< Before the first step, and after a checkpoint has been resumed.
  Hook on_step = {};   ///< After each update.
  Hook on_epoch = {};  ///< After validation, when the epoch is the last of the history.
  Hook on_end = {};    ///< After the last step, a stop or an interrupt, but not after an error.
};

/// Options for `early_stopping`.
struct EarlyStoppingOptions {
  /// It is read from the validation metrics, or without validation data from the training ones.
  std::string metric = "loss";
  /// True for a score such as accuracy.
  bool higher_is_better = false;
  /// How many epochs in a row may fail to improve on the best before training stops.
  std::int64_t patience = 3;
  /// An epoch improves only if it beats the best by more than this.
  double min_improvement = 0;
  /// When training ends, by a stop or not, go back to the weights of the best epoch. A run that is resumed goes on from
  /// the latest ones.
  bool restore_best = true;
};

/// Stops when a metric no longer improves. Give each metric one at most, and leave `restore_best` on in one alone.
Listener early_stopping(EarlyStoppingOptions options = {});

/// Options for `reduce_on_plateau`.
struct PlateauOptions {
  /// As in `EarlyStoppingOptions`.
  std::string metric = "loss";
  /// True for a score such as accuracy. It must be given for any metric but the loss.
  std::optional<bool> higher_is_better = std::nullopt;
  /// The rate falls after this many epochs in a row with no improvement, and again after as many more.
  std::int64_t patience = 3;
  double min_improvement = 0;  ///< An epoch improves only if it beats the best by more than this.
  double factor = 0.1;         ///< What the rate is multiplied by, between 0 and 1.
  double min_rate = 0;         ///< It falls no lower than this.
};

/// Lowers the optimizer's learning rate, which a schedule still scales, when a metric no longer improves.
Listener reduce_on_plateau(PlateauOptions options = {});

/// Options for `best_checkpoint`.
struct BestCheckpointOptions {
  std::string metric = "loss";                          ///< As in `EarlyStoppingOptions`.
  std::optional<bool> higher_is_better = std::nullopt;  ///< As in `PlateauOptions`.
  double min_improvement = 0;  ///< An epoch improves only if it beats the best by more than this.
};

/// Writes a checkpoint after each epoch that improves on the best so far.
Listener best_checkpoint(const std::filesystem::path& path, const BestCheckpointOptions& options = {});

/// Options for `checkpoints`.
struct CheckpointOptions {
  std::int64_t every_epochs = 1;  ///< 0 means never.
  std::int64_t every_steps = 0;   ///< 0 means never.
};

/// Keeps one checkpoint up to date, and writes it once more when training ends or is interrupted.
Listener checkpoints(const std::filesystem::path& path, CheckpointOptions options = {});

/// Writes the history as CSV, with a row for each epoch.
Listener csv_log(const std::filesystem::path& path);

/// Draws the history as SVG, with a panel for each metric.
Listener svg_curves(const std::filesystem::path& path);

}  // namespace lacuna::nn
