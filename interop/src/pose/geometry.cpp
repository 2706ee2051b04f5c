// The geometry of keypoints on a whole Pose, whose confidences go along.
#include <algorithm>
#include <cmath>

#include "interop/src/pose/layout.hpp"
#include "interop/src/reading.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/series.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::interop {
namespace {

void require_pose_for(std::string_view function, const Pose& pose) {
  detail::with_context(function, [&] { require_pose_shapes(pose); });
}

Var points_seen(const Masked& points) { return any(points.valid(), -1, {.keep_dims = true}); }

// `move` takes the confidences as points of one coordinate, and puts them where their points went.
template <class Move> Pose with_points(Pose pose, Masked points, const Move& move) {
  if (pose.confidence.has_value()) {
    const Masked confidence(cast(pose.confidence(ellipsis, new_axis), DType::f32), points_seen(pose.points));
    pose.confidence = mask(move(confidence), points_seen(points)).zero_filled().value()(ellipsis, 0);
  }
  pose.points = std::move(points);
  return pose;
}

Pose with_points(const Pose& pose, Masked points) {
  return with_points(pose, std::move(points), [](const Masked& confidence) { return confidence; });
}

}  // namespace

Pose normalize_points(const Pose& pose, std::int64_t first, std::int64_t second, NormalizePointsOptions options) {
  require_pose_for("normalize_points", pose);
  Masked points = normalize_points(pose.points, first, second, {0, 1}, options);
  if (count(points).item() == 0) {
    fail("normalize_points: points {} and {} are never both valid and apart, so they give no scale", first, second);
  }
  return with_points(pose, std::move(points));
}

Pose flip_points(const Pose& pose, const FlipPointsOptions& options) {
  require_pose_for("flip_points", pose);
  // The confidences need the swaps alone, so their mirroring is undone.
  return with_points(pose, flip_points(pose.points, options),
                     [&](const Masked& confidence) { return -flip_points(confidence, {.swaps = options.swaps}); });
}

Pose rotate_points(const Pose& pose, const Operand& radians, const RotatePointsOptions& options) {
  require_pose_for("rotate_points", pose);
  return with_points(pose, rotate_points(pose.points, radians, options));
}

Pose change_frame_rate(const Pose& pose, double fps, FrameRateOptions options) {
  require_pose_for("change_frame_rate", pose);
  return detail::with_context("change_frame_rate", [&] {
    const auto rate = static_cast<float>(fps);
    if (!(rate > 0 && std::isfinite(rate))) fail("the new rate must be above 0, not {}", fps);
    if (!(pose.fps > 0 && std::isfinite(pose.fps))) fail("the pose's fps must be above 0, not {}", pose.fps);
    // A half goes to the even side, as in pose-format. The upper bound keeps the cast defined.
    const double wanted = std::nearbyint(static_cast<double>(pose.points.shape()[0]) * fps / pose.fps);
    const auto frames = static_cast<std::int64_t>(std::clamp(wanted, 1.0, 0x1p62));
    const auto resample = [&](const Masked& x) {
      return resample_frames(options.bridge_gaps ? interpolate(x, 0) : x, 0, frames);
    };
    Pose changed = with_points(pose, resample(pose.points), resample);
    changed.fps = rate;
    return changed;
  });
}

KeptFrames<Pose> drop_frames(Rng& rng, const Pose& pose, double share) {
  require_pose_for("drop_frames", pose);
  const KeptFrames<Masked> frames = drop_frames(rng, pose.points, 0, share);
  return {with_points(pose, frames.kept, [&](const Masked& confidence) { return take(confidence, frames.positions); }),
          frames.positions};
}

}  // namespace lacuna::interop
