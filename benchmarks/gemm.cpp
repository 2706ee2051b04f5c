// Single-thread float32 GFLOP/s of Lacuna's GEMM kernel beside OpenBLAS and oneDNN, in each transposition.
// Usage: gemm_bench [M N K]... Run it through `scripts/benchmark gemm`, which sets the peers' environment.
#include <cblas.h>
#include <dnnl.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <lacuna/core/error.hpp>
#include <lacuna/core/format.hpp>
#include <lacuna/core/threads.hpp>
#include <random>

#include "benchmarks/protocol.hpp"
#include "ops/src/gemm/gemm.hpp"

namespace {

using lacuna::Tensor;
using Clock = std::chrono::steady_clock;
using Contestant = std::function<void()>;

struct Size {
  int m, n, k;
};

struct Group {
  std::string_view title;
  std::vector<Size> sizes;
};

std::vector<Group> standard_groups() {
  return {{"Round sizes", {{32, 32, 16}, {32, 192, 64}, {128, 256, 784}, {12544, 32, 144}, {1024, 1024, 1024}}},
          {"Narrow", {{128, 10, 128}, {32, 4, 32}, {1024, 4, 256}, {256, 1, 784}, {1, 256, 784}, {10, 128, 128}}},
          {"Long and thin", {{16, 9, 50176}, {32, 144, 12544}, {4, 4, 4096}, {1, 1, 4096}}},
          {"Off sizes, each before the nearest round one",
           {{37, 50, 50}, {32, 48, 48}, {37, 100, 100}, {32, 96, 96}, {37, 300, 300}, {32, 288, 288}}}};
}

Tensor random_matrix(int rows, int columns) {
  std::minstd_rand engine(rows);
  std::vector<float> values(static_cast<std::size_t>(rows) * columns);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(engine);
  return Tensor::from(values, {rows, columns});
}

// The contestants take many short turns and each one's best counts, which a busy machine hardly changes.
std::vector<double> best_rates(const std::vector<Contestant>& contestants, double operations) {
  constexpr double operations_per_turn = 2e7;
  const int calls = static_cast<int>(std::clamp(operations_per_turn / operations, 1.0, 200.0));
  std::vector<double> rates(contestants.size());
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(100);
  for (int turn = 0; turn < 7 || Clock::now() < deadline; ++turn) {
    for (std::size_t i = 0; i < contestants.size(); ++i) {
      const Clock::time_point start = Clock::now();
      for (int call = 0; call < calls; ++call) contestants[i]();
      const std::chrono::duration<double, std::nano> elapsed = Clock::now() - start;
      rates[i] = std::max(rates[i], operations * calls / elapsed.count());
    }
  }
  return rates;
}

void require_same_product(const std::vector<Contestant>& contestants, const Tensor& c, int k) {
  std::vector<float> first;
  for (const Contestant& multiply : contestants) {
    multiply();
    const std::vector<float> product = c.to_vector<float>();
    if (first.empty()) first = product;
    const auto close = [k](float a, float b) { return std::abs(a - b) <= 1e-6 * k; };
    if (!std::ranges::equal(first, product, close)) throw lacuna::Error("the contestants' products differ");
  }
}

void compare(Size size, bool transpose_a, bool transpose_b) {
  const int m = size.m;
  const int n = size.n;
  const int k = size.k;
  const Tensor a = transpose_a ? random_matrix(k, m).permute({1, 0}) : random_matrix(m, k);
  const Tensor b = transpose_b ? random_matrix(n, k).permute({1, 0}) : random_matrix(k, n);
  Tensor c = Tensor::zeros({m, n});
  const auto* left = a.data<float>();
  const auto* right = b.data<float>();
  auto* out = c.mutable_ref().data<float>();
  const lacuna::kernels::Gemm<float> job{
      m, n, k, {left, a.strides()[0], a.strides()[1]}, {right, b.strides()[0], b.strides()[1]}, out, n};
  const int a_stride = transpose_a ? m : k;
  const int b_stride = transpose_b ? k : n;
  const char a_letter = transpose_a ? 'T' : 'N';
  const char b_letter = transpose_b ? 'T' : 'N';
  const std::vector<Contestant> contestants{
      [&] { lacuna::kernels::gemm(job); },
      [&] {
        cblas_sgemm(CblasRowMajor, transpose_a ? CblasTrans : CblasNoTrans, transpose_b ? CblasTrans : CblasNoTrans, m,
                    n, k, 1, left, a_stride, right, b_stride, 0, out, n);
      },
      [&] { dnnl_sgemm(a_letter, b_letter, m, n, k, 1, left, a_stride, right, b_stride, 0, out, n); }};
  require_same_product(contestants, c, k);
  const std::vector<double> rates = best_rates(contestants, 2.0 * m * n * k);
  fmt::print("{:>6}{:>6}{:>6}  {}{}{:>10.1f}{:>10.1f}{:>10.1f}{:>9.0f}%\n", m, n, k, a_letter, b_letter, rates[0],
             rates[1], rates[2], 100 * rates[0] / std::max(rates[1], rates[2]));
}

// The memory limit for data of a small model's size, which is beyond the second-level cache.
void print_streaming_rate() {
  constexpr int count = 1 << 19;
  const std::vector<float> x(count, 1);
  std::vector<float> y(count, 0);
  const Contestant add = [&] { cblas_saxpy(count, 1, x.data(), 1, y.data(), 1); };
  fmt::print("Its y += x on 4 MiB reads and writes {:.0f} GB/s.\n", best_rates({add}, 3.0 * sizeof(float) * count)[0]);
}

void run(std::span<char*> arguments) {
  lacuna::set_num_threads(1);
  lacuna::protocol::limit_instruction_set();
  Group chosen{"Chosen sizes", {}};
  for (; !arguments.empty(); arguments = arguments.subspan(3)) {
    const auto extent = [&](std::size_t i) {
      return i < arguments.size() ? static_cast<int>(std::strtol(arguments[i], nullptr, 10)) : 0;
    };
    if (std::min({extent(0), extent(1), extent(2)}) < 1) throw lacuna::Error("usage: gemm_bench [M N K]...");
    chosen.sizes.push_back({extent(0), extent(1), extent(2)});
  }
  fmt::print("OpenBLAS runs its {} kernels.\n", openblas_get_corename());
  print_streaming_rate();
  for (const Group& group : chosen.sizes.empty() ? standard_groups() : std::vector{chosen}) {
    fmt::print("\n{}\n     m     n     k        Lacuna  OpenBLAS    oneDNN   of best\n", group.title);
    for (const Size size : group.sizes) {
      for (int form = 0; form < 4; ++form) compare(size, form / 2 == 1, form % 2 == 1);
    }
  }
}

}  // namespace

int main(int argc, char** argv) try { run({argv + 1, argv + argc}); } catch (const lacuna::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
