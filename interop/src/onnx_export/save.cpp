// From a graph of ONNX nodes to a file.
#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include <limits>
#include <unordered_set>

#include "autodiff/src/engine/transaction.hpp"
#include "autodiff/src/graph/access.hpp"
#include "autodiff/src/graph/naming.hpp"
#include "core/src/files.hpp"
#include "interop/src/onnx_export/lower.hpp"
#include "interop/src/onnx_export/node.hpp"
#include "interop/src/onnx_export/state.hpp"
#include "interop/src/onnx_notes.hpp"
#include "interop/src/onnx_types.hpp"
#include "interop/src/reading.hpp"
#include "lacuna/interop/onnx.hpp"

namespace lacuna::interop {
namespace onnx_export {

std::int64_t type_code(DType dtype) { return onnx_type_of(dtype).code; }

namespace {

using detail::GraphData;
using detail::no_value;
using detail::Source;
using detail::ValueId;

// The oldest in which a scatter can take extremes, and the version of the file that came with it.
constexpr int opset = 18;
constexpr int ir_version = 8;

void set_attribute(onnx::AttributeProto& proto, const NodeAttribute& attribute) {
  proto.set_name(attribute.name);
  if (const auto* number = std::get_if<std::int64_t>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(*number);
  } else if (const auto* numbers = std::get_if<Dims>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::INTS);
    proto.mutable_ints()->Add(numbers->begin(), numbers->end());
  } else {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(std::get<std::string>(attribute.value));
  }
}

void set_tensor(onnx::TensorProto& proto, const std::string& name, const Tensor& tensor) {
  const Tensor packed = tensor.contiguous();
  proto.set_name(name);
  proto.set_data_type(static_cast<int>(type_code(tensor.dtype())));
  proto.mutable_dims()->Add(tensor.shape().dims().begin(), tensor.shape().dims().end());
  proto.set_raw_data(packed.view().bytes(), packed.size() * size_of(packed.dtype()));
}

void set_value_info(onnx::ValueInfoProto& proto, const std::string& name, const Spec& spec) {
  proto.set_name(name);
  onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(type_code(spec.dtype)));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (int axis = 0; axis < spec.shape.rank(); ++axis) {
    // Each free extent gets a name of its own, since a runtime takes those that share one to be equal.
    const std::int64_t extent = spec.shape.dims()[axis];
    extent == any_size ? shape.add_dim()->set_dim_param(fmt::format("{}_{}", name, axis))
                       : shape.add_dim()->set_dim_value(extent);
  }
}

// One entry along each axis on which a view repeats it.
Tensor without_repeats(const Tensor& tensor) {
  std::vector<Index> index;
  for (const std::int64_t stride : tensor.strides()) index.emplace_back(stride == 0 ? Slice{0, 1} : Slice{});
  return tensor.slice(index);
}

// Names that no value of the original graph has.
class NewNames {
 public:
  explicit NewNames(const GraphData& original) : original_(original) {}

  std::string next() {
    std::string name;
    do {
      name = fmt::format("_{}", ++count_);
    } while (original_.by_name.contains(name));
    return name;
  }

 private:
  const GraphData& original_;
  std::int64_t count_ = 0;
};

// Writes the nodes of a model's graph, or of a subgraph.
class NodeWriter {
 public:
  /// `names` are those of the values before they were lowered, and may be empty. A value takes the first that it had,
  /// and a placeholder or a cell comes before all that is computed from it.
  NodeWriter(const Lowered& lowered, std::vector<ValueId> roots, const std::vector<std::string>& names,
             NewNames& new_names, onnx::GraphProto& proto)
      : lowered_(lowered), new_names_(new_names), proto_(proto), names_(lowered.graph.values.size()) {
    for (ValueId& root : roots) root = lowered.stand_ins[root];
    uses_ = lowered.graph.count_uses(roots);
    for (ValueId value = 0; value < std::ssize(names); ++value) {
      const ValueId stand_in = lowered.stand_ins[value];
      if (stand_in != no_value && names_[stand_in].empty()) names_[stand_in] = names[value];
    }
    for (std::string& name : names_) {
      if (name.empty()) name = new_names.next();
    }
  }

