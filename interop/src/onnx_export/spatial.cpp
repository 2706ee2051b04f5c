// Convolution, pooling and blocks of images.
#include "autodiff/src/ops/indexing/indexed_region.hpp"
#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/slicing.hpp"
#include "autodiff/src/ops/spatial/blocks.hpp"
#include "autodiff/src/ops/spatial/convolution.hpp"
#include "autodiff/src/ops/spatial/pooling.hpp"
#include "interop/src/onnx_export/converter.hpp"
#include "interop/src/onnx_export/windows.hpp"
#include "lacuna/autodiff/products.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using S = const Step&;
using detail::plane_of;
using detail::PoolSettings;
using detail::UnpoolSettings;

Windows pool_windows(const Var& x, const PoolSettings& pool) { return windows_over(plane_of(x), pool.window, pool); }
Windows pool_windows(S step) { return pool_windows(step[0], step.attributes.as<PoolSettings>()); }

Windows unpool_windows(S step) {
  const auto& unpool = step.attributes.as<UnpoolSettings>();
  return windows_behind(step[0], unpool.size, unpool.window, unpool);
}

// Runs `body` on x with all but its last `inner` axes as ONNX's one axis of images, and undoes that in the result.
Var as_batch(const Var& x, int inner, const std::function<Var(const Var&)>& body) {
  const int leading = x.rank() - inner;
  if (leading == 1) return body(x);
  if (leading == 0) return squeeze(body(unsqueeze(x, 0)), 0);
  const Var result = body(flatten(x, 0, leading - 1));
  VarList sizes;
  for (int axis = -x.rank(); axis < 0; ++axis) sizes.push_back(extent(axis < -inner ? x : result, axis));
  return reshape(result, detail::integers_from(sizes));
}

// The same for an op that treats every plane alike, as images of one channel.
Var by_plane(const Var& x, const std::function<Var(const Var&)>& body) {
  return as_batch(x, 2, [&](const Var& planes) { return squeeze(body(unsqueeze(planes, 1)), 1); });
}

Var convolve(const Var& x, const Var& weight, const Var& bias, const Windows& windows, std::int64_t groups) {
  const std::optional<Dims> pads = windows.fixed_pads();
  std::vector<NodeAttribute> settings = windows.geometry(pads);
  settings.push_back({"group", groups});
  std::vector<Var> inputs{pads ? x : windows.padded(x, 0), weight};
  if (bias.has_value()) inputs.push_back(bias);
  return node("Conv", inputs, open_spec(x.dtype(), 4), settings);
}

Var convolve_transposed(const Var& x, const Var& weight, const Windows& windows, std::int64_t groups) {
  const std::optional<Dims> crops = fixed_widths(windows.overhangs());
  std::vector<NodeAttribute> settings = windows.geometry(crops);
  settings.push_back({"group", groups});
  Var images = node("ConvTranspose", {x, weight}, open_spec(x.dtype(), 4), settings);
  if (crops) return images;
  const auto [top, left, bottom, right] = windows.overhangs();
  // Cells are added before any are removed, since more may go from one end than there were.
  const Var grown = pad(images, {{maximum(-top, 0), maximum(-bottom, 0)}, {maximum(-left, 0), maximum(-right, 0)}});
  return pad(grown, {{minimum(-top, 0), minimum(-bottom, 0)}, {minimum(-left, 0), minimum(-right, 0)}});
}

Var convolution(S step) {
  const auto& settings = step.attributes.as<detail::ConvSettings>();
  const Windows windows = windows_over(plane_of(step[0]), plane_of(step[1]), settings);
  return as_batch(step[0], 3,
                  [&](const Var& x) { return convolve(x, step[1], step.optional(2), windows, settings.groups); });
}

