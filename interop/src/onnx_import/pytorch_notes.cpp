#include "interop/src/onnx_import/pytorch_notes.hpp"

#include <google/protobuf/unknown_field_set.h>

namespace lacuna::interop::importing {
namespace {

// A schema before ONNX 1.16 knows metadata only on a model, and keeps the rest as fields of an unknown `number`.
template <class Message> std::string note_on(const Message& message, int number, std::string_view key) {
  if constexpr (requires { message.metadata_props(); }) {
    for (const auto& entry : message.metadata_props()) {
      if (entry.key() == key) return entry.value();
    }
  } else {
    onnx::StringStringEntryProto entry;
    for (int i = 0; i < message.unknown_fields().field_count(); ++i) {
      const auto& field = message.unknown_fields().field(i);
      const bool is_entry = field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED;
      if (is_entry && entry.ParseFromString(field.length_delimited()) && entry.key() == key) return entry.value();
    }
  }
  return {};
}

// What lies between the next `opening` and any one of `closers`. The text goes on after that.
std::optional<std::string_view> take_enclosed(std::string_view& text, std::string_view opening,
                                              std::string_view closers) {
  const std::size_t start = text.find(opening);
  const std::size_t end = start == text.npos ? start : text.find_first_of(closers, start + opening.size());
  if (end == text.npos) return std::nullopt;
  const std::string_view enclosed = text.substr(0, end).substr(start + opening.size());
  text.remove_prefix(end + 1);
  return enclosed;
}

std::vector<std::string> all_enclosed(std::string_view text, std::string_view opening, std::string_view closers) {
  std::vector<std::string> all;
  while (const auto enclosed = take_enclosed(text, opening, closers)) all.emplace_back(*enclosed);
  return all;
}

}  // namespace

// Each is a line such as `p_norm_weight: PARAMETER target='norm.weight'`.
std::map<std::string, ModuleTensor, std::less<>> module_tensors(const onnx::GraphProto& graph) {
  constexpr int graph_metadata = 16;
  const std::string note = note_on(graph, graph_metadata, "pkg.torch.export.ExportedProgram.graph_signature");
  std::map<std::string, ModuleTensor, std::less<>> tensors;
  for (std::string_view rest = note; const auto whole_line = take_enclosed(rest, "", "\n");) {
    std::string_view line = *whole_line;
    const auto argument = take_enclosed(line, "", ":");
    const bool is_parameter = line.starts_with(" PARAMETER ");
    const auto name = take_enclosed(line, "target='", "'");
    if (argument && name) tensors.emplace(*argument, ModuleTensor{std::string(*name), is_parameter});
  }
  return tensors;
}

// A Python list of strings.
std::vector<std::string> folded_from(const onnx::ValueInfoProto& value) {
  constexpr int value_metadata = 4;
  return all_enclosed(note_on(value, value_metadata, "pkg.onnxscript.optimizer.folded_from"), "'", "'");
}

// Such as `%y : [num_users=1] = call_function[target=torch.ops.aten.mul.Tensor](args = (%x, %p_scale), kwargs = {})`.
std::optional<ModuleCall> call_behind(const onnx::NodeProto& node) {
  constexpr int node_metadata = 9;
  const std::string note = note_on(node, node_metadata, "pkg.torch.onnx.fx_node");
  std::string_view rest = note;
  const auto function = take_enclosed(rest, "[target=", "]");
  if (!function) return std::nullopt;
  return ModuleCall{std::string(*function), all_enclosed(rest, "%", ",)]}")};
}

}  // namespace lacuna::interop::importing
