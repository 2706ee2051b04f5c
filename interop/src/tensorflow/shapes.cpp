// Ops that measure, make and rearrange tensors.
#include "interop/src/import/idioms.hpp"
#include "interop/src/tensorflow/families.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

Var squeezed(const Node& node) {
  const Dims axes = node.integers("squeeze_dims");
  return axes.empty() ? squeeze_all(node) : squeeze(node[0], axes);
}

Var joined(const Node& node) {
  std::vector<Var> parts = node.inputs();
  parts.pop_back();
  return concat(parts, node.axis(node.input_count() - 1));
}

std::vector<Var> unstacked(const Node& node) {
  const int axis = node.axis("axis", 0);
  std::vector<Var> parts = split(node[0], node.integer("num"), axis);
  for (Var& part : parts) part = squeeze(part, axis);
  return parts;
}

// One of the sizes may be -1, for all that the others leave.
std::vector<Var> parts_of_sizes(const Node& node) {
  const int axis = node.axis(2);
  Entries lengths = node.entries(1);
  require_length(std::ssize(lengths), node.integer("num_split"), "the sizes of the parts");
  Var rest = extent(node[0], axis) - 1;
  for (const Var& length : lengths) rest -= length;
  for (Var& length : lengths) length = pick(equal(length, -1), rest, length);
  return split(node[0], list_of(lengths), axis);
}

Var pad_by(const Node& node, std::optional<PadMode> mode) {
  const auto [before, after] = node.pairs(1);
  require_length(std::ssize(before), node[0].rank(), "the paddings");
  return padded(node, before, after, node.optional(2), mode);
}

Var pad_with_constant(const Node& node) { return pad_by(node, std::nullopt); }

Var mirrored(const Node& node) {
  return pad_by(node, node.text("mode") == "REFLECT" ? PadMode::reflect : PadMode::symmetric);
}

template <int Number> Var filled_like(const Node& node) { return full_like(node[0], Number); }

constexpr Converter shapes_converters[] = {
    {"BroadcastTo", [](const Node& node) { return broadcast_to(node[0], list_of(node.entries(1))); }, {moved, setting}},
    {"ConcatV2", joined, {moved, more}},
    {"ExpandDims", [](const Node& node) { return unsqueeze(node[0], list_of(node.entries(1))); }, {moved, setting}},
    {"Fill",
     [](const Node& node) { return broadcast_to(as_scalar(node[1]), list_of(node.entries(0))); },
     {setting, moved}},
    {"IdentityN", [](const Node& node) { return node.inputs(); }, {moved, more}},
    {"MirrorPad", mirrored, {moved, setting}, "mode=REFLECT|SYMMETRIC"},
    {"OnesLike", filled_like<1>, {sizes}},
    {"Pack", [](const Node& node) { return stack(node.inputs(), node.axis("axis", 0)); }, {moved, more}, "axis"},
    {"Pad", pad_with_constant, {moved, setting}},
    {"PadV2", pad_with_constant, {moved, setting, setting}},
    {"PlaceholderWithDefault", [](const Node& node) { return node[0]; }, {setting}, "dtype shape"},
    {"Rank", [](const Node& node) { return full({}, node[0].rank(), DType::i32); }, {sizes}},
    {"Reshape", [](const Node& node) { return reshape(node[0], list_of(node.entries(1))); }, {moved, setting}},
    {"ReverseV2", [](const Node& node) { return flip(node[0], list_of(node.entries(1))); }, {moved, setting}},
    {"Shape",
     [](const Node& node) { return cast(shape_of(node[0]), node.dtype("out_type", DType::i32)); },
     {sizes},
     "out_type"},
    {"Size",
     [](const Node& node) { return cast(size_of_value(node[0]), node.dtype("out_type", DType::i32)); },
     {sizes},
     "out_type"},
    {"Split",
     [](const Node& node) { return split(node[1], node.integer("num_split"), node.axis(0)); },
     {setting, moved},
     "num_split"},
    {"SplitV", parts_of_sizes, {moved, setting, setting}, "num_split"},
    {"Squeeze", squeezed, {moved}, "squeeze_dims"},
    {"StopGradient", [](const Node& node) { return detach(node[0]); }, {setting}},
    {"Transpose", [](const Node& node) { return permute(node[0], list_of(node.entries(1))); }, {moved, setting}},
    {"Unpack", unstacked, {moved}, "axis num"},
    {"ZerosLike", filled_like<0>, {sizes}},
};

}  // namespace

Family tensorflow_shapes() { return shapes_converters; }

}  // namespace lacuna::interop::importing
