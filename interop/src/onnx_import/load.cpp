#include <unordered_map>
#include <unordered_set>

#include "interop/src/import/build.hpp"
#include "interop/src/import/message.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "interop/src/onnx_import/provenance.hpp"
#include "interop/src/onnx_import/tensors.hpp"
#include "interop/src/onnx_notes.hpp"
#include "lacuna/interop/onnx.hpp"

namespace lacuna::interop {
namespace importing {
namespace {

constexpr std::int64_t oldest_opset = 9;
constexpr std::int64_t newest_opset = 21;

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

// The value of a Constant node, whose attribute has `name`. It has none if the attribute is of another kind.
Tensor constant_in(std::string_view name, const Attribute& attribute) {
  const bool is_list = name.ends_with('s');
  const auto shape = [&](const auto& numbers) { return is_list ? Shape{numbers.size()} : Shape{}; };
  if (name == "value_int" || name == "value_ints") return Tensor::from(attribute.integers, shape(attribute.integers));
  if (name != "value_float" && name != "value_floats") return name == "value" ? attribute.tensor : Tensor();
  return Tensor::from(std::vector<float>(attribute.reals.begin(), attribute.reals.end()), shape(attribute.reals));
}

class OnnxReader {
 public:
  OnnxReader(std::filesystem::path folder, Budget& budget) : folder_(std::move(folder)), budget_(budget) {}

  Model read(const onnx::ModelProto& proto) && {
    read_opset(proto);
    is_from_pytorch_ = proto.producer_name() == "pytorch";
    is_our_own_ = proto.producer_name() == "lacuna";
    const onnx::GraphProto& graph = proto.graph();
    budget_.charge_items(std::int64_t{graph.node_size()} + graph.initializer_size() + graph.input_size(),
                         "nodes, initializers and inputs");
    for (const onnx::TensorProto& initializer : graph.initializer()) read_initializer(initializer);
    for (const auto& sparse : graph.sparse_initializer()) refuse_value("a sparse initializer", sparse.values().name());

    // Older files list their initializers among the inputs too.
    std::unordered_set<std::string_view> stored;
    for (const onnx::TensorProto& initializer : graph.initializer()) stored.insert(initializer.name());
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (!stored.contains(input.name())) about("the input", input.name(), [&] { read_input(input); });
    }
    for (const onnx::NodeProto& node : graph.node()) {
      if (is_from_pytorch_ && untie(node)) continue;
      about("the node at", node.output().empty() ? node.name() : node.output(0), [&] { read_node(node); });
    }
    for (const onnx::ValueInfoProto& output : graph.output()) model_.outputs.push_back(output.name());
    trace_provenance(proto, model_, budget_);
    return std::move(model_);
  }

 private:
  template <class Body> static void about(std::string_view kind, const std::string& name, const Body& body) {
    detail::with_context([&] { return fmt::format("{} {}", kind, quote(name)); }, body);
  }

  void read_opset(const onnx::ModelProto& proto) {
    // The opsets come after the graph, so this is also how a file that is cut between two fields shows.
    if (!proto.has_graph() || proto.opset_import().empty())
      fail("the file is truncated, or is not an ONNX model: it lacks a graph or an opset");
    for (const onnx::OperatorSetIdProto& opset : proto.opset_import()) {
      if (is_standard(opset.domain())) model_.opset = opset.version();
    }
    if (model_.opset < oldest_opset || model_.opset > newest_opset)
      model_.refusals.add(
          fmt::format("opset {}, which is not from {} to {}", model_.opset, oldest_opset, newest_opset));
  }

  void refuse_value(const std::string& what, const std::string& name) {
    model_.refusals.add(what, name);
    model_.refused_values.push_back(name);
  }

  void read_initializer(const onnx::TensorProto& tensor) {
    if (!dtype_of_onnx(tensor.data_type())) return refuse_value(describe_onnx_type(tensor.data_type()), tensor.name());
    about("the initializer", tensor.name(), [&] {
      const Origin origin = is_our_own_ ? Origin::parameter : Origin::stored;
      model_.constants.push_back({tensor.name(), read_onnx_tensor(tensor, folder_, budget_), origin});
    });
    ConstantRecord& constant = model_.constants.back();
    // PyTorch's newer exporter stores the numbers in a model's code too, under names that it makes up.
    if (is_from_pytorch_ && constant.name.starts_with("val_") && constant.value.size() == 1) {
      constant.origin = Origin::literal;
    } else {
      initializers_.emplace(tensor.name(), constant.value);
    }
  }

