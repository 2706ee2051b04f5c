// What sessions cost: on more cores, and with a larger key-value cache.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <lacuna/lacuna.hpp>
#include <thread>

namespace {

using namespace lacuna;
using Clock = std::chrono::steady_clock;

constexpr int rounds = 9;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

template <class Stream> double calls_a_second(const Stream& first, const Shape& frame_shape, int threads) {
  constexpr std::chrono::duration<double> length(0.3);
  std::atomic<std::int64_t> total = 0;
  const auto end = Clock::now() + length;
  const auto serve = [&] {
    Stream session = first.fresh();
    const Var frame = ones(frame_shape);
    std::int64_t calls = 0;
    for (; Clock::now() < end; ++calls) session(frame);
    total += calls;
  };
  std::vector<std::thread> servers(threads);
  for (std::thread& server : servers) server = std::thread(serve);
  for (std::thread& server : servers) server.join();
  return static_cast<double>(total) / length.count();
}

void two_cores() {
  nn::ParameterStore store;
  const nn::Gru gru(store.root() / "gru", 16, 64);
  const nn::Linear head(store.root() / "head", 64, 4);
  State state("state", Tensor::zeros({1, 1, 64}));
  const Session first([&](const Var& frame) {
    const auto result = gru.run(frame, state);
    state.assign(result.state);
    return head(result.outputs);
  });
  std::vector<double> alone;
  std::vector<double> gains;
  for (int round = 0; round < rounds; ++round) {
    alone.push_back(calls_a_second(first, {1, 1, 16}, 1));
    gains.push_back(calls_a_second(first, {1, 1, 16}, 2) / alone.back());
  }
  fmt::print("a GRU of width 64: {:.1f} us a frame; two cores serve {:.2f} times as many\n", 1e6 / median_of(alone),
             median_of(gains));
}

double seconds_for_token_16(const std::vector<nn::TransformerBlock>& blocks, std::int64_t capacity) {
  std::vector<nn::KeyValueCache> caches;
  caches.reserve(blocks.size());
  for (const nn::TransformerBlock& block : blocks) caches.emplace_back(block.self_attn, capacity);
  Session session([&](Var x) {
    for (std::size_t i = 0; i < blocks.size(); ++i) x = blocks[i](x, caches[i]);
    return x;
  });
  const Var token = ones({1, 1, 128});
  std::vector<double> times;
  for (int round = 0; round < rounds; ++round) {
    session.reset();
    for (int i = 0; i < 15; ++i) session(token);
    const auto start = Clock::now();
    session(token);
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  return median_of(times);
}

void large_cache() {
  nn::ParameterStore store;
  std::vector<nn::TransformerBlock> blocks;
  blocks.reserve(4);
  for (int i = 0; i < 4; ++i)
    blocks.emplace_back(store.root() / i, 128, 4, nn::TransformerBlockOptions{.causal = true});
  std::vector<double> small;
  std::vector<double> ratios;
  for (int round = 0; round < rounds; ++round) {
    small.push_back(seconds_for_token_16(blocks, 64));
    ratios.push_back(seconds_for_token_16(blocks, 4096) / small.back());
  }
  fmt::print("token 16 of 4 blocks of width 128: {:.0f} us with a cache of 64, and {:.2f} times that with 4,096\n",
             1e6 * median_of(small), median_of(ratios));
}

}  // namespace

int main() try {
  set_num_threads(1);
  two_cores();
  large_cache();
} catch (const std::exception& error) {
  fmt::print(stderr, "serving_bench: {}\n", error.what());
  return 1;
}
