#include <charconv>
#include <unordered_map>
#include <utility>

#include "autodiff/src/engine/context.hpp"
#include "graph_def.pb.h"
#include "interop/src/import/build.hpp"
#include "interop/src/import/message.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "interop/src/tensorflow/control.hpp"
#include "interop/src/tensorflow/families.hpp"
#include "interop/src/tensorflow/functions.hpp"
#include "interop/src/tensorflow/tensors.hpp"
#include "lacuna/interop/tensorflow.hpp"

namespace lacuna::interop {
namespace importing {
namespace {

// An entry of a node's inputs: "name", "name:2", or "^name" for a node that only has to run first.
struct Reference {
  explicit Reference(std::string_view text) : node(text), is_control(text.starts_with('^')) {
    if (is_control) node.remove_prefix(1);
    const std::size_t colon = node.rfind(':');
    if (colon == std::string_view::npos) return;
    const auto [end, error] = std::from_chars(node.data() + colon + 1, node.data() + node.size(), output);
    if (error != std::errc() || end != node.data() + node.size() || output < 0)
      fail("the input {} does not end in the number of an output", quote(text));
    node = node.substr(0, colon);
  }

  std::string_view node;
  bool is_control;
  int output = 0;
};

std::string value_name(std::string_view node, std::int64_t output) {
  return output == 0 ? std::string(node) : fmt::format("{}:{}", node, output);
}

// Freezing turns a variable into a Const, and leaves the node that read it as an Identity with its old name.
bool reads_variable(const graph_def::Node& node) {
  const std::string_view last = std::string_view(node.name()).substr(node.name().rfind('/') + 1);
  return node.op() == "Identity" && (last == "read" || last.starts_with("ReadVariableOp"));
}

bool only_describes_inputs(std::string_view op, std::string_view name, const graph_def::Attribute& value) {
  if (!value.has_type() && value.list().types().empty()) return name == "N";
  return (name.starts_with('T') && name != "Tout") || name == "SrcT" || name == "U" || name == "Index" ||
         (name == "index_type" && op == "Fill");
}

const graph_def::Attribute& attribute_of(const graph_def::Node& node, std::string_view name) {
  for (const graph_def::NamedAttribute& attribute : node.attributes()) {
    if (attribute.name() == name) return attribute.value();
  }
  return graph_def::Attribute::default_instance();
}

// What the readers of a graph and of its functions share.
struct Reading {
  Budget& budget;
  Model model = {};
  std::unordered_map<std::string_view, const graph_def::Function*> functions = {};
  int call_depth = 0;
  bool marks_variables = false;
};

// These pass on a value of any type, a list included.
bool only_passes_on(std::string_view op) {
  return op == "Identity" || op == "Enter" || op == "Exit" || op == "Merge" || op == "NextIteration" || op == "Switch";
}

bool needs_lowering(const FlowNode& node) {
  const std::string& op = node.record.op;
  const auto has_graph = [](const auto& entry) { return !entry.second.graphs.empty(); };
  return (only_passes_on(op) && op != "Identity") || op == "LoopCond" || op.starts_with("TensorArray") ||
         op == "TensorListSetItem" || std::ranges::any_of(node.record.attributes, has_graph);
}

// Freezing leaves such an input for each value of a loop, and an Assert such a constant for each part of its message.
bool is_leftover(const graph_def::Node& unread) {
  constexpr int string_type = 7;
  if (unread.op() == "Const") return attribute_of(unread, "value").tensor().type() == string_type;
  return unread.op() == "Placeholder" && unread.name().starts_with("unused_control_flow_input");
}

// A node does not list its outputs. An op that makes any number has an attribute for it, or they show by their use.
std::int64_t declared_outputs(const graph_def::Node& node) {
  const bool gives_inputs = node.op() == "IdentityN" || node.op().ends_with("While");
  return std::max({attribute_of(node, "num").integer(), attribute_of(node, "num_split").integer(),
                   std::int64_t{attribute_of(node, gives_inputs ? "T" : "Tout").list().types_size()}});
}

class GraphDefReader {
 public:
  GraphDefReader(const graph_def::Graph& graph, Reading& reading)
      : reading_(reading), budget_(reading.budget), model_(reading.model) {
    for (const graph_def::Node& node : graph.nodes()) {
      if (node.name().empty()) fail("a node has no name");
      if (!readers_.emplace(node.name(), Readers{&node}).second) fail("two nodes are named {}", quote(node.name()));
    }
    for (const graph_def::Node& node : graph.nodes()) about(node, [&] { note_inputs(node); });
    for (const graph_def::Node& node : graph.nodes()) about(node, [&] { read_node(node); });
  }

