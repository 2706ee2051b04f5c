#include "lacuna/interop/csv.hpp"
#include "lacuna/interop/pose.hpp"
#include "tests/interop/data/files.hpp"

// Real files from other people, which lie beside the project and not in it.
namespace lacuna::test {
namespace {

const std::filesystem::path shared_data = "../shared/data";

bool is_absent() {
  if (std::filesystem::exists(shared_data)) return false;
  MESSAGE("skipped: no folder ", shared_data.string());
  return true;
}

std::int64_t gaps_in(const Masked& x) { return std::ranges::count(entries(x), gap); }

double mean_of(const Masked& x) {
  Entries values = entries(x);
  std::erase(values, gap);
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

TEST_SUITE("shared_data" * doctest::skip()) {
  TEST_CASE("poses have their listed shapes, gaps and means") {
    if (is_absent()) return;
    const struct {
      std::string name;
      Shape shape;
      std::int64_t missing_points;
      double mean;
    } files[] = {
        {"openpose.pose", {93, 1, 137, 2}, 2177, 131.589},
        {"mediapipe.pose", {170, 1, 178, 3}, 4095, 527.782},
        {"mediapipe_hand_normalized.pose", {170, 1, 21, 3}, 525, 80.069},
        {"holistic_v02_example.pose", {97, 1, 576, 3}, 2205, 75.169},
    };
    for (const auto& file : files) {
      CAPTURE(file.name);
      const interop::Pose pose = interop::load_pose(shared_data / "pose" / file.name);
      CHECK(pose.points.shape() == file.shape);
      CHECK(gaps_in(pose.points) == file.missing_points * file.shape[-1]);
      CHECK(std::abs(mean_of(pose.points) - file.mean) <= 0.0005);
    }
  }

  TEST_CASE("the air quality table has its listed shape, gaps and mean") {
    if (is_absent()) return;
    const interop::Table table = interop::load_csv(shared_data / "AirQualityUCI.csv", {.missing = {"-200"}});
    CHECK(table.values.shape() == Shape{9357, 13});
    CHECK(table.text_columns.size() == 2);
    CHECK(gaps_in(table.values) == 16701);
    CHECK(std::abs(mean_of(table.column("CO(GT)")) - 2.1527) <= 0.00005);
  }

  TEST_CASE("the penguins have their listed shape and gaps") {
    if (is_absent()) return;
    const interop::Table table = interop::load_csv(shared_data / "penguins.csv", {.categories = true});
    CHECK(table.values.shape() == Shape{344, 5});
    CHECK(table.text_columns.size() == 3);
    std::int64_t gaps = gaps_in(table.values);
    for (const interop::TextColumn& column : table.text_columns) gaps += gaps_in(column.codes);
    CHECK(gaps == 19);
  }
}

}  // namespace
}  // namespace lacuna::test
