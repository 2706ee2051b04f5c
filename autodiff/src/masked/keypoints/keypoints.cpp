#include "lacuna/autodiff/keypoints.hpp"

#include <cmath>

#include "autodiff/src/masked/series/along.hpp"
#include "autodiff/src/ops/reducing.hpp"
#include "autodiff/src/ops/views.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna {
namespace detail {
namespace {

void require_keypoints(const Masked& x) {
  require_floating(x.dtype());
  if (x.rank() < 2) fail("{} is not [..., points, coordinates]", x.shape());
}

std::int64_t position_among(std::int64_t position, std::int64_t count, std::string_view what) {
  if (position < -count || position >= count) fail("there is no {0} {1} among {2} {0}s", what, position, count);
  return position < 0 ? position + count : position;
}

std::int64_t point_of(const Masked& x, std::int64_t point) { return position_among(point, x.shape()[-2], "point"); }

std::int64_t coordinate_of(const Masked& x, std::int64_t coordinate) {
  return position_among(coordinate, x.shape()[-1], "coordinate");
}

// Booleans along the last axis of x.
Var is_coordinate(const Masked& x, std::int64_t coordinate) { return arange(x.shape()[-1]) == coordinate; }

Masked named_as(const Masked& result, const Masked& x) {
  return MaskedAccess::make(raw_values(result), small_mask(result), MaskedAccess::names(x));
}

// With axes of extent 1 after its own, up to the rank of x.
Var on_first_axes(const Var& part, const Masked& x) {
  Dims added;
  for (int axis = part.rank(); axis < x.rank(); ++axis) added.push_back(axis);
  return unsqueeze(part, added);
}

Masked normalized_points(const Masked& x, std::int64_t first, std::int64_t second, const Axes& given_axes,
                         double distance) {
  require_keypoints(x);
  if (!(distance > 0 && std::isfinite(distance))) fail("the distance must be above 0, not {}", distance);
  if (point_of(x, first) == point_of(x, second)) fail("it needs two points, and got point {} twice", first);
  const Dims axes = fixed_axes(given_axes, x);
  if (std::ranges::any_of(axes, [&](std::int64_t axis) { return axis >= x.rank() - 2; })) {
    fail("the axes {} must come before the points and the coordinates of {}", list_text(axes), x.shape());
  }
  const Masked a = x(ellipsis, first, new_axis, Slice{});
  const Masked b = x(ellipsis, second, new_axis, Slice{});
  // A distance over some of the coordinates would be too short.
  const Var is_whole = all(a.valid() && b.valid(), -1, {.keep_dims = true});
  const Masked centre = mean(mask((a + b) / 2, is_whole), axes, {.keep_dims = true});
  const Masked length = mean(norm2(mask(a - b, is_whole), -1, {.keep_dims = true}), axes, {.keep_dims = true});
  return (x - centre) * (distance / mask(length, length.zero_filled() != 0));
}

Var order_after_swaps(const Masked& x, const FlipPointsOptions& options) {
  std::vector<std::int64_t> order(x.shape()[-2], -1);
  for (const auto& [first, second] : options.swaps) {
    const std::int64_t a = point_of(x, first);
    const std::int64_t b = point_of(x, second);
    if (order[a] >= 0 || order[b] >= 0) fail("point {} is in two swaps", order[a] >= 0 ? a : b);
    order[a] = b;
    order[b] = a;
  }
  for (std::int64_t point = 0; point < std::ssize(order); ++point) {
    if (order[point] < 0) order[point] = point;
  }
  return Tensor::from(order, {order.size()});
}

Masked flipped_points(const Masked& x, const FlipPointsOptions& options) {
  require_keypoints(x);
  if (!std::isfinite(options.about)) fail("the mirror must be at a finite place, not {}", options.about);
  const Masked mirrored = where(is_coordinate(x, coordinate_of(x, options.coordinate)), 2 * options.about - x, x);
  return named_as(options.swaps.empty() ? mirrored : take(mirrored, order_after_swaps(x, options), -2), x);
}

// Broadcasting from the last axis would give each coordinate, not each sample, its own angle.
Var angles_for(const Masked& x, const Operand& radians) {
  const Var angles = radians.as(DType::f64);
  bool fits = is_floating(angles.dtype()) && angles.rank() <= x.rank();
  for (int axis = 0; fits && axis < angles.rank(); ++axis) {
    const std::int64_t count = angles.shape().dims()[axis];
    fits = count == 1 || (axis < x.rank() - 2 && extents_agree(count, x.shape().dims()[axis]));
  }
  if (!fits) {
    fail("the angles {} must be floating-point, with first axes of {} that come before its points", describe(angles),
         x.shape());
  }
  return on_first_axes(angles, x);
}

Masked centre_for(const Masked& x, const Masked& about) {
  if (about.rank() == 0 || !extents_agree(about.shape().dims()[about.rank() - 1], x.shape()[-1])) {
    fail("the point to turn about is {}, and needs the {} coordinates of {}", about.shape(), x.shape()[-1], x.shape());
  }
  require_broadcast(about.shape(), x.shape());
  return cast(about, x.dtype());
}

Masked rotated_points(const Masked& x, const Operand& radians, const RotatePointsOptions& options) {
  require_keypoints(x);
  const std::int64_t from = coordinate_of(x, options.from);
  const std::int64_t to = coordinate_of(x, options.to);
  if (from == to) fail("a plane needs two coordinates, and it got coordinate {} twice", from);
  const Var angles = angles_for(x, radians);
  const Var cosine = cast(cos(angles), x.dtype());
  const Var sine = cast(sin(angles), x.dtype());
  const Masked centre =
      options.about ? centre_for(x, options.about->masked()) : Masked(zeros(x.shape()[-1], x.dtype()));
  const auto part = [](const Masked& points, std::int64_t at) { return points(ellipsis, Slice{at, at + 1}); };
  const Masked u = part(x, from) - part(centre, from);
  const Masked v = part(x, to) - part(centre, to);
  const Masked turned_from = part(centre, from) + (u * cosine - v * sine);
  const Masked turned_to = part(centre, to) + (u * sine + v * cosine);
  return where(is_coordinate(x, from), turned_from, where(is_coordinate(x, to), turned_to, x));
}

Masked resampled_frames(const Masked& x, int axis, std::int64_t count) {
  constexpr std::int64_t most_frames = std::int64_t{1} << 31;
  require_floating(x.dtype());
  if (count < 1 || count > most_frames) fail("the number of frames must be from 1 to {}, not {}", most_frames, count);
  if (x.shape().dims()[axis] == 0) fail("{} has no frames along axis {}", x.shape(), axis);
  // In whole numbers, so that a frame that falls on an old one does not need its neighbour for a rounding error.
  const std::int64_t intervals = std::max<std::int64_t>(count - 1, 1);
  const Var numerators = arange(count) * (extent(x, axis) - 1);
  const Var before = floor_div(numerators, intervals);
  const Var past = mod(numerators, intervals);
  const Masked left = take(x, before, axis);
  const Masked right = take(x, before + minimum(past, 1), axis);
  Dims along(x.rank() - axis, 1);
  along[0] = count;
  const Var share = reshape(cast(cast(past, DType::f64) / intervals, x.dtype()), along);
  return MaskedAccess::make(part_way(left.zero_filled(), right.zero_filled(), share),
                            both(small_mask(left), small_mask(right)), MaskedAccess::names(x));
}

}  // namespace
}  // namespace detail