  void read_input(const onnx::ValueInfoProto& input) {
    if (!input.type().has_tensor_type()) return refuse_value("an input that is not a tensor", input.name());
    const auto& type = input.type().tensor_type();
    const std::optional<DType> dtype = dtype_of_onnx(type.elem_type());
    if (!dtype) return refuse_value(describe_onnx_type(type.elem_type()), input.name());
    if (!type.has_shape()) return refuse_value("an input of unknown rank", input.name());
    Dims extents;
    for (const auto& axis : type.shape().dim())
      extents.push_back(axis.has_dim_value() && axis.dim_value() >= 0 ? axis.dim_value() : any_size);
    model_.inputs.push_back({input.name(), *dtype, extents});
  }

  // PyTorch stores weights that happen to be equal once, and makes the others an Identity of that one. Left so, a
  // new layer norm's scale would be trained as one with the next one's, or with a running variance.
  bool untie(const onnx::NodeProto& node) {
    const bool is_copy = node.op_type() == "Identity" && is_standard(node.domain()) && node.input_size() == 1 &&
                         node.output_size() == 1 && node.attribute().empty();
    const auto source = is_copy ? initializers_.find(node.input(0)) : initializers_.end();
    if (source == initializers_.end()) return false;
    budget_.charge(source->second.shape(), source->second.dtype());
    model_.constants.push_back({node.output(0), source->second, Origin::stored});
    return true;
  }

  std::optional<DType> dtype_for(std::int64_t type, NodeRecord& node) {
    if (!dtype_of_onnx(type)) {
      model_.refusals.add(describe_onnx_type(type), node.name());
      node.is_usable = false;
    }
    return dtype_of_onnx(type);
  }

  Attribute read_attribute(const onnx::AttributeProto& proto, NodeRecord& node) {
    Attribute attribute{.integers = {proto.ints().begin(), proto.ints().end()},
                        .reals = {proto.floats().begin(), proto.floats().end()},
                        .texts = {proto.strings().begin(), proto.strings().end()}};
    // A writer may leave out a value that is zero or empty.
    if (proto.has_i() || proto.type() == onnx::AttributeProto::INT) attribute.integers.push_back(proto.i());
    if (proto.has_f() || proto.type() == onnx::AttributeProto::FLOAT) attribute.reals.push_back(proto.f());
    if (proto.has_s() || proto.type() == onnx::AttributeProto::STRING) attribute.texts.push_back(proto.s());
    if (proto.has_t() && dtype_for(proto.t().data_type(), node))
      attribute.tensor = read_onnx_tensor(proto.t(), folder_, budget_);
    if (node.op == "Cast" && proto.name() == "to") attribute.dtype = dtype_for(proto.i(), node);
    return attribute;
  }

  void read_node(const onnx::NodeProto& proto) {
    NodeRecord node{.op = is_standard(proto.domain()) ? proto.op_type() : proto.domain() + "." + proto.op_type(),
                    .inputs = {proto.input().begin(), proto.input().end()},
                    .outputs = {proto.output().begin(), proto.output().end()}};
    for (const onnx::AttributeProto& attribute : proto.attribute())
      node.attributes[attribute.name()] = read_attribute(attribute, node);
    if (node.op == "Identity" && proto.doc_string() == detach_note) node.op = "StopGradient";
    if (node.op != "Constant") return model_.nodes.push_back(std::move(node));

    if (node.attributes.size() != 1 || node.outputs.size() != 1) fail("a Constant has one attribute and one output");
    if (!node.is_usable) return model_.refused_values.push_back(node.outputs[0]);
    const auto& [name, attribute] = *node.attributes.begin();
    const Tensor value = constant_in(name, attribute);
    if (!value.has_value()) return refuse_value("Constant with the attribute " + quote(name), node.outputs[0]);
    model_.constants.push_back({node.outputs[0], value, is_our_own_ ? Origin::fixed : Origin::literal});
  }

  std::filesystem::path folder_;
  Budget& budget_;
  Model model_;
  bool is_from_pytorch_ = false;
  bool is_our_own_ = false;  // `save_onnx` makes initializers of all the parameters, and of nothing else.
  std::unordered_map<std::string_view, Tensor> initializers_;
};

Model read_onnx(const std::filesystem::path& path, const Limits& limits, Budget& budget) {
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::CreateMessage<onnx::ModelProto>(&arena);
  read_message(path, limits, "an ONNX model", proto);
  return OnnxReader(path.parent_path(), budget).read(proto);
}

}  // namespace
}  // namespace importing

Graph load_onnx(const std::filesystem::path& path, const Limits& limits) {
  using namespace importing;
  return with_path("loading", path, [&] {
    Budget budget(limits);
    return build_graph(read_onnx(path, limits, budget),
                       {common_converters(), onnx_arithmetic(), onnx_indexing(), onnx_neural(), onnx_recurrent(),
                        onnx_reductions(), onnx_shapes(), onnx_spatial()},
                       limits, budget);
  });
}

}  // namespace lacuna::interop
