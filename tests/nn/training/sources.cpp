#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <set>

#include "tests/nn/training/experiment_checks.hpp"
#include "tests/nn/training/thread_ranks.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

/// Five batches of 8 to a pass, with noise from the request's generator.
nn::BatchSource noisy_source(nn::BatchSourceOptions options = {}, std::int64_t failing_step = -1) {
  const auto read = [failing_step, data = gappy_data(40)](nn::BatchRequest request) {
    if (5 * request.pass + request.index == failing_step) throw std::runtime_error("the disk is gone");
    const nn::Dataset batch = nn::Batches(data, {.size = 8}, request.pass)[request.index];
    return nn::Dataset(batch.masked(0) + 0.1 * normal(request.rng, {8, 3}), batch.masked(1));
  };
  return {5, read, options};
}

nn::History fit_from(Experiment& model, const nn::BatchSource& source, nn::FitOptions options) {
  options.progress = nullptr;
  return nn::fit(model.store, model.optimizer, source, model.objective(), options);
}

}  // namespace

TEST_CASE("a source that is read on a thread trains as the same batches in memory do") {
  const nn::Dataset data = gappy_data(34);
  const nn::BatchOptions batches{.size = 8, .seed = 5};
  Experiment in_memory;
  const nn::History wanted = in_memory.fit({.epochs = 3});
  for (const int ahead : {0, 1, 3}) {
    std::atomic<std::int64_t> reads = 0;
    const auto read = [&](const nn::BatchRequest& request) {
      ++reads;
      return nn::Batches(data, batches, request.pass)[request.index];
    };
    const nn::Listener bounded{.on_step = [&](nn::Training& training) { CHECK(reads <= training.step() + ahead); }};
    Experiment streamed;
    const nn::BatchSource source{5, read, {.read_ahead = ahead}};
    CHECK(same_history(
        fit_from(streamed, source,
                 {.epochs = 3, .batches = batches, .validation = gappy_data(48).slice({34}), .listeners = {bounded}}),
        wanted));
    CHECK(same_bits(streamed.snapshot(), in_memory.snapshot()));
    CHECK(reads == 15);
    CHECK(nn::evaluate(source, streamed.objective()).at("loss") ==
          doctest::Approx(nn::evaluate(data, streamed.objective()).at("loss")));
  }
}

TEST_CASE("a source may fill one buffer again while its thread reads ahead") {
  std::vector<float> buffer(1);
  const nn::BatchSource source{9, [&](const nn::BatchRequest& request) {
                                 buffer[0] = static_cast<float>(request.index);
                                 return nn::Dataset(Tensor::borrow({buffer.data(), {1}}));
                               }};
  CHECK(nn::evaluate(source, [](const Var& x) { return mean(x); }).at("loss") == 4);
}

TEST_CASE("a run on a source that is killed resumes to the bits of an unbroken one") {
  const ScratchFolder folder;
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    const auto kill = at_step(9, [](nn::Training&) { std::raise(SIGKILL); });
    [&]() noexcept {
      Experiment killed;
      fit_from(killed, noisy_source(),
               {.epochs = 4, .listeners = {nn::checkpoints(folder / "run", {.every_steps = 4}), kill}});
    }();
    _exit(1);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE(WTERMSIG(status) == SIGKILL);

  Experiment unbroken;
  Experiment resumed({.seed = 2});
  const nn::FitOptions again{.epochs = 4, .resume_from = folder / "run"};
  CHECK_FAILS("its seed is 0", fit_from(resumed, noisy_source({.seed = 1}), again));
  CHECK_FAILS("its source_batches is 5", resumed.fit(again));
  CHECK(same_history(fit_from(resumed, noisy_source(), again), fit_from(unbroken, noisy_source(), {.epochs = 4})));
  CHECK(same_bits(resumed.snapshot(), unbroken.snapshot()));
}

TEST_CASE("a source that throws on its thread loses no step before that one") {
  const ScratchFolder folder;
  const std::vector listeners{nn::early_stopping({.patience = 9}), nn::checkpoints(folder / "run")};
  Experiment broken;
  CHECK_THROWS_WITH_AS(fit_from(broken, noisy_source({}, 7), {.epochs = 3, .listeners = listeners}), "the disk is gone",
                       std::runtime_error);
  CHECK(broken.optimizer.steps() == 7);
  CHECK(load_safetensors(folder / "run").tensors.at("fit/step").item() == 7);
  fit_from(broken, noisy_source(), {.epochs = 3, .resume_from = folder / "run"});

  // What is read ahead, and never trained on, does no harm.
  Experiment unbroken;
  const auto stop = at_step(15, [](nn::Training& training) { training.stop(); });
  fit_from(unbroken, noisy_source({}, 15), {.epochs = 9, .listeners = {stop}});
  CHECK(same_bits(broken.snapshot(), unbroken.snapshot()));
}

