#include "lacuna/interop/onnx.hpp"
#include "lacuna/lacuna.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {
namespace {

std::filesystem::path file_of_export(const std::string& name, const std::string& file) {
  return "tests/interop/models/cases/export_" + name + "/" + file;
}

TEST_CASE("the weights inside loops, newer ops and scikit-learn's attributes are parameters") {
  for (const std::string name : {"loops", "rnn", "decoder", "scikit_learn"}) {
    CAPTURE(name);
    std::int64_t count = 0;
    for (const Parameter& each : interop::load_onnx(file_of_export(name, "model.onnx")).parameters())
      count += each.value().size();
    CHECK(count ==
          std::stoll(load_safetensors(file_of_export(name, "gradients.safetensors")).metadata.at("trainable")));
  }
}

TEST_CASE("imported loops and half-precision weights learn alike, compiled or not") {
  for (const std::string name : {"loops", "rnn", "decoder", "float16"}) {
    CAPTURE(name);
    const Tensor x = load_safetensors(file_of_export(name, "inputs.safetensors")).tensors.at("x");
    const Var target = flip(load_safetensors(file_of_export(name, "expected.safetensors")).tensors.at("output"), 0);
    const auto losses = [&](bool compiles) {
      const Graph model = interop::load_onnx(file_of_export(name, "model.onnx"));
      nn::Adam adam(model.parameters(), {.learning_rate = 1e-3});
      const auto step = [&](const Var& input) {
        Var loss = mean(square(model(input) - target));
        adam.step(backward(loss));
        return loss;
      };
      auto compiled = compile(step);
      std::vector<Var> all(4);
      for (Var& loss : all) loss = compiles ? compiled(x) : detach(step(x));
      return stack(all);
    };
    const Var eager = losses(false);
    CHECK(eager(-1).item() < eager(0).item());
    check_close(losses(true), eager, 1e-4);
  }
}

}  // namespace
}  // namespace lacuna::test
