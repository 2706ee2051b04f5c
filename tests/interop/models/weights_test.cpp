#include "lacuna/interop/onnx.hpp"
#include "lacuna/interop/tensorflow.hpp"
#include "lacuna/lacuna.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

struct Network {
  Graph graph;
  Tensor x;
  Tensor output;
  /// How many numbers the framework that made it would train.
  std::int64_t trainable;
};

Network load_network(const std::string& name) {
  const std::filesystem::path folder = "tests/interop/models/cases/" + name;
  return {std::filesystem::exists(folder / "model.pb") ? interop::load_tensorflow(folder / "model.pb")
                                                       : interop::load_onnx(folder / "model.onnx"),
          load_safetensors(folder / "inputs.safetensors").tensors.at("x"),
          load_safetensors(folder / "expected.safetensors").tensors.at("output"),
          std::stoll(load_safetensors(folder / "gradients.safetensors").metadata.at("trainable"))};
}

void for_each_network(const std::function<void(const Network&)>& check) {
  for (const std::string name :
       {"frozen_mlp", "frozen_cnn", "torch_cnn_traced", "torch_cnn_dynamo", "torch_gru_traced", "torch_gru_dynamo",
        "torch_lstm_traced", "torch_lstm_dynamo", "torch_attention_traced", "torch_attention_dynamo"}) {
    CAPTURE(name);
    check(load_network(name));
  }
}

std::int64_t trainable_in(const Graph& graph) {
  std::int64_t total = 0;
  for (const Parameter& parameter : graph.parameters()) total += parameter.value().size();
  return total;
}

Var output_of(const Graph& graph, const Var& x) { return graph({{"x", x}}, {"output"}).at("output"); }

TEST_CASE("an import trains what its own framework trains, and no statistic, mask or epsilon") {
  for_each_network([](const Network& network) { CHECK(trainable_in(network.graph) == network.trainable); });
}

TEST_CASE("after one step an import equals the PyTorch model, whose equal tensors the exporter merged") {
  for (const std::string name : {"step_dynamo", "step_dynamo_without_notes", "step_traced"}) {
    CAPTURE(name);
    const Network network = load_network(name);
    CHECK(trainable_in(network.graph) == network.trainable);
    nn::Sgd(network.graph.parameters(), {.learning_rate = 0.1}).step(backward(sum(network.graph(network.x))));
    const auto stepped = load_safetensors("tests/interop/models/cases/" + name + "/stepped.safetensors");
    check_close(network.graph(network.x), stepped.tensors.at("output"), 1e-4);
  }
}

TEST_CASE("a TensorFlow loop trains the weights that it reads, takes any length, and is held to the limit on steps") {
  for (const std::string name : {"control_recurrent_functions", "control_recurrent_switches"}) {
    CAPTURE(name);
    const Network network = load_network(name);
    CHECK(trainable_in(network.graph) == network.trainable);
    CHECK(output_of(network.graph, tile(network.x, {2, 3, 1})).shape() == Shape{4, 2});
    const Var before = sum(output_of(network.graph, network.x));
    nn::Sgd(network.graph.parameters(), {.learning_rate = 0.01}).step(backward(before));
    CHECK(sum(output_of(network.graph, network.x)).item() < before.item());

    const Graph limited =
        interop::load_tensorflow("tests/interop/models/cases/" + name + "/model.pb", {.max_loop_steps = 4});
    CHECK_FAILS("max_loop_steps", output_of(limited, network.x));
  }
}

TEST_CASE("tensors that were merged get the module's names back") {
  const Graph graph = load_network("step_dynamo").graph;
  for (const std::string name : {"batch_norm.weight", "layer_norm.weight", "twice.bias", "clone.bias", "head.bias"})
    CHECK(graph.parameter(name).value().rank() == 1);
  std::vector<std::string> states;
  for (const State& state : graph.states()) states.push_back(state.name());
  CHECK(std::ranges::count(states, "batch_norm.running_var") == 1);
}

