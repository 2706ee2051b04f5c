#include "lacuna/autodiff/decompositions.hpp"

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/matrices.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

// Input 0 with 2, 4, 6 and so on added to its diagonal, which keeps its values apart and its signs settled.
Var graded(const Var& x) {
  const Var steps = arange(2, 2 * extent(x, -1) + 1, 2, x.dtype());
  return x + steps * eye(extent(x, -2), extent(x, -1), x.dtype());
}

Input small(const Shape& shape) { return real(shape, -0.4, 0.4); }

Results svd_results(const Vars& x) {
  const Svd parts = svd(graded(x[0]));
  return {parts.u, parts.s, parts.vt};
}

Results qr_results(const Vars& x) {
  const Qr parts = qr(graded(x[0]));
  return {parts.q, parts.r};
}

Results eigh_results(const Vars& x) {
  const Eigh parts = eigh(graded(x[0]));
  return {parts.values, parts.vectors};
}

Results slogdet_results(const Vars& x) {
  const Slogdet parts = slogdet(-graded(x[0]));
  return {parts.sign, parts.log_abs};
}

const Forms fit = both([](const auto& x) { return lstsq(graded(x.plain(0)), x[1]); });

const Rows rows({
    {"eigh", {small({2, 3, 3})}, plain(eigh_results)},
    {"eigh, values", {small({2, 3, 3})}, plain([](const Vars& x) { return eigh(graded(x[0])).values; })},
    {"eigh, vectors", {small({2, 3, 3})}, plain([](const Vars& x) { return eigh(graded(x[0])).vectors; })},
    {"svd, square", {small({2, 3, 3})}, plain(svd_results)},
    {"svd, tall", {small({2, 4, 3})}, plain(svd_results)},
    {"svd, wide, any number of rows", {small({2, 3})}, plain(svd_results)},
    {"svd, values", {small({2, 3, 4})}, plain([](const Vars& x) { return svd(graded(x[0])).s; })},
    {"svd, vectors", {small({2, 3, 4})}, plain([](const Vars& x) { return svd(graded(x[0])).vt; })},
    {"qr, square", {small({2, 3, 3})}, plain(qr_results)},
    {"qr, tall", {small({2, 4, 3})}, plain(qr_results)},
    {"qr, wide, any number of rows", {small({2, 3})}, plain(qr_results)},
    {"det", {real({2, 3, 3})}, plain([](const Vars& x) { return det(x[0]); })},
    {"slogdet", {small({2, 3, 3})}, plain(slogdet_results)},
    {"expm", {real({2, 3, 3}, -1, 1)}, plain([](const Vars& x) { return expm(x[0]); })},
    {"lstsq, tall", {real({2, 5, 2}).plain(), real({2, 5, 2})}, fit},
    {"lstsq, wide", {real({2, 4}).plain().fixed(), real({3, 2, 2})}, fit},
    {"lstsq, vector", {real({6, 2}).plain(), real({6})}, fit},

    {"diag", {real({2, 3})}, both([](const auto& x) {
       return Results{diag(x[0]), diag(x[0], -1)};
     })},
    {"diagonal", {real({2, 3, 4})}, both([](const auto& x) {
       return Results{diagonal(x[0]), diagonal(x[0], 2)};
     })},
    {"trace", {real({3, 4})}, both([](const auto& x) { return trace(x[0], -1); })},
    {"outer", {real({2, 3}), real({2, 4})}, both([](const auto& x) { return outer(x[0], x[1]); })},
    {"cross", {real({2, 3}), real({3}).fixed()}, both([](const auto& x) { return cross(x[0], x[1]); })},
    {"linspace", {real({4}), real({})}, plain([](const Vars& x) { return x[0] * linspace(x[1], 3, extent(x[0], 0)); })},
});

}  // namespace
}  // namespace lacuna::op_table
