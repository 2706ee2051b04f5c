// Times `fit` on the cnn workload, on one rank and on all that mpirun starts, with one thread to a rank. It also
// measures the terms of the cost model in docs/how-to/scaling.md.
#include <algorithm>
#include <chrono>
#include <lacuna/mpi.hpp>
#include <thread>

#include "workloads.hpp"

namespace {

using namespace lacuna;
using Clock = std::chrono::steady_clock;

constexpr int batch_size = 64;
constexpr int batch_count = 4;
constexpr int untimed_steps = 4;
constexpr int timed_steps = 24;
constexpr int round_count = 15;

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

double step_time(int batch, const nn::Ranks* ranks) {
  Rng rng(0);
  const int samples = batch * batch_count;
  const Var images = normal(rng, {samples, 1, 28, 28});
  const Var labels = random_integers(rng, {samples}, 0, 10);
  const nn::Dataset data(images, Masked(labels, bernoulli(rng, {samples}, 0.9)));

  nn::ParameterStore store;
  const workloads::Cnn model(store.root());
  nn::Adam adam(store.parameters(), {.learning_rate = 1e-3});
  Clock::time_point start;
  const nn::Listener start_clock{.on_step = [&](nn::Training& training) {
    if (training.step() == untimed_steps) start = Clock::now();
  }};
  double time = 0;
  const nn::Listener stop_clock{.on_end = [&](nn::Training&) { time = microseconds_since(start) / timed_steps; }};
  nn::fit(store, adam, data, [&](const Var& x, const Masked& y) { return model.loss(x, y); },
          {.steps = untimed_steps + timed_steps,
           .batches = {.size = batch},
           .listeners = {start_clock, stop_clock},
           .progress = nullptr,
           .ranks = ranks});
  return time;
}

// Rank 0 works alone. The others sleep, as spinning in MPI would slow it down and flatter the ratio.
double step_time_alone(int batch, const nn::Ranks& ranks) {
  const double time = ranks.rank() == 0 ? step_time(batch, nullptr) : 0;
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
  for (int passed = 0; passed == 0; MPI_Test(&barrier, &passed, MPI_STATUS_IGNORE)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return time;
}

double sum_time(std::int64_t floats, const nn::Ranks& ranks) {
  const Var values = ranks.sum(zeros({floats}));
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < timed_steps; ++i) ranks.sum(values);
  return microseconds_since(start) / timed_steps;
}

// The measurements take turns, so that a change in the machine's load touches all alike.
template <class... Measure> auto medians(const Measure&... measure) {
  std::array<std::array<double, sizeof...(Measure)>, round_count> rounds{};
  for (auto& round : rounds) round = {measure()...};
  std::array<double, sizeof...(Measure)> middle{};
  for (std::size_t i = 0; i < middle.size(); ++i) {
    std::ranges::sort(rounds, {}, [i](const auto& round) { return round[i]; });
    middle[i] = rounds[round_count / 2][i];
  }
  return middle;
}

}  // namespace

int main() try {
  const nn::Ranks& ranks = mpi::world();
  const int n = ranks.count();
  if (n < 2) throw Error("it needs two ranks or more; use scripts/benchmark ranks");
  set_num_threads(1);
  nn::ParameterStore store;
  const workloads::Cnn model(store.root());
  const std::int64_t floats = store.parameter_count();

  const auto [one, half, shared, scaled, small_sum, large_sum] = medians(
      [&] { return step_time_alone(batch_size, ranks); }, [&] { return step_time_alone(batch_size / 2, ranks); },
      [&] { return step_time(batch_size, &ranks); }, [&] { return step_time(n * batch_size, &ranks); },
      [&] { return sum_time(1, ranks); }, [&] { return sum_time(floats, ranks); });
  if (ranks.rank() != 0) return 0;

  fmt::print("cnn, one thread to a rank, median of {} rounds of {} steps\n", round_count, timed_steps);
  fmt::print("1 rank,  batch {:<4} {:8.0f} us a step\n", batch_size, one);
  fmt::print("{} ranks, batch {:<4} {:8.0f} us a step, {:.2f} times as fast\n", n, batch_size, shared, one / shared);
  fmt::print("{} ranks, batch {:<4} {:8.0f} us a step, {:.2f} times the samples a second\n\n", n, n * batch_size,
             scaled, n * one / scaled);

  const double compute = 2 * (one - half);
  const double latency = small_sum / 2;  // A sum is two exchanges.
  const double bytes = static_cast<double>(floats) * sizeof(float);
  const double transfer = large_sum - small_sum;
  fmt::print("C, the work that ranks share   {:8.0f} us\n", compute);
  fmt::print("U, the work that each repeats  {:8.0f} us\n", one - compute);
  fmt::print("G, the gradient                {:8.0f} bytes\n", bytes);
  fmt::print("L, a small exchange            {:8.1f} us\n", latency);
  fmt::print("B, the link                    {:8.2f} GB/s\n", 2.0 * (n - 1) / n * bytes / transfer / 1000);
  fmt::print("the model's step on {} ranks    {:8.0f} us\n", n, compute / n + (one - compute) + 3 * latency + transfer);
} catch (const std::exception& error) {
  fmt::print(stderr, "data_parallel_bench: {}\n", error.what());
  return 1;
}
