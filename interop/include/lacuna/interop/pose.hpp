#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "lacuna/autodiff/masked.hpp"
#include "lacuna/interop/limits.hpp"

namespace lacuna::interop {

/// A named run of a pose's points, such as a hand.
struct PoseComponent {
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
  std::vector<std::string> point_names;
  /// i64 [limbs, 2]: the two points that each limb joins, counted over all components.
  Tensor limbs;
  std::vector<PoseComponent> components;

  float fps = 0;
  /// The size of the picture in which the points were found.
  int width = 0;
  int height = 0;
  int depth = 0;
};

/// Reads a .pose file of version 0.0, 0.1 or 0.2. People who are absent from a frame are hidden there.
Pose load_pose(const std::filesystem::path& path, const Limits& limits = {});

}  // namespace lacuna::interop
