#include "lacuna/nn/fit.hpp"

#include <chrono>
#include <limits>
#include <set>

#include "lacuna/autodiff/checks.hpp"
#include "nn/src/checkpoint.hpp"
#include "nn/src/fit/agreement.hpp"
#include "nn/src/fit/interrupts.hpp"
#include "nn/src/fit/position.hpp"
#include "nn/src/fit/progress_bar.hpp"
#include "nn/src/fit/steps.hpp"
#include "nn/src/option_ranges.hpp"
#include "nn/src/ranks/roll_call.hpp"
#include "nn/src/ranks/sharing.hpp"

namespace lacuna::detail {
namespace {

nn::Batches in_order(const nn::Dataset& data, std::int64_t batch_size, std::string_view role) {
  if (data.size() == 0) fail("{} has no samples", role);
  return nn::Batches(data, {.size = batch_size, .shuffle = false});
}

// One objective takes both, and would show a mismatch only after a whole epoch.
void require_same_columns(const nn::Dataset& validation, const nn::Dataset& data) {
  const auto dtypes_of = [](const nn::Dataset& samples) {
    std::string list;
    for (const Masked& column : samples.columns())
      list += fmt::format("{}{}", list.empty() ? "" : ", ", column.dtype());
    return list;
  };
  if (dtypes_of(validation) == dtypes_of(data)) return;
  fail("fit: the validation data has the columns ({}), but the training data ({})", dtypes_of(validation),
       dtypes_of(data));
}

std::int64_t batches_per_pass(const nn::Dataset& data, nn::BatchOptions options) {
  options.shuffle = false;
  const std::int64_t count = nn::Batches(data, options).count();
  if (count == 0) fail("fit: {} samples do not make one batch of {}", data.size(), options.size);
  return count;
}

std::int64_t count_steps(const nn::FitOptions& options, std::int64_t steps_per_epoch) {
  require_positive("fit: steps_per_epoch", steps_per_epoch);
  require_not_negative("fit: epochs", options.epochs);
  require_not_negative("fit: steps", options.steps.value_or(0));
  // The largest number of epochs is a fair way to ask for no limit.
  const std::int64_t most_epochs = std::numeric_limits<std::int64_t>::max() / steps_per_epoch;
  return options.steps.value_or(std::min(options.epochs, most_epochs) * steps_per_epoch);
}

/// The result of `body`. If there are ranks, it throws on all of them or on none.
template <class Body> auto on_every_rank(const nn::Ranks* ranks, const Body& body) {
  if (ranks == nullptr) return body();
  decltype(body()) result;
  RollCall(*ranks).run_together([&] { result = body(); });
  return result;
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
  Trainer(nn::ParameterStore& store, nn::Optimizer& optimizer, const nn::Dataset& data, const nn::Objective& objective,
          const nn::FitOptions& options)
      : store_(store),
        optimizer_(optimizer),
        data_(data),
        options_(options),
        batches_per_pass_(batches_per_pass(data, options.batches)),
        order_{data.size(), options.batches, options.steps_per_epoch.value_or(batches_per_pass_)},
        last_step_(count_steps(options, order_.steps_per_epoch)),
        train_(objective, &optimizer, {data.size(), options.batches, options.micro_batches, options.ranks}, notices_) {
    if (options.micro_batches < 1 || options.micro_batches > options.batches.size) {
      fail("fit: micro_batches must be from 1 to the batch size, {}, not {}", options.batches.size,
           options.micro_batches);
    }
    if (options.validation) {
      require_same_columns(*options.validation, data);
      validation_ = in_order(*options.validation, options.batches.size, "fit: the validation data");
      const Split split{
          options.validation->size(), {.size = options.batches.size}, options.micro_batches, options.ranks};
      validate_.emplace(objective, nullptr, split, notices_);
    }
  }

  nn::History run() {
    find_start();
    std::optional<SharedModel> shared;
    if (options_.ranks) shared.emplace(store_, *options_.ranks);
    if (options_.catch_interrupts) interrupts_.emplace();
    if (options_.progress && is_main_rank()) bar_.emplace(options_.progress, *this);

    notify(&nn::Listener::on_start);
    write_checkpoints();
    while (step() < last_step_ && !ranks_agree_to_end()) {
      take_step();
      notify(&nn::Listener::on_step);
      if (step() % order_.steps_per_epoch == 0 || step() == last_step_) end_epoch();
      write_checkpoints();
    }
    train_.report_unscored();
    show_notices();
    // An epoch that was cut short has no entry of its own.
    if (!position_.history.empty()) {
      std::ranges::move(epoch_notices_, std::back_inserter(position_.history.back().notices));
    }
    notify(&nn::Listener::on_end);
    const std::string saved = saves_.empty() ? "" : "; it can resume from " + saves_.begin()->string();
    write_checkpoints();
    ranks_agree_to_end();  // A signal during the last step or validation must not be lost.
    if (is_interrupted_) throw nn::Interrupted(fmt::format("training was interrupted after step {}{}", step(), saved));
    return std::move(position_.history);
  }

  nn::ParameterStore& store() override { return store_; }
  nn::Optimizer& optimizer() override { return optimizer_; }
  std::int64_t step() const override { return position_.step; }
  std::int64_t last_step() const override { return last_step_; }
  const nn::History& history() const override { return position_.history; }
  nn::Metrics metrics() const override { return metrics_of(position_.tallies); }
  bool is_main_rank() const override { return !options_.ranks || options_.ranks->rank() == 0; }
  bool is_interrupted() const override { return is_interrupted_; }
  NamedTensors& notes() override { return position_.notes; }
  void stop() override { wants_stop_ = true; }
  void save_checkpoint(const std::filesystem::path& path) override { saves_.insert(path); }

 private:
  using Clock = std::chrono::steady_clock;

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
    constexpr int stop_flag = 1;
    constexpr int interrupt_flag = 2;
    int flags = (wants_stop_ ? stop_flag : 0) | (interrupts_ && interrupts_->has_caught() ? interrupt_flag : 0);
    if (options_.ranks) flags = RollCall(*options_.ranks).vote(flags);
    is_interrupted_ = (flags & interrupt_flag) != 0;
    return flags != 0;
  }

