#include "lacuna/nn/fit.hpp"

#include <chrono>
#include <limits>
#include <set>

#include "lacuna/autodiff/checks.hpp"
#include "nn/src/checkpoint.hpp"
#include "nn/src/fit/agreement.hpp"
#include "nn/src/fit/evaluation.hpp"
#include "nn/src/fit/interrupts.hpp"
#include "nn/src/fit/position.hpp"
#include "nn/src/fit/progress_bar.hpp"
#include "nn/src/fit/reader.hpp"
#include "nn/src/option_ranges.hpp"
#include "nn/src/ranks/barrier.hpp"
#include "nn/src/ranks/sharing.hpp"

namespace lacuna::detail {
namespace {

// One objective takes both, and would show a mismatch only after a whole epoch.
void require_same_columns(const nn::Dataset& validation, const nn::Dataset& data) {
  if (column_dtypes(validation) == column_dtypes(data)) return;
  fail("fit: the validation data has the columns ({}), but the training data ({})", column_dtypes(validation),
       column_dtypes(data));
}

std::int64_t count_steps(const nn::FitOptions& options, std::int64_t steps_per_epoch) {
  require_positive("fit: steps_per_epoch", steps_per_epoch);
  require_not_negative("fit: epochs", options.epochs);
  require_not_negative("fit: steps", options.steps.value_or(0));
  // The largest number of epochs is a fair way to ask for no limit.
  const std::int64_t most_epochs = std::numeric_limits<std::int64_t>::max() / steps_per_epoch;
  return options.steps.value_or(std::min(options.epochs, most_epochs) * steps_per_epoch);
}

/// While one is alive, a model's batch norms see all the ranks and its generators are this rank's own.
class SharedModel {
 public:
  SharedModel(const nn::ParameterStore& store, const nn::Ranks& ranks) : store_(store), streams_(store, ranks.rank()) {
    set_sum_across_ranks(store_, [&ranks](const Var& x) { return ranks.sum(x); });
  }
  SharedModel(const SharedModel&) = delete;
  SharedModel& operator=(const SharedModel&) = delete;
  ~SharedModel() { set_sum_across_ranks(store_, {}); }

 private:
  const nn::ParameterStore& store_;
  RankStreams streams_;
};

}  // namespace

class Trainer final : public nn::Training {
 public:
  Trainer(nn::ParameterStore& store, nn::Optimizer& optimizer, Feed feed, const nn::Objective& objective,
          const nn::FitOptions& options)
      : store_(store),
        optimizer_(optimizer),
        feed_(std::move(feed)),
        options_(options),
        steps_per_epoch_(options.steps_per_epoch.value_or(feed_.batches_per_pass)),
        last_step_(count_steps(options, steps_per_epoch_)),
        order_(feed_.order),
        train_(objective, &optimizer, feed_, {options.micro_batches, options.ranks}, notices_) {
    order_.emplace_back("steps_per_epoch", steps_per_epoch_);
    if (options.micro_batches < 1 || (!reads_source() && options.micro_batches > options.batches.size)) {
      fail("fit: micro_batches must be from 1 to the batch size, {}, not {}", options.batches.size,
           options.micro_batches);
    }
    if (!options.validation) return;
    validation_.emplace(evaluation_feed(*options.validation, options.batches.size, options.batches.sequences,
                                        options.ranks, "fit: the validation data"),
                        objective, Split{options.micro_batches, options.ranks},
                        options.same_validation_draws.value_or(false), notices_);
  }

  nn::History run() {
    find_start();
    std::optional<SharedModel> shared;
    if (options_.ranks) shared.emplace(store_, *options_.ranks);
    if (options_.catch_interrupts) interrupts_.emplace();
    if (options_.progress && is_main_rank()) bar_.emplace(options_.progress, *this);

    notify(&nn::Listener::on_start);
    write_checkpoints();
    take_steps();
    train_.report_unscored();
    file_last_notices();
    notify(&nn::Listener::on_end);
    file_last_notices();
    const std::string saved = saves_.empty() ? "" : "; it can resume from " + saves_.begin()->string();
    write_checkpoints();
    ranks_agree_to_end();  // A signal during the last step or validation must not be lost.
    if (source_failure_) std::rethrow_exception(source_failure_);
    // Where another rank's source failed, that rank's message is about to reach this one.
    if (is_interrupted() && (end_flags_ & failure_flag) == 0)
      throw nn::Interrupted(fmt::format("training was interrupted after step {}{}", step(), saved));
    return std::move(position_.history);
  }

  nn::ParameterStore& store() override { return store_; }
  nn::Optimizer& optimizer() override { return optimizer_; }
  std::int64_t step() const override { return position_.step; }
  std::int64_t last_step() const override { return last_step_; }
  const nn::History& history() const override { return position_.history; }
  nn::Metrics metrics() const override { return metrics_of(position_.tallies); }
  bool is_main_rank() const override { return !options_.ranks || options_.ranks->rank() == 0; }
  bool is_interrupted() const override { return (end_flags_ & (interrupt_flag | failure_flag)) != 0; }
  NamedTensors& notes() override { return position_.notes; }
  void stop() override { wants_stop_ = true; }
  void save_checkpoint(const std::filesystem::path& path) override { saves_.insert(path); }

  Notices& notices() { return notices_; }

 private:
  using Clock = std::chrono::steady_clock;
  // Why a rank wants to end.
  static constexpr int stop_flag = 1;
  static constexpr int interrupt_flag = 2;
  static constexpr int failure_flag = 4;

  bool reads_source() const { return feed_.batch_sizes.empty(); }

