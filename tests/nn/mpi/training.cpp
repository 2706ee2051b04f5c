// Every rank runs these, and compares what they did together with what it does alone.
#include <thread>

#include "lacuna/autodiff/statistics.hpp"
#include "lacuna/core/threads.hpp"
#include "tests/nn/mpi/everyone.hpp"

namespace lacuna::test {
namespace {

// Of each 12 samples, the first six have two gaps and the rest are hidden, with NaN beneath. So the valid counts are 4
// and 0 on two ranks, and 3, 1 and 0 on three.
nn::Dataset lopsided_data() {
  const nn::Dataset data = gappy_data(48);
  const Var pattern = tensor_of({1, 1, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0}, {1, 12, 1});
  const Var kept = greater(reshape(broadcast_to(pattern, {4, 12, 1}), {48, 1}), 0);
  return nn::Dataset(mask_nan(where(kept, data.masked(0).fill(0.5), nan)),
                     mask_nan(where(kept, data.masked(1).fill(0.5), nan)));
}

// Each epoch has 5 steps, and the last has two samples, so one of three ranks has none.
TEST_CASE("ranks match one process after 20 steps, and hold the same bits") {
  Experiment alone({.dropout = 0});
  Experiment shared(seeded_by_rank(alone.options));
  CHECK(same_history(shared.fit({.epochs = 4, .ranks = everyone}), alone.fit({.epochs = 4}), 1e-5));
  CHECK(shared.optimizer.steps() == 20);
  check_close_weights(shared, alone);
  CHECK(agrees_with_first(shared.snapshot()));
}

TEST_CASE("so they do when all of one rank's samples are hidden, with batch norm or with micro-batches") {
  const nn::Dataset data = lopsided_data();
  const nn::BatchOptions batches{.size = 12, .shuffle = false};
  const nn::Dataset shard = nn::Batches(data, batches).shard(0, everyone->rank(), everyone->count());
  CHECK((count(shard.masked(1)).item() == 0) == is_last_rank());

  for (const int parts : {1, 5}) {
    Experiment alone({.dropout = 0, .batch_norm = parts == 1});
    Experiment shared(seeded_by_rank(alone.options));
    nn::FitOptions options{.steps = 20, .batches = batches, .progress = nullptr};
    const nn::History wanted = nn::fit(alone.store, alone.optimizer, data, alone.objective(), options);
    options.micro_batches = parts;
    options.ranks = everyone;
    CHECK(same_history(nn::fit(shared.store, shared.optimizer, data, shared.objective(), options), wanted, 1e-5));
    check_close_weights(shared, alone);
    CHECK(agrees_with_first(shared.snapshot()));
  }
}

TEST_CASE("a metric counts each sample once, and is no mean of means") {
  const auto objective = [](const Masked& terms) {
    return nn::Outcome{nn::reduce_loss(terms), {{"sum", nn::reduce_loss(terms, {.reduction = nn::Reduction::sum})}}};
  };
  const nn::Dataset data(mask_nan(tensor_of({5, nan, nan, 1, 2, nan, 0}, {7}, DType::f64)));
  for (const int size : {1, 2, 3, 100}) {
    CHECK(nn::evaluate(data, objective, {size, everyone}) == nn::Metrics{{"loss", 2}, {"sum", 8}});
  }
}

TEST_CASE("the step is compiled once for each size of shard") {
  Experiment model;
  int calls = 0;
  const auto objective = [&](const Masked& x, const Masked& y, nn::Mode mode) {
    ++calls;
    return nn::mse_loss(model.predict(x, mode), y);
  };
  nn::fit(model.store, model.optimizer, gappy_data(26), objective,
          {.epochs = 4, .batches = {.size = 12}, .progress = nullptr, .ranks = everyone});
  CHECK(calls == 2);
}

TEST_CASE("dropout differs by rank and is repeatable") {
  const auto kept_features = [] {
    nn::ParameterStore store;
    const Parameter x = store.root().parameter("x", {256}, nn::init::constant(0));
    const nn::Dropout dropout(store.root() / "dropout", 0.5);
    nn::Sgd sgd({x}, {.learning_rate = 0.5});
    const auto objective = [&](const Var& ones, nn::Mode mode) {
      return nn::reduce_loss(-x * dropout(ones, mode), {.reduction = nn::Reduction::sum});
    };
    const nn::Dataset one_each(ones({everyone->count(), 256}));
    nn::fit(store, sgd, one_each, objective, {.progress = nullptr, .ranks = everyone});
    return x.value();  // For each feature, the number of ranks that kept it.
  };
  const Tensor kept = kept_features();
  for (int ranks = 0; ranks <= everyone->count(); ++ranks) CHECK(any(equal(kept, ranks)).item<bool>());
  CHECK(same_bits(kept_features(), kept));
}

TEST_CASE("early stopping is global, and rank 0 alone prints and saves") {
  const ScratchFolder own_folder;
  const auto stop = nn::early_stopping({.patience = 1, .min_improvement = 0.05});
  Experiment alone({.dropout = 0});
  const nn::History wanted = alone.fit({.epochs = 30, .listeners = {stop}});
  CHECK(wanted.size() < 30);
  Experiment shared(alone.options);
  const std::vector listeners{stop, nn::checkpoints(own_folder / "run"), nn::csv_log(own_folder / "log"),
                              nn::svg_curves(own_folder / "curves")};
  CHECK(same_history(shared.fit({.epochs = 30, .listeners = listeners, .ranks = everyone}), wanted, 1e-5));
  check_close_weights(shared, alone);
  CHECK(std::filesystem::is_empty(own_folder.path()) == (everyone->rank() != 0));

  std::FILE* progress = std::tmpfile();
  nn::fit(shared.store, shared.optimizer, gappy_data(8), shared.objective(), {.progress = progress, .ranks = everyone});
  CHECK((std::ftell(progress) == 0) == (everyone->rank() != 0));
  std::fclose(progress);
}

TEST_CASE("a checkpoint goes from one process to all ranks and back, and only rank 0 needs the file") {
  const ScratchFolder own_folder;
  const auto path = own_folder / "run";
  const ExperimentOptions other{.seed = 9, .dropout = 0};
  if (everyone->rank() == 0) Experiment({.dropout = 0}).fit({.steps = 5, .listeners = {nn::checkpoints(path)}});
  const auto save = at_step(13, [&](nn::Training& training) { training.save_checkpoint(path); });
  Experiment(other).fit({.epochs = 3, .listeners = {save}, .resume_from = path, .ranks = everyone});
  if (everyone->rank() != 0) return;

  Experiment resumed(other);
  Experiment unbroken({.dropout = 0});
  CHECK(same_history(resumed.fit({.epochs = 4, .resume_from = path}), unbroken.fit({.epochs = 4}), 1e-5));
  check_close_weights(resumed, unbroken);
}

TEST_CASE("groups of the host's train apart, and leave its messages alone") {
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, everyone->rank() % 2, 0, &group);
  int letter = 0;
  MPI_Request waiting = MPI_REQUEST_NULL;
  MPI_Irecv(&letter, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, group, &waiting);

