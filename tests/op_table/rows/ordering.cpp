#include "lacuna/autodiff/ordering.hpp"

#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

const Rows rows({
    {"sort", {real({3, 4})}, both([](const auto& x) { return sort(x[0], 0); })},
    {"argsort", {real({3, 4})}, both([](const auto& x) { return argsort(x[0], 1, {.descending = true}); })},
    {"top_k", {real({3, 5, 2})}, both([](const auto& x) {
       const auto top = top_k(x[0], 2, 1);
       return Results{top.values, top.indices};
     })},
});

}  // namespace
}  // namespace lacuna::op_table