  // These two take a value of the graph before it was lowered.
  bool needs(ValueId value) const {
    return lowered_.stand_ins[value] != no_value && uses_[lowered_.stand_ins[value]] > 0;
  }
  const std::string& name_of(ValueId value) const { return names_[lowered_.stand_ins[value]]; }

  /// The floats that are computed from `parameters` and constants alone, with those, a line for each.
  std::string list_weights(const std::vector<ValueId>& parameters, const std::vector<ValueId>& inputs) const {
    enum Kind : std::uint8_t { constant, weight, varying };
    const GraphData& graph = lowered_.graph;
    std::vector<Kind> kinds(graph.values.size());
    for (const ValueId value : parameters) kinds[lowered_.stand_ins[value]] = weight;
    for (const ValueId value : inputs) kinds[lowered_.stand_ins[value]] = varying;
    std::string lines;
    for (ValueId value = 0; value < std::ssize(kinds); ++value) {
      graph.for_each_dependency(value, [&](ValueId source) { kinds[value] = std::max(kinds[value], kinds[source]); });
      if (kinds[value] == weight && !is_floating(graph.values[value].spec.dtype)) kinds[value] = constant;
      if (kinds[value] == weight && uses_[value] > 0) lines += as_one_line(names_[value]) + "\n";
    }
    return lines;
  }

  void write_nodes() {
    const GraphData& graph = lowered_.graph;
    for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
      const detail::ValueRecord& record = graph.values[value];
      if (uses_[value] == 0) continue;
      if (record.source == Source::constant) write_constant(names_[value], graph.constants[record.index]);
      if (record.source == Source::result && graph.instructions[record.index].first_result == value) {
        write_node(graph.instructions[record.index]);
      }
    }
  }

  void write_output(const std::string& name, ValueId value, const Spec& spec) {
    if (name_of(value) != name) add_node("Identity", {name_of(value)}, name);
    set_value_info(*proto_.add_output(), name, spec);
  }

  void add_constant(const std::string& name, const Tensor& tensor) {
    onnx::AttributeProto& value = *add_node("Constant", {}, name).add_attribute();
    value.set_name("value");
    value.set_type(onnx::AttributeProto::TENSOR);
    set_tensor(*value.mutable_t(), name, tensor);
  }

 private:
  void write_constant(const std::string& name, const Tensor& tensor) {
    const Tensor distinct = without_repeats(tensor);
    if (distinct.size() == tensor.size()) return add_constant(name, tensor);
    const std::vector<std::string> inputs{new_names_.next(), new_names_.next()};
    add_constant(inputs[0], distinct);
    add_constant(inputs[1], detail::to_var(tensor.shape()).value());
    add_node("Expand", inputs, name);
  }

  void write_node(const detail::Instruction& instruction) {
    const Node& node = *node_of(*instruction.op, instruction.attributes);
    std::vector<std::string> inputs;
    const ValueId* input = instruction.inputs.begin();
    for (const bool is_given : node.given) inputs.push_back(is_given ? names_[*input++] : "");
    onnx::NodeProto& proto = add_node(node.type, inputs, names_[instruction.first_result]);
    for (int i = 1; i < instruction.result_count; ++i) proto.add_output(names_[instruction.first_result + i]);
    if (!node.note.empty()) proto.set_doc_string(std::string(node.note));
    for (const NodeAttribute& attribute : node.attributes) set_attribute(*proto.add_attribute(), attribute);
    for (const Subgraph& subgraph : node.subgraphs) {
      onnx::AttributeProto& attribute = *proto.add_attribute();
      attribute.set_name(subgraph.name);
      attribute.set_type(onnx::AttributeProto::GRAPH);
      write_subgraph(subgraph, input, *attribute.mutable_g());
      input += std::ssize(subgraph.body.placeholders) - subgraph.parameters;
    }
  }

