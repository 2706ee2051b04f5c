#include <atomic>
#include <lacuna/lacuna.hpp>
#include <set>
#include <thread>

#include "core/src/pool.hpp"
#include "tests/nn/serving/streamed_models.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/heap.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

Var number(double value) { return Tensor::full({}, value); }

struct RunningSum {
  Parameter weight{"weight", Tensor::full({}, 2)};
  State total{"total", Tensor::full({}, 100)};
  Session<Var(const Var&)> session{[this](const Var& x) {
    require_finite(x);
    total.assign(total + weight * x);
    return Var(total);
  }};
  ScratchFolder folder;
};

TEST_CASE_FIXTURE(RunningSum, "sessions share the weights, and each has its own state") {
  CHECK(session(number(1)).item() == 102);
  Session other = session.fresh();
  CHECK(other(number(5)).item() == 110);
  weight.assign(number(3));
  CHECK(session(number(1)).item() == 105);
  CHECK(other(number(1)).item() == 113);
  CHECK(Var(total).item() == 100);
  CHECK(Var(session.state().at("total")).item() == 105);
  session.reset();
  CHECK(session.state().empty());
  CHECK(session(number(1)).item() == 103);
}

TEST_CASE("a session of format 1 goes on from its state and its draws") {
  State total("total", Tensor::full({}, 100));
  Rng rng(1);
  Session<Var(const Var&)> session([&](const Var& x) {
    total.assign(total + x);
    return stack({Var(total), uniform(rng, {})});
  });
  session.load("tests/nn/serving/format_1.safetensors");
  const Var result = session(number(1));
  CHECK(result(0).item() == 108);
  CHECK(result(1).item() == doctest::Approx(0.4498799));
}

TEST_CASE_FIXTURE(RunningSum, "a session's call that throws, and its profile, change nothing") {
  const Var first = session(number(1));
  CHECK_THROWS_AS(session(number(nan)), Error);
  CHECK_FALSE(session.profile(number(1)).steps.empty());
  CHECK(session(number(1)).item() == 104);
  CHECK(first.item() == 102);
}

TEST_CASE_FIXTURE(RunningSum, "a session refuses a tracked argument, a recording, and a call after a move") {
  CHECK_FAILS("pass detach(x)", session(track(number(1))));
  CHECK_FAILS("cannot be part of a recording", compile([&](const Var& x) { return session(x); })(number(1)));
  const Session moved = std::move(session);
  CHECK_FAILS("moved from", session.reset());  // NOLINT(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
}

TEST_CASE_FIXTURE(RunningSum, "a session refuses the file of another function, and keeps its state") {
  State count("count", Tensor::zeros({2}));
  Session counter([&] { count.assign(count + 1); });
  counter();
  counter.save(folder / "counter");
  session(number(1));
  CHECK_FAILS("missing: \"total\"\n  extra: \"count\"", session.load(folder / "counter"));
  save_safetensors(folder / "weights", {{"total", Tensor::zeros({})}});
  CHECK_FAILS("session", session.load(folder / "weights"));
  CHECK(session(number(1)).item() == 104);

  RunningSum unused;
  unused.session.load(folder / "counter");
  CHECK_FAILS("missing: \"total\"", unused.session(number(1)));
}

TEST_CASE("a session's draws are its own, and follow it through copies, resets and files") {
  const ScratchFolder folder;
  Rng rng(7);
  const Tensor key = rng.state().value();
  const auto draw = [&] { return uniform(rng, {}); };
  Session session(draw, {.seed = 1});
  const double first = session().item();
  Session copy = session;
  session.save(folder / "session");
  const double second = session().item();
  CHECK(copy().item() == second);
  CHECK(std::set{first, second, session.fresh({.seed = 2})().item()}.size() == 3);
  CHECK(session.fresh()().item() != session.fresh()().item());
  CHECK(Session(draw, {.seed = 1})().item() == first);

  Session restored(draw);
  restored.load(folder / "session");
  CHECK(restored().item() == second);
  restored.reset();
  CHECK(restored().item() == first);
  CHECK(same_bits(rng.state().value(), key));
}

