#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "interop/src/stored.hpp"
#include "lacuna/interop/pose.hpp"

namespace lacuna::interop {
namespace {

// Takes little-endian values from the front of a file's bytes.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::int64_t left() const { return std::ssize(rest_); }

  std::string_view bytes(std::int64_t count) {
    if (count > left()) fail("the file is truncated: {} more bytes are needed where {} are left", count, left());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  void read(void* destination, std::int64_t count) { std::memcpy(destination, bytes(count).data(), count); }

  template <class T> T take() {
    T value;
    read(&value, sizeof value);
    return value;
  }

  int u16() { return take<std::uint16_t>(); }
  std::string text() { return std::string(bytes(u16())); }

  void require_end() const {
    if (left() > 0) fail("{} bytes follow the last frame", left());
  }

 private:
  std::string_view rest_;
};

class PoseReader {
 public:
  PoseReader(std::string_view bytes, const Limits& limits) : cursor_(bytes), budget_(limits) {}

  Pose read() {
    const auto version = cursor_.take<float>();
    const auto is_version = [&](float known) { return std::abs(version - known) < 0.0005F; };
    if (!is_version(0) && !is_version(0.1F) && !is_version(0.2F)) {
      fail("not a .pose file of version 0.0, 0.1 or 0.2: it gives its version as {}", version);
    }
    read_header();
    pose_.fps = is_version(0.2F) ? cursor_.take<float>() : static_cast<float>(cursor_.u16());
    const std::int64_t frames = is_version(0.2F) ? cursor_.take<std::uint32_t>() : cursor_.u16();
    if (is_version(0)) {
      read_frame_by_frame(frames);
    } else {
      const int people = cursor_.u16();
      read_arrays(is_version(0.1F) ? frames_despite_overflow(frames, people) : frames, people);
    }
    cursor_.require_end();
    pose_.points = Masked(coordinates_, validity(!is_version(0)));
    return std::move(pose_);
  }

 private:
  std::int64_t points() const { return std::ssize(pose_.point_names); }

  void read_header() {
    pose_.width = cursor_.u16();
    pose_.height = cursor_.u16();
    pose_.depth = cursor_.u16();
    std::vector<std::int64_t> limbs;
    for (int left = cursor_.u16(); left > 0; --left) read_component(limbs);
    if (points() == 0) fail("not a .pose file: it lists no points");
    pose_.limbs = Tensor::from(limbs, {limbs.size() / 2, 2});
  }

  void read_component(std::vector<std::int64_t>& limbs) {
    PoseComponent& component = pose_.components.emplace_back();
    component.name = cursor_.text();
    component.format = cursor_.text();
    const std::int64_t dims = std::ssize(component.format) - 1;
    if (dims < 1) {
      fail("the component {} has the format {}, which has no coordinates", quote(component.name),
           quote(component.format));
    }
    dims_ = std::max(dims_, dims);
    const std::int64_t first = points();
    const int count = cursor_.u16();
    const int limb_count = cursor_.u16();
    const int colour_count = cursor_.u16();
    component.points = {first, first + count};
    budget_.require_items(first + count, "points");
    budget_.charge({limb_count, 2}, DType::i64);
    while (points() < first + count) pose_.point_names.push_back(cursor_.text());
    point_dims_.resize(points(), dims);
    for (int i = 0; i < 2 * limb_count; ++i) {
      const int end = cursor_.u16();
      if (end >= count) fail("a limb of {} ends at point {}, but it has {} points", quote(component.name), end, count);
      limbs.push_back(first + end);
    }
    budget_.charge({colour_count, 3}, DType::i32);
    std::vector<std::int32_t> levels(3 * colour_count);
    for (std::int32_t& level : levels) level = cursor_.u16();
    pose_.colors.emplace(component.name, Tensor::from(levels, {colour_count, 3}));
  }

