// Ops that measure, make and rearrange tensors.
#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

Var shape(const Node& node) {
  return shape_of(node[0])(Slice{node.integer("start", 0), node.integer("end", to_the_end)});
}

Value constant_of_shape(const Node& node) {
  if (!node.has("value")) return {broadcast_to(zeros({}), list_of(node.entries(0)))};
  const Attribute& given = node.attribute("value");
  Var value = as_scalar(given.tensor);
  if (given.narrow != nullptr && value.dtype() == DType::u8) value = decoded(value, *given.narrow);
  return {.var = broadcast_to(value, list_of(node.entries(0))), .narrow = given.narrow};
}

Var identity_like(const Node& node) {
  if (node[0].rank() != 2) fail("needs a matrix, not {}", node[0].shape());
  const Entries sizes = sizes_of(node[0]);
  node.reserve(sizes, DType::i64);
  return cast(equal(arange(sizes[1]) - unsqueeze(arange(sizes[0]), 1), node.integer("k", 0)),
              node.dtype("dtype", node[0].dtype()));
}

// Of an odd difference, the larger part is cropped from the end or padded there.
Var centred_in_shape(const Node& node) {
  const int rank = node[0].rank();
  const Entries wanted = node.entries(1);
  const Dims axes = node.integers("axes", detail::axis_range(rank));
  require_length(std::ssize(wanted), axes.size(), "the shape");
  detail::resolve_axes(axes, rank);
  Entries before(rank, entry(0));
  Entries after = before;
  for (int i = 0; i < axes.size(); ++i) {
    const int axis = detail::resolve_axis(axes[i], rank);
    const Var added = wanted[i] - extent(node[0], axis);
    before[axis] = added / 2;
    after[axis] = added - before[axis];
  }
  return padded(node, before, after, {});
}

Var reshaped(const Node& node) {
  Entries wanted = node.entries(1);
  for (int axis = 0; axis < std::ssize(wanted) && !node.flag("allowzero"); ++axis) {
    if (axis >= node[0].rank() && number_in(wanted[axis]) != 0) continue;
    wanted[axis] = pick(equal(wanted[axis], 0), extent(node[0], axis), wanted[axis]);
  }
  return reshape(node[0], list_of(wanted));
}

Var flattened(const Node& node) {
  const int rank = node[0].rank();
  const int axis = node.axis("axis", 1);
  const int cut = axis == rank ? rank : detail::resolve_axis(axis, rank);
  // An axis of 1 at each end leaves neither side empty.
  return flatten(flatten(unsqueeze(node[0], {0, -1}), cut + 1), 0, cut);
}

// Both sides broadcast: where the shape has a 1, the input's extent stays.
Var expanded(const Node& node) {
  const Var& x = node[0];
  Entries wanted = node.entries(1);
  if (std::ssize(wanted) < x.rank()) wanted.insert(wanted.begin(), x.rank() - wanted.size(), entry(1));
  for (int axis = -x.rank(); axis < 0; ++axis) {
    Var& size = wanted.end()[axis];
    if (number_in(extent(x, axis)) != 1) size = pick(equal(size, 1), extent(x, axis), size);
  }
  return broadcast_to(x, list_of(wanted));
}

Var squeezed(const Node& node) {
  const Entries axes = node.entries(1, "axes");
  return axes.empty() ? squeeze_all(node) : squeeze(node[0], list_of(axes));
}

Var transposed(const Node& node) {
  Dims reversed = detail::axis_range(node[0].rank());
  std::ranges::reverse(reversed);
  return permute(node[0], node.integers("perm", reversed));
}

std::vector<Var> parts(const Node& node) {
  const int axis = node.axis("axis", 0);
  const int count = node.output_count();
  Entries lengths = node.entries(1, "split");
  if (lengths.empty() && !node.has("num_outputs")) return split(node[0], count, axis);
  if (lengths.empty()) {
    if (node.integer("num_outputs") != count || count == 0)
      fail("num_outputs is {}, and it has {}", node.integer("num_outputs"), count);
    // The last part is the one that may be shorter.
    const Var total = extent(node[0], axis);
    lengths.assign(count, (total + (count - 1)) / count);
    lengths.back() = total - lengths[0] * (count - 1);
  }
  require_length(std::ssize(lengths), count, "the sizes of the parts");
  return split(node[0], list_of(lengths), axis);
}

Var pad_by_mode(const Node& node) {
  const int rank = node[0].rank();
  const Entries widths = node.entries(1, "pads");
  const Entries axes = node.has_input(3) ? node.entries(3) : entries_of(detail::axis_range(rank));
  require_length(std::ssize(widths), 2 * std::ssize(axes), "the pads");
  const auto middle = widths.begin() + std::ssize(axes);
  const Entries before = by_axis({widths.begin(), middle}, axes, rank, 0);
  const Entries after = by_axis({middle, widths.end()}, axes, rank, 0);
  const std::string_view mode = node.text("mode", "constant");
  if (mode != "constant") {
    return padded(node, before, after, {},
                  mode == "edge" ? PadMode::edge : (mode == "wrap" ? PadMode::wrap : PadMode::reflect));
  }
  return padded(node, before, after,
                node.has("value") ? full({}, node.real("value", 0), node.floating(0).dtype()) : node.optional(2));
}

constexpr Converter shapes_converters[] = {
    {"CenterCropPad", centred_in_shape, {moved, setting}, "axes"},
    {"Concat", [](const Node& node) { return concat(node.inputs(), node.axis("axis")); }, {moved, more}, "axis"},
    {"ConstantOfShape", constant_of_shape, {setting}, "value"},
    {"Expand", expanded, {moved, setting}},
    {"EyeLike", identity_like, {sizes}, "dtype k"},
    {"Flatten", flattened, {moved}, "axis"},
    {"Pad", pad_by_mode, {moved, setting, setting, setting}, "mode=constant|edge|reflect|wrap pads value"},
    {"Reshape", reshaped, {moved, setting}, "allowzero"},
    {"Shape", shape, {sizes}, "end start"},
    {"Size", [](const Node& node) { return size_of_value(node[0]); }, {sizes}},
    {"Split", parts, {moved, setting}, "axis num_outputs split"},
    {"Squeeze", squeezed, {moved, setting}, "axes"},
    {"Transpose", transposed, {moved}, "perm"},
    {"Unsqueeze",
     [](const Node& node) { return unsqueeze(node[0], list_of(node.entries(1, "axes"))); },
     {moved, setting},
     "axes"},
};

}  // namespace

Family onnx_shapes() { return shapes_converters; }

}  // namespace lacuna::interop::importing
