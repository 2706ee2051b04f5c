#include "lacuna/interop/pose.hpp"

#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/core/safetensors.hpp"
#include "tests/interop/data/files.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {
namespace {

using interop::Pose;

template <class... T> std::string u16(T... values) { return bytes_of(static_cast<std::uint16_t>(values)...); }
template <class... T> std::string f32(T... values) { return bytes_of(static_cast<float>(values)...); }
std::string text(const std::string& words) { return u16(words.size()) + words; }

// A head of one point, and an arm of two points and a limb.
std::string header(double version, const std::string& arm_format = "XYC", int limb_end = 1) {
  return f32(version) + u16(640, 480, 0, 2) + text("head") + text("XYC") + u16(1, 0, 0) + text("nose") + text("arm") +
         text(arm_format) + u16(2, 1, 1) + text("elbow") + text("wrist") + u16(0, limb_end) + u16(255, 0, 0);
}

Pose read_pose(const std::string& bytes, const interop::Limits& limits = {}) {
  return interop::load_pose(ScratchFile(bytes), limits);
}

const std::string person = u16(-1) + f32(1, 2, 0.5, NAN, NAN, 0, 5, 6, 2);
const std::string arrays = f32(1, 2, NAN, NAN, 5, 6) + f32(0.5, 0, 2);

TEST_CASE("pose: a negative confidence hides a point in version 0.0 alone") {
  CHECK(entries(read_pose(header(0) + u16(25, 1, 1, 0) + f32(1, 2, -1, 3, 4, NAN, 5, 6, 1)).points) ==
        Entries{gap, gap, gap, gap, 5, 6});
  CHECK(entries(read_pose(header(0.1) + u16(25, 1, 1) + f32(1, 2, 3, 4, 5, 6, -1, 0, 1)).points) ==
        Entries{1, 2, gap, gap, 5, 6});
}

TEST_CASE("pose: the three versions read alike") {
  for (const std::string& bytes : {header(0) + u16(25, 1, 1) + person, header(0.1) + u16(25, 1, 1) + arrays,
                                   header(0.2) + f32(25) + bytes_of(1) + u16(1) + arrays}) {
    const Pose pose = read_pose(bytes);
    CHECK(pose.points.shape() == Shape{1, 1, 3, 2});
    CHECK(entries(pose.points) == Entries{1, 2, gap, gap, 5, 6});
    CHECK(same_bits(pose.confidence, tensor_of({0.5, 0, 2}, {1, 1, 3})));
    CHECK(pose.point_names == std::vector<std::string>{"nose", "elbow", "wrist"});
    CHECK(same_bits(pose.limbs, tensor_of({1, 2}, {1, 2}, DType::i64)));
    CHECK(pose.components.at(1).name == "arm");
    CHECK(entries(pose.confidence(0, 0, pose.components[1].points)) == Entries{0, 2});
    CHECK(pose.fps == 25);
    CHECK(pose.width == 640);
    CHECK(pose.height == 480);

    CHECK_FAILS("1 bytes follow", read_pose(bytes + "x"));
    CHECK_FAILS("raise Limits::max_items", read_pose(bytes, {.max_items = 2}));
    CHECK_FAILS("raise Limits::max_bytes", read_pose(bytes, {.max_bytes = 100}));
    for (std::size_t size = 0; size < bytes.size(); ++size) CHECK_FAILS("truncated", read_pose(bytes.substr(0, size)));
  }
}

// fixtures/poses.py has pose-format write these.
constexpr auto drawn_pose = "tests/interop/data/fixtures/drawn.pose";
constexpr auto changed_poses = "tests/interop/data/fixtures/poses.safetensors";

TEST_CASE("pose: what is saved has the bytes that pose-format writes") {
  const ScratchFolder folder;
  interop::save_pose(folder / "again.pose", interop::load_pose(drawn_pose));
  CHECK(detail::read_file(folder / "again.pose") == detail::read_file(drawn_pose));
}

TEST_CASE("pose: points and a rate are enough to save, and the mask decides what is seen") {
  const ScratchFolder folder;
  Pose pose;
  pose.points = mask_nan(tensor_of({1, 2, NAN, NAN, 5, 6}, {1, 1, 3, 2}));
  CHECK_FAILS("fps must be above 0", interop::save_pose(folder / "a.pose", pose));
  pose.fps = 30;
  pose.confidence = tensor_of({0, 1, 0.5}, {1, 1, 3});
  interop::save_pose(folder / "a.pose", pose);
  pose.points = mask_nan(tensor_of({1, 2, 3, NAN, 5, 6}, {1, 1, 3, 2}));
  CHECK_FAILS("is partly hidden", interop::save_pose(folder / "a.pose", pose));
  CHECK(entries(interop::load_pose(folder / "a.pose").points) == Entries{1, 2, gap, gap, 5, 6});
}

TEST_CASE("pose: normalising, flipping and another rate give pose-format's points and mask") {
  const Pose pose = interop::load_pose(drawn_pose);
  const NamedTensors wanted = load_safetensors(changed_poses).tensors;
  check_close(normalize_points(pose, 0, 1).points.fill(NAN), wanted.at("normalized"), 1e-5);
  check_close(flip_points(pose).points.fill(NAN), wanted.at("flipped"));
  for (const int fps : {7, 25}) {
    const Pose changed = change_frame_rate(pose, fps, {.bridge_gaps = true});
    check_close(changed.points.fill(NAN), wanted.at(fmt::format("at {}", fps)), 1e-5);
    check_close(changed.confidence, wanted.at(fmt::format("confidence at {}", fps)), 1e-5);
    CHECK(changed.fps == fps);
  }
}

TEST_CASE("pose: gaps and confidences follow their points") {
  const Pose pose = read_pose(header(0.1) + u16(25, 1, 1) + arrays);
  const Pose mirrored = flip_points(pose, {.about = 10, .swaps = {{1, 2}}});
  CHECK(entries(mirrored.points) == Entries{19, 2, 15, 6, gap, gap});
  CHECK(entries(mirrored.confidence) == Entries{0.5, 2, 0});
  check_values(rotate_points(pose, std::acos(0.0)).points.fill(9), {-2, 1, 9, 9, -6, 5});
  CHECK_FAILS("never both valid", normalize_points(pose, 0, 1));

  const Pose clip = interop::load_pose(drawn_pose);
  Rng rng(1);
  const KeptFrames<Pose> frames = drop_frames(rng, clip, 0.25);
  REQUIRE(frames.positions.shape() == Shape{9});
  CHECK(entries(frames.kept.points) == entries(take(clip.points, frames.positions)));
  check_close(frames.kept.confidence, take(Var(clip.confidence), frames.positions));
  check_values(resample_frames(mask_nan(tensor_of({0, 2, NAN, 6}, {4})), 0, 7).fill(-1), {0, 1, 2, -1, -1, -1, 6});
}

TEST_CASE("pose: people and coordinates that version 0.0 leaves out are hidden") {
  const std::string bytes = header(0) + u16(25, 2) + u16(0) + u16(2) + person + person;
  const Pose pose = read_pose(bytes);
  CHECK(pose.points.shape() == Shape{2, 2, 3, 2});
  CHECK(entries(pose.points(0)) == Entries(12, gap));
  CHECK(entries(pose.points(1, 1)) == Entries{1, 2, gap, gap, 5, 6});
  CHECK_FAILS("raise Limits::max_implied_bytes", read_pose(bytes, {.max_implied_bytes = 71}));

  const Pose mixed = read_pose(header(0, "XYZC") + u16(25, 1, 1, 0) + f32(1, 2, 1, 3, 4, 5, 1, 6, 7, 8, 1));
  CHECK(entries(mixed.points) == Entries{1, 2, gap, 3, 4, 5, 6, 7, 8});
}

TEST_CASE("pose: a long clip of version 0.1 has overflowed its count of frames") {
  const int frames = 65536 + 3;
  CHECK(read_pose(header(0.1) + u16(25, 3, 1) + std::string(frames * arrays.size(), '\0')).points.shape()[0] == frames);
  CHECK(read_pose(header(0.1) + u16(25, 0, 1) + std::string(65535 * arrays.size(), '\0')).points.shape()[0] == 65535);
  CHECK_FAILS("truncated", read_pose(header(0.1) + u16(25, 4, 1) + std::string(frames * arrays.size(), '\0')));
}

TEST_CASE("pose: bad headers are refused") {
  CHECK_FAILS("gives its version as 0.3", read_pose(header(0.3)));
  CHECK_FAILS("a limb of \"arm\" ends at point 2", read_pose(header(0.1, "XYC", 2)));
  CHECK_FAILS("has no coordinates", read_pose(header(0.1, "C")));
  CHECK_FAILS("too short for", read_pose(header(0.2) + f32(25) + bytes_of(100'000'000) + u16(1)));
}

}  // namespace
}  // namespace lacuna::test
