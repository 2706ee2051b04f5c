#include "core/src/fail.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "tests/harness/ways.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {

NamedTensors run_compiled(const Computation& computation, const NamedTensors& feeds) {
  std::vector<std::string> names;
  auto compiled = compile([&](const std::vector<Var>& arguments) {
    NamedVars named;
    for (const auto& feed : feeds) named.emplace(feed.first, arguments[named.size()]);
    std::vector<Var> results;
    names.clear();
    for (const auto& [name, result] : computation(named)) {
      names.push_back(name);
      results.push_back(result);
    }
    return results;
  });

  std::vector<Var> arguments;
  for (const auto& feed : feeds) arguments.emplace_back(feed.second);
  NamedTensors results;
  for (const Var& result : compiled(arguments)) results.emplace(names[results.size()], result.value());
  return results;
}

Graph record(const Computation& computation, const NamedTensors& feeds, const FreeAxes& free_axes) {
  return Graph::record([&](Recorder& recorder) {
    NamedVars placeholders;
    for (const auto& [name, feed] : feeds) {
      Dims extents = feed.shape().dims();
      if (free_axes.contains(name)) {
        for (const std::int64_t axis : free_axes.at(name)) extents[axis] = any_size;
      }
      placeholders[name] = recorder.placeholder(name, feed.dtype(), extents);
    }
    for (const auto& [name, result] : computation(placeholders)) recorder.output(name, result);
  });
}

Graph saved_and_loaded(const Graph& graph) {
  const ScratchFolder folder;
  graph.save(folder / "graph.safetensors");
  return Graph::load(folder / "graph.safetensors");
}

NamedTensors run_graph(const Graph& graph, const NamedTensors& feeds) {
  std::vector<std::string> names;
  for (const ValueInfo& output : graph.outputs()) names.push_back(output.name);
  NamedTensors results = graph.run(feeds, names);
  for (const auto& [name, dtype, shape] : graph.outputs()) {
    const Tensor& result = results.at(name);
    if (result.dtype() == dtype && detail::shapes_agree(result.shape(), shape)) continue;
    detail::fail("{} was recorded as {}{}, but is {}", name, dtype, shape, detail::type_text(result));
  }
  return results;
}

}  // namespace lacuna::test
