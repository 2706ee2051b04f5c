#include "lacuna/autodiff/densities.hpp"

#include <cmath>

#include "lacuna/autodiff/elementwise.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

Input observed(double low, double high) { return real({3, 4}, low, high); }
Input per_column(double low, double high) { return real({4}, low, high).fixed(); }

// Nearly symmetric, with a heavy diagonal.
template <class X> X covariance_from(const X& noise) {
  return noise + cast(Tensor::from<double>({3, 1, 0, 1, 2, -1, 0, -1, 4}, {3, 3}), noise.dtype());
}

// The ranges of shapes and counts reach both of each density's formulas.
const Rows density_rows({
    {"normal_log_density", {observed(-2, 2), per_column(-1, 1), real({}, 0.5, 2)}, both([](const auto& x) {
       return normal_log_density(x[0], x[1], x[2]);
     })},
    {"normal_log_density, censored", {observed(-2, 2), per_column(-1, 1), real({}, 0.5, 2)}, both([](const auto& x) {
       return Results{normal_log_density(Censored{x[0], x[0] + 0.5}, x[1], x[2]),
                      normal_log_density(Censored{where(less(x[0], 0), -HUGE_VAL, x[0]), x[0]}, x[1], x[2])};
     })},
    {"multivariate_normal_log_density",
     {real({4, 3}), real({3}).fixed(), real({3, 3}, -0.005, 0.005).fixed()},
     both([](const auto& x) { return multivariate_normal_log_density(x[0], x[1], covariance_from(x[2])); })},
    {"student_t_log_density", {observed(-4, 4), per_column(1, 60), real({}), real({}, 0.5, 2)}, both([](const auto& x) {
       return student_t_log_density(x[0], x[1], x[2], x[3]);
     })},
    {"gamma_log_density", {observed(1, 9), per_column(1, 30), real({}, 0.5, 2)}, both([](const auto& x) {
       return gamma_log_density(x[0], x[1], x[2]);
     })},
    {"beta_log_density", {observed(0.2, 0.8), observed(1, 40), per_column(1, 40)}, both([](const auto& x) {
       return beta_log_density(x[0], x[1], x[2]);
     })},
    {"poisson_log_density", {integers({3, 4}, 0, 30), per_column(1, 30)}, both([](const auto& x) {
       return poisson_log_density(x[0], x[1]);
     })},
    {"negative_binomial_log_density",
     {integers({3, 4}, 0, 30), per_column(1, 30), per_column(1, 30)},
     both([](const auto& x) { return negative_binomial_log_density(x[0], x[1], x[2]); })},
});

}  // namespace
}  // namespace lacuna::op_table