Var transposed_convolution(S step) {
  const auto& settings = step.attributes.as<detail::TransposedConvSettings>();
  const Windows windows = windows_behind(step[0], settings.size, plane_of(step[1]), settings);
  const Var images =
      as_batch(step[0], 3, [&](const Var& x) { return convolve_transposed(x, step[1], windows, settings.groups); });
  return step.optional(2).has_value() ? images + unsqueeze(step[2], {1, 2}) : images;
}

VarList weight_gradient(S step) {
  const auto& settings = step.attributes.as<detail::WeightGradientSettings>();
  const std::int64_t groups = settings.groups;
  const Windows windows = windows_over(plane_of(step[0]), settings.window, settings);
  const auto batched = [](const Var& x) { return flatten(unsqueeze(x, 0), 0, -4); };
  const auto grouped = [&](const Var& x) { return Integers{extent(x, 0), groups, extent(x, 1) / groups}; };
  const Var responses = flatten(batched(step[1]), 2);                       // [images, outputs, windows]
  const Var patches = flatten(windows.patches(batched(step[0]), 0), 2, 3);  // [images, inputs, windows, taps]
  const Var products = matmul(reshape(responses, detail::joined(grouped(responses), {1, 1, extent(responses, 2)})),
                              unsqueeze(reshape(patches, detail::joined(grouped(patches), plane_of(patches))), 2));
  const Integers channels{extent(responses, 1), extent(patches, 1) / groups};
  return {reshape(sum(products, 0), detail::joined(channels, settings.window)), sum(responses, {0, 2})};
}

// Sums are convolutions with ones, which are exact where they count valid cells, as a scaled average would not be.
Var window_of_ones(const PoolSettings& pool, DType dtype) { return unsqueeze(ones(pool.window, dtype), {0, 1}); }

Var window_sums(S step) {
  const Var weight = window_of_ones(step.attributes.as<PoolSettings>(), step[0].dtype());
  return by_plane(step[0], [&](const Var& x) { return convolve(x, weight, {}, pool_windows(step), 1); });
}

Var cell_sums(S step) {
  const Var weight = window_of_ones(step.attributes.as<UnpoolSettings>(), step[0].dtype());
  return by_plane(step[0], [&](const Var& x) { return convolve_transposed(x, weight, unpool_windows(step), 1); });
}

VarList window_maxima(S step) {
  const Windows windows = pool_windows(step);
  const Var patches = windows.patches(step[0], -infinity);
  const Var numbers = reshape(arange(windows.rows.extent * windows.columns.extent), plane_of(step[0]));
  const Var cells = unsqueeze(windows.patches(numbers, -1), detail::axis_range(step[0].rank() - 2));
  const Var positions = squeeze(take_along_axis(cells, argmax(patches, -1, {.keep_dims = true}), -1), -1);
  // Masked pools and gradients need positions, and runtimes' own go wrong in a window that holds only -inf.
  if (step.needed[1]) return {max(patches, -1), positions};

  const Dims& window = require_fixed(numbers_in(step.attributes.as<PoolSettings>().window), "a window");
  std::optional<Dims> pads = windows.fixed_pads();
  for (int side = 0; side < 4; ++side) {
    if (pads && (*pads)[side] >= window[side % 2]) pads.reset();  // onnxruntime takes no wider ones.
  }
  std::vector<NodeAttribute> settings = windows.geometry(pads);
  settings.push_back({"kernel_shape", window});
  const auto pool = [&](const Var& x) {
    return node("MaxPool", {pads ? x : windows.padded(x, -infinity)}, open_spec(x.dtype(), 4), settings);
  };
  return {step[0].rank() == 4 ? pool(step[0]) : by_plane(step[0], pool), positions};
}

Var at_positions(const Var& planes, const Var& positions) {
  const Var listed = flatten(positions, -2);
  const detail::IndexedRegion region{{detail::IndexForm::elements, -1}, listed, greater_equal(listed, 0)};
  return reshape(region.read(flatten(planes, -2)), detail::sizes_of(positions));
}

