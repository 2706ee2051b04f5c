#include <unordered_map>
#include <unordered_set>

#include "autodiff/src/engine/context.hpp"
#include "core/src/warning.hpp"
#include "interop/src/import/build.hpp"
#include "interop/src/import/message.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "interop/src/onnx_import/provenance.hpp"
#include "interop/src/onnx_import/scopes.hpp"
#include "interop/src/onnx_import/skeleton.hpp"
#include "interop/src/onnx_import/tensors.hpp"
#include "interop/src/onnx_notes.hpp"
#include "lacuna/interop/onnx.hpp"

namespace lacuna::interop {
namespace importing {
namespace {

constexpr std::int64_t oldest_opset = 7;
constexpr std::int64_t newest_opset = 27;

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
  OnnxReader(const onnx::ModelProto& proto, std::filesystem::path path, Budget& budget)
      : proto_(proto), functions_(proto), path_(std::move(path)), budget_(budget) {}

  Model read() && {
    const onnx::ModelProto& proto = proto_;
    read_opset(proto);
    is_from_pytorch_ = proto.producer_name() == "pytorch";
    is_our_own_ = proto.producer_name() == "lacuna";
    const onnx::GraphProto& graph = proto.graph();
    charge_parts_of(graph);
    const Scope scope(graph);
    read_initializers(graph, scope);

    // Older files list their initializers among the inputs too.
    std::unordered_set<std::string_view> stored;
    for (const onnx::TensorProto& initializer : graph.initializer()) stored.insert(initializer.name());
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (!stored.contains(input.name())) about("the input", input.name(), [&] { read_input(input); });
    }
    read_nodes(graph.node(), scope, model_.nodes);
    for (const onnx::ValueInfoProto& output : graph.output()) model_.outputs.push_back(output.name());
    trace_provenance(proto, model_, budget_);
    return std::move(model_);
  }

 private:
  using Nodes = std::vector<NodeRecord>;

  template <class Body> static void about(std::string_view kind, const std::string& name, const Body& body) {
    detail::with_context([&] { return fmt::format("{} {}", kind, quote(name)); }, body);
  }

  void read_opset(const onnx::ModelProto& proto) {
    // The opsets come after the graph, so this is also how a file that is cut between two fields shows.
    if (!proto.has_graph() || proto.opset_import().empty())
      fail("the file is truncated, or is not an ONNX model: it lacks a graph or an opset");
    // A model may use other domains alone.
    model_.opset = newest_opset;
    for (const onnx::OperatorSetIdProto& opset : proto.opset_import()) {
      if (is_standard(opset.domain())) model_.opset = opset.version();
    }
    if (model_.opset < oldest_opset)
      model_.refusals.add(fmt::format("opset {}, which is older than {}", model_.opset, oldest_opset));
    if (model_.opset > newest_opset) {
      detail::warn(
          fmt::format("{} has opset {}, and is read as opset {}; check its results, since an op may have changed",
                      path_.string(), model_.opset, newest_opset));
    }
  }

  void charge_parts_of(const onnx::GraphProto& graph) {
    budget_.charge_items(std::int64_t{graph.node_size()} + graph.initializer_size() + graph.input_size() + 1,
                         "nodes, initializers and inputs");
  }

  // Each call of a function copies its nodes, with their names and lists.
  void charge_copy_of(const google::protobuf::MessageLite& part) {
    constexpr std::int64_t bytes_of_an_item = 256;
    budget_.charge_items(static_cast<std::int64_t>(part.ByteSizeLong()) / bytes_of_an_item, "nodes of functions");
  }

  void refuse_value(const std::string& what, const std::string& name) {
    model_.refusals.add(what, name);
    model_.refused_values.push_back(name);
  }

  void read_initializers(const onnx::GraphProto& graph, const Scope& scope) {
    for (const onnx::TensorProto& initializer : graph.initializer())
      read_initializer(initializer, scope(initializer.name()));
    for (const auto& sparse : graph.sparse_initializer())
      refuse_value("a sparse initializer", scope(sparse.values().name()));
  }

