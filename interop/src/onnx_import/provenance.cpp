#include "interop/src/onnx_import/provenance.hpp"

#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "interop/src/onnx_import/pytorch_notes.hpp"
#include "interop/src/onnx_notes.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna::interop::importing {
namespace {

// Whether all its entries are one number, as those of filler and of a new norm are.
bool is_uniform(const ConstantRecord& constant) {
  return constant.value.size() > 0 && equal(min(constant.value), max(constant.value)).item<bool>();
}

bool is_recurrent(const NodeRecord& node) { return node.op == "LSTM" || node.op == "GRU" || node.op == "RNN"; }

// A model's float initializers, and the places that read them.
class Initializers {
 public:
  struct Reader {
    NodeRecord* node;
    std::size_t input;
  };
  struct Initializer {
    std::size_t position;  // Among the model's constants.
    std::vector<Reader> readers = {};
  };

  Initializers(const onnx::GraphProto& graph, Model& model, Budget& budget) : model_(model), budget_(budget) {
    std::unordered_set<std::string_view> stored;
    for (const onnx::TensorProto& tensor : graph.initializer()) stored.insert(tensor.name());
    for (std::size_t i = 0; i < model.constants.size(); ++i) {
      const ConstantRecord& constant = model.constants[i];
      if (stored.contains(constant.name) && is_floating(constant.value.dtype())) all_[constant.name].position = i;
      taken_.insert(constant.name);
    }
    for (const InputRecord& input : model.inputs) taken_.insert(input.name);
    for (NodeRecord& node : model.nodes) {
      taken_.insert(node.outputs.begin(), node.outputs.end());
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        if (const auto found = all_.find(node.inputs[i]); found != all_.end())
          found->second.readers.push_back({&node, i});
      }
    }
  }

  const std::map<std::string, Initializer>& all() const { return all_; }
  /// Valid until one is added.
  ConstantRecord& record(const Initializer& initializer) { return model_.constants[initializer.position]; }

  /// Adds one like `constant`, and gives the name that it gets, which has a suffix if `name` is taken.
  std::string add(ConstantRecord constant, const std::string& name, Origin origin) {
    // One that shares the entries of another takes their room once it is trained.
    budget_.charge(constant.value.shape(), constant.value.dtype());
    budget_.charge_implied({name.size()}, DType::u8);
    constant.name = name;
    while (!taken_.insert(constant.name).second) constant.name = fmt::format("{}#{}", name, ++copies_[name] + 1);
    constant.origin = origin;
    return model_.constants.emplace_back(std::move(constant)).name;
  }

 private:
  Model& model_;
  Budget& budget_;
  std::map<std::string, Initializer> all_;
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> copies_;
};

using StoredTensor = Initializers::Initializer;

// The exporter's name for a value that has none is an underscore and a number.
bool is_unnamed_export(std::string_view name) {
  return name.size() > 1 && name[0] == '_' && name.find_first_not_of("0123456789", 1) == name.npos;
}

// `save_onnx` makes initializers of all the parameters, and of nothing else. An optimiser may have added to them since.
void trace_own_export(const onnx::ModelProto& proto, Initializers& initializers) {
  const auto note = std::ranges::find(proto.metadata_props(), weights_note,
                                      [](const auto& entry) { return std::string_view(entry.key()); });
  if (note == proto.metadata_props().end()) {
    // Release 1.0 left no note.
    const bool is_untouched = proto.opset_import_size() == 1 &&
                              std::ranges::none_of(proto.graph().initializer(),
                                                   [](const auto& each) { return is_unnamed_export(each.name()); });
    for (const auto& [name, each] : initializers.all())
      initializers.record(each).origin = is_untouched ? Origin::parameter : Origin::stored;
    return;
  }
  std::unordered_set<std::string> weights;
  std::istringstream lines(note->value());
  for (std::string line; std::getline(lines, line);) weights.insert(line);
  const bool has_lost_some = std::ranges::any_of(
      weights, [&](const std::string& name) { return !is_unnamed_export(name) && !initializers.all().contains(name); });
  for (const auto& [name, each] : initializers.all()) {
    // A kernel into which a norm was fused has a name of the optimiser's.
    const Origin unlisted = has_lost_some && !is_unnamed_export(name) ? Origin::literal : Origin::fixed;
    initializers.record(each).origin = weights.contains(as_one_line(name)) ? Origin::parameter : unlisted;
  }
}

