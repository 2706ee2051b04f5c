#include "lacuna/autodiff/series.hpp"

#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/keypoints.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/segments.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

Input readings() { return real({4, 3}); }
Input intervals() { return real({4}, 0.5, 2).plain(); }

const Rows series_rows({
    {"fill_forward", {readings()}, masked([](const Maskeds& x) {
       return Results{fill_forward(x[0], 0), fill_backward(x[0], -1, {.limit = 1})};
     })},
    {"interpolate", {readings()}, masked([](const Maskeds& x) { return interpolate(x[0], 0, {.extend = true}); })},
    {"interpolate, with times", {readings(), intervals()}, masked([](const Maskeds& x) {
       return interpolate(x[0], 0, {.times = cumsum(x.plain(1), 0)});
     })},
    {"time_since_valid", {readings(), real({4}, 0.5, 2)}, masked([](const Maskeds& x) {
       return Results{time_since_valid(x[0], 1), time_since_valid(x[0], 0, {.times = cumsum(x[1], 0)})};
     })},
    {"diff", {readings()}, both([](const auto& x) {
       return Results{diff(x[0], 0), diff(x[0], -1)};
     })},
    {"windows",
     {real({5, 2})},
     both([](const auto& x) {
       return Results{windows(x[0], 3), windows(x[0], 2, {.step = 2})};
     }),
     {.refuses_empty = true}},
    {"normalize_points", {real({3, 2, 3, 2})}, masked([](const Maskeds& x) {
       return normalize_points(x[0], 0, 2, 1);
     })},
    {"flip_points", {real({3, 3, 2})}, masked([](const Maskeds& x) {
       return flip_points(x[0], {.about = 1, .swaps = {{0, 2}}});
     })},
    {"rotate_points", {real({3, 2, 3}), real({3}).plain()}, masked([](const Maskeds& x) {
       return rotate_points(x[0], x.plain(1));
     })},
    {"resample_frames", {readings()}, masked([](const Maskeds& x) { return resample_frames(x[0], 1, 4); })},
    {"with_indicator", {readings()}, masked([](const Maskeds& x) { return with_indicator(x[0]); })},
    {"cummax", {readings()}, both([](const auto& x) {
       return Results{cummax(x[0], 0), cummin(x[0], -1, {.reverse = true})};
     })},
    {"quantile", {real({3, 2, 2})}, both([](const auto& x) {
       return Results{median(x[0], -1), quantile(x[0], 0.3, {1, 2}, {.keep_dims = true})};
     })},
    {"segment_sum", {readings(), integers({4}, 0, 2)}, both([](const auto& x) { return segment_sum(x[0], x[1], 3); })},
    {"segment_mean", {readings(), integers({4}, 0, 2)}, masked([](const Maskeds& x) {
       return segment_mean(x[0], x[1], 3);
     })},
    {"segment_max", {readings(), integers({4}, 0, 2)}, masked([](const Maskeds& x) {
       return segment_max(x[0], x[1], 3);
     })},
});

}  // namespace
}  // namespace lacuna::op_table
