#pragma once

#include <cstdio>
#include <filesystem>
#include <optional>
#include <vector>

#include "lacuna/core/error.hpp"
#include "lacuna/nn/batch_source.hpp"
#include "lacuna/nn/listeners.hpp"
#include "lacuna/nn/objective.hpp"
#include "lacuna/nn/ranks.hpp"

namespace lacuna::nn {

/// What `fit` throws when a signal has stopped it, after its listeners have seen the end.
class Interrupted : public Error {
 public:
  using Error::Error;
};

/// Options for `fit`.
struct FitOptions {
  /// The epoch at which to end, counted from the start of the first run.
  std::int64_t epochs = 1;
  /// Train for this many steps, whatever `epochs` says.
  std::optional<std::int64_t> steps = std::nullopt;
  /// The steps from one validation and entry of the history to the next. If absent, those of one pass over the data.
  std::optional<std::int64_t> steps_per_epoch = std::nullopt;
  /// The size and the order of the batches.
  BatchOptions batches = {};
  /// Run each batch in this many parts, which takes less memory and gives the same gradient.
  int micro_batches = 1;
  /// Scored after each epoch, in evaluation mode.
  std::optional<Dataset> validation = std::nullopt;
  /// They are called in this order.
  std::vector<Listener> listeners = {};
  /// A checkpoint to go on from, written by a call with the same data and batches. Empty for a fresh start.
  std::filesystem::path resume_from = {};
  /// Take SIGINT and SIGTERM, while it runs, as a request to finish the step and throw Interrupted.
  bool catch_interrupts = false;
  /// Where to show notices and progress: a bar on a terminal, and plain lines elsewhere. Null for nowhere.
  std::FILE* progress = stderr;
  /// Share each batch among these, such as `&mpi::world()`. All start from rank 0's cells or checkpoint and see the
  /// same metrics, and an exception on one is thrown on all.
  const Ranks* ranks = nullptr;
  /// Give each validation the same random draws, and leave the training's as they were. If absent, it draws afresh,
  /// with a notice.
  std::optional<bool> same_validation_draws = std::nullopt;
};

/// Minimises the objective over the data, in compiled steps, and gives an entry for each epoch. A loss or a new weight
/// that is not finite throws NonFiniteError with the step's number, and leaves every cell as it was before that step.
History fit(ParameterStore& store, Optimizer& optimizer, const Dataset& data, const Objective& objective,
            const FitOptions& options = {});

/// The same on batches from a source, for which `options.batches` describes only those of the validation data. If the
/// source throws, training ends as it does on an interrupt, so that listeners save it, and the exception is passed on.
History fit(ParameterStore& store, Optimizer& optimizer, const BatchSource& source, const Objective& objective,
            const FitOptions& options = {});

/// Options for `evaluate`.
struct EvaluateOptions {
  /// It changes the memory that is needed, and the result only by rounding.
  std::int64_t batch_size = 128;
  /// Share each batch among these. All get the same metrics.
  const Ranks* ranks = nullptr;
  /// Where to give the notices that `fit` would. Null for nowhere.
  std::FILE* progress = stderr;
  /// As in `BatchOptions`.
  ColumnList sequences = {};
  /// Make the same random draws on each call with these batches, and leave the generators as they were.
  bool same_draws = false;
};

/// The objective's loss and metrics over all the data, in evaluation mode.
Metrics evaluate(const Dataset& data, const Objective& objective, const EvaluateOptions& options = {});
/// The same over the first pass of a source.
Metrics evaluate(const BatchSource& source, const Objective& objective, const EvaluateOptions& options = {});

}  // namespace lacuna::nn
