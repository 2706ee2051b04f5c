#include "lacuna/autodiff/shapes.hpp"

#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/slicing.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

Input block() { return real({3, 2, 4}); }

const Rows view_rows({
    {"reshape", {block()}, both([](const auto& x) {
       return reshape(x[0], {4, -1});
     })},
    {"reshape, by an extent", {block()}, both([](const auto& x) {
       return reshape(x[0], {8, extent(x[0], 0)});
     })},
    {"reshape, of a transpose", {block()}, both([](const auto& x) { return reshape(transpose(x[0]), {-1}); })},
    {"flatten", {block()}, both([](const auto& x) {
       return Results{flatten(x[0]), flatten(x[0], 1), flatten(x[0], 0, 1)};
     })},
    {"broadcast_to", {real({3, 1})}, both([](const auto& x) {
       return broadcast_to(x[0], {2, extent(x[0], 0), 4});
     })},
    {"broadcast_to, a shape_of", {block(), real({4}).fixed()}, both([](const auto& x) {
       return broadcast_to(x[1], shape_of(x[0]));
     })},
    {"permute", {block()}, both([](const auto& x) {
       return permute(x[0], {2, 0, -2});
     })},
    {"transpose", {block()}, both([](const auto& x) { return transpose(x[0], 0, -1); })},
    {"squeeze", {real({3, 1, 2, 1})}, both([](const auto& x) {
       return squeeze(x[0], {1, -1});
     })},
    {"squeeze, all axes", {real({1, 3, 1}).fixed()}, both([](const auto& x) { return squeeze(x[0]); })},
    {"unsqueeze", {block()}, both([](const auto& x) {
       return unsqueeze(x[0], {0, -1});
     })},
    {"flip", {block()}, both([](const auto& x) {
       return flip(x[0], {0, -1});
     })},
    {"tile", {real({3, 2})}, both([](const auto& x) {
       return Results{tile(x[0], {2, 2, 3}), tile(x[0], 2)};
     })},
    {"slice", {block()}, both([](const auto& x) { return x[0](Slice{1}, -1, new_axis, Slice{.step = -2}); })},
    {"slice, overlapping parts", {block()}, both([](const auto& x) {
       return x[0](ellipsis, Slice{1}) * x[0](ellipsis, Slice{0, -1});
     })},
    {"slice, a position in the batch",
     {block()},
     both([](const auto& x) { return x[0](-1); }),
     {.refuses_empty = true}},
});

const Rows slicing_rows({
    {"strided_slice", {block()}, both([](const auto& x) {
       return strided_slice(
           x[0], {0, 0, 0, -1}, {0, 0, 0, 0}, {-1, 1, 1, 1},
           {.begin_mask = 1, .end_mask = 1, .ellipsis_mask = 2, .new_axis_mask = 4, .shrink_axis_mask = 8});
     })},
    {"strided_slice, bounds as Vars", {block()}, both([](const auto& x) {
       return strided_slice(x[0], {extent(x[0], 0) / 2, 1}, {extent(x[0], 0), 2}, {1, 1});
     })},
    {"update_slice", {block(), real({3, 1, 2})}, both([](const auto& x) {
       return Results{update_slice(x[0], {ellipsis, Slice{.step = -2}}, x[1]), update_slice(x[0], {Slice{}, 1}, 0.5)};
     })},
});

const Rows joining_rows({
    {"concat", {real({3, 2}), real({3, 4})}, both([](const auto& x) { return concat(x.values, -1); })},
    {"concat, along the batch", {real({3, 2}), real({1, 2}).fixed(), real({3, 2})}, both([](const auto& x) {
       return concat(x.values, 0);
     })},
    {"stack", {real({3, 2}), real({3, 2})}, both([](const auto& x) { return stack(x.values, 1); })},
    {"split, by count", {block()}, both([](const auto& x) { return split(x[0], 2, -1); })},
    {"split, by sizes", {block()}, both([](const auto& x) {
       return split(x[0], {1, 0, 3}, 2);
     })},
    {"split, one part used", {block()}, both([](const auto& x) {
       return split(x[0], {1, 3}, 2)[1];
     })},
    {"split, along the batch", {real({4, 3})}, both([](const auto& x) { return split(x[0], 2, 0); })},
});

const Rows creation_rows({
    {"shape_of", {block()}, both([](const auto& x) {
       return Results{shape_of(x[0]), extent(x[0], -3)};
     })},
    {"full", {block()}, plain([](const Vars& x) {
       return full({extent(x[0], 0), 2}, 1.5, x.precision);
     })},
    {"full_like", {block()}, both([](const auto& x) { return x[0] * full_like(x[0], 3) + ones_like(x[0]); })},
    {"arange", {block()}, plain([](const Vars& x) {
       return Results{arange(extent(x[0], 0)), arange(extent(x[0], 0), -1, -2)};
     })},
});

const Rows mask_rows({
    {"fill", {block(), real({4}).fixed().plain()}, masked([](const Maskeds& x) {
       return Results{x[0].fill(x.plain(1)), x[0].fill(0.5), x[0].valid()};
     })},
    {"mask", {block(), booleans({3, 1, 4}).plain()}, masked([](const Maskeds& x) { return mask(x[0], x.plain(1)); })},
    {"mask_nan",
     {block()},
     both([](const auto& x) { return mask_nan(log(where(less(x[0], 0.3), -1, x[0]))); }),
     {.makes_nan = true}},
    {"fix_nan",
     {block()},
     masked([](const Maskeds& x) { return fix_nan(log(where(less(x[0], 0.3), -1, x[0]))); }),
     {.makes_nan = true}},
    {"rename", {block()}, masked([](const Maskeds& x) {
       return flip(x[0].rename({"a", "b", "c"}), "c");
     })},
    {"detach", {block()}, both([](const auto& x) { return x[0] * detach(x[0]); }), {.derivatives = 0}},
    {"require_finite", {block()}, both([](const auto& x) {
       require_finite(x[0]);
       return x[0];
     })},
});

}  // namespace
}  // namespace lacuna::op_table
