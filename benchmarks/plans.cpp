// What plans cost in memory. Each case is a process of its own, since a peak cannot be reset.
// Usage: plans_bench constants|parameters|recompute
#include <sys/resource.h>

#include "protocol.hpp"

namespace {

using namespace lacuna;
using namespace lacuna::protocol;

double peak_mb() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

void constants() {
  Rng rng(1);
  const Var table = normal(rng, {2500, 1000});
  auto look_up = compile([&](const Var& rows) { return sum(take(2 * table, rows)); });
  for (int size = 1; size <= 64; ++size) look_up(arange(size));
  fmt::print("a folded table of 10 MB at 64 shapes: peak {:.0f} MB\n", peak_mb());
}

void parameters() {
  nn::ParameterStore store;
  for (int i = 0; i < 10'000; ++i) (store.root() / i).parameter("w", {2}, nn::init::constant(1));
  const std::vector<Parameter> all = store.parameters();
  nn::Adam adam(all);
  const auto objective = [&](const Var& x) {
    Var y = x;
    for (const Parameter& w : all) y = y * w;
    return nn::mse_loss(y, 2 * x);
  };
  nn::fit(store, adam, nn::Dataset(ones({64, 2})), objective, {.epochs = 3, .progress = nullptr});
  fmt::print("fit on 10,000 parameters: peak {:.0f} MB\n", peak_mb());
}

void recomputed_blocks() {
  nn::ParameterStore store;
  std::vector<nn::TransformerBlock> blocks;
  blocks.reserve(16);
  for (int i = 0; i < 16; ++i) blocks.emplace_back(store.root() / i, 64, 4);
  nn::Adam adam(store.parameters());
  Rng rng(1);
  const Var batch = normal(rng, {16, 64, 64});
  for (const bool recomputes : {false, true}) {
    auto step = compile([&](Var x) {
      for (const auto& block : blocks)
        x = recomputes ? recompute([&](const Var& given) { return block(given); })(x) : block(x);
      adam.step(backward(mean(sin(x))));
    });
    const auto arena = static_cast<double>(step.profile(batch).arena_bytes);
    fmt::print("16 transformer blocks{}: arena {:.1f} MB, {:.1f} ms a step\n", recomputes ? ", recomputed" : "",
               arena / 1e6, 1e3 * seconds_a_step([&](int /*batch*/) { step(batch); }));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: plans_bench constants|parameters|recompute");
  choose<void (*)()>({{"constants", constants}, {"parameters", parameters}, {"recompute", recomputed_blocks}},
                     argv[1])();
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "plans_bench: {}\n", error.what());
  return 1;
}
