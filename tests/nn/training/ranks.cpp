#include <deque>

#include "tests/nn/training/experiment_checks.hpp"
#include "tests/nn/training/thread_ranks.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

/// One model for each rank, of which only the first has the seed that is asked for.
struct Team {
  Team(int count, ExperimentOptions options) {
    for (int rank = 0; rank < count; ++rank, ++options.seed) models.emplace_back(options);
  }

  /// The history, which every rank must agree on, as on the weights.
  nn::History fit(const nn::FitOptions& options) {
    const auto histories = on_thread_ranks(static_cast<int>(models.size()), [&](const nn::Ranks& ranks) {
      nn::FitOptions own = options;
      own.ranks = &ranks;
      return models[ranks.rank()].fit(own);
    });
    for (const nn::History& history : histories) CHECK(same_history(history, histories[0]));
    for (const Experiment& model : models) CHECK(same_bits(model.snapshot(), models[0].snapshot()));
    return histories[0];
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

TEST_CASE("the others hear why a rank failed, even as another ends") {
  const auto heard_by_first = [](const std::string& cause) {
    Meeting meeting(3);
    const auto work = [&](int rank) -> std::string {
      const ThreadRanks ranks(meeting, rank);
      if (rank == 1) return "";
      const auto objective = [&](const Var& x) { return rank == 2 ? throw std::runtime_error(cause) : sum(x); };
      try {
        nn::evaluate(nn::Dataset(ones({3})), objective, {.ranks = &ranks});
      } catch (const std::exception& error) {
        return error.what();
      }
      return "";
    };
    auto ending = std::async(std::launch::async, work, 1);
    auto failing = std::async(std::launch::async, work, 2);
    std::string heard = work(0);
    CHECK(failing.get() == cause);
    ending.wait();
    return heard;
  };
  CHECK(heard_by_first("no caf\xC3\xA9").ends_with("rank 2 failed: no caf\xC3\xA9"));
  CHECK(heard_by_first(std::string(5000, 'x')).ends_with("rank 2 failed: " + std::string(3997, 'x') + "..."));
}

TEST_CASE("dropout on several ranks is repeatable") {
  CHECK(same_history(Team(2, {}).fit({.epochs = 2}), Team(2, {}).fit({.epochs = 2})));
}

}  // namespace lacuna::test
