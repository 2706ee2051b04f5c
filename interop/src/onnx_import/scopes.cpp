#include "interop/src/onnx_import/scopes.hpp"

#include <google/protobuf/unknown_field_set.h>

#include "interop/src/reading.hpp"

namespace lacuna::interop::importing {
namespace {

// These fields are newer than the oldest ONNX library that Lacuna builds with, so they are found by their numbers.
constexpr int overload_of_node = 8;
constexpr int defaults_of_function = 11;
constexpr int overload_of_function = 13;

std::vector<std::string> field_of(const google::protobuf::MessageLite& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(message.SerializeAsString());
  std::vector<std::string> values;
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      values.emplace_back(field.length_delimited());
  }
  return values;
}

std::string text_field_of(const google::protobuf::MessageLite& message, int number) {
  const std::vector<std::string> values = field_of(message, number);
  return values.empty() ? "" : values.back();
}

template <class Visit> void for_each_name_in(const onnx::GraphProto& graph, const Visit& visit) {
  for (const auto& input : graph.input()) visit(input.name());
  for (const auto& initializer : graph.initializer()) visit(initializer.name());
  for (const auto& sparse : graph.sparse_initializer()) visit(sparse.values().name());
  for (const auto& node : graph.node()) std::ranges::for_each(node.output(), visit);
}

}  // namespace

LocalFunctions::LocalFunctions(const onnx::ModelProto& model) {
  for (const onnx::FunctionProto& proto : model.functions()) {
    LocalFunction function{&proto, {}};
    for (const std::string& bytes : field_of(proto, defaults_of_function)) {
      if (!function.defaults.emplace_back().ParseFromString(bytes))
        fail("the function {} has a damaged attribute", quote(proto.name()));
    }
    functions_[{proto.domain(), proto.name()}][text_field_of(proto, overload_of_function)] = std::move(function);
  }
}

const LocalFunction* LocalFunctions::called_by(const onnx::NodeProto& node) const {
  const auto overloads = functions_.find({node.domain(), node.op_type()});
  if (overloads == functions_.end()) return nullptr;
  const auto found = overloads->second.find(text_field_of(node, overload_of_node));
  return found == overloads->second.end() ? nullptr : &found->second;
}

Scope::Scope(const onnx::GraphProto& graph) : all_(std::make_shared<Names>()) {
  for_each_name_in(graph, [&](const std::string& name) { all_->taken.insert(name); });
}

Scope::Scope(const onnx::GraphProto& subgraph, const Scope& outer) : all_(outer.all_), outer_(&outer) {
  for_each_name_in(subgraph, [&](const std::string& name) {
    if (!names_.contains(name)) names_[name] = fresh(name);
  });
}

Scope::Scope(const LocalFunction& function, const onnx::NodeProto& call, const Scope& caller)
    : all_(caller.all_), is_call_(true) {
  const onnx::FunctionProto& proto = *function.proto;
  if (call.input_size() > proto.input_size() || call.output_size() > proto.output_size())
    fail("the function {} has {} inputs and {} outputs", quote(proto.name()), proto.input_size(), proto.output_size());
  for (int i = 0; i < proto.input_size(); ++i)
    names_[proto.input(i)] = i < call.input_size() ? caller(call.input(i)) : "";
  for (int i = 0; i < call.output_size(); ++i) {
    if (!call.output(i).empty()) names_.emplace(proto.output(i), caller(call.output(i)));
  }
  for (const onnx::NodeProto& node : proto.node()) {
    for (const std::string& name : node.output()) {
      if (!names_.contains(name)) names_[name] = fresh(proto.name() + "/" + name);
    }
  }
  for (const onnx::AttributeProto& attribute : function.defaults) attributes_[attribute.name()] = {&attribute, this};
  for (const onnx::AttributeProto& attribute : call.attribute()) {
    if (const Given given = caller.resolve(attribute); given.proto != nullptr) attributes_[attribute.name()] = given;
  }
}

std::string Scope::operator()(const std::string& name) const {
  if (name.empty()) return name;
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  if (is_call_) fail("{} is not a value of the function", quote(name));
  return outer_ != nullptr ? (*outer_)(name) : name;
}

std::vector<std::string> Scope::operator()(const google::protobuf::RepeatedPtrField<std::string>& names) const {
  std::vector<std::string> resolved;
  for (const std::string& name : names) resolved.push_back((*this)(name));
  return resolved;
}

Scope::Given Scope::resolve(const onnx::AttributeProto& attribute) const {
  if (attribute.ref_attr_name().empty()) return {&attribute, this};
  const Scope* call = this;
  while (call->outer_ != nullptr) call = call->outer_;
  if (!call->is_call_) fail("the attribute {} refers to a function's, outside a function", quote(attribute.name()));
  const auto found = call->attributes_.find(attribute.ref_attr_name());
  return found == call->attributes_.end() ? Given{nullptr, this} : found->second;
}

std::string Scope::fresh(const std::string& wish) const {
  std::string name = wish;
  while (!all_->taken.insert(name).second) name = fmt::format("{}_{}", wish, ++all_->clashes);
  return name;
}

}  // namespace lacuna::interop::importing
