#include "interop/src/onnx_import/resampling.hpp"

#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/ops/resampling/filters.hpp"
#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "lacuna/autodiff/resampling.hpp"

// Positions are found in f32, in the order of onnxruntime's arithmetic, since a last bit can decide the nearest cell.
namespace lacuna::interop::importing {
namespace {

using detail::Rounding;

// What a Resize does to one axis. All but `count` are f32 scalars, and constants where they can be.
struct Rescaling {
  int axis;
  Var count;  // The output's extent.
  Var scale;
  Var start = {}, end = {};  // The region of interest, as shares of the axis.
};

Var in_f32(const Var& x) { return cast(x, DType::f32); }

Interpolation interpolation_of(const Node& node, std::string_view otherwise) {
  const std::string_view mode = node.text("mode", otherwise);
  if (mode == "nearest") return Interpolation::nearest;
  return mode.ends_with("linear") ? Interpolation::linear : Interpolation::cubic;
}

// An input that is a list of `count` floats. It is a constant if it is known.
Var floats_in(const Node& node, int input, std::int64_t count, std::string_view what) {
  const Var list = node.is_known(input) ? Var(node.constant(input, what)) : node[input];
  if (!is_floating(list.dtype()) || !detail::shapes_agree(list.shape(), {count})) {
    fail("{} must be a list of {} floats, not {}{}", what, count, list.dtype(), list.shape());
  }
  return detach(in_f32(list.shape().is_fixed() ? list : reshape(list, count)));
}

Dims resized_axes(const Node& node) {
  Dims axes = node.integers("axes", detail::axis_range(node[0].rank()));
  detail::resolve_axes(axes, node[0].rank());
  for (std::int64_t& axis : axes) axis = detail::resolve_axis(axis, node[0].rank());
  return axes;
}

std::vector<Rescaling> by_scales(const Node& node, const Var& scales) {
  if (!detail::is_symbolic(scales) && !min(logical_and(greater(scales, 0), is_finite(scales))).item<bool>()) {
    fail("the scales {} must be positive and finite", scales);
  }
  std::vector<Rescaling> all;
  for (const std::int64_t axis : resized_axes(node)) {
    const Var scale = scales(std::ssize(all));
    const int own = static_cast<int>(axis);
    all.push_back({own, cast(in_f32(extent(node[0], own)) * scale, DType::i64), scale});
  }
  return all;
}

std::vector<Rescaling> by_sizes(const Node& node, const Entries& sizes) {
  const Dims axes = resized_axes(node);
  require_length(std::ssize(sizes), axes.size(), "the sizes");
  std::vector<Rescaling> all;
  for (int i = 0; i < axes.size(); ++i) {
    const int axis = static_cast<int>(axes[i]);
    if (number_in(sizes[i]).value_or(0) < 0) fail("the size {} is negative", sizes[i]);
    all.push_back({axis, sizes[i], in_f32(sizes[i]) / in_f32(maximum(extent(node[0], axis), 1))});
  }
  const std::string_view policy = node.text("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch" || all.empty()) return all;
  Var scale = all[0].scale;
  for (const Rescaling& one : all)
    scale = policy == "not_larger" ? minimum(scale, one.scale) : maximum(scale, one.scale);
  for (Rescaling& one : all) {
    one = {one.axis, cast(scale * in_f32(extent(node[0], one.axis)) + 0.5, DType::i64), scale};
  }
  return all;
}

Var source_positions(const Node& node, const Rescaling& to, std::string_view coordinates) {
  // By way of a shape, which each run refuses if it is negative.
  const Var indices = in_f32(positions(node, extent(zeros(to.count), 0)));
  const Var before = in_f32(extent(node[0], to.axis));
  const Var after = in_f32(to.count);
  const Var gaps = maximum(after - 1, 1);
  if (coordinates == "asymmetric") return indices / to.scale;
  if (coordinates == "align_corners") return indices * (before - 1) / gaps;
  if (coordinates == "tf_crop_and_resize") {
    return where(greater(after, 1), to.start * (before - 1) + indices * (to.end - to.start) * (before - 1) / gaps,
                 0.5 * (to.start + to.end) * (before - 1));
  }
  Var centres = (indices + 0.5) / to.scale;
  if (coordinates == "tf_half_pixel_for_nn") return centres;
  if (coordinates == "pytorch_half_pixel") return where(greater(after, 1), centres - 0.5, 0);
  if (coordinates == "half_pixel_symmetric") return before / 2 * (1 - after / (to.scale * before)) + centres - 0.5;
  return centres - 0.5;
}

// How much antialiasing widens the filter. It has no value without that.
Var stretch_of(const Node& node, const Rescaling& to) {
  if (!node.flag("antialias")) return {};
  const Var cells = extent(node[0], to.axis);
  // A smaller scale than this leaves no output. The taps of all outputs then number at most eight for each cell.
  node.reserve({cells + to.count, entry(8)}, DType::f32);
  return clip(1 / to.scale, 1, in_f32(2 * cells + 1));
}

// The batch and the channels are first, since they seldom grow. Then come the axes from the last, as in `resize`.
void order_by_cost(std::vector<Rescaling>& all) {
  std::ranges::sort(all, {}, [](const Rescaling& one) { return std::pair(one.axis >= 2, -one.axis); });
}

Var rescaled(const Node& node, std::vector<Rescaling> all, std::string_view coordinates, Rounding rounding) {
  const detail::Filter filter{interpolation_of(node, "nearest"), rounding, node.real("cubic_coeff_a", -0.75),
                              node.flag("exclude_outside")};
  const bool crops = coordinates == "tf_crop_and_resize";
  Var x = filter.interpolation == Interpolation::nearest ? node[0] : node.floating(0);
  Var outside;
  order_by_cost(all);
  for (const Rescaling& to : all) {
    const Var is_kept =
        crops ? logical_and(equal(to.scale, 1), logical_and(equal(to.start, 0), equal(to.end, 1))) : equal(to.scale, 1);
    if (number_in(is_kept) == 1) continue;
    Var sources = source_positions(node, to, coordinates);
    if (!number_in(is_kept)) sources = where(is_kept, in_f32(arange(to.count)), sources);
    if (crops) {
      const Var inside = clip(sources, 0, in_f32(extent(x, to.axis) - 1));
      const Var beyond = along(not_equal(inside, sources), to.axis, x.rank());
      outside = outside.has_value() ? logical_or(outside, beyond) : beyond;
      sources = inside;
    }
    // Before opset 11, onnxruntime rounds up along an axis that shrinks.
    if (node.opset() < 11 && filter.interpolation == Interpolation::nearest) {
      sources = where(less(to.scale, 1), ceil(sources), sources);
    }
    x = detail::resample(x, std::array{detail::AxisSamples{to.axis, sources, stretch_of(node, to)}}, filter);
  }
  if (!outside.has_value()) return x;
  return where(outside, cast(full(Dims{}, node.real("extrapolation_value", 0), DType::f64), x.dtype()), x);
}

Rounding rounding_of(const Node& node) {
  const std::string_view mode = node.text("nearest_mode", "round_prefer_floor");
  if (mode == "floor") return Rounding::down;
  if (mode == "ceil") return Rounding::up;
  return mode == "round_prefer_ceil" ? Rounding::half_up : Rounding::half_down;
}

// Each point of a grid without aligned corners at the centre of its nearest cell, which may lie outside x.
Var at_centres(const Var& grid, const Var& x) {
  Entries sizes = sizes_of(x);
  const Var cells = cast(stack(Entries(sizes.rbegin(), sizes.rend() - 2)), grid.dtype());
  return (2 * round(((detach(grid) + 1) * cells - 1) / 2) + 1) / cells - 1;
}

// Exporters write an empty list for an input that they leave out.
bool has_entries(const Node& node, int input) { return node.has_input(input) && node[input].shape() != Shape{0}; }

}  // namespace

Var onnx_upsample(const Node& node) {
  const int rank = node[0].rank();
  if (node.has_input(1))
    return rescaled(node, by_scales(node, floats_in(node, 1, rank, "the scales")), "asymmetric", Rounding::down);
  const auto& scales = node.attribute("scales").reals;
  require_length(std::ssize(scales), rank, "the scales");
  return rescaled(node, by_scales(node, in_f32(Tensor::from(std::span(scales), {rank}))), "asymmetric", Rounding::down);
}

Var onnx_resize(const Node& node) {
  if (node.opset() < 11) return onnx_upsample(node);
  const std::string_view coordinates = node.text("coordinate_transformation_mode", "half_pixel");
  const bool has_sizes = has_entries(node, 3);
  if (has_sizes == has_entries(node, 2)) fail("it needs either scales or sizes");
  // Where a scale gives no whole extent, the standard aligns the corners with the fraction, and onnxruntime and PyTorch
  // without. Exported files, whose scales are constants, mean the latter.
  if (!has_sizes && coordinates == "align_corners" && !node.is_known(2)) {
    node.refuse("with align_corners and scales that are not constants");
  }
  const int count = resized_axes(node).size();
  std::vector<Rescaling> all =
      has_sizes ? by_sizes(node, node.entries(3)) : by_scales(node, floats_in(node, 2, count, "the scales"));
  if (coordinates == "tf_crop_and_resize") {
    // The standard's text and its own implementation give different extents.
    if (!has_sizes) node.refuse("with tf_crop_and_resize and scales");
    const Var region = floats_in(node, 1, std::int64_t{2} * count, "the region");
    for (int i = 0; i < count; ++i) std::tie(all[i].start, all[i].end) = std::pair(region(i), region(count + i));
  }
  return rescaled(node, std::move(all), coordinates, rounding_of(node));
}

Var onnx_grid_sample(const Node& node) {
  const std::string_view padding = node.text("padding_mode", "zeros");
  const GridPadding outside = padding == "zeros"    ? GridPadding::zeros
                              : padding == "border" ? GridPadding::border
                                                    : GridPadding::reflection;
  const GridSampleOptions options{interpolation_of(node, "linear"), outside, node.flag("align_corners")};
  const Var& x = node.floating(0);
  const Var grid = cast(node.floating(1), x.dtype());
  // ONNX rounds a point before it mirrors it, and PyTorch after, which gives a tie to another cell.
  const bool rounds_first =
      options.interpolation == Interpolation::nearest && outside == GridPadding::reflection && !options.align_corners;
  return grid_sample(x, rounds_first && x.rank() > 2 ? at_centres(grid, x) : grid, options);
}

Var onnx_affine_grid(const Node& node) {
  const Var& theta = node.floating(0);
  const Entries size = node.entries(1);
  const int axes = static_cast<int>(size.size()) - 2;
  if ((axes != 2 && axes != 3) || !detail::shapes_agree(theta.shape(), {any_size, axes, axes + 1})) {
    fail("needs matrices [N, 2, 3] and 4 sizes, or [N, 3, 4] and 5, not {} and {}", theta.shape(), size.size());
  }
  // Each column of the matrices, as [N, 1, ..., axes].
  const auto column = [&](int i) { return unsqueeze(theta(ellipsis, i), axes == 2 ? Dims{1, 2} : Dims{1, 2, 3}); };
  Var grid = column(axes);
  for (int i = 0; i < axes; ++i) {
    const Var cells = cast(size[2 + i], theta.dtype());
    const Var span = node.flag("align_corners") ? cells - 1 : cells;
    const Var doubled = 2 * cast(positions(node, size[2 + i]), theta.dtype());
    const Var coordinates = where(greater(span, 0), (doubled + 1 - cells) / maximum(span, 1), -1);
    grid = grid + along(coordinates, 1 + i, axes + 2) * column(axes - 1 - i);
  }
  return grid;
}

}  // namespace lacuna::interop::importing