TEST_CASE("a generic lambda is compiled for each set of argument types") {
  const auto average = [](const auto& x) { return mean(x); };
  auto compiled = compile(average);
  Session session(average);
  const Var x = tensor_of({1, nan, 3}, {3});
  CHECK(std::isnan(compiled(x).item()));
  CHECK(compiled(mask_nan(x)).fill(0).item() == 2);
  CHECK(session(mask_nan(x)).fill(0).item() == 2);
  CHECK(session(tensor_of({1, 5, 3}, {3})).item() == 3);
}

TEST_CASE("a session's warm call takes nothing from the heap" * doctest::skip(!detail::pool_reuses_blocks)) {
  const Masked frame = steps_of(sequence_with_gaps(), 2);
  for (const StreamedModel& model : streamed_models()) {
    INFO(model.name);
    Session session(model.next);
    for (int i = 0; i < 12; ++i) session(frame);
    session.reset();
    for (int i = 0; i < 3; ++i) session(frame);
    const std::int64_t before = heap_use().calls;
    for (int i = 0; i < 9; ++i) session(frame);
    CHECK(heap_use().calls == before);
  }
}

// Every step moves all weights by the same amount, so they are all equal in a whole version and in no other.
struct Lockstep {
  Lockstep() {
    for (int i = 0; i < 8; ++i) weights.emplace_back(fmt::format("w{}", i), Tensor::zeros({300}));
  }

  Var all() const { return stack(std::vector<Var>(weights.begin(), weights.end())); }

  /// Trains on this thread while four others serve, until each has seen many versions. Gives the answers that were of
  /// no one version.
  int torn_answers(const std::function<void()>& train, const std::function<std::function<Var()>()>& make_server) {
    std::atomic<int> torn = 0;
    std::atomic<int> serving = 4;
    std::vector<std::thread> servers;
    servers.reserve(4);
    for (int i = 0; i < 4; ++i) {
      servers.emplace_back([&] {
        const std::function<Var()> serve = make_server();
        for (std::set<double> versions; versions.size() < 25; std::this_thread::yield()) {
          const Var answer = serve();
          versions.insert(max(answer).item());
          torn += max(answer).item() == min(answer).item() ? 0 : 1;
        }
        --serving;
      });
    }
    while (serving > 0) train();
    for (std::thread& server : servers) server.join();
    return torn;
  }

  std::vector<Parameter> weights;
};

TEST_CASE_FIXTURE(Lockstep, "four threads serve while a fifth trains, and each answer is of one whole version") {
  nn::Adam adam(weights, {.learning_rate = 0.01});
  const auto step = [&] { adam.step(backward(sum(all()))); };
  auto compiled_step = compile(step);
  const Session first([&] { return all(); });
  const Graph graph = Graph::record([&](Recorder& r) { r.output("all", all()); });
  for (const std::function<void()>& train :
       {std::function<void()>(step), std::function<void()>(std::ref(compiled_step))}) {
    CHECK(torn_answers(train, [&] { return first.fresh(); }) == 0);
    CHECK(torn_answers(train, [&] { return [&] { return Var(graph.run({}, {"all"}).at("all")); }; }) == 0);
  }
}

TEST_CASE("threads stream at once, each as if it were alone") {
  const Masked x = sequence_with_gaps();
  for (const StreamedModel& model : streamed_models()) {
    const Session first(model.next);
    std::vector<std::vector<Masked>> results(4);
    std::vector<std::thread> threads;
    threads.reserve(results.size());
    for (std::vector<Masked>& frames : results) {
      threads.emplace_back([&] {
        Session session = first.fresh();
        for (int t = 0; t < 9; ++t) frames.push_back(session(steps_of(x, t)));
      });
    }
    for (std::thread& thread : threads) thread.join();
    for (const auto& frames : results) check_close(concat(frames, 1).fill(nan), model.whole(x).fill(nan), 2e-5);
  }
}

}  // namespace
}  // namespace lacuna::test
