// From While, If and calls to ONNX's Loop and If, and so to one importer of loops, with one limit on their steps.
#include <unordered_map>
#include <unordered_set>

#include "interop/src/tensorflow/control.hpp"

namespace lacuna::interop::importing {
namespace {

using NameList = std::vector<std::string>;
using NodeList = std::vector<NodeRecord>;

NodeRecord alias(const std::string& from, const std::string& to) { return {"Identity", {from}, {to}}; }

// Gives what is read by the outputs, and by the nodes that are left.
std::unordered_set<std::string> drop_unused(Subgraph& graph) {
  std::unordered_set<std::string> used(graph.outputs.begin(), graph.outputs.end());
  NodeList kept;
  std::ranges::reverse(graph.nodes);
  for (auto& node : graph.nodes) {
    if (std::ranges::none_of(node.outputs,
                             [&](const std::string& name) { return !name.empty() && used.contains(name); }))
      continue;
    for (const std::string_view name : node.reads()) used.emplace(name);
    kept.push_back(std::move(node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  return used;
}

// The makers of a graph's values, seen through Identity.
class Sources {
 public:
  void note(const NodeRecord& node) {
    if (node.op == "Identity" && node.inputs.size() == 1 && node.outputs.size() == 1) {
      std::string original = of(node.inputs[0]);
      originals_[node.outputs[0]] = std::move(original);
    } else if (node.op.starts_with("TensorList")) {
      lists_[std::string(node.name())] = node;
    }
  }

  std::string of(const std::string& value) const {
    const auto found = originals_.find(value);
    return found != originals_.end() ? found->second : value;
  }

  /// Null unless the value is a list that `op` made from that many inputs.
  const NodeRecord* list_from(std::string_view op, std::size_t inputs, const std::string& value) const {
    const auto found = lists_.find(of(value));
    return found != lists_.end() && found->second.op == op && found->second.inputs.size() == inputs ? &found->second
                                                                                                    : nullptr;
  }

  /// Null unless the node writes to a list that is still empty.
  const NodeRecord* reserved_for(const NodeRecord& node) const {
    const bool writes = (node.op == "TensorListSetItem" || node.op == set_items_op) && node.inputs.size() == 3;
    return writes ? list_from("TensorListReserve", 2, node.inputs[0]) : nullptr;
  }

 private:
  std::unordered_map<std::string, std::string> originals_;
  std::unordered_map<std::string, NodeRecord> lists_;
};

class Lowering {
 public:
  explicit Lowering(Budget& budget) : budget_(budget) {}

  void lower(Subgraph& graph, int depth) {
    require_subgraph_depth(depth);
    NodeList nodes;
    Sources sources;
    for (NodeRecord& node : graph.nodes) {
      const std::size_t first = nodes.size();
      const std::string name(node.name());
      detail::with_context([&] { return "the node " + quote(name); }, [&] { lower_node(node, depth, nodes); });
      for (std::size_t i = first; i < nodes.size(); ++i) {
        if (const NodeRecord* reserved = sources.reserved_for(nodes[i])) nodes[i] = first_write(nodes[i], *reserved);
        sources.note(nodes[i]);
      }
    }
    graph.nodes = std::move(nodes);
    drop_unused(graph);
  }

 private:
  using Renaming = std::unordered_map<std::string, std::string>;

  void lower_node(NodeRecord& node, int depth, NodeList& nodes) {
    const auto take = [&](std::string_view name, int deeper) {
      const auto found = node.attributes.find(name);
      if (found == node.attributes.end() || found->second.graphs.size() != 1) fail("it needs the function {}", name);
      lower(found->second.graphs[0], depth + deeper);
      return std::move(found->second.graphs[0]);
    };
    node = with_lists_for_arrays(std::move(node));
    if (node.op == "While" || node.op == "StatelessWhile") {
      const Subgraph condition = take("cond", 1);
      lower_loop(node, condition, take("body", 1), nodes);
    } else if (node.op == "If" || node.op == "StatelessIf") {
      if (node.inputs.empty()) fail("it needs a condition");
      NodeRecord branch{"If", {node.inputs[0]}, node.outputs};
      for (const std::string name : {"else_branch", "then_branch"}) {
        Subgraph& side = branch.attributes[name].graphs.emplace_back();
        side.outputs = call(take(name, 1), {node.inputs.begin() + 1, node.inputs.end()}, side.nodes);
      }
      nodes.push_back(std::move(branch));
    } else if (node.op == "PartitionedCall" || node.op == "StatefulPartitionedCall") {
      const NameList results = call(take("f", 0), node.inputs, nodes);
      for (std::size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i)
        nodes.push_back(alias(results[i], node.outputs[i]));
    } else {
      nodes.push_back(std::move(node));
    }
  }

  std::string fresh(const std::string& stem) {
    budget_.charge_implied({stem.size()}, DType::u8);
    return fmt::format("{}|{}", stem, ++count_);
  }

  void rename(Subgraph& graph, Renaming& names) {
    const auto define = [&](std::string& name) {
      if (!name.empty()) name = names[name] = fresh(name);
    };
    const auto read = [&](std::string& name) {
      if (const auto found = names.find(name); found != names.end()) name = found->second;
    };
    budget_.charge_items(std::ssize(graph.nodes), "nodes and parts of nodes");
    std::ranges::for_each(graph.inputs, define);
    for (NodeRecord& node : graph.nodes) {
      std::ranges::for_each(node.inputs, read);
      for (auto& [name, attribute] : node.attributes) {
        for (Subgraph& inner : attribute.graphs) rename(inner, names);
      }
      std::ranges::for_each(node.outputs, define);
    }
    std::ranges::for_each(graph.outputs, read);
  }

  // Adds the function's nodes under new names, and gives its outputs.
  NameList call(Subgraph function, const NameList& arguments, NodeList& nodes) {
    if (arguments.size() != function.inputs.size())
      fail("its function takes {} inputs, and is given {}", function.inputs.size(), arguments.size());
    Renaming names;
    for (std::size_t i = 0; i < arguments.size(); ++i) names[function.inputs[i]] = arguments[i];
    function.inputs.clear();
    rename(function, names);
    std::ranges::move(function.nodes, std::back_inserter(nodes));
    return function.outputs;
  }

  // A Loop tests its condition at the end of a step. It carries less than a While: what never changes is read from
  // outside, where a weight can be told for one, and a list that is only written is stacked.
  void lower_loop(const NodeRecord& node, const Subgraph& condition, Subgraph body, NodeList& nodes) {
    const std::size_t count = node.inputs.size();
    if (count == 0 || body.inputs.size() != count || body.outputs.size() != count || node.outputs.size() != count ||
        condition.outputs.size() != 1) {
      fail("its body must take and give each of its {} inputs, and its condition give one value", count);
    }
    Sources inside;
    for (const NodeRecord& each : body.nodes) inside.note(each);
    const NameList next = std::exchange(body.outputs, {});
    const NameList current = std::exchange(body.inputs, {fresh("step"), fresh("condition")});
    NodeRecord loop{"Loop", {"", call(condition, node.inputs, nodes)[0]}, {}};
    body.outputs = call(condition, next, body.nodes);

    NodeList before;
    NodeList after;
    NameList stacked;
    NameList stacks;
    for (std::size_t i = 0; i < count; ++i) {
      const std::string last = node.outputs[i].empty() ? fresh("unused") : node.outputs[i];
      const NodeRecord* written = inside.list_from("TensorListSetItem", 3, next[i]);
      if (inside.of(next[i]) == current[i]) {
        before.push_back(alias(node.inputs[i], current[i]));
        after.push_back(alias(node.inputs[i], last));
      } else if (written != nullptr && inside.of(written->inputs[0]) == current[i] &&
                 is_only_written(body, next, i, *written, current[i])) {
        stacked.insert(stacked.end(), {written->inputs[1], written->inputs[2]});
        after.push_back(
            {std::string(set_items_op), {node.inputs[i], fresh(last), fresh(last)}, {last}, written->attributes});
        stacks.insert(stacks.end(), after.back().inputs.begin() + 1, after.back().inputs.end());
      } else {
        loop.inputs.push_back(node.inputs[i]);
        body.inputs.push_back(current[i]);
        body.outputs.push_back(next[i]);
        loop.outputs.push_back(last);
      }
    }
    body.outputs.insert(body.outputs.end(), stacked.begin(), stacked.end());
    loop.outputs.insert(loop.outputs.end(), stacks.begin(), stacks.end());
    body.nodes.insert(body.nodes.begin(), before.begin(), before.end());
    drop_unused(body);
    loop.attributes["body"].graphs.push_back(std::move(body));
    nodes.push_back(std::move(loop));
    std::ranges::move(after, std::back_inserter(nodes));
  }

  // Whether nothing but its own next value needs `list`, which is carried at `position`.
  bool is_only_written(Subgraph body, NameList next, std::size_t position, const NodeRecord& written,
                       const std::string& list) {
    budget_.charge_items(std::ssize(body.nodes), "nodes and parts of nodes");
    next[position] = written.inputs[1];
    next.push_back(written.inputs[2]);
    body.outputs.insert(body.outputs.end(), next.begin(), next.end());
    return !drop_unused(body).contains(list);
  }

  Budget& budget_;
  std::int64_t count_ = 0;
};

}  // namespace

void lower_control_flow(Subgraph& graph, Budget& budget) { Lowering(budget).lower(graph, 0); }

}  // namespace lacuna::interop::importing