  /// For the model's own graph.
  void finish_model() && {
    try {
      if (std::ranges::any_of(nodes_, needs_lowering)) return finish_lowered();
    } catch (const UnsupportedError& error) {
      // The other nodes are still judged, so that the list of refusals is whole.
      model_.refusals.add(error.what());
      std::erase_if(nodes_, needs_lowering);
    }
    for (FlowNode& node : nodes_) {
      if (node.is_computed) model_.nodes.push_back(std::move(node.record));
    }
    model_.outputs = std::move(unread_);
    // A graph of constants alone has those for its outputs.
    for (std::size_t i = 0; model_.nodes.empty() && i < model_.constants.size(); ++i)
      model_.outputs.push_back(model_.constants[i].name);
  }

 private:
  // What the rest of the graph does with a node.
  struct Readers {
    const graph_def::Node* node;
    bool exist = false;
    bool read_variable = false;
    bool need_value = false;  // An Assert does not, since it is not checked.
    std::int64_t outputs = 1;
  };

  template <class Body> static void about(const graph_def::Node& node, const Body& body) {
    detail::with_context([&] { return "the node " + quote(node.name()); }, body);
  }

  void finish_lowered() {
    Subgraph graph = nested_graph(nodes_, unread_, true, budget_);
    lower_control_flow(graph, budget_);
    model_.nodes = std::move(graph.nodes);
    model_.outputs = std::move(graph.outputs);
  }

  void note_inputs(const graph_def::Node& node) {
    for (const std::string& input : node.inputs()) {
      const Reference reference(input);
      const auto found = readers_.find(reference.node);
      if (found == readers_.end()) fail("it reads {}, which is not a value of the graph", quote(input));
      Readers& readers = found->second;
      readers.exist = true;
      readers.need_value = readers.need_value || node.op() != "Assert";
      readers.outputs = std::max<std::int64_t>(readers.outputs, reference.output + 1LL);
    }
    if (reads_variable(node)) mark_variable_behind(node);
  }

  // Each function that a variable was passed through has left an Identity too.
  void mark_variable_behind(const graph_def::Node& reader) {
    for (const graph_def::Node* node = &reader; node->op() == "Identity" && !node->inputs().empty();) {
      const auto source = readers_.find(Reference(node->inputs(0)).node);
      if (source == readers_.end() || std::exchange(source->second.read_variable, true)) return;
      node = source->second.node;
      reading_.marks_variables = reading_.marks_variables || node->op() == "Const";
    }
  }

  std::optional<DType> dtype_for(int number, const std::string& where) {
    const std::optional<DType> dtype = dtype_of_type(number);
    if (!dtype) model_.refusals.add(describe_type(number), where);
    return dtype;
  }

  void read_constant(const graph_def::Node& node) {
    const graph_def::Attribute& value = attribute_of(node, "value");
    if (!value.has_tensor()) fail("a Const needs a value");
    const std::optional<DType> dtype = dtype_for(value.tensor().type(), node.name());
    if (!dtype) return model_.refused_values.push_back(node.name());
    // One that only a loop or a branch reads is known by its name.
    const bool is_variable = readers_.at(node.name()).read_variable || node.name().ends_with("/resource");
    const Origin unmarked = reading_.marks_variables ? Origin::literal : Origin::stored;
    model_.constants.push_back(
        {node.name(), read_tensor(value.tensor(), *dtype, budget_), is_variable ? Origin::variable : unmarked});
  }

  void read_placeholder(const graph_def::Node& node) {
    const graph_def::Attribute& shape = attribute_of(node, "shape");
    const bool has_rank = shape.has_shape() && !shape.shape().unknown_rank();
    if (!has_rank) model_.refusals.add("an input of unknown rank", node.name());
    const std::optional<DType> dtype = dtype_for(attribute_of(node, "dtype").type(), node.name());
    if (!dtype || !has_rank) return model_.refused_values.push_back(node.name());
    Dims extents = extents_of(shape.shape());
    std::ranges::replace(extents, -1, any_size);
    model_.inputs.push_back({node.name(), *dtype, extents});
  }

  Subgraph read_function(const std::string& name, const std::string& prefix) {
    const auto found = reading_.functions.find(name);
    if (found == reading_.functions.end()) fail("the graph's library has no function {}", quote(name));
    const detail::Override deeper(reading_.call_depth, reading_.call_depth + 1);
    require_call_depth(reading_.call_depth);
    // Each use copies the function, with the prefix on each name.
    const std::size_t bytes = found->second->ByteSizeLong();
    budget_.charge({bytes}, DType::u8);
    std::size_t names = found->second->signature().inputs_size() + 2 * found->second->signature().outputs_size();
    for (const graph_def::Node& node : found->second->nodes()) names += 1 + node.inputs_size();
    budget_.charge_implied({names, prefix.size()}, DType::u8);

    FunctionGraph function = graph_of(*found->second, prefix);
    Subgraph graph =
        nested_graph(GraphDefReader(function.graph, reading_).nodes_, std::move(function.outputs), false, budget_);
    graph.inputs = std::move(function.inputs);
    return graph;
  }

