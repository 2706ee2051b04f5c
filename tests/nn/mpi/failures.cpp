// What goes wrong on one rank is thrown on all. The cases share one communicator, so each also shows that the ranks
// are still in step after the one before.
#include <csignal>

#include "lacuna/autodiff/checks.hpp"
#include "tests/nn/mpi/everyone.hpp"

namespace lacuna::test {
namespace {

void fail_on_last_rank() {
  if (is_last_rank()) throw std::out_of_range("the sensor is gone");
}

void check_hears_last_rank(const std::function<void()>& body) {
  const std::string news = fmt::format("rank {} failed: the sensor is gone", everyone->count() - 1);
  if (is_last_rank()) {
    CHECK_THROWS_AS(body(), std::out_of_range);
  } else {
    CHECK_FAILS(news.c_str(), body());
  }
}

TEST_CASE("an exception in a listener reaches every rank, from any point of fit") {
  for (const auto hook :
       {&nn::Listener::on_start, &nn::Listener::on_step, &nn::Listener::on_epoch, &nn::Listener::on_end}) {
    nn::Listener listener;
    listener.*hook = [](nn::Training&) { fail_on_last_rank(); };
    check_hears_last_rank([&] { Experiment().fit({.epochs = 2, .listeners = {listener}, .ranks = everyone}); });
  }
}

TEST_CASE("so does one in the objective, while the others wait in batch norm, or in an evaluation within a listener") {
  Experiment model;
  const auto objective = [&](const Masked& x, const Masked& y, nn::Mode mode) {
    fail_on_last_rank();
    return nn::mse_loss(model.predict(x, mode), y);
  };
  check_hears_last_rank([&] {
    nn::fit(model.store, model.optimizer, gappy_data(8), objective, {.progress = nullptr, .ranks = everyone});
  });
  CHECK(model.optimizer.steps() == 0);

  const auto score = at_step(2, [&](nn::Training&) { nn::evaluate(gappy_data(8), objective, {.ranks = everyone}); });
  check_hears_last_rank([&] { model.fit({.listeners = {score}, .ranks = everyone}); });
}

TEST_CASE("all hear of a file that rank 0 cannot read or write, even at the very end") {
  const ScratchFolder folder;
  const auto path = folder / "absent" / "run";
  const nn::Listener save_last{.on_end = [&](nn::Training& training) { training.save_checkpoint(path); }};
  CHECK_FAILS("absent/run", Experiment().fit({.resume_from = path, .ranks = everyone}));
  CHECK_FAILS("absent/run", Experiment().fit({.listeners = {save_last}, .ranks = everyone}));
}

TEST_CASE("a NaN in one rank's shard stops all with the last good weights, and so does a signal to one rank") {
  Experiment model({.batch_norm = false});
  const nn::Dataset data(ones({12, 3}), reshape(where(equal(arange(12), 11), nan, ones({12})), {12, 1}));
  const nn::FitOptions options{.batches = {.size = 6, .shuffle = false}, .progress = nullptr, .ranks = everyone};
  CHECK_THROWS_WITH_AS(nn::fit(model.store, model.optimizer, data, model.objective(), options),
                       doctest::Contains("step 2"), NonFiniteError);
  CHECK(model.optimizer.steps() == 1);
  CHECK(agrees_with_first(model.snapshot()));

  const auto signal = at_step(3, [](nn::Training&) {
    if (is_last_rank()) std::raise(SIGTERM);
  });
  CHECK_THROWS_WITH_AS(model.fit({.listeners = {signal}, .catch_interrupts = true, .ranks = everyone}),
                       doctest::Contains("after step 3"), nn::Interrupted);
}

TEST_CASE("ranks that differ are refused before the first step") {
  struct Setup {
    std::string name = "b";
    std::int64_t width = 2;
    DType dtype = DType::f32;
    bool frozen = false;
    bool reversed = false;
    double momentum = 0;
    std::int64_t samples = 6;
    std::int64_t epochs = 1;
  };
  const auto train_with = [](const Setup& odd_one) {
    const Setup setup = is_last_rank() ? odd_one : Setup();
    nn::ParameterStore store({.dtype = setup.dtype});
    const Parameter a = store.root().parameter("a", {2}, nn::init::constant(1));
    Parameter b = store.root().parameter(setup.name, {setup.width}, nn::init::constant(1));
    b.set_frozen(setup.frozen);
    nn::Sgd sgd(setup.reversed ? std::vector{b, a} : std::vector{a, b}, {.momentum = setup.momentum});
    nn::fit(store, sgd, nn::Dataset(ones({setup.samples})), [&](const Var&) { return sum(a) + sum(b); },
            {.epochs = setup.epochs, .progress = nullptr, .ranks = everyone});
  };
  CHECK_FAILS(R"(the ranks differ: "b" is f32[2] on rank 0 and absent on rank)", train_with({.name = "c"}));
  CHECK_FAILS(R"("b" is f32[2] on rank 0 and f32[3] on rank)", train_with({.width = 3}));
  CHECK_FAILS(R"("a" is f32[2] on rank 0 and f64[2] on rank)", train_with({.dtype = DType::f64}));
  CHECK_FAILS(R"(and "b" f32[2] frozen on rank)", train_with({.frozen = true}));
  CHECK_FAILS(R"(parameter 0 is "a" f32[2] on rank 0 and "b")", train_with({.reversed = true}));
  CHECK_FAILS(R"(velocity" is absent on rank 0)", train_with({.momentum = 0.9}));
  CHECK_FAILS("samples is 6 on rank 0 and 7 on rank", train_with({.samples = 7}));
  CHECK_FAILS("the number of steps is 1 on rank 0 and 2 on rank", train_with({.epochs = 2}));
}

TEST_CASE("ranks that ask for different exchanges are told so") {
  CHECK_FAILS("out of step: rank 0 sums f32[2] while rank", everyone->sum(zeros({is_last_rank() ? 3 : 2})));
  CHECK_FAILS("sums f64[2]", everyone->sum(zeros({2}, is_last_rank() ? DType::f64 : DType::f32)));
  const auto stray = at_step(2, [](nn::Training& training) {
    if (training.is_main_rank()) everyone->broadcast({});
  });
  CHECK_FAILS("rank 0 broadcasts while rank 1 starts a step",
              Experiment().fit({.listeners = {stray}, .ranks = everyone}));
}

TEST_CASE("nobody waits for a rank that has ended") {
  const mpi::Communicator ranks(MPI_COMM_WORLD);
  if (ranks.rank() == 1) return;
  CHECK_FAILS("rank 1 has ended", Experiment().fit({.ranks = &ranks}));
  CHECK_FAILS("rank 1 has ended", ranks.sum(zeros({})));
}

TEST_CASE("an exception that destroys a communicator reaches its handler while the others are busy elsewhere") {
  try {
    const mpi::Communicator ranks(MPI_COMM_WORLD);
    if (ranks.rank() == 1) throw std::runtime_error("the data is unreadable");
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_FAILS("rank 1 has ended", ranks.sum(ones({})));
  } catch (const std::runtime_error&) {
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("a failure is heard although another rank ends just then, by a return or by an exception") {
  const auto objective = [](const Var& x) {
    fail_on_last_rank();
    return sum(x);
  };
  for (const bool unwinds : {false, true}) {
    try {
      const mpi::Communicator ranks(MPI_COMM_WORLD);
      if (ranks.rank() == 0 && unwinds) throw std::runtime_error("the data is unreadable");
      if (ranks.rank() == 0) continue;
      check_hears_last_rank([&] { nn::evaluate(nn::Dataset(ones({3})), objective, {.ranks = &ranks}); });
      CHECK_FAILS("rank 0 has ended", ranks.sum(ones({})));
    } catch (const std::runtime_error&) {
      CHECK(everyone->rank() == 0);
    }
  }
}

TEST_CASE("a null communicator is refused") { CHECK_FAILS("is MPI_COMM_NULL", mpi::Communicator(MPI_COMM_NULL)); }

}  // namespace
}  // namespace lacuna::test
