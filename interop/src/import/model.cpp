#include "interop/src/import/model.hpp"

#include <queue>
#include <unordered_map>

#include <unordered_set>
#include <utility>
#include "interop/src/reading.hpp"
#include "lacuna/core/error.hpp"

namespace lacuna::interop::importing {
namespace {

constexpr int no_node = -1;

// The node that makes each value.
class Makers {
 public:
  explicit Makers(const Model& model) {
    for (const InputRecord& input : model.inputs) add(input.name, no_node);
    for (const ConstantRecord& constant : model.constants) add(constant.name, no_node);
    for (const std::string& name : model.refused_values) add(name, no_node);
    for (int node = 0; node < std::ssize(model.nodes); ++node) {
      for (const std::string& name : model.nodes[node].outputs) {
        if (!name.empty()) add(name, node);
      }
    }
  }

  bool has(std::string_view name) const { return nodes_.contains(name); }
  int of(std::string_view name) const { return name.empty() ? no_node : nodes_.at(name); }

 private:
  void add(std::string_view name, int node) {
    if (name.empty()) fail("an input or a constant has no name");
    if (!nodes_.emplace(name, node).second) fail("two values are named {}", quote(name));
  }

  std::unordered_map<std::string_view, int> nodes_;
};

// A node that is still waiting waits for another, so following them must come back to one that lies on a cycle.
[[noreturn]] void fail_with_cycle(const Model& model, const Makers& makers, const std::vector<int>& waiting) {
  const auto is_stuck = [&](std::string_view name) {
    return makers.of(name) != no_node && waiting[makers.of(name)] > 0;
  };
  auto node = std::ranges::find_if(waiting, [](int count) { return count > 0; }) - waiting.begin();
  for (std::vector<bool> seen(waiting.size()); !seen[node];) {
    seen[node] = true;
    const std::vector<std::string_view> reads = model.nodes[node].reads();
    node = makers.of(*std::ranges::find_if(reads, is_stuck));
  }
  fail("the graph has a cycle: {} depends on itself", quote(model.nodes[node].name()));
}

std::vector<int> order_of(const Model& model) {
  const Makers makers(model);
  for (const std::string& name : model.outputs) {
    if (!makers.has(name)) fail("the output {} is not a value of the graph", quote(name));
  }
  std::vector<int> waiting(model.nodes.size());
  std::vector<std::vector<int>> readers(model.nodes.size());
  // The earliest first, so that a file that is in order stays as it is.
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int node = 0; node < std::ssize(model.nodes); ++node) {
    for (const std::string_view name : model.nodes[node].reads()) {
      if (!name.empty() && !makers.has(name))
        fail("{} reads {}, which is not a value of the graph", quote(model.nodes[node].name()), quote(name));
      if (makers.of(name) == no_node) continue;
      readers[makers.of(name)].push_back(node);
      ++waiting[node];
    }
    if (waiting[node] == 0) ready.push(node);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int reader : readers[order.back()]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  if (order.size() < model.nodes.size()) fail_with_cycle(model, makers, waiting);
  return order;
}

void splice(std::vector<NodeRecord> nodes, Model& model) {
  for (NodeRecord& node : nodes) {
    for (auto& [name, attribute] : node.attributes) {
      for (Subgraph& graph : attribute.graphs) {
        for (const std::string& input : graph.inputs) model.inputs.push_back({input, DType::f32, {}});
        splice(std::move(graph.nodes), model);
        node.inputs.insert(node.inputs.end(), graph.outputs.begin(), graph.outputs.end());
      }
    }
    model.nodes.push_back(std::move(node));
  }
}

}  // namespace

void require_subgraph_depth(int depth) {
  // A loop and its gradients take several of the levels that a Graph has for bodies.
  constexpr int deepest = 8;
  if (depth > deepest) throw UnsupportedError(fmt::format("branches and loops are nested more than {} deep", deepest));
}

void require_call_depth(int depth) {
  constexpr int deepest = 32;
  if (depth > deepest) throw UnsupportedError(fmt::format("functions call each other more than {} deep", deepest));
}

std::vector<std::string_view> NodeRecord::reads() const {
  std::vector<std::string_view> names(inputs.begin(), inputs.end());
  for (const auto& [name, attribute] : attributes) {
    for (const Subgraph& graph : attribute.graphs) {
      std::unordered_set<std::string_view> seen(graph.inputs.begin(), graph.inputs.end());
      const auto note = [&](std::string_view read) {
        if (seen.insert(read).second) names.push_back(read);
      };
      for (const NodeRecord& node : graph.nodes) {
        std::ranges::for_each(node.reads(), note);
        seen.insert(node.outputs.begin(), node.outputs.end());
      }
      std::ranges::for_each(graph.outputs, note);
    }
  }
  return names;
}

Model with_subgraphs_spliced(Model model) {
  splice(std::exchange(model.nodes, {}), model);
  return model;
}

void Refusals::add(const std::string& what, std::string_view where) {
  Uses& uses = uses_[what];
  if (uses.count++ == 0) uses.first = where;
}

void Refusals::throw_if_any() const {
  if (uses_.empty()) return;
  std::string message = "the model needs what is unsupported:";
  for (const auto& [what, uses] : uses_) {
    message += "\n  " + what;
    if (uses.first.empty()) continue;
    message += ", at " + quote(uses.first);
    if (uses.count > 1) message += fmt::format(" and {} more", uses.count - 1);
  }
  throw UnsupportedError(message);
}

void sort_nodes(Model& model) {
  std::vector<NodeRecord> sorted;
  sorted.reserve(model.nodes.size());
  for (const int node : order_of(model)) sorted.push_back(std::move(model.nodes[node]));
  model.nodes = std::move(sorted);
}

}  // namespace lacuna::interop::importing
