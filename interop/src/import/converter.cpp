#include "interop/src/import/converter.hpp"

namespace lacuna::interop::importing {
namespace {

// Removes the text up to the first `separator` from `text`, and gives it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

// Such as "edge|wrap"; empty if any value is handled.
std::optional<std::string_view> choices_for(std::string_view name, std::string_view handled) {
  while (!handled.empty()) {
    std::string_view entry = take_until(handled, ' ');
    if (take_until(entry, '=') == name) return entry;
  }
  return std::nullopt;
}

bool is_among(std::string_view value, std::string_view choices) {
  while (!choices.empty()) {
    if (take_until(choices, '|') == value) return true;
  }
  return false;
}

std::optional<std::string> value_outside(const Attribute& attribute, std::string_view choices) {
  for (const std::string& text : attribute.texts) {
    if (!is_among(text, choices)) return quote(text);
  }
  for (const std::int64_t number : attribute.integers) {
    if (!is_among(std::to_string(number), choices)) return std::to_string(number);
  }
  return std::nullopt;
}

}  // namespace

std::vector<Value> Convert::operator()(const Node& node) const {
  if (several_values_ != nullptr) return several_values_(node);
  if (one_value_ != nullptr) return {one_value_(node)};
  std::vector<Value> outputs;
  for (Var& result : one_ != nullptr ? std::vector{one_(node)} : several_(node)) outputs.push_back({std::move(result)});
  return outputs;
}

std::vector<Value> Converter::outputs_of(const Node& node) const {
  std::vector<Value> outputs = convert(node);
  int source = 0;
  while (source < node.input_count() && (role(source) == Role::setting || role(source) == Role::sizes)) ++source;
  const NarrowType* narrow = node.has_input(source) ? node.any_value(source).narrow : nullptr;
  if (narrow == nullptr || convert.gives_values()) return outputs;
  const bool is_moved = role(source) == Role::moved || role(source) == Role::table;
  for (Value& output : outputs) {
    if (output.var.dtype() != narrow->dtype) continue;
    output.narrow = narrow;
    // Floats keep the digits that they gain, but integers would be wrong if they did not wrap.
    if (is_moved || is_floating(narrow->dtype)) continue;
    output.var = narrowed(output.var, *narrow);
    break;  // Any further results are positions.
  }
  return outputs;
}

Role Converter::role(std::size_t input) const {
  const std::size_t listed = std::ranges::find(inputs, Role::more) - inputs.begin();
  if (input < listed) return inputs[input];
  return listed < inputs.size() ? inputs[listed - 1] : Role::absent;
}

bool Converter::accepts(const NodeRecord& node, Refusals& refusals) const {
  bool accepted = true;
  for (const auto& [name, attribute] : node.attributes) {
    const std::optional<std::string_view> choices = choices_for(name, attributes);
    const auto value = choices && !choices->empty() ? value_outside(attribute, *choices) : std::nullopt;
    if (choices && !value) continue;
    refusals.add(value ? fmt::format("{} with {} = {}", op, name, *value)
                       : fmt::format("{} with the attribute {}", op, quote(name)),
                 node.name());
    accepted = false;
  }
  return accepted;
}

}  // namespace lacuna::interop::importing
