// What feeding a model costs: data larger than memory, and sequences of unequal lengths.
#include <sys/resource.h>

#include <chrono>
#include <lacuna/lacuna.hpp>

namespace {

using namespace lacuna;

template <class Work> double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// It comes first, since a peak of memory is the whole process's.
void large_stream() {
  constexpr std::int64_t batches = 1024;
  constexpr std::int64_t samples = 512;
  constexpr std::int64_t features = 1024;
  nn::ParameterStore store;
  const nn::Linear model(store.root(), features, 1);
  nn::Adam optimizer(store.parameters());
  const auto read = [](nn::BatchRequest request) {
    const Var x = uniform(request.rng, {samples, features}, {.low = -1});
    return nn::Dataset(x, mean(x, 1, {.keep_dims = true}));
  };
  const auto objective = [&](const Var& x, const Var& y) { return nn::mse_loss(model(x), y); };
  nn::fit(store, optimizer, nn::BatchSource{batches, read}, objective, {.progress = nullptr});
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{} MiB from a source, with a peak of {} MiB\n", batches * samples * features * 4 >> 20,
             usage.ru_maxrss >> 10);
}

/// 2,048 sequences of 10 to 500 steps, with a class each.
nn::Dataset ragged_data() {
  Rng rng(1);
  const Var is_step = sequence_mask(random_integers(rng, {2048}, 10, 501), 500);
  return nn::Dataset(Masked(normal(rng, {2048, 500, 8}), unsqueeze(is_step, -1)), random_integers(rng, {2048}, 0, 4));
}

template <class Body> void ragged_epoch(std::string_view name, nn::ParameterStore& store, const Body& body) {
  const nn::Dataset data = ragged_data();
  const nn::Linear head(store.root() / "head", 32, 4);
  nn::Adam optimizer(store.parameters());
  const auto objective = [&](const Masked& x, const Var& y) { return nn::cross_entropy(head(mean(body(x), 1)), y); };
  const auto eager = [&](const nn::BatchOptions& options) {
    return seconds_of([&] {
      for (const nn::Dataset& batch : nn::Batches(data, options)) {
        optimizer.step(backward(objective(batch.masked(0), batch.plain(1))));
      }
    });
  };
  const nn::BatchOptions bucketed{.size = 16, .sequences = {0}};
  double compiled = INFINITY;
  double at_random = INFINITY;
  double in_buckets = INFINITY;
  for (int turn = 0; turn < 3; ++turn) {
    compiled = std::min(compiled, seconds_of([&] {
                          nn::fit(store, optimizer, data, objective, {.batches = bucketed, .progress = nullptr});
                        }));
    at_random = std::min(at_random, eager({.size = 16}));
    in_buckets = std::min(in_buckets, eager(bucketed));
  }
  fmt::print(
      "{}: a first epoch of fit takes {:.2f} s; an eager one {:.2f} times that, or {:.2f} with the same buckets\n",
      name, compiled, at_random / compiled, in_buckets / compiled);
}

}  // namespace

int main() try {
  set_num_threads(1);
  large_stream();
  nn::ParameterStore recurrent;
  ragged_epoch("GRU", recurrent, nn::Gru(recurrent.root() / "gru", 8, 32));
  nn::ParameterStore attending;
  const nn::Linear embed(attending.root() / "embed", 8, 32);
  const nn::TransformerBlock block(attending.root() / "block", 32, 2);
  ragged_epoch("transformer", attending, [&](const Masked& x) { return block(embed(x)); });
} catch (const std::exception& error) {
  fmt::print(stderr, "feeding_bench: {}\n", error.what());
  return 1;
}