  void take_step() {
    const std::int64_t index = step() % batches_per_pass_;
    if (index == 0 || !pass_) pass_.emplace(data_, options_.batches, step() / batches_per_pass_);
    try {
      train_.run(*pass_, index, position_.tallies);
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
    nn::Metrics validation = validation_ ? validate_->run_all(*validation_) : nn::Metrics();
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
  const nn::Dataset& data_;
  const nn::FitOptions& options_;
  const std::int64_t batches_per_pass_;
  const DataOrder order_;
  const std::int64_t last_step_;
  Notices notices_;
  std::vector<std::string> epoch_notices_;
  BatchStep train_;
  std::optional<BatchStep> validate_;
  std::optional<nn::Batches> pass_;
  std::optional<nn::Batches> validation_;

  Position position_;
  Clock::time_point timed_until_ = Clock::now();
  bool wants_stop_ = false;
  bool is_interrupted_ = false;
  std::set<std::filesystem::path> saves_;  // Asked for, and not yet written.
  std::optional<InterruptCatcher> interrupts_;
  std::optional<ProgressBar> bar_;
};

}  // namespace lacuna::detail

namespace lacuna::nn {

History fit(ParameterStore& store, Optimizer& optimizer, const Dataset& data, const Objective& objective,
            const FitOptions& options) {
  return detail::on_every_rank(options.ranks,
                               [&] { return detail::Trainer(store, optimizer, data, objective, options).run(); });
}

Metrics evaluate(const Dataset& data, const Objective& objective, const EvaluateOptions& options) {
  return detail::on_every_rank(options.ranks, [&] {
    const Batches batches = detail::in_order(data, options.batch_size, "evaluate: the data");
    detail::Notices notices;
    const detail::Split split{data.size(), {.size = options.batch_size}, 1, options.ranks};
    Metrics metrics = detail::BatchStep(objective, nullptr, split, notices).run_all(batches);
    if (options.progress == nullptr || (options.ranks && options.ranks->rank() != 0)) return metrics;
    for (const std::string& notice : notices.take_new()) {
      std::fputs(detail::notice_line(notice).c_str(), options.progress);
    }
    return metrics;
  });
}

}  // namespace lacuna::nn