// With no notes, a tensor that is shared cannot be told from several that were merged. But no running statistic is also
// a weight, and PyTorch's newer exporter is known to merge the zeros and ones that layers start with.
void trace_without_notes(const onnx::ModelProto& proto, Initializers& initializers) {
  const bool merges =
      proto.producer_name() == "pytorch" &&
      std::ranges::any_of(proto.graph().node(), [](const auto& node) { return node.name().starts_with("node_"); });
  const auto is_statistic = [](const Initializers::Reader& reader) {
    return reader.node->op == "BatchNormalization" && reader.input >= 3;
  };
  // A first state, or the scale and bias by which a group norm leaves its groups as they are.
  const auto takes_filler = [](const Initializers::Reader& reader) {
    return reader.node->op == "InstanceNormalization" || (is_recurrent(*reader.node) && reader.input >= 5);
  };
  for (const auto& [name, each] : initializers.all()) {
    const ConstantRecord original = initializers.record(each);
    const bool is_merged = merges && is_uniform(original);
    const auto keeper = std::ranges::find_if_not(each.readers, is_statistic);
    if (keeper == each.readers.end()) continue;
    for (const Initializers::Reader& reader : each.readers) {
      const bool is_filler = is_merged && name.starts_with("val_") && takes_filler(reader);
      const Origin origin = is_filler ? Origin::fixed : original.origin;
      if (&reader == &*keeper) {
        initializers.record(each).origin = origin;
      } else if (is_merged || is_statistic(reader)) {
        reader.node->inputs[reader.input] = initializers.add(original, name, origin);
      }
    }
  }
}

// Each reader of an initializer gets the tensor of the module that its call names.
class ModuleTracer {
 public:
  using Tensors = std::map<std::string, ModuleTensor, std::less<>>;

  ModuleTracer(const onnx::GraphProto& graph, Tensors tensors, Initializers& initializers)
      : by_argument_(std::move(tensors)), initializers_(initializers) {
    for (const auto& [argument, tensor] : by_argument_) by_name_[tensor.name] = &tensor;
    for (const onnx::NodeProto& node : graph.node()) {
      if (auto call = call_behind(node); call && node.output_size() > 0) calls_[node.output(0)] = std::move(*call);
    }
    for (const onnx::ValueInfoProto& value : graph.value_info()) {
      for (const std::string& source : folded_from(value)) {
        if (by_name_.contains(source) && by_name_[source]->is_parameter) folded_weights_.insert(value.name());
      }
    }
  }

  void trace(Model& model) {
    for (NodeRecord& node : model.nodes) restore_bias(node);
    for (const auto& [name, each] : initializers_.all()) {
      const bool is_named = by_name_.contains(name);
      const bool is_trained = is_named ? by_name_[name]->is_parameter : folded_weights_.contains(name);
      initializers_.record(each).origin = is_trained ? Origin::parameter : Origin::buffer;
      if (is_named || is_trained) share_out(name, each);
    }
  }

 private:
  // Whose entries a reader means. Readers with one key share a tensor, and the empty key is the initializer's own.
  struct Owner {
    std::string key;
    std::string name;
    Origin origin;
  };

  static Origin origin_of(const ModuleTensor& tensor) {
    return tensor.is_parameter ? Origin::parameter : Origin::buffer;
  }

  const ModuleCall* call_of(const NodeRecord& node) const {
    const auto found = calls_.find(std::string(node.name()));
    return found != calls_.end() ? &found->second : nullptr;
  }

  const ModuleTensor* tensor_at(const ModuleCall& call, std::size_t position) const {
    const auto found = position < call.tensors.size() ? by_argument_.find(call.tensors[position]) : by_argument_.end();
    return found != by_argument_.end() ? &found->second : nullptr;
  }

  // The exporter drops a bias of zeros.
  void restore_bias(NodeRecord& node) {
    const ModuleCall* call = call_of(node);
    if (call == nullptr || node.inputs.size() != 2 || !initializers_.all().contains(node.inputs[1])) return;
    ConstantRecord like = initializers_.record(initializers_.all().at(node.inputs[1]));
    const bool is_layer = (node.op == "Gemm" && call->is("linear.")) || (node.op == "Conv" && call->is("conv"));
    const ModuleTensor* bias = tensor_at(*call, 2);
    if (!is_layer || bias == nullptr || like.value.rank() == 0 || like.value.size() == 0) return;
    like.value = Tensor::zeros({like.value.shape()[0]}, like.value.dtype());
    std::string& name = restored_[bias];
    if (name.empty()) name = initializers_.add(std::move(like), bias->name, origin_of(*bias));
    node.inputs.push_back(name);
  }