  void read_initializer(const onnx::TensorProto& tensor, const std::string& name) {
    if (!dtype_of_onnx(tensor.data_type())) return refuse_value(describe_onnx_type(tensor.data_type()), name);
    about("the initializer", name, [&] {
      const Origin origin = is_our_own_ ? Origin::parameter : Origin::stored;
      model_.constants.push_back(
          {name, read_onnx_tensor(tensor, path_, budget_), origin, narrow_type_of_onnx(tensor.data_type())});
    });
    ConstantRecord& constant = model_.constants.back();
    // PyTorch's newer exporter stores the numbers in a model's code too, under names that it makes up.
    if (is_from_pytorch_ && constant.name.starts_with("val_") && constant.value.size() == 1) {
      constant.origin = Origin::literal;
    } else {
      initializers_.emplace(name, constant);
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
    model_.inputs.push_back({input.name(), *dtype, extents, narrow_type_of_onnx(type.elem_type())});
  }

  // PyTorch stores weights that happen to be equal once, and makes the others an Identity of that one. Left so, a
  // new layer norm's scale would be trained as one with the next one's, or with a running variance.
  bool untie(const onnx::NodeProto& node, const Scope& scope) {
    const bool is_copy = node.op_type() == "Identity" && is_standard(node.domain()) && node.input_size() == 1 &&
                         node.output_size() == 1 && node.attribute().empty();
    const auto source = is_copy ? initializers_.find(scope(node.input(0))) : initializers_.end();
    if (source == initializers_.end()) return false;
    const Tensor& value = source->second.value;
    budget_.charge(value.shape(), value.dtype());
    model_.constants.push_back({scope(node.output(0)), value, Origin::stored, source->second.narrow});
    return true;
  }

  std::optional<DType> dtype_for(std::int64_t type, NodeRecord& node) {
    if (!dtype_of_onnx(type)) {
      model_.refusals.add(describe_onnx_type(type), node.name());
      node.is_usable = false;
    }
    return dtype_of_onnx(type);
  }

  Subgraph read_subgraph(const onnx::GraphProto& graph, const Scope& outer) {
    const detail::Override deeper(subgraph_depth_, subgraph_depth_ + 1);
    require_subgraph_depth(subgraph_depth_);
    charge_parts_of(graph);
    const Scope scope(graph, outer);
    read_initializers(graph, scope);
    Subgraph subgraph;
    for (const onnx::ValueInfoProto& input : graph.input()) subgraph.inputs.push_back(scope(input.name()));
    read_nodes(graph.node(), scope, subgraph.nodes);
    for (const onnx::ValueInfoProto& output : graph.output()) subgraph.outputs.push_back(scope(output.name()));
    return subgraph;
  }

  void read_call(const LocalFunction& function, const onnx::NodeProto& call, const Scope& caller, Nodes& nodes) {
    const detail::Override deeper(call_depth_, call_depth_ + 1);
    require_call_depth(call_depth_);
    budget_.charge_items(function.proto->node_size() + 1, "nodes of functions");
    charge_copy_of(*function.proto);
    const Scope scope(function, call, caller);
    read_nodes(function.proto->node(), scope, nodes);
    // A function may give back an input, or one value twice.
    for (int i = 0; i < call.output_size(); ++i) {
      const std::string made = scope(function.proto->output(i));
      const std::string wanted = caller(call.output(i));
      if (!wanted.empty() && made != wanted) nodes.push_back({"Identity", {made}, {wanted}});
    }
  }

  Attribute read_attribute(std::string_view name, const Scope::Given& given, NodeRecord& node) {
    const onnx::AttributeProto& proto = *given.proto;
    Attribute attribute{.integers = {proto.ints().begin(), proto.ints().end()},
                        .reals = {proto.floats().begin(), proto.floats().end()},
                        .texts = {proto.strings().begin(), proto.strings().end()}};
    // A writer may leave out a value that is zero or empty.
    if (proto.has_i() || proto.type() == onnx::AttributeProto::INT) attribute.integers.push_back(proto.i());
    if (proto.has_f() || proto.type() == onnx::AttributeProto::FLOAT) attribute.reals.push_back(proto.f());
    if (proto.has_s() || proto.type() == onnx::AttributeProto::STRING) attribute.texts.push_back(proto.s());
    if (proto.has_t() && dtype_for(proto.t().data_type(), node)) {
      attribute.tensor = read_onnx_tensor(proto.t(), path_, budget_);
      attribute.narrow = narrow_type_of_onnx(proto.t().data_type());
    }
    if (proto.has_g()) attribute.graphs.push_back(read_subgraph(proto.g(), *given.scope));
    const bool is_type = name == "to" || ((name == "dtype" || name == "output_dtype") && proto.i() != 0);
    if (is_type) {
      attribute.dtype = dtype_for(proto.i(), node);
      attribute.narrow = narrow_type_of_onnx(proto.i());
    }
    return attribute;
  }

  void read_nodes(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& protos, const Scope& scope, Nodes& nodes) {
    for (const onnx::NodeProto& node : protos) {
      if (is_from_pytorch_ && untie(node, scope)) continue;
      about("the node at", node.output().empty() ? node.name() : node.output(0), [&] {
        const LocalFunction* function = functions_.called_by(node);
        function != nullptr ? read_call(*function, node, scope, nodes) : read_node(node, scope, nodes);
      });
    }
  }

  // The linear models of scikit-learn have their weights in attributes. As inputs, they can be trained.
  void move_weights_to_inputs(NodeRecord& node, const Scope& scope) {
    for (const std::string name : {"coefficients", "intercepts"}) {
      const auto found = node.attributes.extract(name);
      node.inputs.push_back(found ? scope.fresh(fmt::format("{}.{}", node.name(), name)) : "");
      if (found)
        model_.constants.push_back({node.inputs.back(), constant_in("value_floats", found.mapped()), Origin::stored});
    }
  }

  void read_node(const onnx::NodeProto& proto, const Scope& scope, Nodes& nodes) {
    NodeRecord node{.op = is_standard(proto.domain()) ? proto.op_type() : proto.domain() + "." + proto.op_type(),
                    .inputs = scope(proto.input()),
                    .outputs = scope(proto.output())};
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      const Scope::Given given = scope.resolve(attribute);
      if (given.proto == nullptr) continue;
      if (given.proto != &attribute) charge_copy_of(*given.proto);
      node.attributes[attribute.name()] = read_attribute(attribute.name(), given, node);
    }
    if (node.op.starts_with("ai.onnx.ml.Linear")) move_weights_to_inputs(node, scope);
    if (node.op == "Identity" && proto.doc_string() == detach_note) node.op = "StopGradient";
    if (node.op != "Constant") return nodes.push_back(std::move(node));

    if (node.attributes.size() != 1 || node.outputs.size() != 1) fail("a Constant has one attribute and one output");
    if (!node.is_usable) return model_.refused_values.push_back(node.outputs[0]);
    const auto& [name, attribute] = *node.attributes.begin();
    const Tensor value = constant_in(name, attribute);
    if (!value.has_value()) return refuse_value("Constant with the attribute " + quote(name), node.outputs[0]);
    model_.constants.push_back(
        {node.outputs[0], value, is_our_own_ ? Origin::fixed : Origin::literal, attribute.narrow});
  }

