#include "lacuna/autodiff/solvers.hpp"

#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

const Rows solver_rows({
    {"find_root", {real({2}, 1, 2).fixed()}, plain([](const Vars& x) {
       return find_root([&](const Var& y) { return y * square(y) + 0.5 * flip(y, 0) - x[0]; }, x[0]);
     })},
});

}  // namespace
}  // namespace lacuna::op_table
