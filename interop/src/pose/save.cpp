#include <algorithm>
#include <cmath>
#include <limits>

#include "core/src/files.hpp"
#include "interop/src/pose/layout.hpp"
#include "interop/src/reading.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna::interop {
namespace {

// With a name for each point and at least one component, as the format needs.
Pose with_default_names(Pose pose) {
  const std::int64_t points = pose.points.shape()[2];
  const std::int64_t coordinates = pose.points.shape()[3];
  if (points == 0 || coordinates == 0) fail("{} has no points, or no coordinates", pose.points.shape());
  if (pose.point_names.empty()) {
    for (std::int64_t point = 0; point < points; ++point) pose.point_names.push_back(std::to_string(point));
  }
  if (std::ssize(pose.point_names) != points) fail("there are {} names for {} points", pose.point_names.size(), points);
  if (pose.components.empty()) {
    if (coordinates > 3) fail("points of {} coordinates need a component whose format names them", coordinates);
    pose.components = {{"points", std::string("XYZ", coordinates) + 'C', {0, points}}};
  }
  return pose;
}

class PoseWriter {
 public:
  explicit PoseWriter(const Pose& pose) : pose_(with_default_names(pose)), shape_(pose.points.shape()) {}

  // Everything is checked before the file is touched.
  void write(const std::filesystem::path& path) {
    put_header();
    if (!(pose_.fps > 0 && std::isfinite(pose_.fps))) fail("fps must be above 0, not {}", pose_.fps);
    put(pose_.fps);
    put_count<std::uint32_t>(shape_[0], "the number of frames");
    put_count(shape_[1], "the number of people");
    const std::vector<float> confidence = confidence_by_mask();
    const Tensor coordinates = cast(pose_.points.zero_filled(), DType::f32).value().contiguous();

    detail::AtomicFile file(path);
    file.write(header_);
    if (!confidence.empty()) {
      file.write(coordinates.data<float>(), coordinates.size() * sizeof(float));
      file.write(confidence.data(), confidence.size() * sizeof(float));
    }
    file.commit();
  }

 private:
  template <class T> void put(T value) { header_.append(reinterpret_cast<const char*>(&value), sizeof value); }

  template <class T = std::uint16_t> void put_count(std::int64_t count, std::string_view what) {
    constexpr std::int64_t most = std::numeric_limits<T>::max();
    if (count < 0 || count > most) fail("{} is {}, and the format holds 0 to {}", what, count, most);
    put(static_cast<T>(count));
  }

  void put_text(const std::string& text) {
    put_count(std::ssize(text), "the length of a name");
    header_ += text;
  }

  void put_header() {
    put(0.2F);
    put_count(pose_.width, "the width");
    put_count(pose_.height, "the height");
    put_count(pose_.depth, "the depth");
    put_count(std::ssize(pose_.components), "the number of components");
    const std::vector<std::int64_t> ends = limb_ends();
    for (const PoseComponent& component : pose_.components) put_component(component, ends);
    if (std::ssize(point_dims_) != shape_[2]) {
      fail("the components cover {} of {} points", point_dims_.size(), shape_[2]);
    }
    if (const std::int64_t most = std::ranges::max(format_dims_); most != shape_[3]) {
      fail("the points have {} coordinates, but the components' formats name {} and a confidence", shape_[3], most);
    }
  }

  std::vector<std::int64_t> limb_ends() const {
    if (!pose_.limbs.has_value()) return {};
    if (!is_integer(pose_.limbs.dtype()) || pose_.limbs.rank() != 2 || pose_.limbs.shape()[1] != 2) {
      fail("the limbs are {}, not integers [limbs, 2]", detail::type_text(pose_.limbs));
    }
    std::vector<std::int64_t> ends = pose_.limbs.to_vector<std::int64_t>();
    for (const std::int64_t end : ends) {
      if (end < 0 || end >= shape_[2]) fail("a limb ends at point {}, but there are {} points", end, shape_[2]);
    }
    return ends;
  }

