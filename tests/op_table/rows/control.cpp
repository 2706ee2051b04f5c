#include "lacuna/autodiff/control.hpp"

#include "autodiff/src/engine/tape_ops.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

const Rows control_rows({
    {"scan", {real({3, 4}), real({4}).fixed()}, both([](const auto& x) {
       const auto step = [&](const auto& state, const auto& row) {
         return std::tuple{tanh(state * x[1] + row), state * row};
       };
       const auto [last, ys] = scan(step, x[1], x[0]);
       return Results{last, ys};
     })},
    {"scan, backwards along the second axis", {real({3, 4})}, both([](const auto& x) {
       const auto step = [](const auto& state, const auto& column) { return std::tuple{sin(state) + column, state}; };
       const auto [last, ys] = scan(step, x[0](Slice{}, 0), x[0], {.axis = 1, .reverse = true});
       return Results{last, ys};
     })},
    {"scan, branching", {real({3, 4})}, plain([](const Vars& x) {
       const auto step = [](const Var& state, const Var& row) {
         const Var next = cond(
             greater(row(0), 0), [&] { return state * row; }, [&] { return state + sin(row); });
         return std::tuple{next, next};
       };
       return std::get<1>(scan(step, ones({4}, x.precision), x[0]));
     })},
    {"iterate", {real({3, 4})}, both([](const auto& x) {
       return iterate([&](const auto& state) { return sin(state) * x[0]; }, x[0], 3);
     })},
    {"while_loop", {real({3, 4})}, both([](const auto& x) {
       const auto goes_on = [](const auto& state) { return less(state.first, 3); };
       const auto step = [&](const auto& state) { return std::pair{state.first + 1, sin(state.second) * x[0]}; };
       return while_loop(goes_on, step, std::pair{zeros({}, DType::i64), x[0]}).second;
     })},
    {"recompute", {real({3, 4}), real({4}).fixed()}, both([](const auto& x) {
       return recompute([&](const auto& given) { return tanh(given * x[1]); })(x[0]);
     })},
    {"read_as", {real({3, 4}), real({3, 4})}, plain([](const Vars& x) {
       return detail::read_as(detach(square(x[0])), square(x[0])) * x[1];
     })},
});

}  // namespace
}  // namespace lacuna::op_table
