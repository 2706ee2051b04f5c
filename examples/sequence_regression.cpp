// A GRU reads logs of a body as it cools, which differ in length and have gaps, and estimates how fast it cools.
#include <CLI/CLI.hpp>
#include <cmath>
#include <lacuna/lacuna.hpp>

using namespace lacuna;

namespace {

// Logs [count, steps, 2] of minutes and degrees, and each one's rate of cooling [count, 1].
nn::Dataset simulate(int count, Rng rng) {
  const Var rates = uniform(rng, {count, 1}, {.low = 0.02, .high = 0.2});
  std::vector<Masked> logs;
  for (int i = 0; i < count; ++i) {
    const auto length = random_integers(rng, {}, 10, 41).item<std::int64_t>();
    const Var minutes = cast(arange(length), DType::f32);
    const Var excess = uniform(rng, {}, {.low = 40, .high = 80}) * exp(-rates(i) * minutes);
    const Var degrees = 20 + excess + normal(rng, {length}, {.stddev = 0.5});
    logs.emplace_back(stack({minutes, degrees}, 1), bernoulli(rng, {length, 1}, 0.7));
  }
  return nn::Dataset(nn::pad_sequences(logs), rates);
}

struct Estimator {
  nn::Standardizer readings, rates;
  nn::Gru gru;
  nn::Linear out;

  explicit Estimator(const nn::Scope& scope)
      : readings(scope / "readings", {2}),
        rates(scope / "rates", {1}),
        gru(scope / "gru", 2, 32),
        out(scope / "out", 32, 1) {}

  // Gaps and padding carry the state through, so the last state is that after the last real reading.
  Var operator()(const Masked& logs) const { return rates.inverse(out(gru.run(readings(logs)).state(0))); }
};

}  // namespace

int main(int argc, char** argv) try {
  std::string checkpoint = "sequence_regression.safetensors";
  std::string log;
  std::string curves;
  std::uint64_t seed = 0;
  int epochs = 20;
  bool resume = false;
  CLI::App app("Trains a GRU on simulated sequences of unequal lengths, with gaps.");
  app.option_defaults()->always_capture_default();
  app.add_option("--epochs", epochs, "The most passes over the training logs")->check(CLI::PositiveNumber);
  app.add_option("--seed", seed, "Seeds the data, the weights and the batches");
  app.add_option("--log", log, "A CSV file for the history");
  app.add_option("--curves", curves, "An SVG file for the history");
  app.add_option("--checkpoint", checkpoint, "Written after each epoch and on Ctrl-C");
  app.add_flag("--resume", resume, "Go on from the checkpoint");
  CLI11_PARSE(app, argc, argv);

  const auto [train, validation] = simulate(2400, Rng(seed).derive("train")).split(0.85, seed);
  const nn::Dataset test = simulate(500, Rng(seed).derive("test"));

  nn::ParameterStore store({.seed = seed});
  Estimator model(store.root());
  model.readings.adapt(train.masked(0));
  model.rates.adapt(train.plain(1));
  nn::Adam adam(store.parameters(), {.learning_rate = 0.01, .schedule = nn::step_decay(250, 0.5)});

  std::vector<nn::Listener> listeners{nn::early_stopping({.patience = 5}), nn::checkpoints(checkpoint)};
  if (!log.empty()) listeners.push_back(nn::csv_log(log));
  if (!curves.empty()) listeners.push_back(nn::svg_curves(curves));
  const auto loss = [&](const Masked& logs, const Var& rates) { return nn::mse_loss(model(logs), rates); };
  nn::fit(store, adam, train, loss,
          {.epochs = epochs,
           .batches = {.size = 32, .seed = seed},
           .validation = validation,
           .listeners = listeners,
           .resume_from = resume ? checkpoint : "",
           .catch_interrupts = true});

  const double baseline = mean(square(test.plain(1) - model.rates.mean)).item();
  fmt::print("test RMSE: {:.4f} (mean rate: {:.4f})\n", std::sqrt(nn::evaluate(test, loss).at("loss")),
             std::sqrt(baseline));
} catch (const Error& error) {
  fmt::print(stderr, "sequence_regression: {}\n", error.what());
  return 1;
}
