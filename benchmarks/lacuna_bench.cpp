// Lacuna's contestant, which follows protocol.py.
// Usage: lacuna_bench eager|compiled|fit|profile WORKLOAD FIXTURE
// `fit` times a step of an epoch, with its shuffling and batching. `profile` prints where a step spends its time.
#include <numeric>

#include "protocol.hpp"
#include "workloads.hpp"

namespace {

using namespace lacuna;
using namespace lacuna::protocol;

enum class Mode : std::uint8_t { eager, compiled, fit, profile };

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

void report(const std::function<Var(int batch)>& step) {
  const Clock::time_point start = Clock::now();
  std::array<double, checked_steps> checks{};
  for (int i = 0; i < checked_steps; ++i) {
    const std::vector<double> values = step(i % batch_count).value().to_vector<double>();
    checks[i] = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  }
  const double startup = seconds_since(start);
  fmt::print("{{\"checks\": [{}], \"step_us\": {}, \"startup_ms\": {}}}\n", fmt::join(checks, ", "),
             seconds_a_step(step) * 1e6, startup * 1e3);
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
  if (mode == Mode::fit) throw Error("fit needs a workload with samples and targets");
  if (mode == Mode::eager) return report([&](int batch) { return step(batches[batch]); });
  auto compiled = compile(step);
  if (mode == Mode::compiled) return report([&](int batch) { return compiled(batches[batch]); });
  for (int i = 0; i < checked_steps; ++i) compiled(batches[i % batch_count]);
  fmt::print("{}\n", compiled.profile(batches[0]));
}

// The data are the fixture's batches, many times over.
template <class Model>
void time_fit(const Fixture& fixture, nn::ParameterStore& store, const Model& model, nn::Adam& adam) {
  constexpr int steps_an_epoch = 64;
  std::vector<Var> inputs;
  std::vector<Masked> targets;
  for (int i = 0; i < steps_an_epoch; ++i)
    std::tie(inputs.emplace_back(), targets.emplace_back()) = Model::inputs(fixture.batches[i % batch_count]);
  const Clock::time_point start = Clock::now();
  const nn::Listener stop_in_time{.on_epoch = [&](nn::Training& training) {
    if (training.history().size() > 3 && seconds_since(start) > 1) training.stop();
  }};
  const nn::History history = nn::fit(store, adam, nn::Dataset(concat(inputs), concat(targets)),
                                      [&](const Var& x, const Masked& y) { return model.loss(x, y); },
                                      {.epochs = std::numeric_limits<std::int64_t>::max(),
                                       .batches = {.size = inputs[0].shape()[0]},
                                       .listeners = {stop_in_time},
                                       .progress = nullptr});
  std::vector<double> seconds;
  for (std::size_t i = 1; i < history.size(); ++i) seconds.push_back(history[i].seconds - history[i - 1].seconds);
  std::ranges::sort(seconds);
  fmt::print("{{\"step_us\": {}}}\n", seconds[seconds.size() / 2] / steps_an_epoch * 1e6);
}

template <class Model> void train(Mode mode, const Fixture& fixture) {
  nn::ParameterStore store({.dtype = fixture.parameters.begin()->second.dtype()});
  const Model model(store.root());
  store.load_state_dict(state_dict(fixture));
  nn::Adam adam(store.parameters(), {.learning_rate = 1e-3});
  if constexpr (std::derived_from<Model, workloads::Supervised>) {
    if (mode == Mode::fit) return time_fit(fixture, store, model, adam);
  }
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

}  // namespace

int main(int argc, char** argv) try {
  using namespace lacuna::workloads;
  lacuna::protocol::limit_instruction_set();
  if (argc != 4) throw Error("usage: lacuna_bench eager|compiled|fit|profile WORKLOAD FIXTURE");
  const auto mode = choose<Mode>(
      {{"eager", Mode::eager}, {"compiled", Mode::compiled}, {"fit", Mode::fit}, {"profile", Mode::profile}}, argv[1]);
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
