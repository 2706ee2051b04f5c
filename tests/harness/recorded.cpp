#include "core/src/fail.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "tests/harness/ways.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

/// The values of a map, whose names go to `names`.
template <class Map> std::vector<Var> values_of(const Map& map, std::vector<std::string>& names) {
  std::vector<Var> values;
  names.clear();
  for (const auto& [name, value] : map) {
    names.push_back(name);
    values.emplace_back(value);
  }
  return values;
}

template <class Map, class T> Map named(const std::vector<std::string>& names, const std::vector<T>& values) {
  Map map;
  for (std::size_t i = 0; i < values.size(); ++i) map.emplace(names[i], values[i]);
  return map;
}

}  // namespace

Runner compiled(const Computation& computation) {
  // `compile` knows values by position, so their names go around it.
  struct Names {
    std::vector<std::string> feeds;
    std::vector<std::string> results;
  };
  const auto names = std::make_shared<Names>();
  using Function = Compiled<std::vector<Var>(const std::vector<Var>&)>;
  const auto function = std::make_shared<Function>([=](const std::vector<Var>& arguments) {
    return values_of(computation(named<NamedVars>(names->feeds, arguments)), names->results);
  });
  return [=](const NamedTensors& feeds) {
    std::vector<Tensor> results;
    for (const Var& result : (*function)(values_of(feeds, names->feeds))) results.push_back(result.value());
    return named<NamedTensors>(names->results, results);
  };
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

Runner saved(const Graph& graph) {
  const auto folder = std::make_shared<ScratchFolder>();
  graph.save(*folder / "graph");
  return [=](const NamedTensors& feeds) { return run_graph(Graph::load(*folder / "graph"), feeds); };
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