  // A subgraph reads what it captures by its name outside.
  void write_subgraph(const Subgraph& subgraph, const ValueId* captures, onnx::GraphProto& proto) {
    const GraphData& body = subgraph.body;
    proto.set_name(new_names_.next());
    std::vector<std::string> names(body.values.size());
    for (int i = 0; i < std::ssize(body.placeholders); ++i) {
      const ValueId value = body.placeholders[i];
      names[value] = i < subgraph.parameters ? new_names_.next() : names_[*captures++];
      if (i < subgraph.parameters) set_value_info(*proto.add_input(), names[value], body.values[value].spec);
    }
    NodeWriter writer(subgraph.lowered, body.results, names, new_names_, proto);
    writer.write_nodes();
    // Each has a node of its own, since it may be another output too, or a value from outside.
    for (const ValueId result : body.results) writer.write_output(new_names_.next(), result, body.values[result].spec);
  }

  onnx::NodeProto& add_node(const std::string& type, const std::vector<std::string>& inputs,
                            const std::string& output) {
    onnx::NodeProto& node = *proto_.add_node();
    node.set_op_type(type);
    node.set_name(output);
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output(output);
    return node;
  }

  const Lowered& lowered_;
  NewNames& new_names_;
  onnx::GraphProto& proto_;
  std::vector<std::string> names_;
  std::vector<int> uses_;
};

void write_graph(const GraphData& graph, onnx::ModelProto& model) {
  if (graph.outputs.empty()) fail("the graph has no outputs; list some with Recorder::output");
  const std::vector<ValueId> outputs = detail::values_named(graph, graph.outputs);
  const Lowered lowered = lower(graph, outputs);
  if (!lowered.refusals.empty())
    throw UnsupportedError(fmt::format("ONNX cannot express these ops: {}", fmt::join(lowered.refusals, "; ")));

  onnx::GraphProto& proto = *model.mutable_graph();
  proto.set_name("model");
  NewNames new_names(graph);
  NodeWriter writer(lowered, outputs, graph.names, new_names, proto);
  const std::vector<int> uses = graph.count_uses(outputs);
  std::vector<ValueId> inputs;
  for (const ValueId value : graph.placeholders) {
    if (uses[value] > 0) set_value_info(*proto.add_input(), graph.names[value], graph.values[value].spec);
    if (writer.needs(value)) inputs.push_back(value);
  }
  // Only parameters are initializers, so that other frameworks train nothing else.
  std::vector<ValueId> parameters;
  const auto cell_values = detail::Transaction::read_together(graph.cell_list());
  for (int i = 0; i < cell_values.size(); ++i) {
    const detail::CellRecord& record = graph.cells[i];
    if (!writer.needs(record.initial) || graph.values[record.initial].source == Source::placeholder) continue;
    if (record.cell->kind == detail::CellKind::parameter) {
      set_tensor(*proto.add_initializer(), writer.name_of(record.initial), cell_values[i]);
      parameters.push_back(record.initial);
    } else {
      writer.add_constant(writer.name_of(record.initial), cell_values[i]);
    }
  }
  writer.write_nodes();
  std::unordered_set<std::string_view> written;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = graph.outputs[i];
    if (written.insert(name).second) writer.write_output(name, outputs[i], graph.values[outputs[i]].spec);
  }
  onnx::StringStringEntryProto& note = *model.add_metadata_props();
  note.set_key(std::string(weights_note));
  note.set_value(writer.list_weights(parameters, inputs));
}

std::string serialize(const GraphData& graph) {
  onnx::ModelProto model;
  model.set_ir_version(ir_version);
  model.add_opset_import()->set_version(opset);
  model.set_producer_name("lacuna");
  write_graph(graph, model);
  constexpr std::size_t most_bytes = std::numeric_limits<int>::max();
  if (const std::size_t bytes = model.ByteSizeLong(); bytes > most_bytes) {
    fail("the model would take {} bytes, and one ONNX file holds {}", bytes, most_bytes);
  }
  return model.SerializeAsString();
}

}  // namespace
}  // namespace onnx_export

void save_onnx(const std::filesystem::path& path, const Graph& graph, const OnnxExportOptions& options) {
  using onnx_export::serialize;
  const detail::GraphData& data = detail::GraphAccess::data(graph);
  with_path("saving", path, [&] {
    detail::write_file(path,
                       options.state == true ? serialize(onnx_export::with_state_at_border(data)) : serialize(data));
  });
  if (!options.state) onnx_export::warn_of_lost_state(data);
}

}  // namespace lacuna::interop