  const mpi::Communicator ranks(group);
  Experiment alone({.seed = everyone->rank() % 2 == 0 ? 3U : 4U, .dropout = 0});
  Experiment shared(alone.options);
  CHECK(same_history(shared.fit({.ranks = &ranks}), alone.fit({}), 1e-5));

  const int sent = 7;
  MPI_Send(&sent, 1, MPI_INT, ranks.rank(), 0, group);
  MPI_Wait(&waiting, MPI_STATUS_IGNORE);
  CHECK(letter == sent);
  MPI_Comm_free(&group);
}

TEST_CASE("a sum of any size and layout has the same bits on each rank, and a gradient") {
  const int n = everyone->count();
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const int rows : {0, 1, 1000, 300'001}) {
      const auto offer = [&](int rank) { return transpose(random_tensor({rows, 2}, dtype, rank + 1)); };
      Var wanted = offer(0);
      for (int rank = 1; rank < n; ++rank) wanted += offer(rank);
      const Var total = everyone->sum(offer(everyone->rank()));
      CHECK(all(less(abs(total - wanted), 1e-6)).item<bool>());
      CHECK(agrees_with_first({total.value()}));
    }
  }
  const Var x = track(tensor_of({1}, {}));
  check_values(backward(everyone->sum(x) * (everyone->rank() + 1))[x], {n * (n + 1) / 2.0});
  CHECK_FAILS("`cast` them", everyone->sum(arange(3)));
}

TEST_CASE("a broadcast carries every dtype, layout and text") {
  Safetensors sent{{{"", Tensor::zeros({0, 3})}}, {{"note", std::string("a\0\xff", 3)}, {"", ""}}};
  for (const DType dtype : {DType::f32, DType::f64, DType::i32, DType::i64, DType::u8, DType::boolean}) {
    sent.tensors[fmt::format("{}", dtype)] = transpose(cast(reshape(arange(6), {2, 3}), dtype)).value();
  }
  const Safetensors received = everyone->broadcast(everyone->rank() == 0 ? sent : Safetensors());
  CHECK(received.metadata == sent.metadata);
  CHECK(received.tensors.size() == sent.tensors.size());
  for (const auto& entry : sent.tensors) CHECK(same_bits(received.tensors.at(entry.first), entry.second));
}

TEST_CASE("ranks that share cores do not each take them all") {
  if (std::getenv("LACUNA_NUM_THREADS") != nullptr || std::getenv("OMP_NUM_THREADS") != nullptr) return;
  const double threads = everyone->sum(Tensor::full({}, num_threads())).item();
  CHECK(threads <= std::max<double>(everyone->count(), std::thread::hardware_concurrency()));
}

}  // namespace
}  // namespace lacuna::test
