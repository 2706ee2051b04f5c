// What a host does around the library: it forks, and it ends its threads and itself.
#include <csignal>
#include <cstdlib>
#include <future>
#include <latch>
#include <thread>

#include "autodiff/src/ir/cell.hpp"
#include "core/src/parallel.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/graph.hpp"
#include "lacuna/lacuna.hpp"
#include "tests/nn/training/experiment.hpp"
#include "tests/support/child.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

bool sums_a_million() { return sum(exp(zeros({1000, 1000}))).item() == 1e6; }

bool splits_work() {
  std::atomic<int> ranges = 0;
  detail::parallel_for(2, detail::parallel_threshold, [&](std::int64_t, std::int64_t) { ++ranges; });
  return ranges == 2;
}

struct LastWords {
  ~LastWords() {
    if (action) action();
  }
  std::function<void()> action;
};

LastWords after_statics;

}  // namespace

TEST_CASE("a child and a grandchild split work anew, or not at all, after their parents have") {
  with_threads(2, [] {
    REQUIRE(splits_work());
    CHECK(in_child([] { return splits_work() ? in_child([] { return splits_work() ? 0 : 1; }) : 2; }) == 0);
    CHECK(in_child([] { return with_threads(1, sums_a_million) ? 0 : 1; }) == 0);
    CHECK(splits_work());
  });
}

TEST_CASE("a child uses a cell and a compiled function that were in use at the fork") {
  State cell("cell", Tensor::full({}, 3));
  std::latch entered(1);
  std::latch forked(1);
  bool stalls = true;
  auto scaled = compile([&](const Var& x) {
    if (std::exchange(stalls, false)) {
      const std::array alone{detail::CellAccess::cell(cell).get()};
      const detail::CellLocks held(alone);
      entered.count_down();
      forked.wait();
    }
    return x * cell;
  });
  auto busy = std::async(std::launch::async, [&] { return scaled(ones({})).item(); });
  entered.wait();
  CHECK(in_child([&] { return static_cast<int>(scaled(ones({})).item() + scaled(ones({})).item()); }) == 6);
  forked.count_down();
  CHECK(busy.get() == 3);
}

TEST_CASE("a child that is forked during fit has the host's signal handlers") {
  nn::ParameterStore store;
  const Parameter w = store.root().parameter("w", {}, nn::init::constant(1));
  nn::Sgd sgd(store.parameters());
  int status = 0;
  const nn::Listener fork_a_child{
      .on_step = [&](nn::Training&) { status = in_child([] { return std::raise(SIGINT); }); }};
  const auto before = std::signal(SIGINT, [](int) { _exit(9); });
  nn::fit(store, sgd, nn::Dataset(ones({1})), [&](const Var& x) { return mean(w * x); },
          {.listeners = {fork_a_child}, .catch_interrupts = true, .progress = nullptr});
  std::signal(SIGINT, before);
  CHECK(status == 9);
}

TEST_CASE("a static object loads and runs a graph as the program ends") {
  const ScratchFolder folder;
  const auto path = folder / "graph";
  Graph::record([](Recorder& r) { r.output("y", abs(r.placeholder("x", DType::f32, {}))); }).save(path);
  const auto run = [&] { return Graph::load(path)({{"x", Tensor::full({}, -7)}}, {"y"}).at("y").item(); };
  REQUIRE(with_threads(2, splits_work));
  CHECK(in_child([&]() -> int {
          set_num_threads(2);
          run();
          after_statics.action = [&] { _exit(sums_a_million() ? static_cast<int>(run()) : 1); };
          std::exit(2);
        }) == 7);
}

TEST_CASE("a thread-local object uses the library as its thread ends, whether or not the thread did before") {
  for (const bool did_before : {false, true}) {
    bool works = false;
    with_threads(2, [&] {
      std::thread([&] {
        thread_local LastWords at_end;
        at_end.action = [&] { works = sums_a_million(); };
        if (did_before) sums_a_million();
      }).join();
    });
    CHECK(works);
  }
}

}  // namespace lacuna::test