Var added_at_positions(S step) {
  const Integers leading = detail::picked(detail::sizes_of(step[0]), detail::axis_range(step[0].rank() - 2));
  const Var planes = zeros(detail::joined(leading, step.attributes.as<detail::PlaneSize>().size), step[0].dtype());
  return write_through([&](const Var& x) { return at_positions(x, step[1]); }, planes, step[0], Combine::add);
}

Var window_sizes(S step) {
  const auto& settings = step.attributes.as<detail::WindowSizeSettings>();
  const auto taps_inside = [&](const SlidingAxis& sliding) {
    return sliding.count_inside(arange(sliding.count), settings.count_padding);
  };
  const Windows windows = pool_windows(step[0], settings);
  return unsqueeze(taps_inside(windows.rows), 1) * taps_inside(windows.columns);
}

// The rows and columns that `pick` lists for each axis, or the nearest that there are.
Var resampled(const Var& x, const Windows& windows, Var (*pick)(const SlidingAxis&)) {
  const Var rows = take(x, clip(pick(windows.rows), 0, extent(x, -2) - 1), -2);
  return take(rows, clip(pick(windows.columns), 0, extent(x, -1) - 1), -1);
}

Var centre_cells(const SlidingAxis& sliding) { return sliding.centre_cell(arange(sliding.count)); }
Var nearest_windows(const SlidingAxis& sliding) { return sliding.nearest_window(arange(sliding.extent)); }

Var image_at(const Var& images, std::span<const std::int64_t> coordinates) {
  return images.slice(std::vector<Index>(coordinates.begin(), coordinates.end()));
}

Var block_at(const Var& images, const Dims& corner, const Integers& size) {
  Var block = image_at(images, std::span(corner).first(corner.size() - 2));
  for (const int axis : {-2, -1}) {
    const Var begin = integer(corner[corner.size() + axis]);
    const Var end = begin + detail::entry_of(size, 2 + axis);
    block = detail::slice(block, detail::region_along(block.rank() + axis, begin, end));
  }
  return block;
}

Var block_read(S step) {
  const auto& [corner, size] = step.attributes.as<detail::BlockBounds>();
  return block_at(step[0], numbers_in(corner), size);
}

Var block_inserted(S step) {
  const Dims& corner = numbers_in(step.attributes.as<detail::BlockCorner>().corner);
  const auto block = [&](const Var& x) { return block_at(x, corner, plane_of(step[1])); };
  return write_through(block, step[0], step[1], Combine::replace);
}

Var border_filled(S step) {
  const auto& place = step.attributes.as<detail::ImageBorder>();
  const Dims& widths = numbers_in(place.border);
  const auto is_inner = [&](int axis) {
    const Var size = extent(step[0], axis - 2);
    return logical_and(greater_equal(arange(size), widths[axis]), less(arange(size), size - widths[axis + 2]));
  };
  const auto border = [&](const Var& x) {
    return where(logical_and(unsqueeze(is_inner(0), 1), is_inner(1)), 0, image_at(x, numbers_in(place.image)));
  };
  return write_through(border, step[0], step[1], Combine::replace);
}

}  // namespace

Converters spatial_converters() {
  return {
      {"conv2d", convolution},
      {"conv_transpose2d", transposed_convolution},
      {"conv2d_weight_gradient", weight_gradient},
      {"max_pool2d", window_maxima},
      {"sum_pool2d", window_sums},
      {"sum_unpool2d", cell_sums},
      {"read_positions", [](S s) { return at_positions(s[0], s[1]); }},
      {"add_at_positions", added_at_positions},
      {"window_sizes", window_sizes},
      {"window_centres", [](S s) { return resampled(s[0], pool_windows(s), centre_cells); }},
      {"nearest_windows", [](S s) { return resampled(s[0], unpool_windows(s), nearest_windows); }},
      {"spatial_block", block_read},
      {"insert_spatial", block_inserted},
      {"fill_spatial_border", border_filled},
  };
}

}  // namespace lacuna::interop::onnx_export