  // Version 0.1 has 16 bits for the count, so that of a long clip is found from the size of the file.
  std::int64_t frames_despite_overflow(std::int64_t declared, int people) const {
    const std::int64_t frame_bytes = people * points() * (dims_ + 1) * size_of(DType::f32);
    const std::int64_t stored = frame_bytes == 0 ? 0 : cursor_.left() / frame_bytes;
    constexpr std::int64_t wrap = 1 << 16;
    if (stored < wrap - 1) return declared;
    // A writer lets the count wrap round or, as pose-format does from 65,535 frames on, gives 0.
    if (declared != 0 && declared != stored % wrap) {
      fail("the file is truncated: it holds {} frames, and its 16-bit count of them is {}", stored, declared);
    }
    return stored;
  }

  void read_arrays(std::int64_t frames, int people) {
    const auto read_floats = [&](const Shape& shape) {
      const Source source{[&](void* to, std::uint64_t bytes) { cursor_.read(to, bytes); },
                          static_cast<std::uint64_t>(cursor_.left())};
      return read_elements(source, stored_type_of(DType::f32), std::endian::little, shape, budget_);
    };
    coordinates_ = read_floats({frames, people, points(), dims_});
    pose_.confidence = read_floats({frames, people, points()});
  }

  // In version 0.0 each frame has its own number of people, so a first pass finds the most.
  void read_frame_by_frame(std::int64_t frames) {
    constexpr int id_bytes = 2;
    const std::int64_t stored_floats = std::accumulate(point_dims_.begin(), point_dims_.end(), points());
    int people = 0;
    std::int64_t appearances = 0;
    Cursor ahead = cursor_;
    for (std::int64_t frame = 0; frame < frames; ++frame) {
      const int present = ahead.u16();
      ahead.bytes(present * (id_bytes + stored_floats * size_of(DType::f32)));
      people = std::max(people, present);
      appearances += present;
    }
    const Shape stored{appearances, stored_floats};
    budget_.charge(stored, DType::f32);
    budget_.charge_implied({Shape{frames, people, points(), dims_ + 1}.size() - stored.size()}, DType::f32);

    coordinates_ = Tensor::zeros({frames, people, points(), dims_});
    pose_.confidence = Tensor::zeros({frames, people, points()});
    auto* const coordinates = coordinates_.mutable_ref().data<float>();
    auto* const confidence = pose_.confidence.mutable_ref().data<float>();
    for (std::int64_t frame = 0; frame < frames; ++frame) {
      for (int person = 0, present = cursor_.u16(); person < present; ++person) {
        cursor_.bytes(id_bytes);
        const std::int64_t first = (frame * people + person) * points();
        for (std::int64_t point = 0; point < points(); ++point) {
          cursor_.read(coordinates + (first + point) * dims_, point_dims_[point] * size_of(DType::f32));
          confidence[first + point] = cursor_.take<float>();
        }
      }
    }
  }

  // A component with fewer coordinates than the others has the rest hidden. Version 0.0 wants a positive confidence.
  Tensor validity(bool only_zero_hides) {
    budget_.charge(coordinates_.shape(), DType::boolean);
    Tensor valid = Tensor::empty(coordinates_.shape(), DType::boolean);
    bool* flag = valid.mutable_ref().data<bool>();
    const auto* confidence = pose_.confidence.data<float>();
    for (std::int64_t i = 0; i < pose_.confidence.size(); ++i) {
      const bool is_seen = only_zero_hides ? confidence[i] != 0 : confidence[i] > 0;
      const std::int64_t known = is_seen ? point_dims_[i % points()] : 0;
      for (std::int64_t axis = 0; axis < dims_; ++axis) *flag++ = axis < known;
    }
    return valid;
  }

  Cursor cursor_;
  Budget budget_;
  Pose pose_;
  Tensor coordinates_;
  std::vector<std::int64_t> point_dims_;  // How many coordinates each point has.
  std::int64_t dims_ = 0;                 // The most that any has.
};

}  // namespace

Pose load_pose(const std::filesystem::path& path, const Limits& limits) {
  return with_path("loading", path, [&] { return PoseReader(read_whole_file(path, limits), limits).read(); });
}

}  // namespace lacuna::interop
