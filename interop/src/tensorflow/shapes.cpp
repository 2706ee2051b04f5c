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

std::vector<Var> shapes_of_inputs(const Node& node) {
  std::vector<Var> shapes = node.inputs();
  for (Var& x : shapes) x = cast(shape_of(x), node.dtype("out_type", DType::i32));
  return shapes;
}

std::int64_t block_size(const Node& node) {
  const std::int64_t size = node.integer("block_size");
  if (node[0].rank() != 4) fail("needs images, not {}", node[0].shape());
  if (size < 2 || size > std::numeric_limits<std::int32_t>::max()) fail("the block_size cannot be {}", size);
  return size;
}

Var depth_to_space(const Node& node) {
  const Var block = entry(block_size(node));
  const Entries sizes = sizes_of(node[0]);
  const Var depth = sizes[3] / (block * block);
  const Var blocks = reshape(node[0], list_of({sizes[0], sizes[1], sizes[2], block, block, depth}));
  return reshape(transpose(blocks, 2, 3), list_of({sizes[0], sizes[1] * block, sizes[2] * block, depth}));
}

Var space_to_depth(const Node& node) {
  const Var block = entry(block_size(node));
  const Entries sizes = sizes_of(node[0]);
  const Var rows = sizes[1] / block;
  const Var columns = sizes[2] / block;
  const Var blocks = reshape(node[0], list_of({sizes[0], rows, block, columns, block, sizes[3]}));
  return reshape(transpose(blocks, 2, 3), list_of({sizes[0], rows, columns, block * block * sizes[3]}));
}

template <int Number> Var filled_like(const Node& node) { return full_like(node[0], Number); }

constexpr Converter shapes_converters[] = {
    {"BroadcastTo", [](const Node& node) { return broadcast_to(node[0], list_of(node.entries(1))); }, {moved, setting}},
    {"ConcatV2", joined, {moved, more}},
    {"DepthToSpace", depth_to_space, {moved}, "block_size data_format=NHWC"},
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
    {"ShapeN", shapes_of_inputs, {sizes, more}, "out_type"},
    {"Size",
     [](const Node& node) { return cast(size_of_value(node[0]), node.dtype("out_type", DType::i32)); },
     {sizes},
     "out_type"},
    {"Snapshot", [](const Node& node) { return node[0]; }, {moved}},
    {"SpaceToDepth", space_to_depth, {moved}, "block_size data_format=NHWC"},
    {"Split",
     [](const Node& node) { return split(node[1], node.integer("num_split"), node.axis(0)); },
     {setting, moved},
     "num_split"},
    {"SplitV", parts_of_sizes, {moved, setting, setting}, "num_split"},
    {"Squeeze", squeezed, {moved}, "squeeze_dims"},
    {"Transpose", [](const Node& node) { return permute(node[0], list_of(node.entries(1))); }, {moved, setting}},
    {"Unpack", unstacked, {moved}, "axis num"},
    {"ZerosLike", filled_like<0>, {sizes}},
};

}  // namespace

Family tensorflow_shapes() { return shapes_converters; }

}  // namespace lacuna::interop::importing
