// Records a model whose batch size is open, saves it, loads it, and trains the loaded copy on data with gaps.
#include <CLI/CLI.hpp>
#include <fstream>
#include <lacuna/lacuna.hpp>

using namespace lacuna;

int main(int argc, char** argv) try {
  std::string path = "line.lacuna";
  std::string drawing;
  std::uint64_t seed = 0;
  CLI::App app("Records, saves, loads and trains a Graph.");
  app.add_option("--output", path, "The file to save the graph in")->capture_default_str();
  app.add_option("--dot", drawing, "A file for a Graphviz drawing of it");
  app.add_option("--seed", seed, "The seed of the data")->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  const Parameter weight("weight", Tensor::zeros({2}));
  const Parameter bias("bias", Tensor::zeros({}));
  Graph::record([&](Recorder& r) {
    const Var x = r.placeholder("x", DType::f32, {any_size, 2});
    const Var target = r.placeholder("target", DType::f32, {any_size});
    const Var y = r.name("y", matmul(x, weight) + bias);
    r.output("loss", mean(square(y - mask_nan(target))).fill(0));
  }).save(path);

  const Graph graph = Graph::load(path);
  fmt::print("{}\n", graph.summary());
  if (!drawing.empty() && !(std::ofstream(drawing) << graph.to_dot() << std::flush))
    throw Error("cannot write " + drawing);

  // y = 2 a - 3 b + 1, with a third of the targets lost.
  Rng rng(seed);
  const Var x = normal(rng, {200, 2});
  const Var target = where(bernoulli(rng, {200}, 1.0 / 3), NAN, matmul(x, Tensor::from<float>({2, -3}, {2})) + 1);

  auto step = compile([&](const Var& inputs, const Var& targets) {
    const Gradients gradients = backward(graph(inputs, targets));
    for (Parameter parameter : graph.parameters()) parameter.assign(parameter - 0.1 * gradients[parameter]);
  });
  for (int i = 0; i < 100; ++i) step(x, target);
  fmt::print("{}\n", step.profile(x, target));

  graph.save(path);
  const Tensor one_point = Tensor::from<float>({1, 1}, {1, 2});
  fmt::print("y(1, 1) from the saved graph: {:.4f} (true: 0)\n",
             Graph::load(path).run({{"x", one_point}}, {"y"}).at("y").item());
} catch (const Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
