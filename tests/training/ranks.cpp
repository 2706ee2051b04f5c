#include <barrier>
#include <deque>
#include <future>

#include "lacuna/ops/buffers.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/training/experiment_checks.hpp"

namespace lacuna::test {
namespace {

/// What the threads that stand for ranks share.
struct Meeting {
  explicit Meeting(int count) : barrier(count), offers(count) {}

  std::barrier<> barrier;
  std::vector<Tensor> offers;
  std::span<std::byte> news;
};

/// A transport of a user's own, which needs no MPI.
class ThreadRanks final : public nn::Ranks {
 public:
  ThreadRanks(Meeting& meeting, int rank) : Ranks(rank, static_cast<int>(meeting.offers.size())), meeting_(meeting) {}
  ~ThreadRanks() override { leave(); }

 private:
  void add_up(const TensorRef& values) const override {
    meeting_.offers[rank()] = Tensor::copy_of(values);
    meeting_.barrier.arrive_and_wait();
    ops::fill(0, values);
    for (const Tensor& offer : meeting_.offers) ops::add(values, offer, values);
    meeting_.barrier.arrive_and_wait();
  }

  void copy_from(int source, std::span<std::byte> bytes) const override {
    if (rank() == source) meeting_.news = bytes;
    meeting_.barrier.arrive_and_wait();
    if (rank() != source) std::ranges::copy(meeting_.news, bytes.begin());
    meeting_.barrier.arrive_and_wait();
  }

  Meeting& meeting_;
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
    return heard;
  };
  CHECK(heard_by_first("no caf\xC3\xA9").ends_with("rank 2 failed: no caf\xC3\xA9"));
  CHECK(heard_by_first(std::string(5000, 'x')).ends_with("rank 2 failed: " + std::string(3997, 'x') + "..."));
}

TEST_CASE("dropout on several ranks is repeatable") {
  CHECK(same_history(Team(2, {}).fit({.epochs = 2}), Team(2, {}).fit({.epochs = 2})));
}

}  // namespace lacuna::test
