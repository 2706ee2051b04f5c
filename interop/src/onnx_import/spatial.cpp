// Convolution, pooling and resampling.
#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/import/windows.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "interop/src/onnx_import/resampling.hpp"
#include "lacuna/autodiff/channels.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

std::string_view auto_pad(const Node& node) { return node.text("auto_pad", "NOTSET"); }

WindowGeometry geometry_of(const Node& node) {
  const int axes = spatial_axes_of(node[0]);
  const Dims none(2 * axes, 0);
  WindowGeometry geometry{node.integers("strides", Dims(axes, 1)), node.integers("dilations", Dims(axes, 1)),
                          node.integers("pads", none)};
  if (auto_pad(node) != "NOTSET" && geometry.padding.cells() != none) fail("it has both pads and auto_pad");
  if (auto_pad(node) == "SAME_UPPER") geometry.padding = Padding::same;
  if (auto_pad(node) == "SAME_LOWER") geometry.padding = Padding::same_lower;
  return geometry;
}

const Var& filter_of(const Node& node) {
  const Shape& shape = node[1].shape();
  const Shape window(detail::extents(shape, std::min(2, shape.rank()), shape.rank()));
  if (node.has("kernel_shape") && !detail::shapes_agree(node.integers("kernel_shape"), window))
    fail("kernel_shape {} is not that of the weight {}", detail::list_text(node.integers("kernel_shape")), shape);
  return node[1];
}

Var convolution(const Node& node) {
  return convolve(node, node[0], filter_of(node), node.optional(2), geometry_of(node), node.integer("group", 1));
}

// The output's extents, if the node gives them and leaves the padding to be found.
Entries wanted_extents(const Node& node, const WindowGeometry& geometry) {
  const int axes = spatial_axes_of(node[0]);
  Entries wanted = entries_of(node.integers("output_shape"));
  if (node.has("output_shape")) {
    require_length(std::ssize(wanted), axes, "output_shape");
  } else if (geometry.padding.rule() != Padding::given) {
    require_length(geometry.strides.size(), axes, "the strides");
    for (int axis = 0; axis < axes; ++axis) wanted.push_back(extent(node[0], 2 + axis) * geometry.strides[axis]);
  }
  return wanted;
}

Var transposed_convolution(const Node& node) {
  WindowGeometry geometry = geometry_of(node);
  const int axes = spatial_axes_of(node[0]);
  const auto convolved = [&](const Var& bias) {
    return convolve_transposed(node, node[0], filter_of(node), bias, geometry, node.integer("group", 1),
                               node.integers("output_padding", Dims(axes, 0)));
  };
  const Entries wanted = wanted_extents(node, geometry);
  if (wanted.empty()) return convolved(node.optional(2));

  geometry.padding = Dims(2 * axes, 0);
  const Var whole = convolved({});
  std::vector<PadWidth> widths;
  for (int axis = 0; axis < axes; ++axis) {
    const Var excess = extent(whole, 2 + axis) - wanted[axis];
    // Cells that are lacking come at the end, and so does an odd one that is cut under SAME_UPPER alone.
    const Var cut = (maximum(excess, 0) + (auto_pad(node) == "SAME_UPPER" ? 0 : 1)) / 2;
    widths.push_back({-cut, cut - excess});
  }
  const Var fitted = pad(whole, widths);
  return node.has_input(2) ? fitted + along(node[2], 1, fitted.rank()) : fitted;
}

template <Var (*Rearrange)(const Var&, std::int64_t, DepthOptions)> Var in_blocks(const Node& node) {
  if (node[0].rank() != 4) fail("needs images of 4 axes, not {}", node[0].shape());
  const bool channels_first = node.text("mode", "DCR") == "CRD";
  return Rearrange(node[0], node.integer("blocksize"),
                   {channels_first ? DepthOrder::channels_first : DepthOrder::blocks_first});
}

template <bool Averages> Var pooled(const Node& node) {
  // With auto_pad, the number of windows is the same in either mode.
  const bool ceil_mode = node.flag("ceil_mode") && auto_pad(node) == "NOTSET";
  return pool(node[0], node.integers("kernel_shape"), geometry_of(node),
              {.averages = Averages, .ceil_mode = ceil_mode, .count_padding = node.flag("count_include_pad")});
}

template <Var (*Reduce)(const Var&, const Axes&, ReduceOptions)> Var pooled_whole(const Node& node) {
  Dims axes;
  for (int axis = 2; axis < node[0].rank(); ++axis) axes.push_back(axis);
  return Reduce(node.floating(0), axes, {.keep_dims = true});
}

constexpr Converter spatial_converters[] = {
    {"AffineGrid", onnx_affine_grid, {term, setting}, "align_corners"},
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
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape output_padding output_shape pads "
     "strides"},
    {"DepthToSpace", in_blocks<depth_to_space>, {moved}, "blocksize mode=DCR|CRD"},
    {"GlobalAveragePool", pooled_whole<mean>, {term}},
    {"GlobalMaxPool", pooled_whole<max>, {term}},
    {"GridSample",
     onnx_grid_sample,
     {term, term},
     "align_corners mode=nearest|linear|bilinear|cubic|bicubic padding_mode=zeros|border|reflection"},
    // The order of storage concerns only the indices, which are refused as an output.
    {"MaxPool",
     pooled<false>,
     {term},
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape pads storage_order strides"},
    {"Resize",
     onnx_resize,
     {term, setting, setting, setting},
     "antialias axes coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|"
     "asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy=stretch|not_larger|not_smaller mode=nearest|linear|cubic "
     "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil"},
    {"SpaceToDepth", in_blocks<space_to_depth>, {moved}, "blocksize mode=DCR|CRD"},
    {"Upsample", onnx_upsample, {term, setting}, "mode=nearest|linear|bilinear scales"},
};

}  // namespace

Family onnx_spatial() { return spatial_converters; }

}  // namespace lacuna::interop::importing
