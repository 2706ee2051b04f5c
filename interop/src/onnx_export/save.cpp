// From a graph of ONNX nodes to a file.
#include <onnx/onnx_pb.h>

#include <limits>
#include <unordered_set>

#include "autodiff/src/graph/access.hpp"
#include "autodiff/src/graph/naming.hpp"
#include "core/src/files.hpp"
#include "interop/src/onnx_export/lower.hpp"
#include "interop/src/onnx_export/node.hpp"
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

class Writer {
 public:
  Writer(const GraphData& original, onnx::GraphProto& proto) : original_(original), proto_(proto) {}

  void write() {
    if (original_.outputs.empty()) fail("the graph has no outputs; list some with Recorder::output");
    std::vector<ValueId> outputs;
    for (const std::string& name : original_.outputs) outputs.push_back(detail::value_named(original_, name));
    lowered_ = lower(original_, outputs);
    write_inputs(original_.count_uses(outputs));
    for (ValueId& output : outputs) output = lowered_.stand_ins[output];
    uses_ = lowered_.graph.count_uses(outputs);
    name_values();
    write_cells();
    write_nodes();
    write_outputs();
  }

 private:
  void write_inputs(const std::vector<int>& original_uses) {
    for (const ValueId value : original_.placeholders) {
      if (original_uses[value] == 0) continue;
      set_value_info(*proto_.add_input(), original_.names[value], original_.values[value].spec);
    }
  }

  // A value takes the first name that it had. A placeholder or a cell comes before all that is computed from it.
  void name_values() {
    names_.resize(lowered_.graph.values.size());
    for (ValueId value = 0; value < std::ssize(original_.values); ++value) {
      const ValueId stand_in = lowered_.stand_ins[value];
      if (stand_in != no_value && names_[stand_in].empty()) names_[stand_in] = original_.names[value];
    }
    for (std::string& name : names_) {
      if (name.empty()) name = new_name();
    }
  }

  std::string new_name() {
    std::string name;
    do {
      name = fmt::format("_{}", ++new_names_);
    } while (original_.by_name.contains(name));
    return name;
  }

  // Only parameters are initializers, so that only they are trained when the model is read again.
  void write_cells() {
    for (const detail::CellRecord& record : original_.cells) {
      const ValueId value = lowered_.stand_ins[record.initial];
      if (value == no_value || uses_[value] == 0) continue;
      if (record.cell->kind == detail::CellKind::parameter) {
        set_tensor(*proto_.add_initializer(), names_[value], record.cell->load());
      } else {
        add_constant(names_[value], record.cell->load());
      }
    }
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

  void write_constant(const std::string& name, const Tensor& tensor) {
    const Tensor distinct = without_repeats(tensor);
    if (distinct.size() == tensor.size()) return add_constant(name, tensor);
    const std::vector<std::string> inputs{new_name(), new_name()};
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
    for (const NodeAttribute& attribute : node.attributes) set_attribute(*proto.add_attribute(), attribute);
  }

  void write_outputs() {
    std::unordered_set<std::string_view> written;
    for (const std::string& name : original_.outputs) {
      if (!written.insert(name).second) continue;
      const ValueId value = detail::value_named(original_, name);
      if (const std::string& held = names_[lowered_.stand_ins[value]]; held != name) add_node("Identity", {held}, name);
      set_value_info(*proto_.add_output(), name, original_.values[value].spec);
    }
  }

  void add_constant(const std::string& name, const Tensor& tensor) {
    onnx::AttributeProto& value = *add_node("Constant", {}, name).add_attribute();
    value.set_name("value");
    value.set_type(onnx::AttributeProto::TENSOR);
    set_tensor(*value.mutable_t(), name, tensor);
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

  const GraphData& original_;
  onnx::GraphProto& proto_;
  Lowered lowered_;
  std::vector<int> uses_;
  std::vector<std::string> names_;
  std::int64_t new_names_ = 0;
};

std::string serialize(const GraphData& graph) {
  onnx::ModelProto model;
  model.set_ir_version(ir_version);
  model.add_opset_import()->set_version(opset);
  model.set_producer_name("lacuna");
  model.mutable_graph()->set_name("model");
  Writer(graph, *model.mutable_graph()).write();
  constexpr std::size_t most_bytes = std::numeric_limits<int>::max();
  if (const std::size_t bytes = model.ByteSizeLong(); bytes > most_bytes) {
    fail("the model would take {} bytes, and one ONNX file holds {}", bytes, most_bytes);
  }
  return model.SerializeAsString();
}

}  // namespace
}  // namespace onnx_export

void save_onnx(const std::filesystem::path& path, const Graph& graph) {
  with_path("saving", path,
            [&] { detail::write_file(path, onnx_export::serialize(detail::GraphAccess::data(graph))); });
}

}  // namespace lacuna::interop
