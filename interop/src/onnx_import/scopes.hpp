#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <memory>
#include <unordered_map>
#include <unordered_set>

// The names in a subgraph or in a function are its own. A Model has one set of names, and no functions.
namespace lacuna::interop::importing {

/// A function that the model defines.
struct LocalFunction {
  const onnx::FunctionProto* proto;
  std::vector<onnx::AttributeProto> defaults;
};

class LocalFunctions {
 public:
  explicit LocalFunctions(const onnx::ModelProto& model);
  /// Null if the node calls none.
  const LocalFunction* called_by(const onnx::NodeProto& node) const;

 private:
  // By domain and name, and then by overload.
  std::map<std::pair<std::string, std::string>, std::map<std::string, LocalFunction>> functions_;
};

/// Gives the Model's name for each name of one graph, or of one call of a function.
class Scope {
 public:
  /// An attribute, and the scope in which it was written.
  struct Given {
    const onnx::AttributeProto* proto;
    const Scope* scope;
  };

  /// The model's own graph, whose names stay as they are.
  explicit Scope(const onnx::GraphProto& graph);
  Scope(const onnx::GraphProto& subgraph, const Scope& outer);
  Scope(const LocalFunction& function, const onnx::NodeProto& call, const Scope& caller);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() = default;

  std::string operator()(const std::string& name) const;
  std::vector<std::string> operator()(const google::protobuf::RepeatedPtrField<std::string>& names) const;
  /// The attribute itself, or that of the call if it refers to one. It has no proto if the call gives none.
  Given resolve(const onnx::AttributeProto& attribute) const;
  /// A name that no other value has, and is `wish` if it can be.
  std::string fresh(const std::string& wish) const;

 private:
  struct Names {
    std::unordered_set<std::string> taken;
    std::int64_t clashes = 0;
  };

  std::shared_ptr<Names> all_;
  const Scope* outer_ = nullptr;  // That of a subgraph.
  bool is_call_ = false;
  std::unordered_map<std::string_view, std::string> names_;
  std::unordered_map<std::string_view, Given> attributes_;
};

}  // namespace lacuna::interop::importing
