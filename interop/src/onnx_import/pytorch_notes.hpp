#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

// What PyTorch's newer exporter says in a file's metadata about the module that it came from. The notes are prose, so
// whatever is not understood is passed over.
namespace lacuna::interop::importing {

/// A parameter, a buffer or a constant tensor.
struct ModuleTensor {
  std::string name;  ///< Such as "norm.weight".
  bool is_parameter = false;
};

/// By the names under which calls take them, such as "p_norm_weight". It is empty if the file does not say.
std::map<std::string, ModuleTensor, std::less<>> module_tensors(const onnx::GraphProto& graph);

/// The values that a constant was computed from during the export.
std::vector<std::string> folded_from(const onnx::ValueInfoProto& value);

/// The call that a node stands for, alone or with others.
struct ModuleCall {
  std::string function;  ///< Such as "torch.ops.aten.linear.default".
  std::vector<std::string> tensors;

  bool is(std::string_view stem) const { return function.starts_with("torch.ops.aten." + std::string(stem)); }
};
std::optional<ModuleCall> call_behind(const onnx::NodeProto& node);

}  // namespace lacuna::interop::importing