  void put_component(const PoseComponent& component, const std::vector<std::int64_t>& ends) {
    const PointRange range = range_of(component, shape_[2]);
    if (range.first != std::ssize(point_dims_)) {
      fail("the component {} starts at point {}, but those before it end at {}", quote(component.name), range.first,
           point_dims_.size());
    }
    format_dims_.push_back(std::ssize(component.format) - 1);
    if (format_dims_.back() < 1) {
      fail("the component {} has the format {}, which has no coordinates", quote(component.name),
           quote(component.format));
    }
    point_dims_.resize(range.end, format_dims_.back());

    const auto is_within = [&](std::int64_t point) { return point >= range.first && point < range.end; };
    std::vector<std::int64_t> own_ends;
    for (std::size_t i = 0; i < ends.size(); i += 2) {
      if (is_within(ends[i]) != is_within(ends[i + 1])) {
        fail("a limb joins points {} and {}, but the format has limbs only within a component", ends[i], ends[i + 1]);
      }
      if (is_within(ends[i])) own_ends.insert(own_ends.end(), {ends[i] - range.first, ends[i + 1] - range.first});
    }

    const std::vector<std::int64_t> levels = colour_levels(component.name);
    put_text(component.name);
    put_text(component.format);
    put_count(range.end - range.first, "the number of a component's points");
    put_count(std::ssize(own_ends) / 2, "the number of a component's limbs");
    put_count(std::ssize(levels) / 3, "the number of a component's colours");
    for (std::int64_t point = range.first; point < range.end; ++point) put_text(pose_.point_names[point]);
    for (const std::int64_t end : own_ends) put(static_cast<std::uint16_t>(end));
    for (const std::int64_t level : levels) put_count(level, "the level of a colour");
  }

  std::vector<std::int64_t> colour_levels(const std::string& component) const {
    const auto found = pose_.colors.find(component);
    if (found == pose_.colors.end()) return {255, 0, 0};  // pose-format cannot draw a component that has no colour.
    const Tensor& colours = found->second;
    if (!is_integer(colours.dtype()) || colours.rank() != 2 || colours.shape()[1] != 3) {
      fail("the colours of {} are {}, not integers [colours, 3]", quote(component), detail::type_text(colours));
    }
    return colours.to_vector<std::int64_t>();
  }

  // The file has no mask but its confidences, so they are made to agree with ours.
  std::vector<float> confidence_by_mask() const {
    std::vector<float> confidence = pose_.confidence.has_value() ? pose_.confidence.to_vector<float>()
                                                                 : std::vector<float>(shape_.size() / shape_[3], 1);
    const Tensor valid = pose_.points.valid().value().contiguous();
    const bool* flags = valid.data<bool>();
    for (std::int64_t i = 0; i < std::ssize(confidence); ++i, flags += shape_[3]) {
      const std::int64_t point = i % shape_[2];
      const bool is_seen = flags[0];
      for (std::int64_t axis = 0; axis < shape_[3]; ++axis) {
        if (flags[axis] == (is_seen && axis < point_dims_[point])) continue;
        fail("in frame {}, the point {} of person {} {}", i / shape_[2] / shape_[1], quote(pose_.point_names[point]),
             i / shape_[2] % shape_[1],
             axis < point_dims_[point] ? "is partly hidden, but the format hides whole points; fill it or hide it all"
                                       : "has a valid coordinate that its component's format lacks");
      }
      if (!is_seen) {
        confidence[i] = 0;
      } else if (confidence[i] == 0) {
        confidence[i] = std::numeric_limits<float>::min();
      }
    }
    return confidence;
  }

  const Pose pose_;
  const Shape shape_;
  std::string header_;
  std::vector<std::int64_t> format_dims_;  // How many coordinates each component has.
  std::vector<std::int64_t> point_dims_;   // The same for each point.
};

}  // namespace

void save_pose(const std::filesystem::path& path, const Pose& pose) {
  with_path("saving", path, [&] {
    require_pose_shapes(pose);
    PoseWriter(pose).write(path);
  });
}

}  // namespace lacuna::interop
