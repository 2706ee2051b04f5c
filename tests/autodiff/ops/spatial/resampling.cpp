#include "lacuna/autodiff/resampling.hpp"

#include <cmath>

#include "lacuna/autodiff/channels.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/graph.hpp"
#include "tests/autodiff/ops/spatial/sliding.hpp"

namespace lacuna::test {
namespace {

TEST_CASE("shrinking with antialiasing takes the weighted mean of the valid cells") {
  // The first output weighs its cells as 3, 3 and 1, and the second as 1, 3 and 3.
  const ResizeOptions smooth{.interpolation = Interpolation::linear, .antialias = true};
  CHECK(listed(round(resize(with_gaps(reals({gap, 4, 8, gap})), 2, smooth), 9)) == List{5, gap});
}

TEST_CASE("interpolation keeps a constant, however the gaps lie") {
  for (unsigned seed = 0; seed < 8; ++seed) {
    const Var valid = greater(random_tensor({1, 1, 6, 7}, DType::f64, seed), 0);
    const Masked x(where(valid, full({}, 3, DType::f64), NAN), valid);
    const Var points = 1.5 * Var(random_tensor({1, 5, 5, 2}, DType::f64, seed));
    for (const Interpolation interpolation : {Interpolation::linear, Interpolation::cubic}) {
      for (const Masked& y : {resize(x, {13, 4}, {.interpolation = interpolation, .antialias = seed % 2 == 0}),
                              grid_sample(x, points, {interpolation, GridPadding::reflection})}) {
        CHECK(max(abs(y - 3)).item() < 1e-12);
      }
    }
  }
}

TEST_CASE("cubic interpolation stays near its data where only cells of negative weight are left beside the nearest") {
  const Masked x = with_gaps(reals({gap, 0, 0, gap, 0, 1, gap, 0, 0, gap, gap, 0, gap, 0, 0, gap}, {1, 1, 4, 4}));
  const Var just_off_the_middle = reals({-1e-9, -1e-9}, {1, 1, 1, 2});
  // The zeros' weights add up to -8 * (19 / 32) * (3 / 32).
  CHECK(grid_sample(x, just_off_the_middle, {Interpolation::cubic}).item() == doctest::Approx(1 + 57.0 / 128));
}

TEST_CASE("an infinity reaches only the outputs that give it weight") {
  const List found =
      listed(resize(reals({1, INFINITY, 3}), 5, {Interpolation::linear, ResizeCoordinates::align_corners}));
  CHECK(found == List{1, INFINITY, INFINITY, INFINITY, 3});
}

TEST_CASE("grid_sample hides a point that is hidden or whose nearest cell is, and the zeros outside are valid") {
  const Masked x = with_gaps(reals({4, 8, gap}, {1, 1, 3}));
  const Masked points = with_gaps(reals({-1.25, -0.5, 0.25, 0.75, gap, 1.75, 9}, {1, 7, 1}));
  CHECK(listed(grid_sample(x, points, {.align_corners = true})) == List{3, 6, 8, gap, gap, 0, 0});
}

TEST_CASE("a point that is not finite is read safely") {
  const Var x = reals({4, 8}, {1, 1, 2});
  for (const Interpolation interpolation : {Interpolation::nearest, Interpolation::linear, Interpolation::cubic}) {
    const Var points = reals({-INFINITY, 1e300, NAN}, {1, 3, 1});
    CHECK(listed(mask_nan(grid_sample(x, points, {interpolation}))) == List{0, 0, gap});
    CHECK(listed(mask_nan(grid_sample(x, points, {interpolation, GridPadding::border}))) == List{4, 8, gap});
    CHECK(std::isnan(listed(grid_sample(x, points, {interpolation, GridPadding::reflection}))[2]));
  }
}

TEST_CASE("group_norm takes each group's statistics from its valid entries") {
  const Masked x = with_gaps(reals({1, gap, gap, 3, gap, gap, gap, gap}, {1, 4, 2}));
  CHECK(listed(group_norm(x, 2, reals({1, 2, 3, 4}), reals({0, 10, 0, 0}), {.epsilon = 0})) ==
        List{-1, gap, gap, 12, gap, gap, gap, gap});
}

TEST_CASE("depth_to_space takes channels in either order, and space_to_depth undoes it") {
  const Masked x = with_gaps(reals({0, 1, 2, 3, 4, 5, gap, 7}, {8, 1, 1}));
  CHECK(listed(depth_to_space(x, 2)) == List{0, 2, 4, gap, 1, 3, 5, 7});
  CHECK(listed(depth_to_space(x, 2, {DepthOrder::channels_first})) == listed(x));
  CHECK(listed(space_to_depth(depth_to_space(x, 2), 2)) == listed(x));
}

TEST_CASE("resampling and regrouping say what is wrong with their operands") {
  const Var x = ones({1, 6, 2, 3});
  CHECK_FAILS("resize: the shape [1, 6, 2, 3] cannot be given the size [2, -3]", resize(x, {2, -3}));
  CHECK_FAILS("cannot be given the size [2]", resize(ones({0}), 2));
  CHECK_FAILS("at most for all", resize(ones({3}), {2, 2}));
  CHECK_FAILS("use cast", resize(cast(x, DType::u8), {4, 4}, {Interpolation::linear}));
  CHECK_FAILS("grid_sample: needs x [N, C, ...]", grid_sample(x, ones({1, 2, 2, 3})));
  CHECK_FAILS("grid_sample: needs x [N, C, ...]", grid_sample(x, ones({2, 2, 2, 2})));
  CHECK_FAILS("group_norm: its 6 channels are not a multiple of 4", group_norm(x, 4));
  CHECK_FAILS("the weight", group_norm(x, 2, ones({2})));
  CHECK_FAILS("depth_to_space: its 6 channels are not a multiple of 4", depth_to_space(x, 2));
  CHECK_FAILS("space_to_depth: its 3 columns are not a multiple of 2", space_to_depth(x, 2));

  const Graph graph =
      Graph::record([&](Recorder& r) { r.output("y", resize(x, r.placeholder("size", DType::i64, {2}))); });
  CHECK(graph(indices({5, 1})).shape() == Shape{1, 6, 5, 1});
  CHECK_THROWS_AS(graph(indices({5, -1})), Error);
}

}  // namespace
}  // namespace lacuna::test
