#include "lacuna/autodiff/resampling.hpp"

#include "lacuna/autodiff/channels.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

Row resize_row(const std::string& name, ResizeOptions options) {
  return {"resize, " + name, {real({3, 2, 5}).free({0, 1, 2})}, both([=](const auto& x) {
            return Results{resize(x[0], {3, 2}, options), resize(x[0], extent(x[0], -2), options)};
          })};
}

Row grid_row(const std::string& name, GridSampleOptions options) {
  return {"grid_sample, " + name,
          {real({2, 1, 3, 4}).free({0, 2, 3}), real({2, 1, 3, 2}, -1.6, 1.6).free({0, 2})},
          both([=](const auto& x) { return grid_sample(x[0], x[1], options); })};
}

Row blocks_row(const std::string& name, DepthOptions options) {
  return {"depth_to_space, " + name, {real({3, 8, 1, 2}).free({0, 1, 2, 3})}, both([=](const auto& x) {
            const auto wide = depth_to_space(x[0], 2, options);
            return Results{wide, space_to_depth(transpose(wide), 2, options)};
          })};
}

const Rows resampling_rows({
    resize_row("nearest", {.coordinates = ResizeCoordinates::asymmetric}),
    resize_row("linear", {Interpolation::linear, ResizeCoordinates::align_corners}),
    resize_row("cubic", {Interpolation::cubic}),
    resize_row("linear, antialiased", {.interpolation = Interpolation::linear, .antialias = true}),
    resize_row("cubic, antialiased", {.interpolation = Interpolation::cubic, .antialias = true}),

    grid_row("nearest", {Interpolation::nearest, GridPadding::reflection}),
    grid_row("linear", {}),
    grid_row("linear, reflected", {Interpolation::linear, GridPadding::reflection, true}),
    grid_row("cubic", {Interpolation::cubic, GridPadding::border}),

    blocks_row("cells first", {}),
    blocks_row("channels first", {DepthOrder::channels_first}),
    {"group_norm",
     {real({3, 4, 2}).free({0, 2}), real({4}).plain().fixed(), real({4}).plain().fixed()},
     both([](const auto& x) { return group_norm(x[0], 2, x.plain(1), x.plain(2), {.epsilon = 0.01}); })},
});

}  // namespace
}  // namespace lacuna::op_table
