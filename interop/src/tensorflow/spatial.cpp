// Convolution, pooling and resizing. Images are NHWC unless data_format says otherwise, and filters are HWIO.
#include "interop/src/import/idioms.hpp"
#include "interop/src/import/windows.hpp"
#include "interop/src/tensorflow/families.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

Var to_channels_first(const Node& node, const Var& x) {
  if (x.rank() != 4) fail("needs images of 4 axes, not {}", x.shape());
  return has_channels_last(node) ? permute(x, {0, 3, 1, 2}) : x;
}

Var to_own_layout(const Node& node, const Var& y) { return has_channels_last(node) ? permute(y, {0, 2, 3, 1}) : y; }

int row_axis(const Node& node) { return has_channels_last(node) ? 1 : 2; }

// Of an attribute that has `each` numbers for each of the four axes, those for the rows and the columns.
Dims for_the_plane(const Node& node, std::string_view name, std::int64_t neutral, int each = 1) {
  const Dims all = node.integers(name, Dims(4 * each, neutral));
  require_length(all.size(), 4 * each, name);
  Dims plane;
  for (int i = 0; i < all.size(); ++i) {
    if (i / each == row_axis(node) || i / each == row_axis(node) + 1) {
      plane.push_back(all[i]);
    } else if (all[i] != neutral) {
      node.refuse(fmt::format("with {} over the batch or the channels", name));
    }
  }
  return plane;
}

WindowGeometry geometry_of(const Node& node) {
  WindowGeometry geometry{for_the_plane(node, "strides", 1), for_the_plane(node, "dilations", 1), Dims(4, 0)};
  if (node.text("padding") == "SAME") geometry.padding = Padding::same;
  if (node.text("padding") == "EXPLICIT") {
    const Dims sides = for_the_plane(node, "explicit_paddings", 0, 2);
    geometry.padding = Padding(sides[0], sides[2], sides[1], sides[3]);
  }
  return geometry;
}

Var filter_of(const Node& node) { return permute(node[1], {3, 2, 0, 1}); }

std::int64_t fixed_extent(const Node& node, const Var& filter, int axis) {
  const std::optional<std::int64_t> size = number_in(extent(filter, axis));
  if (!size) node.refuse("with a filter whose shape is not fixed");
  return *size;
}

// A filter with fewer channels than the images makes groups.
Var convolution(const Node& node) {
  const Var x = to_channels_first(node, node[0]);
  const Var filter = filter_of(node);
  const std::int64_t seen = std::max<std::int64_t>(number_in(extent(filter, 1)).value_or(0), 0);
  const std::int64_t groups = seen == 0 ? 1 : std::max<std::int64_t>(number_in(extent(x, 1)).value_or(0) / seen, 1);
  return to_own_layout(node, convolve(node, x, filter, {}, geometry_of(node), groups));
}

// The filter is [h, w, channels, multiplier].
Var depthwise_convolution(const Node& node) {
  const Var filter = unsqueeze(flatten(permute(node[1], {2, 3, 0, 1}), 0, 1), 1);
  return to_own_layout(node, convolve(node, to_channels_first(node, node[0]), filter, {}, geometry_of(node),
                                      fixed_extent(node, node[1], 2)));
}

// (sizes of the result, filter, images). The sizes may come at run time, so the padding is cut off afterwards.
Var transposed_convolution(const Node& node) {
  WindowGeometry geometry = geometry_of(node);
  const Padding padding = std::exchange(geometry.padding, Dims(4, 0));
  const Var whole =
      convolve_transposed(node, to_channels_first(node, node[2]), filter_of(node), {}, geometry, 1, {0, 0});
  const Entries wanted = node.entries(0);
  require_length(std::ssize(wanted), 4, "the sizes");
  std::vector<PadWidth> widths;
  for (int i = 0; i < 2; ++i) {
    const Var excess = extent(whole, 2 + i) - wanted[row_axis(node) + i];
    const Var before = padding.rule() == Padding::same ? maximum(excess, 0) / 2 : entry(padding.cells()[i]);
    widths.push_back({-before, before - excess});
  }
  // Stating the sizes also refuses a filter that is meant for groups.
  return reshape(to_own_layout(node, pad(whole, widths)), list_of(wanted));
}

template <bool Averages> Var pooled(const Node& node) {
  return to_own_layout(node, pool(to_channels_first(node, node[0]), for_the_plane(node, "ksize", 1), geometry_of(node),
                                  {.averages = Averages}));
}

// Where each cell of the result lies along an axis of the images, in f32 as TensorFlow has it.
Var sources_along(const Node& node, const Var& from, const Var& to) {
  const Var cells = cast(positions(node, to), DType::f32);
  if (node.flag("align_corners")) return cells * (cast(from - 1, DType::f32) / cast(maximum(to - 1, 1), DType::f32));
  const Var scale = cast(from, DType::f32) / cast(to, DType::f32);
  return node.flag("half_pixel_centers") ? (cells + 0.5) * scale : cells * scale;
}