  const ModuleTensor* tensor_read(const ModuleCall& call, const Initializers::Reader& reader) const {
    const std::string& op = reader.node->op;
    // These take (x, weight, bias), and become several nodes.
    if (call.is("linear.") || call.is("group_norm.")) {
      if (op == "MatMul" || op == "Mul") return tensor_at(call, 1);
      if (op == "Add") return tensor_at(call, 2);
      if (op != "Gemm") return nullptr;
    }
    return !is_recurrent(*reader.node) && call.tensors.size() == reader.node->inputs.size()
               ? tensor_at(call, reader.input)
               : nullptr;
  }

  Owner owner_of(const std::string& name, const StoredTensor& initializer, const Initializers::Reader& reader,
                 bool may_be_filler) {
    Owner itself{{}, name, initializers_.record(initializer).origin};
    const ModuleCall* call = call_of(*reader.node);
    if (call == nullptr) return itself;
    if (const ModuleTensor* tensor = tensor_read(*call, reader)) {
      // What was folded has another layout than the module's tensor, and so does not take its name.
      const std::string& shown = by_name_.contains(name) ? tensor->name : name;
      return tensor->name == name ? itself : Owner{tensor->name, shown, origin_of(*tensor)};
    }
    // The layer is known by all the tensors that its call names.
    std::string layer;
    for (std::size_t i = 0; i < call->tensors.size(); ++i) {
      const ModuleTensor* tensor = tensor_at(*call, i);
      if (tensor != nullptr && tensor->name == name && reader.node->op != "InstanceNormalization") return itself;
      if (tensor != nullptr) layer += tensor->name + " ";
    }
    const bool takes_weight = reader.node->op == "Conv" || reader.node->op == "Gemm";
    if (may_be_filler && !takes_weight) return {" filler", name, Origin::fixed};
    return layer.empty() ? itself : Owner{fmt::format("{}{}", layer, reader.input), name, itself.origin};
  }

  void share_out(const std::string& name, const StoredTensor& initializer) {
    const bool may_be_filler =
        by_name_.contains(name) && initializer.readers.size() > 1 && is_uniform(initializers_.record(initializer));
    std::vector<Owner> owners;
    for (const auto& reader : initializer.readers) owners.push_back(owner_of(name, initializer, reader, may_be_filler));
    // The initializer itself stays with its own readers, or else with the first that has no better name.
    auto keeper = std::ranges::find(owners, std::string(), &Owner::key);
    if (keeper == owners.end()) keeper = std::ranges::find(owners, name, &Owner::name);
    std::unordered_map<std::string, std::string> names;
    if (keeper != owners.end()) {
      names[keeper->key] = name;
      initializers_.record(initializer).origin = keeper->origin;
    }
    for (std::size_t i = 0; i < owners.size(); ++i) {
      std::string& own = names[owners[i].key];
      if (own.empty()) own = initializers_.add(initializers_.record(initializer), owners[i].name, owners[i].origin);
      initializer.readers[i].node->inputs[initializer.readers[i].input] = own;
    }
  }

  Tensors by_argument_;
  Initializers& initializers_;
  std::unordered_map<std::string_view, const ModuleTensor*> by_name_;
  std::unordered_map<std::string, ModuleCall> calls_;  // By their nodes' first outputs.
  std::unordered_set<std::string_view> folded_weights_;
  std::unordered_map<const ModuleTensor*, std::string> restored_;
};

}  // namespace

void trace_provenance(const onnx::ModelProto& proto, Model& model, Budget& budget) {
  Initializers initializers(proto.graph(), model, budget);
  if (proto.producer_name() == "lacuna") return trace_own_export(proto, initializers);
  for (ConstantRecord& constant : model.constants) {
    // PyTorch writes ones and zeros where a norm has no weights.
    if (proto.producer_name() == "pytorch" && constant.origin == Origin::literal && is_uniform(constant))
      constant.origin = Origin::fixed;
  }
  auto tensors = module_tensors(proto.graph());
  // Another tool may have kept the list, and renamed or rebuilt what it speaks of.
  const bool is_noted =
      std::ranges::any_of(proto.graph().node(), [](const auto& node) { return call_behind(node).has_value(); });
  if (tensors.empty() || !is_noted) return trace_without_notes(proto, initializers);
  ModuleTracer(proto.graph(), std::move(tensors), initializers).trace(model);
}

}  // namespace lacuna::interop::importing
