// Lacuna's contestant, which follows protocol.py.
// Usage: lacuna_bench eager|compiled|profile WORKLOAD FIXTURE. `profile` prints where a compiled step spends its time.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <numeric>

#include "workloads.hpp"

namespace {

using namespace lacuna;
using Clock = std::chrono::steady_clock;

constexpr int batch_count = 4;
constexpr int checked_steps = 10;
constexpr int round_count = 9;
constexpr double round_seconds = 0.1;

enum class Mode : std::uint8_t { eager, compiled, profile };

struct Fixture {
  NamedTensors parameters;
  std::array<NamedTensors, batch_count> batches;
};

Fixture load_fixture(const std::filesystem::path& path) {
  const NamedTensors tensors = load_safetensors(path).tensors;
  const auto under = [&](const std::string& prefix) {
    NamedTensors found;
    for (const auto& [name, tensor] : tensors) {
      if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
    }
    if (found.empty()) throw Error(fmt::format("{} has no tensors named {}*", path.string(), prefix));
    return found;
  };
  return {under("param."), {under("batch0."), under("batch1."), under("batch2."), under("batch3.")}};
}

// The fixture's parameters under the names that the layers give them, which are those of PyTorch's modules.
NamedTensors state_dict(const Fixture& fixture) {
  constexpr std::pair<std::string_view, std::string_view> renamings[] = {{"ih.weight", "gru.weight_ih_l0"},
                                                                         {"ih.bias", "gru.bias_ih_l0"},
                                                                         {"hh.weight", "gru.weight_hh_l0"},
                                                                         {"hh.bias", "gru.bias_hh_l0"},
                                                                         {".qkv.", ".self_attn.in_proj_"},
                                                                         {".out.", ".self_attn.out_proj."},
                                                                         {".up.", ".linear1."},
                                                                         {".down.", ".linear2."},
                                                                         {"token", "token.weight"},
                                                                         {"users", "users.weight"},
                                                                         {"items", "items.weight"}};
  NamedTensors renamed;
  for (const auto& [original, tensor] : fixture.parameters) {
    std::string name = original;
    for (const auto& [from, to] : renamings) {
      if (const std::size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
    }
    renamed[name] = tensor;
  }
  return renamed;
}

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

void report(const std::function<Var(int batch)>& step) {
  Clock::time_point start = Clock::now();
  std::array<double, checked_steps> checks{};
  for (int i = 0; i < checked_steps; ++i) {
    const std::vector<double> values = step(i % batch_count).value().to_vector<double>();
    checks[i] = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  }
  const double startup = seconds_since(start);
  std::array<double, round_count> rounds{};
  for (double& seconds : rounds) {
    int steps = 0;
    for (start = Clock::now(); seconds_since(start) < round_seconds; steps += batch_count) {
      for (int batch = 0; batch < batch_count; ++batch) step(batch);
    }
    seconds = seconds_since(start) / steps;
  }
  std::ranges::sort(rounds);
  fmt::print("{{\"checks\": [{}], \"step_us\": {}, \"startup_ms\": {}}}\n", fmt::join(checks, ", "),
             rounds[round_count / 2] * 1e6, startup * 1e3);
}

// Each step passes the model's loss to `finish`, and gives what that returns.
template <class Model, class Finish>
void run(Mode mode, const Fixture& fixture, const Model& model, const Finish& finish) {
  using Inputs = decltype(Model::inputs({}));
  std::array<Inputs, batch_count> batches;
  std::ranges::transform(fixture.batches, batches.begin(), Model::inputs);
  const auto step = [&](const Inputs& inputs) -> Var {
    return finish(std::apply([&](const auto&... each) { return model.loss(each...); }, inputs));
  };
  if (mode == Mode::eager) return report([&](int batch) { return step(batches[batch]); });
  auto compiled = compile(step);
  if (mode == Mode::compiled) return report([&](int batch) { return compiled(batches[batch]); });
  for (int i = 0; i < checked_steps; ++i) compiled(batches[i % batch_count]);
  fmt::print("{}\n", compiled.profile(batches[0]));
}

template <class Model> void train(Mode mode, const Fixture& fixture) {
  nn::ParameterStore store({.dtype = fixture.parameters.begin()->second.dtype()});
  const Model model(store.root());
  store.load_state_dict(state_dict(fixture));
  nn::Adam adam(store.parameters(), {.learning_rate = 1e-3});
  run(mode, fixture, model, [&](const Var& loss) {
    adam.step(backward(loss));
    return loss;
  });
}

// For a model that is one parameter.
template <class Model> void differentiate(Mode mode, const Fixture& fixture) {
  const Parameter parameter(fixture.parameters.begin()->first, fixture.parameters.begin()->second);
  run(mode, fixture, Model{parameter}, [&](const auto& loss) { return backward(loss)[parameter]; });
}

template <class T> T choose(const std::map<std::string_view, T>& choices, std::string_view name) {
  if (choices.contains(name)) return choices.at(name);
  std::string names;
  for (const auto& choice : choices) names += fmt::format(" {}", choice.first);
  throw Error(fmt::format("\"{}\" is not one of:{}", name, names));
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace lacuna::workloads;
  if (argc != 4) throw Error("usage: lacuna_bench eager|compiled|profile WORKLOAD FIXTURE");
  const auto mode =
      choose<Mode>({{"eager", Mode::eager}, {"compiled", Mode::compiled}, {"profile", Mode::profile}}, argv[1]);
  const auto workload = choose<void (*)(Mode, const Fixture&)>({{"op_chain", differentiate<OpChain>},
                                                                {"tiny_mlp", train<TinyMlp>},
                                                                {"mlp", train<Mlp>},
                                                                {"cnn", train<Cnn>},
                                                                {"gru", train<Gru>},
                                                                {"transformer", train<Transformer>},
                                                                {"factorization", train<Factorization>},
                                                                {"pose_loss", differentiate<PoseLoss>}},
                                                               argv[2]);
  workload(mode, load_fixture(argv[3]));
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "lacuna_bench: {}\n", error.what());
  return 1;
}
