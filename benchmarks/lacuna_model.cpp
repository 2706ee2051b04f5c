// Lacuna's contestant for models.py: an imported model, compiled, in inference or in a step of fine-tuning.
// Usage: lacuna_model MODEL INPUTS run|train [profile]
#include <ctime>
#include <lacuna/interop/onnx.hpp>
#include <lacuna/lacuna.hpp>

using namespace lacuna;

int main(int argc, char** argv) try {
  if (argc < 4) throw Error("usage: lacuna_model MODEL INPUTS run|train [profile]");
  const Graph model = interop::load_onnx(argv[1]);
  const NamedTensors feeds = load_safetensors(argv[2]).tensors;
  std::vector<Var> inputs;
  for (const auto& feed : feeds) inputs.emplace_back(feed.second);
  std::optional<nn::Adam> adam;
  if (std::string_view(argv[3]) == "train") adam.emplace(model.parameters(), nn::AdamOptions{.learning_rate = 1e-6});

  auto step = compile([&](const std::vector<Var>& values) {
    NamedVars named;
    for (const auto& feed : feeds) named.emplace(feed.first, values[named.size()]);
    const std::string output = model.outputs()[0].name;
    Var loss = mean(square(model(named, {output}).at(output)));
    if (adam) adam->step(backward(loss));
    return loss;
  });
  const double first = step(inputs).item();
  if (argc > 4) fmt::print(stderr, "{}\n", step.profile(inputs));

  double best = HUGE_VAL;
  double spent = 0;
  for (int calls = 0; spent < 1 || calls < 3; ++calls) {
    const std::clock_t start = std::clock();
    step(inputs);
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    best = std::min(best, seconds);
    spent += seconds;
  }
  fmt::print("{} {}\n", first, best);
} catch (const std::exception& error) {
  fmt::print(stderr, "lacuna_model: {}\n", error.what());
  return 1;
}