  // Ranks start as a resumed run does, from rank 0's checkpoint.
  void find_start() {
    const bool resumes = !options_.resume_from.empty();
    if (!resumes && !options_.ranks) return;
    if (options_.ranks) require_same_setup(store_, optimizer_, options_, order_, last_step_);
    Safetensors start;
    if (is_main_rank()) start = resumes ? read_checkpoint(options_.resume_from) : capture();
    if (options_.ranks) start = options_.ranks->broadcast(std::move(start));
    with_context("fit: cannot resume from " + (resumes ? options_.resume_from.string() : "rank 0"), [&] {
      position_ = read_position(start.tensors, order_);
      restore_checkpoint(start, store_, &optimizer_);
    });
  }

  bool ranks_agree_to_end() {
    end_flags_ = (wants_stop_ ? stop_flag : 0) | (interrupts_ && interrupts_->has_caught() ? interrupt_flag : 0) |
                 (source_failure_ ? failure_flag : 0);
    if (options_.ranks) end_flags_ = Barrier(*options_.ranks).vote(end_flags_);
    return end_flags_ != 0;
  }

  void take_steps() {
    Reader reader(feed_, step(), last_step_);
    for (const std::int64_t first = step(); step() < last_step_;) {
      const std::optional<nn::Dataset> shard = next_shard(reader);
      if (ranks_agree_to_end() || !shard) return;
      if (step() == first && options_.validation) require_same_columns(*options_.validation, *shard);
      take_step(*shard);
      notify(&nn::Listener::on_step);
      if (step() % steps_per_epoch_ == 0 || step() == last_step_) end_epoch();
      write_checkpoints();
    }
  }

  // It comes before the ranks' vote, so that all of them save their work if the source fails on one.
  std::optional<nn::Dataset> next_shard(Reader& reader) {
    if (wants_stop_) return std::nullopt;
    try {
      return reader.next();
    } catch (...) {
      if (!reads_source()) throw;
      source_failure_ = std::current_exception();
      return std::nullopt;
    }
  }

  void take_step(const nn::Dataset& shard) {
    try {
      train_.run(shard, position_.tallies);
    } catch (const NonFiniteError&) {
      rethrow_about(
          fmt::format("fit: the loss or the update of step {} is not finite, and the weights are those from before it",
                      step() + 1));
    }
    ++position_.step;
    show_notices();
    if (bar_) bar_->show_step();
  }

  void end_epoch() {
    train_.report_unscored();
    nn::Metrics validation = validation_ ? validation_->run() : nn::Metrics();
    if (validation_ && validation_->draws() && !options_.same_validation_draws) notices_.of_fresh_validation_draws();
    show_notices();
    position_.history.push_back({step(), update_seconds(), optimizer_.scheduled_learning_rate(), metrics(),
                                 std::move(validation), std::exchange(epoch_notices_, {})});
    position_.tallies.clear();
    if (bar_) bar_->show_epoch();
    notify(&nn::Listener::on_epoch);
  }

  void show_notices() {
    for (std::string& notice : notices_.take_new()) {
      if (bar_) bar_->show_notice(notice);
      epoch_notices_.push_back(std::move(notice));
    }
  }

  // An epoch that was cut short has no entry of its own.
  void file_last_notices() {
    show_notices();
    if (position_.history.empty()) return;
    std::ranges::move(std::exchange(epoch_notices_, {}), std::back_inserter(position_.history.back().notices));
  }

  void notify(nn::Listener::Hook nn::Listener::*hook) {
    for (const nn::Listener& listener : options_.listeners) {
      if (listener.*hook) (listener.*hook)(*this);
    }
  }

  double update_seconds() {
    const Clock::time_point now = Clock::now();
    return position_.seconds += std::chrono::duration<double>(now - std::exchange(timed_until_, now)).count();
  }

  Safetensors capture() {
    Safetensors checkpoint = capture_checkpoint(store_, optimizer_);
    update_seconds();
    write_position(position_, order_, checkpoint.tensors);
    return checkpoint;
  }

  void write_checkpoints() {
    if (!saves_.empty() && is_main_rank()) {
      const Safetensors checkpoint = capture();
      for (const auto& path : saves_) save_safetensors(path, checkpoint.tensors, checkpoint.metadata);
    }
    saves_.clear();
  }

  nn::ParameterStore& store_;
  nn::Optimizer& optimizer_;
  const Feed feed_;
  const nn::FitOptions& options_;
  const std::int64_t steps_per_epoch_;
  const std::int64_t last_step_;
  OrderEntries order_;
  Notices notices_;
  std::vector<std::string> epoch_notices_;
  BatchStep train_;
  std::optional<Evaluator> validation_;

  Position position_;
  Clock::time_point timed_until_ = Clock::now();
  bool wants_stop_ = false;
  int end_flags_ = 0;  // Those of all the ranks.
  std::exception_ptr source_failure_;
  std::set<std::filesystem::path> saves_;  // Asked for, and not yet written.
  std::optional<InterruptCatcher> interrupts_;
  std::optional<ProgressBar> bar_;
};

Notices& notices_of(nn::Training& training) { return static_cast<Trainer&>(training).notices(); }

}  // namespace lacuna::detail

namespace lacuna::nn {

History fit(ParameterStore& store, Optimizer& optimizer, const Dataset& data, const Objective& objective,
            const FitOptions& options) {
  return detail::on_every_rank(options.ranks, [&] {
    return detail::Trainer(store, optimizer, detail::feed_of(data, options.batches, options.ranks), objective, options)
        .run();
  });
}

History fit(ParameterStore& store, Optimizer& optimizer, const BatchSource& source, const Objective& objective,
            const FitOptions& options) {
  return detail::on_every_rank(options.ranks, [&] {
    return detail::Trainer(store, optimizer, detail::feed_of(source, options.ranks), objective, options).run();
  });
}

}  // namespace lacuna::nn
