#include "interop/src/tensorflow/functions.hpp"

#include <algorithm>
#include <map>

#include "interop/src/reading.hpp"

namespace lacuna::interop::importing {
namespace {

// A function reads "node:result:entry". An op that is imported has one result, which may be a list, or some of these.
constexpr std::pair<std::string_view, int> later_results[] = {
    {"backprop", 1},        {"batch_mean", 1},          {"batch_variance", 2},
    {"indices", 1},         {"log_abs_determinant", 1}, {"reserve_space_1", 3},
    {"reserve_space_2", 4}, {"reserve_space_3", 5},     {"output_true", 1},
    {"value_index", 1}};

std::string as_graph_input(std::string_view input, const std::string& prefix) {
  if (input.starts_with('^')) return fmt::format("^{}{}", prefix, input.substr(1));
  const std::size_t first = input.find(':');
  if (first == input.npos) return prefix + std::string(input);
  const std::size_t last = input.rfind(':');
  if (last == first) fail("the input {} does not name a result and its entry", quote(input));
  const std::string_view result = input.substr(first + 1, last - first - 1);
  const auto* later = std::ranges::find(later_results, result, [](const auto& entry) { return entry.first; });
  const std::string node = prefix + std::string(input.substr(0, first));
  if (later != std::end(later_results)) return fmt::format("{}:{}", node, later->second);
  return input.substr(last) == ":0" ? node : node + std::string(input.substr(last));
}

}  // namespace

FunctionGraph graph_of(const graph_def::Function& function, const std::string& prefix) {
  FunctionGraph made;
  for (const auto& input : function.signature().inputs()) {
    graph_def::Node& node = *made.graph.add_nodes();
    node.set_name(made.inputs.emplace_back(prefix + input.name()));
    node.set_op(std::string(argument_op));
  }
  for (const graph_def::Node& given : function.nodes()) {
    graph_def::Node& node = *made.graph.add_nodes() = given;
    node.set_name(prefix + given.name());
    for (std::string& input : *node.mutable_inputs()) input = as_graph_input(input, prefix);
  }
  std::map<std::string_view, std::string_view> sources;
  for (const auto& result : function.results()) sources[result.output()] = result.source();
  for (const auto& output : function.signature().outputs()) {
    if (!sources.contains(output.name())) fail("nothing gives its output {}", quote(output.name()));
    graph_def::Node& node = *made.graph.add_nodes();
    node.set_name(made.outputs.emplace_back(fmt::format("{}|{}", prefix, made.outputs.size())));
    node.set_op("Identity");
    node.add_inputs(as_graph_input(sources[output.name()], prefix));
  }
  return made;
}

}  // namespace lacuna::interop::importing
