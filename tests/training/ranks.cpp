#include <barrier>
#include <deque>
#include <future>

#include "autodiff/src/engine/rule.hpp"
#include "lacuna/ops/buffers.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/training/experiment.hpp"

namespace lacuna::test {
namespace {

/// What the threads that stand for ranks share.
struct Meeting {
  explicit Meeting(int count) : barrier(count), offers(count) {}

  std::barrier<> barrier;
  std::vector<const TensorView*> offers;
  Safetensors news;
};

class ThreadRanks final : public nn::Ranks {
 public:
  ThreadRanks(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}

  int rank() const override { return rank_; }
  int count() const override { return static_cast<int>(meeting_.offers.size()); }

  Var sum(const Var& x) const override {
    static const detail::Op op{
        .name = "sum_across_threads",
        .traits = detail::Traits::has_effect,
        .infer =
            [](const detail::Call& call, detail::Specs& out) {
              out.push_back({call[0].dtype(), call[0].shape()});
            },
        .kernel = [](const detail::Call& call, detail::Outputs out) { of(call.attributes).add_up(call[0], *out[0]); },
        .gradient = [](detail::Backward& rule) { rule.give(0, of(rule.attributes()).sum(rule.upstream())); },
    };
    detail::Attributes attributes;
    attributes.closure = std::make_shared<ThreadRanks>(*this);
    return detail::apply(op, {x}, attributes);
  }

  Safetensors broadcast(Safetensors contents) const override {
    if (rank_ == 0) meeting_.news = std::move(contents);
    meeting_.barrier.arrive_and_wait();
    return meeting_.news;
  }

 private:
  static const ThreadRanks& of(const detail::Attributes& attributes) {
    return *static_cast<const ThreadRanks*>(attributes.closure.get());
  }

  void add_up(const TensorView& offer, const TensorRef& total) const {
    meeting_.offers[rank_] = &offer;
    meeting_.barrier.arrive_and_wait();
    ops::fill(0, total);
    for (const TensorView* each : meeting_.offers) ops::add(total, *each, total);
    meeting_.barrier.arrive_and_wait();
  }

  Meeting& meeting_;
  int rank_;
};

/// One model for each rank, of which only the first has the seed that is asked for.
struct Team {
  Team(int count, ExperimentOptions options) {
    for (int rank = 0; rank < count; ++rank, ++options.seed) models.emplace_back(options);
  }

  /// The history, which every rank must agree on, as on the weights.
  nn::History fit(const nn::FitOptions& options) {
    Meeting meeting(static_cast<int>(models.size()));
    const auto work = [&](int rank) {
      const ThreadRanks ranks(meeting, rank);
      nn::FitOptions own = options;
      own.ranks = &ranks;
      return models[rank].fit(own);
    };
    std::vector<std::future<nn::History>> others;
    for (int rank = 1; rank < std::ssize(models); ++rank) others.push_back(std::async(std::launch::async, work, rank));
    nn::History history = work(0);
    for (auto& other : others) CHECK(same_history(other.get(), history));
    for (const Experiment& model : models) CHECK(same_bits(model.snapshot(), models[0].snapshot()));
    return history;
  }

  std::deque<Experiment> models;
};

}  // namespace

// The last batch of an epoch has two samples, so one of three ranks has none.
TEST_CASE("ranks train as one process does") {
  Experiment alone({.dropout = 0});
  const nn::History history = alone.fit({.epochs = 4});
  for (const int count : {2, 3}) {
    Team team(count, alone.options);
    CHECK(same_history(team.fit({.epochs = 4}), history, 1e-5));
    check_close_weights(team.models[0], alone);
  }
}

TEST_CASE("one rank can stop them all, and their checkpoint resumes on another number of ranks") {
  const ScratchFolder folder;
  const auto stop = at_step(7, [](nn::Training& training) {
    if (!training.is_main_rank()) training.stop();
  });
  Experiment alone({.dropout = 0});
  CHECK(Team(2, alone.options).fit({.epochs = 3, .listeners = {stop, nn::checkpoints(folder / "run")}}).size() == 1);
  Team resumed(3, {.seed = 9, .dropout = 0});
  CHECK(same_history(resumed.fit({.epochs = 3, .resume_from = folder / "run"}), alone.fit({.epochs = 3}), 1e-5));
  check_close_weights(resumed.models[0], alone);
}

TEST_CASE("dropout on several ranks is repeatable") {
  CHECK(same_history(Team(2, {}).fit({.epochs = 2}), Team(2, {}).fit({.epochs = 2})));
}

}  // namespace lacuna::test