TEST_CASE("a constant or a state that is named trains, beside the parameters that there were") {
  const Parameter bias("bias", Tensor::full({}, 1));
  const State centre("centre", tensor_of({1, 2}, {2}));
  const Graph given = Graph::record([&](Recorder& recorder) {
    const Var x = recorder.placeholder("x", DType::f32, {2});
    recorder.name("count", full({}, 2, DType::i64));
    recorder.output("y", recorder.name("temperature", Tensor::full({}, 2)) * (x - centre) + 2 * bias);
  });
  const Graph graph = interop::with_parameters(given, {"temperature", "centre", "bias", "temperature"});
  CHECK(graph.parameters().size() == 3);
  CHECK(given.parameters().size() == 1);
  CHECK(graph.parameter("bias").is(bias));

  const Tensor x = tensor_of({2, 5}, {2});
  nn::Sgd(graph.parameters(), {.learning_rate = 0.25}).step(backward(sum(graph(x))));
  check_values(graph.parameter("temperature").value(), {1});
  check_values(graph.parameter("centre").value(), {1.5, 2.5});
  const ScratchFolder folder;
  graph.save(folder / "graph.lacuna");
  check_values(Graph::load(folder / "graph.lacuna")(x), {0.5, 2.5});

  CHECK_FAILS("no value is named", interop::with_parameters(given, {"heat"}));
  CHECK_FAILS("is computed", interop::with_parameters(given, {"y"}));
  CHECK_FAILS("is an input", interop::with_parameters(given, {"x"}));
  CHECK_FAILS("only floats", interop::with_parameters(given, {"count"}));
}

TEST_CASE("an import takes a batch of any size") {
  for_each_network([](const Network& network) {
    CHECK(network.graph.placeholders().at(0).shape.dims()[0] == any_size);
    for (const Tensor& rows : {tensor_of({2}, {1}, DType::i64), tensor_of({1, 0, 2, 2, 1}, {5}, DType::i64)}) {
      check_close(output_of(network.graph, take(network.x, rows)), take(network.output, rows), 1e-4);
    }
  });
}

TEST_CASE("an import learns in a compiled step, and its export keeps what it learnt and what can be trained") {
  const ScratchFolder folder;
  for_each_network([&](const Network& network) {
    nn::Adam adam(network.graph.parameters(), {.learning_rate = 2e-3});
    auto step = compile([&](const Var& x, const Var& target) {
      Var loss = mean(square(output_of(network.graph, x) - target));
      adam.step(backward(loss));
      return loss;
    });
    const Var target = flip(network.output, 0);
    const double first = step(network.x, target).item();
    for (int i = 0; i < 40; ++i) step(network.x, target);
    CHECK(step(network.x, target).item() < 0.9 * first);

    interop::save_onnx(folder / "trained.onnx", network.graph);
    const Graph again = interop::load_onnx(folder / "trained.onnx");
    check_close(again(network.x), network.graph(network.x), 1e-4);
    CHECK(trainable_in(again) == trainable_in(network.graph));
  });
}

TEST_CASE("the parameters of an export come back, and no others, whatever they look like") {
  const Parameter temperature("temperature", Tensor::full({}, 2));
  const Parameter centre("centre", tensor_of({1, 2}, {2}));
  const Parameter spread("spread", tensor_of({3, 4}, {2}));
  const ScratchFolder folder;
  interop::save_onnx(folder / "model.onnx", Graph::record([&](Recorder& recorder) {
                       const Var x = recorder.placeholder("x", DType::f32, {any_size, 2});
                       recorder.output("y", matmul(temperature * ((x - centre) / spread), tensor_of({5, 6}, {2, 1})));
                     }));
  CHECK(trainable_in(interop::load_onnx(folder / "model.onnx")) == 5);
}

}  // namespace
}  // namespace lacuna::test