  Attribute read_attribute(const graph_def::NamedAttribute& named, NodeRecord& node) {
    const graph_def::Attribute& proto = named.value();
    const graph_def::List& list = proto.list();
    Attribute attribute{.integers = {list.integers().begin(), list.integers().end()},
                        .reals = {list.reals().begin(), list.reals().end()},
                        .texts = {list.texts().begin(), list.texts().end()}};
    if (proto.has_integer()) attribute.integers.push_back(proto.integer());
    if (proto.has_flag()) attribute.integers.push_back(proto.flag() ? 1 : 0);
    if (proto.has_real()) attribute.reals.push_back(proto.real());
    if (proto.has_text()) attribute.texts.push_back(proto.text());
    if (proto.has_function())
      attribute.graphs.push_back(
          read_function(proto.function().name(), fmt::format("{}|{}|", node.name(), named.name())));
    if (only_passes_on(node.op)) return attribute;
    if (proto.has_type()) attribute.dtype = dtype_for(proto.type(), node.outputs[0]);
    if (proto.has_type() && !attribute.dtype) node.is_usable = false;
    return attribute;
  }

  void read_node(const graph_def::Node& proto) {
    const Readers& readers = readers_.at(proto.name());
    if (!readers.exist && is_leftover(proto)) return;
    const std::int64_t count = std::max(readers.outputs, declared_outputs(proto));
    budget_.charge_items(count, "values");
    // Each further output's name repeats the node's.
    budget_.charge_implied({count - 1, proto.name().size()}, DType::u8);

    const std::string& op = proto.op();
    const bool is_given = op == "Const" || op == "Placeholder" || (op == argument_op && reading_.call_depth > 0);
    FlowNode flow{{.op = op, .inputs = {}, .outputs = {}}, {}, !is_given && op != "NoOp" && op != "Assert"};
    NodeRecord& node = flow.record;
    for (const std::string& input : proto.inputs()) {
      const Reference reference(input);
      (reference.is_control ? flow.after : node.inputs).push_back(value_name(reference.node, reference.output));
    }
    for (std::int64_t output = 0; output < count; ++output) node.outputs.push_back(value_name(proto.name(), output));
    if (op == "Const" && (readers.need_value || !readers.exist)) read_constant(proto);
    if (op == "Placeholder") read_placeholder(proto);
    if (flow.is_computed) read_attributes(proto, node);
    if (flow.is_computed && !readers.exist) unread_.insert(unread_.end(), node.outputs.begin(), node.outputs.end());
    nodes_.push_back(std::move(flow));
  }

  void read_attributes(const graph_def::Node& proto, NodeRecord& node) {
    for (const graph_def::NamedAttribute& named : proto.attributes()) {
      // An underscore marks a note for TensorFlow's own scheduler.
      if (named.name().starts_with('_')) continue;
      Attribute attribute = read_attribute(named, node);
      if (!only_describes_inputs(node.op, named.name(), named.value()))
        node.attributes[named.name()] = std::move(attribute);
    }
  }

  Reading& reading_;
  Budget& budget_;
  Model& model_;
  std::unordered_map<std::string_view, Readers> readers_;
  std::vector<FlowNode> nodes_;
  std::vector<std::string> unread_;
};

Model read_graph_def(const std::filesystem::path& path, const Limits& limits, Budget& budget) {
  google::protobuf::Arena arena;
  auto& graph = *google::protobuf::Arena::CreateMessage<graph_def::Graph>(&arena);
  read_message(path, limits, "a TensorFlow GraphDef", graph);
  budget.require_items(graph.nodes_size(), "nodes");
  if (graph.nodes().empty()) fail("it has no nodes, so it is not a GraphDef; a SavedModel must be frozen first");
  Reading reading{budget};
  for (const graph_def::Function& function : graph.library().functions())
    reading.functions[function.signature().name()] = &function;
  GraphDefReader(graph, reading).finish_model();
  return std::move(reading.model);
}

}  // namespace
}  // namespace importing

Graph load_tensorflow(const std::filesystem::path& path, const Limits& limits) {
  using namespace importing;
  return with_path("loading", path, [&] {
    Budget budget(limits);
    // Of two converters for one op, the first counts.
    return build_graph(
        read_graph_def(path, limits, budget),
        {tensorflow_arithmetic(), tensorflow_indexing(), tensorflow_lists(), tensorflow_matrices(), tensorflow_neural(),
         tensorflow_segments(), tensorflow_shapes(), tensorflow_spatial(), common_converters(), onnx_control()},
        limits, budget);
  });
}

}  // namespace lacuna::interop
