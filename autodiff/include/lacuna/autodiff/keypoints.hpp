#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "lacuna/autodiff/random.hpp"

/// @file
/// The geometry of floating-point keypoints [..., points, coordinates], such as a pose or a batch of them. Points and
/// coordinates are given by their positions, which may be negative. An axis is a number or a name.
namespace lacuna {

/// Options for `normalize_points`.
struct NormalizePointsOptions {
  /// The mean distance between the two points in the result.
  double distance = 1;
};

/// Moves and scales x so that, on average over `axes`, two of its points lie `distance` apart with the origin midway.
/// `axes` are those of one clip, such as its frames, or `{}` for each frame alone. A frame counts if both points are
/// wholly valid in it. A clip is hidden if none does, or if the two always coincide.
Masked normalize_points(const Masked& x, std::int64_t first, std::int64_t second, const Axes& axes,
                        NormalizePointsOptions options = {});

/// Options for `flip_points`.
struct FlipPointsOptions {
  std::int64_t coordinate = 0;  ///< The one that is mirrored.
  double about = 0;             ///< Its value at the mirror, such as half of a picture's width.
  /// Points that change places, with their masks, such as the left and the right wrist.
  std::vector<std::pair<std::int64_t, std::int64_t>> swaps = {};
};

/// The mirror image of x.
Masked flip_points(const Masked& x, const FlipPointsOptions& options = {});

/// Options for `rotate_points`.
struct RotatePointsOptions {
  /// A positive angle turns the axis of the coordinate `from` towards that of `to`.
  std::int64_t from = 0;
  /// The other coordinate of the plane.
  std::int64_t to = 1;
  /// The point [..., coordinates] that stays in place, which broadcasts to x. If absent, the origin.
  std::optional<MaybeMasked> about = std::nullopt;
};

/// Turns x in the plane of two coordinates, which are then valid where both were. `radians` is a number, or has the
/// first axes of x, such as [batch] for an angle for each sample.
Masked rotate_points(const Masked& x, const Operand& radians, const RotatePointsOptions& options = {});

/// `count` evenly spaced frames from the first to the last, on straight lines between the old ones. An entry is valid
/// if it is in the old frames on both sides, or in the one that it falls on. To bridge gaps, `interpolate` first.
Masked resample_frames(const Masked& x, const Axes& axis, std::int64_t count);

/// What `drop_frames` leaves. `T` is Masked or `interop::Pose`.
template <class T> struct KeptFrames {
  /// The frames that are left, in their order.
  T kept;
  /// Their i64 positions [..., kept frames], in order. The first axes are those before the axis of frames.
  Var positions;
};

/// Removes a share of the frames at random, rounded down and at most 99%. Each sample, along the axes before `axis`,
/// loses other ones.
KeptFrames<Masked> drop_frames(Rng& rng, const Masked& x, const Axes& axis, double share);

}  // namespace lacuna
