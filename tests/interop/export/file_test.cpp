// What a saved file holds, and what is refused.
#include <onnx/onnx_pb.h>

#include <set>

#include "core/src/files.hpp"
#include "lacuna/interop/onnx.hpp"
#include "lacuna/lacuna.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

using Names = std::vector<std::string>;

onnx::GraphProto exported(const std::function<void(Recorder&)>& body) {
  const ScratchFolder folder;
  interop::save_onnx(folder / "model.onnx", Graph::record(body));
  onnx::ModelProto model;
  REQUIRE(model.ParseFromString(detail::read_file(folder / "model.onnx")));
  return model.graph();
}

Names names_in(const auto& protos) {
  Names names;
  for (const auto& proto : protos) names.push_back(proto.name());
  return names;
}

Names computing_nodes(const onnx::GraphProto& graph) {
  Names types;
  for (const onnx::NodeProto& node : graph.node()) {
    if (node.op_type() != "Constant") types.push_back(node.op_type());
  }
  return types;
}

TEST_CASE("plain layers become the usual nodes, and parameters keep their names") {
  nn::ParameterStore store;
  const nn::Conv2d convolution(store.root() / "features", 1, 2, 3, {.padding = 1});
  const nn::Linear head(store.root() / "head", 8, 3);
  const onnx::GraphProto graph = exported([&](Recorder& recorder) {
    const Var x = recorder.placeholder("image", DType::f32, {any_size, 1, 4, 4});
    recorder.output("classes", softmax(head(reshape(max_pool2d(relu(convolution(x)), 2), {-1, 8}))));
  });
  CHECK(computing_nodes(graph) == Names{"Conv", "Relu", "MaxPool", "Reshape", "Gemm", "Softmax"});
  Names parameters = names_in(graph.initializer());
  std::ranges::sort(parameters);  // A compiler may evaluate a layer's arguments in any order.
  CHECK(parameters == Names{"features.bias", "features.weight", "head.bias", "head.weight"});
  CHECK(names_in(graph.output()) == Names{"classes"});
  CHECK(graph.input(0).type().tensor_type().shape().dim(0).dim_param() == "image_0");
  CHECK(graph.input(0).type().tensor_type().shape().dim(3).dim_value() == 4);
}

TEST_CASE("a masked recurrence of any length is one node") {
  nn::ParameterStore store;
  const nn::Gru first(store.root() / "first", 2, 3);
  const nn::Lstm second(store.root() / "second", 3, 3);
  const Names types = computing_nodes(exported([&](Recorder& recorder) {
    const Masked x = mask_nan(recorder.placeholder("x", DType::f32, {any_size, any_size, 2}));
    recorder.output("y", second(first(x)).zero_filled());
  }));
  CHECK(std::ranges::count(types, "GRU") == 1);
  CHECK(std::ranges::count(types, "LSTM") == 1);
}

TEST_CASE("only what the outputs need is written") {
  const onnx::GraphProto graph = exported([](Recorder& recorder) {
    const Var x = recorder.placeholder("x", DType::f32, {2, 2});
    recorder.name("loss", inverse(x) - recorder.placeholder("target", DType::f32, {2, 2}));
    require_finite(x);
    recorder.output("y", -x);
  });
  CHECK(names_in(graph.input()) == Names{"x"});
  CHECK(computing_nodes(graph) == Names{"Neg"});
}

TEST_CASE("an output may be an input, a constant or another output, and no name is used twice") {
  const onnx::GraphProto graph = exported([](Recorder& recorder) {
    const Var x = recorder.placeholder("_1", DType::f32, {2});
    recorder.output("same", x);
    recorder.output("_2", recorder.output("twice", rsqrt(x)));
    recorder.output("large", ones({1000, 1000}));
  });
  CHECK(names_in(graph.output()) == Names{"same", "twice", "_2", "large"});
  std::set<std::string> defined{"_1"};
  for (const onnx::NodeProto& node : graph.node()) CHECK(defined.insert(node.output(0)).second);
  for (const std::string& name : names_in(graph.output())) CHECK(defined.contains(name));
  CHECK(graph.ByteSizeLong() < 1000);
}

