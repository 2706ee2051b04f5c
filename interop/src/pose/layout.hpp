#pragma once

#include "lacuna/interop/pose.hpp"

namespace lacuna::interop {

/// Throws unless the points are floating-point [frames, people, points, coordinates], and the confidences, if there are
/// any, have their first three axes.
void require_pose_shapes(const Pose& pose);

/// The first point of a component, and the one after its last.
struct PointRange {
  std::int64_t first;
  std::int64_t end;
};

/// Throws unless its slice is a run within `points` points.
PointRange range_of(const PoseComponent& component, std::int64_t points);

}  // namespace lacuna::interop