Masked normalize_points(const Masked& x, std::int64_t first, std::int64_t second, const Axes& axes,
                        NormalizePointsOptions options) {
  return detail::composite("normalize_points", x,
                           [&] { return detail::normalized_points(x, first, second, axes, options.distance); });
}

Masked flip_points(const Masked& x, const FlipPointsOptions& options) {
  return detail::composite("flip_points", x, [&] { return detail::flipped_points(x, options); });
}

Masked rotate_points(const Masked& x, const Operand& radians, const RotatePointsOptions& options) {
  return detail::composite("rotate_points", x, [&] { return detail::rotated_points(x, radians, options); });
}

Masked resample_frames(const Masked& x, const Axes& axis, std::int64_t count) {
  return detail::composite("resample_frames", x,
                           [&] { return detail::resampled_frames(x, detail::one_fixed_axis(axis, x), count); });
}

KeptFrames<Masked> drop_frames(Rng& rng, const Masked& x, const Axes& axis, double share) {
  return detail::with_context("drop_frames", [&]() -> KeptFrames<Masked> {
    constexpr double largest_share = 0.99;  // Which leaves a frame, however few there are.
    if (!(share >= 0 && share <= 1)) detail::fail("the share must be from 0 to 1, not {}", share);
    const int along = detail::one_fixed_axis(axis, x);
    const Var frames = extent(x, along);
    const Var dropped = cast(cast(frames, DType::f64) * std::min(share, largest_share), DType::i64);
    const Var draws = uniform(rng, shape_of(x)(Slice{0, along + 1}), {.dtype = DType::f64});
    const Var positions = sort(top_k(draws, frames - dropped).indices);
    return {detail::named_as(take(x, positions, along, {.batch_dims = along}), x), positions};
  });
}

}  // namespace lacuna