TEST_CASE("threads as ranks share a source's batches, whoever cuts them, and all hear of a failure") {
  const ExperimentOptions exact{.dropout = 0};
  const nn::Dataset data = gappy_data(40);
  const auto read = [&](const nn::BatchRequest& request) {
    return nn::Batches(data, {.size = 8}, request.pass).shard(request.index, request.shard, request.shards);
  };
  Experiment alone(exact);
  const nn::History wanted = fit_from(alone, {5, read}, {.epochs = 2});
  for (const bool sharded : {false, true}) {
    const auto histories = on_thread_ranks(3, [&](const nn::Ranks& ranks) {
      Experiment model(exact);
      return fit_from(model, {5, read, {.sharded = sharded}}, {.epochs = 2, .ranks = &ranks});
    });
    for (const nn::History& history : histories) CHECK(same_history(history, wanted, 1e-3));
  }

  const ScratchFolder folder;
  const auto messages = on_thread_ranks(2, [&](const nn::Ranks& ranks) -> std::string {
    Experiment model;
    try {
      fit_from(model, noisy_source({}, ranks.rank() == 1 ? 3 : -1),
               {.listeners = {nn::checkpoints(folder / "run")}, .ranks = &ranks});
    } catch (const std::exception& error) {
      return error.what();
    }
    return "";
  });
  for (const std::string& message : messages) CHECK(message.find("the disk is gone") != std::string::npos);
  CHECK(load_safetensors(folder / "run").tensors.at("fit/step").item() == 3);
}

TEST_CASE("a source's mistakes are named") {
  Experiment model;
  CHECK_FAILS("count must be", fit_from(model, {0, noisy_source().read}, {}));
  CHECK_FAILS("no function", fit_from(model, {1, {}}, {}));
  const auto changing = [](const nn::BatchRequest& request) {
    return request.index == 0 ? gappy_data(4) : nn::Dataset(ones({4}));
  };
  CHECK_FAILS("batch 1 has the columns (f32), but those before it (f32, f32)", fit_from(model, {2, changing}, {}));
}

TEST_CASE("buckets hold each sample once, with all of its steps, at few lengths") {
  Rng rng(1);
  const Var lengths = random_integers(rng, {403}, 0, 301);
  const Masked frames(ones({403, 300, 2}), unsqueeze(sequence_mask(lengths, 300), -1));
  const Masked labels(ones({403, 90}), sequence_mask(floor_div(lengths, 4), 90));
  const nn::Dataset data(arange(403), frames, Masked(ones({403, 300}), sequence_mask(lengths, 300)), labels);
  const nn::Batches batches(data, {.size = 8, .sequences = {1, 2, 3}}, 2);

  std::set<std::int64_t> samples;
  std::set<std::int64_t> extents;
  std::vector<std::int64_t> order;
  double padded = 0;
  for (const nn::Dataset& batch : batches) {
    for (const std::int64_t sample : batch.plain(0).value().to_vector<std::int64_t>())
      CHECK(samples.insert(sample).second);
    const Var own = take(lengths, batch.plain(0));
    check_close(count(batch.masked(1), {1, 2}), 2 * own);
    check_close(count(batch.masked(3), 1), floor_div(own, 4));
    order.push_back(batch.masked(1).shape()[1]);
    CHECK(batch.masked(2).shape()[1] == order.back());
    extents.insert(order.back());
    padded += static_cast<double>(batch.size() * order.back());
  }
  CHECK(samples.size() == 403);
  CHECK(extents.size() <= 17);
  CHECK(padded < 1.2 * sum(lengths).item());
  CHECK_FALSE(std::is_sorted(order.begin(), order.end() - 1));
  CHECK(batches.shard(0, 2, 3).masked(1).shape()[1] == order[0]);
  CHECK_FAILS("sequences are [samples, steps, ...]", nn::Batches(data, {.sequences = {0}}));
  CHECK(nn::pad_sequences(std::vector{ones({65, 1})}, {.round_up = true}).shape() == Shape{1, 80, 1});

  const auto objective = [](const Var&, const Masked& x, const Masked&, const Masked&) {
    return nn::reduce_loss(cumsum(x, 1));
  };
  CHECK(nn::evaluate(data, objective, {.batch_size = 64, .sequences = {1}}).at("loss") ==
        doctest::Approx(nn::evaluate(data, objective).at("loss")));
}

// Programs of release 1.0 may keep their options in constants.
static_assert(std::is_trivially_copyable_v<nn::BatchOptions> && nn::BatchOptions{.size = 8}.size == 8);

TEST_CASE("a list of columns holds 32, and refuses more") {
  CHECK(nn::BatchOptions{.sequences = std::vector<int>(32)}.sequences.positions().size() == 32);
  CHECK_FAILS("32 columns at most, not 33", nn::ColumnList(std::vector<int>(33)));
}

TEST_CASE("buckets keep the targets that lie past the last valid input") {
  const Masked readings(ones({4, 32}), sequence_mask(full({4}, 8, DType::i64), 32));
  const nn::Batches batches(nn::Dataset(readings, ones({4, 32})), {.size = 4, .sequences = {0, 1}});
  CHECK((*batches.begin()).plain(1).shape() == Shape{4, 32});
}

}  // namespace lacuna::test
