// Learns eight assays, most of which were never run, from 16 measurements with gaps. Start it alone or with
// `mpirun -n 4`: each rank takes a share of every batch, and the gradient is the whole batch's however the gaps fall.
#include <CLI/CLI.hpp>
#include <cmath>
#include <lacuna/lacuna.hpp>
#include <lacuna/mpi.hpp>

using namespace lacuna;

namespace {

// Some samples have had every assay and others none, so the shares of a batch differ in their valid counts.
nn::Dataset simulate(int count, Rng rng) {
  const Var causes = normal(rng, {count, 4});
  const Var measurements = matmul(causes, normal(rng, {4, 16})) + normal(rng, {count, 16}, {.stddev = 0.1});
  const Var assays = sin(matmul(causes, normal(rng, {4, 8}, {.stddev = 0.7})));
  const Var coverage = square(uniform(rng, {count, 1}));
  return nn::Dataset(Masked(measurements, bernoulli(rng, {count, 16}, 0.9)),
                     Masked(assays, less(uniform(rng, {count, 8}), coverage)));
}

nn::Sequential network(const nn::Scope& scope, double dropout) {
  return {nn::Linear(scope / 0, 16, 128, {.bias = false}),
          nn::BatchNorm(scope / 1, 128),
          nn::Activation::gelu,
          nn::Dropout(scope / 3, dropout),
          nn::Linear(scope / 4, 128, 128),
          nn::Activation::gelu,
          nn::Linear(scope / 6, 128, 8)};
}

}  // namespace

int main(int argc, char** argv) try {
  std::string checkpoint = "data_parallel.safetensors";
  std::uint64_t seed = 0;
  int epochs = 20;
  int batch = 256;
  double dropout = 0;
  bool resume = false;
  CLI::App app("Trains a network on a simulated table with gaps, on all the processes that mpirun starts.");
  app.option_defaults()->always_capture_default();
  app.add_option("--epochs", epochs, "Passes over the training samples")->check(CLI::PositiveNumber);
  app.add_option("--batch", batch, "Samples in a step, over all ranks")->check(CLI::PositiveNumber);
  app.add_option("--dropout", dropout, "Above 0, the result depends on the number of ranks")
      ->check(CLI::Range(0.0, 1.0));
  app.add_option("--seed", seed, "Seeds the data, the weights and the batches");
  app.add_option("--checkpoint", checkpoint, "Written after each epoch and on Ctrl-C");
  app.add_flag("--resume", resume, "Go on from the checkpoint, on any number of ranks");
  CLI11_PARSE(app, argc, argv);

  const nn::Ranks& ranks = mpi::world();
  const auto [train, validation] = simulate(20000, Rng(seed)).split(0.9, seed);
  const nn::BatchOptions batches{.size = batch, .seed = seed};

  nn::ParameterStore store({.seed = seed});
  const nn::Sequential model = network(store.root(), dropout);
  nn::Adam adam(store.parameters(),
                {.learning_rate = 0.01, .schedule = nn::cosine_decay(epochs * nn::Batches(train, batches).count())});

  const auto loss = [&](const Masked& x, const Masked& y, nn::Mode mode) { return nn::mse_loss(model(x, mode), y); };
  const nn::History history = nn::fit(store, adam, train, loss,
                                      {.epochs = epochs,
                                       .batches = batches,
                                       .validation = validation,
                                       .listeners = {nn::checkpoints(checkpoint)},
                                       .resume_from = resume ? checkpoint : "",
                                       .catch_interrupts = true,
                                       .ranks = &ranks});

  if (ranks.rank() == 0) {
    fmt::print("validation RMSE: {:.4f} (ranks: {})\n", std::sqrt(history.back().validation.at("loss")), ranks.count());
  }
} catch (const Error& error) {
  fmt::print(stderr, "data_parallel: {}\n", error.what());
  return 1;
}