template <bool Interpolates> Var resized(const Node& node) {
  const Entries wanted = node.entries(1);
  require_length(std::ssize(wanted), 2, "the size");
  if (node[0].rank() != 4) fail("needs images of 4 axes, not {}", node[0].shape());
  Var x = Interpolates ? cast(node[0], DType::f32) : node[0];
  for (const int axis : {2, 1}) {
    const Var last = extent(x, axis) - 1;
    const auto at = [&](const Var& cells) { return take(x, clip(cast(cells, DType::i64), 0, last), axis); };
    const Var sources = sources_along(node, extent(x, axis), wanted[axis - 1]);
    if (Interpolates) {
      const Var centres = node.flag("half_pixel_centers") ? sources - 0.5 : sources;
      const Var low = at(floor(centres));
      x = low + (at(ceil(centres)) - low) * along(centres - floor(centres), axis, 4);
    } else {
      x = at(node.flag("align_corners") ? sources + 0.5 : sources);
    }
  }
  return x;
}

// These two wrap a convolution to dilate it. Both take (x, the block's extents, a pair of widths for each of those).
struct Blocks {
  explicit Blocks(const Node& node) : extents(node.entries(1)), count(static_cast<int>(extents.size())) {
    const auto [before, after] = node.pairs(2);
    require_length(std::ssize(before), count, "the widths");
    if (count >= node[0].rank()) fail("{} axes of blocks are too many for {}", count, node[0].shape());
    widths.assign(node[0].rank() - 1, {0, 0});
    for (int i = 0; i < count; ++i) {
      widths[i] = {before[i], after[i]};
      crops.push_back({-before[i], -after[i]});
      cells *= extents[i];
    }
    crops.resize(widths.size(), {0, 0});
  }

  // From [batch, rows, block rows, columns, block columns, ...] to [block rows, block columns, batch, rows, ...].
  Dims order(int rank) const {
    Dims axes;
    for (int i = 0; i < count; ++i) axes.push_back(2 + 2 * i);
    axes.push_back(0);
    for (int i = 0; i < count; ++i) axes.push_back(1 + 2 * i);
    while (axes.size() < rank + count) axes.push_back(axes.size());
    return axes;
  }

  Entries extents;
  int count;
  Var cells = entry(1);
  std::vector<PadWidth> widths;
  std::vector<PadWidth> crops;
};

Var space_to_batch(const Node& node) {
  const Blocks blocks(node);
  const Var x = pad(node[0], blocks.widths);
  Entries result = sizes_of(x);
  Entries tiled = result;
  for (int i = 0; i < blocks.count; ++i) {
    tiled[1 + 2 * i] = result[1 + i] /= blocks.extents[i];
    tiled.insert(tiled.begin() + 2 + 2 * i, blocks.extents[i]);
  }
  result[0] *= blocks.cells;
  return reshape(permute(reshape(x, list_of(tiled)), blocks.order(x.rank())), list_of(result));
}

Var batch_to_space(const Node& node) {
  const Blocks blocks(node);
  Entries result = sizes_of(node[0]);
  result[0] /= blocks.cells;
  Entries tiled = blocks.extents;
  tiled.insert(tiled.end(), result.begin(), result.end());
  for (int i = 0; i < blocks.count; ++i) result[1 + i] *= blocks.extents[i];
  const Dims forth = blocks.order(node[0].rank());
  Dims back = forth;
  for (int i = 0; i < forth.size(); ++i) back[forth[i]] = i;
  return pad(reshape(permute(reshape(node[0], list_of(tiled)), back), list_of(result)), blocks.crops);
}

constexpr std::string_view convolution_attributes =
    "data_format=NHWC|NCHW dilations explicit_paddings padding=SAME|VALID|EXPLICIT strides use_cudnn_on_gpu";

constexpr Converter spatial_converters[] = {
    {"AvgPool", pooled<true>, {term}, "data_format=NHWC|NCHW ksize padding=SAME|VALID strides"},
    {"BatchToSpaceND", batch_to_space, {term, setting, setting}},
    {"Conv2D", convolution, {term, weight}, convolution_attributes},
    {"Conv2DBackpropInput", transposed_convolution, {setting, weight, term}, convolution_attributes},
    {"DepthwiseConv2dNative", depthwise_convolution, {term, weight}, convolution_attributes},
    {"MaxPool",
     pooled<false>,
     {term},
     "data_format=NHWC|NCHW explicit_paddings ksize padding=SAME|VALID|EXPLICIT strides"},
    {"ResizeBilinear", resized<true>, {term, setting}, "align_corners half_pixel_centers"},
    {"ResizeNearestNeighbor", resized<false>, {term, setting}, "align_corners half_pixel_centers"},
    {"SpaceToBatchND", space_to_batch, {term, setting, setting}},
};

}  // namespace

Family tensorflow_spatial() { return spatial_converters; }

}  // namespace lacuna::interop::importing
