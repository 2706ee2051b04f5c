#include "interop/src/pose/layout.hpp"

#include <algorithm>

#include "interop/src/reading.hpp"

namespace lacuna::interop {

void require_pose_shapes(const Pose& pose) {
  const Shape& shape = pose.points.shape();
  if (shape.rank() != 4 || !is_floating(pose.points.dtype())) {
    fail("the points are {}{}, not floating-point [frames, people, points, coordinates]", pose.points.dtype(), shape);
  }
  const Shape wanted{shape[0], shape[1], shape[2]};
  if (pose.confidence.has_value() && pose.confidence.shape() != wanted) {
    fail("the confidences are {}, but points {} need {}; give those, or none", pose.confidence.shape(), shape, wanted);
  }
}

PointRange range_of(const PoseComponent& component, std::int64_t points) {
  const PointRange range{component.points.start.value_or(0), component.points.stop.value_or(points)};
  if (component.points.step != 1 || range.first < 0 || range.first > range.end || range.end > points) {
    fail("the component {} has the points {}:{}:{}, which are no run among {}", quote(component.name), range.first,
         range.end, component.points.step, points);
  }
  return range;
}

std::int64_t find_point(const Pose& pose, std::string_view component, std::string_view name) {
  const auto found = std::ranges::find(pose.components, component, &PoseComponent::name);
  if (found == pose.components.end()) {
    std::string names;
    for (const PoseComponent& each : pose.components) names += fmt::format(" {}", quote(each.name));
    fail("find_point: there is no component {}{}{}", quote(component), names.empty() ? "" : ", only", names);
  }
  const PointRange range = range_of(*found, std::ssize(pose.point_names));
  for (std::int64_t point = range.first; point < range.end; ++point) {
    if (pose.point_names[point] == name) return point;
  }
  fail("find_point: the component {} has no point {}", quote(component), quote(name));
}

}  // namespace lacuna::interop