  const onnx::ModelProto& proto_;
  LocalFunctions functions_;
  std::filesystem::path path_;
  Budget& budget_;
  Model model_;
  bool is_from_pytorch_ = false;
  bool is_our_own_ = false;  // `save_onnx` makes initializers of all the parameters, and of nothing else.
  std::unordered_map<std::string, ConstantRecord> initializers_;
  int subgraph_depth_ = 0;
  int call_depth_ = 0;
};

Model read_onnx(const std::filesystem::path& path, const Limits& limits, Budget& budget) {
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::CreateMessage<onnx::ModelProto>(&arena);
  constexpr std::string_view kind = "an ONNX model";
  require_message_size(path, limits, kind);
  parse_message(read_skeleton(path), limits, kind, proto);
  return OnnxReader(proto, path, budget).read();
}

}  // namespace
}  // namespace importing

Graph load_onnx(const std::filesystem::path& path, const Limits& limits) {
  using namespace importing;
  return with_path("loading", path, [&] {
    Budget budget(limits);
    return build_graph(
        read_onnx(path, limits, budget),
        {common_converters(), onnx_arithmetic(), onnx_indexing(), onnx_neural(), onnx_recurrent(), onnx_reductions(),
         onnx_shapes(), onnx_spatial(), onnx_attention(), onnx_control(), onnx_norms(), onnx_pipelines(),
         onnx_quantised(), onnx_random(), onnx_sequences(), onnx_signals()},
        limits, budget);
  });
}

}  // namespace lacuna::interop