TEST_CASE("all that ONNX cannot express is refused at once, and an older file stays") {
  const ScratchFolder folder;
  detail::write_file(folder / "model.onnx", "older");
  const Graph graph = Graph::record([](Recorder& recorder) {
    const Var x = recorder.placeholder("x", DType::f32, {2, 2});
    recorder.output("y", permute(iterate([](const Var& y) { return expm(qr(y).q); }, expm(x), 2),
                                 recorder.placeholder("order", DType::i64, {2})));
  });
  CHECK_THROWS_WITH_AS(interop::save_onnx(folder / "model.onnx", graph),
                       doctest::Contains("ops: expm; permute with an order found at run time; qr"), UnsupportedError);
  CHECK(detail::read_file(folder / "model.onnx") == "older");
  CHECK_FAILS("no outputs", exported([](Recorder& recorder) { recorder.placeholder("x", DType::f32, {}); }));
}

TEST_CASE("a loop or a branch is one node, however long it runs") {
  const Names types = computing_nodes(exported([](Recorder& recorder) {
    const Var x = recorder.placeholder("x", DType::f32, {1000});
    const auto [last, ys] = scan([](const Var& sum, const Var& y) { return std::tuple{sum + y, sum}; }, zeros({}), x);
    recorder.output("sums", ys);
    recorder.output("small",
                    while_loop([](const Var& y) { return greater(y, 1); }, [](const Var& y) { return y / 2; }, last));
    recorder.output("either", cond(
                                  greater(x(0), 0), [&] { return Var(x); }, [&] { return -x; }));
  }));
  for (const std::string type : {"Scan", "Loop", "If"}) CHECK(std::ranges::count(types, type) == 1);
  CHECK(types.size() < 10);
}

TEST_CASE("an export fails where the graph would, and gives no number") {
  const ScratchFolder folder;
  interop::save_onnx(folder / "model.onnx", Graph::record([](Recorder& recorder) {
                       const Var first = recorder.placeholder("first", DType::f64, {});
                       const auto slope = [](const Var& y, const Var&) { return square(y); };
                       recorder.output("y", odeint(slope, first, arange(2, DType::f64), {.max_steps = 50})(1));
                     }));
  const Graph loaded = interop::load_onnx(folder / "model.onnx");
  CHECK(std::abs(loaded(full({}, 0.5, DType::f64)).item() - 1) < 1e-6);
  CHECK_FAILS("out of range", loaded(full({}, 2, DType::f64)));  // It blows up at the time 0.5.
}

TEST_CASE("an export trains only its weights after an optimiser has made initializers of its constants") {
  nn::ParameterStore store;
  const nn::BatchNorm norm(store.root() / "norm", 4);
  const ScratchFolder folder;
  interop::save_onnx(folder / "model.onnx", Graph::record([&](Recorder& recorder) {
                       const Var y = norm(recorder.placeholder("x", DType::f32, {any_size, 4}), nn::Mode::evaluation);
                       recorder.output("y", y * clip(y + 3, 0, 6) / 6 * arange(4, DType::f32));
                     }));
  onnx::ModelProto model;
  REQUIRE(model.ParseFromString(detail::read_file(folder / "model.onnx")));
  onnx::GraphProto& graph = *model.mutable_graph();
  for (int i = graph.node_size() - 1; i >= 0; --i) {
    if (graph.node(i).op_type() != "Constant") continue;
    *graph.add_initializer() = graph.node(i).attribute(0).t();
    graph.mutable_node()->DeleteSubrange(i, 1);
  }
  const auto trained = [&] {
    detail::write_file(folder / "optimised.onnx", model.SerializeAsString());
    std::set<std::string> names;
    for (const Parameter& each : interop::load_onnx(folder / "optimised.onnx").parameters()) names.insert(each.name());
    return names;
  };
  std::set<std::string> weights;
  for (const Parameter& each : store.parameters()) weights.insert(each.name());
  CHECK(trained() == weights);

  // With no note, as from release 1.0, the usual rules judge it. They take the constant factor for a scale.
  model.clear_metadata_props();
  CHECK(std::ranges::includes(trained(), weights));
  CHECK(trained().size() == weights.size() + 1);
}

TEST_CASE("a long chain is exported") {
  constexpr int length = 20'000;
  const onnx::GraphProto graph = exported([](Recorder& recorder) {
    Var x = recorder.placeholder("x", DType::f32, {});
    for (int i = 0; i < length; ++i) x = square(x);
    recorder.output("y", x);
  });
  CHECK(graph.node_size() == length);
}

}  // namespace
}  // namespace lacuna::test
