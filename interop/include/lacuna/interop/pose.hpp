#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "lacuna/autodiff/keypoints.hpp"
#include "lacuna/core/named_tensors.hpp"
#include "lacuna/interop/limits.hpp"

namespace lacuna::interop {

/// A named run of a pose's points, such as a hand.
struct PoseComponent {
  /// As the file gives it.
  std::string name;
  /// A letter for each coordinate and one for the confidence, such as "XYZC".
  std::string format;
  /// Its place along the axis of points.
  Slice points;
};

/// The contents of a pose-format file.
struct Pose {
  /// f32 [frames, people, points, coordinates], hidden where the confidence is 0 or, in version 0.0, not positive.
  Masked points;
  /// f32 [frames, people, points]. It can exceed 1.
  Tensor confidence;
  /// One for each point, over all components.
  std::vector<std::string> point_names;
  /// i64 [limbs, 2]: the two points that each limb joins, counted over all components.
  Tensor limbs;
  /// The runs into which the points are divided, in order.
  std::vector<PoseComponent> components;

  /// Frames in a second.
  float fps = 0;
  /// The size of the picture in which the points were found.
  int width = 0;
  /// See `width`.
  int height = 0;
  /// See `width`.
  int depth = 0;
  /// By a component's name, the integers [colours, 3] with which viewers draw it: red, green and blue from 0 to 255.
  NamedTensors colors = {};
};

/// Reads a .pose file of version 0.0, 0.1 or 0.2. People who are absent from a frame are hidden there.
Pose load_pose(const std::filesystem::path& path, const Limits& limits = {});

/// Writes a .pose file of version 0.2, atomically. It needs `points` and `fps`; the other members may be left empty.
/// The mask decides what is seen: a hidden point gets the confidence 0, and a valid one whose confidence is 0, such as
/// a filled gap, the least normal float. A point with only some of its coordinates hidden is an error.
void save_pose(const std::filesystem::path& path, const Pose& pose);

/// The position of a component's point along the axis of points.
std::int64_t find_point(const Pose& pose, std::string_view component, std::string_view name);

/// @file
/// Pose files, and the functions of `<lacuna/autodiff/keypoints.hpp>` for a whole pose. In those, confidences follow
/// their points, and are 0 where the points are hidden. The picture's size stays as it is.

/// By the averages over all frames and people. It is an error if the two points are never both valid and apart.
Pose normalize_points(const Pose& pose, std::int64_t first, std::int64_t second, NormalizePointsOptions options = {});

/// The mirror image. Names and limbs stay in their places when points are swapped.
Pose flip_points(const Pose& pose, const FlipPointsOptions& options = {});

/// `radians` is a number, or has one for each frame.
Pose rotate_points(const Pose& pose, const Operand& radians, const RotatePointsOptions& options = {});

/// Options for `change_frame_rate`.
struct FrameRateOptions {
  /// Draw the lines through the gaps between a point's first and last sighting too, as pose-format does.
  bool bridge_gaps = false;
};

/// Resamples points and confidences to `frames * fps / pose.fps` frames, rounded and at least one.
Pose change_frame_rate(const Pose& pose, double fps, FrameRateOptions options = {});

/// The rate stays as it is, so the clip gets shorter.
KeptFrames<Pose> drop_frames(Rng& rng, const Pose& pose, double share);

}  // namespace lacuna::interop
