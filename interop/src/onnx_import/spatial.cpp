// Convolution and pooling.
#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/import/windows.hpp"
#include "interop/src/onnx_import/families.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

std::string_view auto_pad(const Node& node) { return node.text("auto_pad", "NOTSET"); }

Motion motion_of(const Node& node) {
  const int axes = spatial_axes_of(node[0]);
  const Dims none(2 * axes, 0);
  Motion motion{node.integers("strides", Dims(axes, 1)), node.integers("dilations", Dims(axes, 1)),
                node.integers("pads", none)};
  if (auto_pad(node) != "NOTSET" && motion.padding.cells() != none) fail("it has both pads and auto_pad");
  if (auto_pad(node) == "SAME_UPPER") motion.padding = Padding::same;
  if (auto_pad(node) == "SAME_LOWER") motion.padding = Padding::same_lower;
  return motion;
}

const Var& filter_of(const Node& node) {
  const Shape& shape = node[1].shape();
  const Shape window(detail::extents(shape, std::min(2, shape.rank()), shape.rank()));
  if (node.has("kernel_shape") && !detail::shapes_agree(node.integers("kernel_shape"), window))
    fail("kernel_shape {} is not that of the weight {}", detail::list_text(node.integers("kernel_shape")), shape);
  return node[1];
}

Var convolution(const Node& node) {
  return convolve(node, node[0], filter_of(node), node.optional(2), motion_of(node), node.integer("group", 1));
}

Var transposed_convolution(const Node& node) {
  return convolve_transposed(node, node[0], filter_of(node), node.optional(2), motion_of(node),
                             node.integer("group", 1),
                             node.integers("output_padding", Dims(spatial_axes_of(node[0]), 0)));
}

template <bool Averages> Var pooled(const Node& node) {
  // With auto_pad, the number of windows is the same in either mode.
  const bool ceil_mode = node.flag("ceil_mode") && auto_pad(node) == "NOTSET";
  return pool(node[0], node.integers("kernel_shape"), motion_of(node),
              {.averages = Averages, .ceil_mode = ceil_mode, .count_padding = node.flag("count_include_pad")});
}

template <Var (*Reduce)(const Var&, const Axes&, ReduceOptions)> Var pooled_whole(const Node& node) {
  Dims axes;
  for (int axis = 2; axis < node[0].rank(); ++axis) axes.push_back(axis);
  return Reduce(node.floating(0), axes, {.keep_dims = true});
}

constexpr Converter spatial_converters[] = {
    {"AveragePool",
     pooled<true>,
     {term},
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"Conv",
     convolution,
     {term, weight, weight},
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides"},
    {"ConvTranspose",
     transposed_convolution,
     {term, weight, weight},
     "auto_pad=NOTSET|VALID dilations group kernel_shape output_padding pads strides"},
    {"GlobalAveragePool", pooled_whole<mean>, {term}},
    {"GlobalMaxPool", pooled_whole<max>, {term}},
    // The order of storage concerns only the indices, which are refused as an output.
    {"MaxPool",
     pooled<false>,
     {term},
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape pads storage_order strides"},
};

}  // namespace

Family onnx_spatial() { return spatial_converters; }

}  // namespace lacuna::interop::importing
