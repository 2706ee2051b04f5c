#include <cmath>
#include <numbers>

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/special.hpp"
#include "lacuna/core/safetensors.hpp"
#include "tests/autodiff/values.hpp"

namespace users_code {
using namespace lacuna;
inline double of_numbers() { return lgamma(2.0) + hypot(3.0, 4.0) + sinh(0) + erfc(0.0) - cosh(0.0); }
}  // namespace users_code

namespace lacuna::test {
namespace {

using Vars = std::vector<Var>;
using Special = Var (*)(const Vars&);

Var derivative(const Var& y, const Var& x) { return grad(sum(y), x, {.differentiable = true}); }

// f, f', f'' or f, fa, fb, faa, fab, fbb.
Vars with_derivatives(Special function, Vars x) {
  for (Var& argument : x) argument = track(argument);
  Vars results{function(x)};
  for (const Var& argument : x) results.push_back(derivative(results[0], argument));
  for (std::size_t i = 0; i < x.size(); ++i) {
    for (std::size_t j = i; j < x.size(); ++j) results.push_back(derivative(results[1 + i], x[j]));
  }
  return results;
}

template <class T> double ulps_apart(double found, double wanted, double floor) {
  using Limits = std::numeric_limits<T>;
  if (found == wanted) return 0;
  if (!std::isfinite(found) || !std::isfinite(wanted)) return inf;
  const int exponent = std::ilogb(std::max({std::abs(wanted), floor, double{Limits::min()}}));
  return std::abs(found - wanted) / std::ldexp(double{Limits::epsilon()}, exponent);
}

struct Accuracy {
  std::string name;
  Special function;
  /// In ulps, for the value and each order of derivative.
  std::array<double, 3> f32;
  std::array<double, 3> f64;
};

// The figures of docs/reference/densities.md.
const Accuracy accuracies[] = {
    {"sinh", [](const Vars& x) { return sinh(x[0]); }, {0, 0, 0}, {2, 2, 2}},
    {"cosh", [](const Vars& x) { return cosh(x[0]); }, {0, 0, 0}, {2, 2, 2}},
    {"asinh", [](const Vars& x) { return asinh(x[0]); }, {0, 1, 3}, {1, 1, 4}},
    {"acosh", [](const Vars& x) { return acosh(x[0]); }, {0, 3, 4}, {1, 2, 5}},
    {"atanh", [](const Vars& x) { return atanh(x[0]); }, {0, 4, 7}, {1, 4, 7}},
    {"erfc", [](const Vars& x) { return erfc(x[0]); }, {0, 2, 10}, {2, 1, 28}},
    {"erfinv", [](const Vars& x) { return erfinv(x[0]); }, {0, 15, 35}, {1, 39, 68}},
    {"log_ndtr", [](const Vars& x) { return log_ndtr(x[0]); }, {0, 0, 0}, {2, 3, 15}},
    {"sinc", [](const Vars& x) { return sinc(x[0]); }, {0, 0, 0}, {2, 2, 2}},
    {"lgamma", [](const Vars& x) { return lgamma(x[0]); }, {0, 0, 0}, {2, 4, 4}},
    {"digamma", [](const Vars& x) { return digamma(x[0]); }, {0, 0, 0}, {4, 4, 5}},
    {"polygamma1", [](const Vars& x) { return polygamma(1, x[0]); }, {0, 0, 0}, {4, 5, 8}},
    {"polygamma4", [](const Vars& x) { return polygamma(4, x[0]); }, {0, 0, 0}, {11, 17, 15}},
    {"polygamma20", [](const Vars& x) { return polygamma(20, x[0]); }, {0, 0, 0}, {45, 54, 43}},
    {"xlogy", [](const Vars& x) { return xlogy(x[0], x[1]); }, {0, 1, 1}, {1, 1, 1}},
    {"logaddexp", [](const Vars& x) { return logaddexp(x[0], x[1]); }, {0, 0, 2}, {2, 2, 3}},
    {"hypot", [](const Vars& x) { return hypot(x[0], x[1]); }, {0, 0, 3}, {1, 2, 9}},
};

// Another C library or processor may round otherwise.
constexpr double ulps_between_machines = 2;

TEST_CASE_TEMPLATE("special functions and two derivatives agree with mpmath", T, float, double) {
  const NamedTensors fixture = load_safetensors("tests/autodiff/ops/special/fixtures/functions.safetensors").tensors;
  for (const Accuracy& accuracy : accuracies) {
    const std::string prefix = fmt::format("{}/{}/", accuracy.name, dtype_of<T>);
    const Tensor& arguments = fixture.at(prefix + "arguments");
    const Tensor& results = fixture.at(prefix + "results");
    const Tensor floors =
        fixture.contains(prefix + "floors") ? fixture.at(prefix + "floors") : Tensor::zeros(results.shape());
    Vars x;
    for (int i = 0; i < arguments.shape()[0]; ++i) x.emplace_back(arguments(i));
    const Vars found = with_derivatives(accuracy.function, x);
    for (int row = 0; row < std::ssize(found); ++row) {
      const Values wanted = values_of(results(row));
      const Values floor = values_of(floors(row));
      Values errors = values_of(found[row]);
      for (std::size_t i = 0; i < errors.size(); ++i) errors[i] = ulps_apart<T>(errors[i], wanted[i], floor[i]);
      const auto worst = std::ranges::max_element(errors) - errors.begin();
      const int order = row == 0 ? 0 : row <= std::ssize(x) ? 1 : 2;
      CHECK_MESSAGE(errors[worst] <= (sizeof(T) == 4 ? accuracy.f32 : accuracy.f64)[order] + ulps_between_machines,
                    fmt::format("{} order {}: {} ulp at {}, {} for {}", prefix, order, errors[worst],
                                arguments(ellipsis, worst), values_of(found[row])[worst], wanted[worst]));
    }
  }
}

// The value and derivatives at one point, in both dtypes.
void check_at(Special function, const Values& point, const Values& wanted) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    Vars x;
    for (const double argument : point) x.push_back(full({}, argument, dtype));
    const Vars found = with_derivatives(function, x);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const double value = found[i].item();
      const bool is_near = std::isfinite(wanted[i]) && std::abs(value - wanted[i]) <= 1e-6 * std::abs(wanted[i]);
      CHECK_MESSAGE((value == wanted[i] || is_near || (std::isnan(value) && std::isnan(wanted[i]))), "result ", i,
                    " at ", point, " is ", value);
    }
  }
}

void check_at(const std::string& name, const Values& point, const Values& wanted) {
  INFO(name);
  check_at(std::ranges::find(accuracies, name, &Accuracy::name)->function, point, wanted);
}

TEST_CASE("special functions take their limits at infinities and poles") {
  check_at("sinh", {-inf}, {-inf, inf, -inf});
  check_at("cosh", {-inf}, {inf, -inf, inf});
  check_at("asinh", {-inf}, {-inf, 0, 0});
  check_at("acosh", {inf}, {inf, 0, 0});
  check_at("acosh", {1}, {0, inf, -inf});
  check_at("atanh", {-1}, {-inf, inf, -inf});
  check_at("erfc", {inf}, {0, 0, 0});
  check_at("erfc", {-inf}, {2, 0, 0});
  check_at("erfinv", {-1}, {-inf, inf, -inf});
  check_at("log_ndtr", {inf}, {0, 0, 0});
  check_at("log_ndtr", {-inf}, {-inf, inf, -1});
  check_at("sinc", {-inf}, {0, 0, 0});
  check_at("lgamma", {inf}, {inf, inf, 0});
  check_at("lgamma", {0.0}, {inf, -inf, inf});
  check_at("lgamma", {-0.0}, {inf, inf, inf});
  check_at("lgamma", {-3}, {inf, nan, inf});
  check_at("digamma", {-inf}, {nan, nan, nan});
  check_at("polygamma1", {0}, {inf, -inf, inf});
  check_at("polygamma1", {inf}, {0, 0, 0});
  check_at("xlogy", {0, 0}, {0, -inf, 0, 0, inf, 0});
  check_at("xlogy", {2, 0}, {-inf, -inf, inf, 0, inf, -inf});
  check_at("xlogy", {0, inf}, {0, inf, 0});
  check_at("logaddexp", {-inf, -inf}, {-inf, 0.5, 0.5, 0.25, -0.25, 0.25});
  check_at("logaddexp", {-inf, 3}, {3, 0, 1, 0, 0, 0});
  check_at("logaddexp", {inf, -inf}, {inf, 1, 0, 0, 0, 0});
  check_at("hypot", {0, 0}, {0, 0, 0, 0, 0, 0});
  check_at("hypot", {-inf, 3}, {inf, -1, 0, 0, 0, 0});
}

TEST_CASE("special functions give NaN for a NaN and outside their domain") {
  for (const Accuracy& each : accuracies) {
    const bool is_binary = each.name == "xlogy" || each.name == "logaddexp" || each.name == "hypot";
    if (!is_binary) check_at(each.name, {nan}, {nan, nan, nan});
    if (is_binary) check_at(each.name, {nan, 1}, {nan}), check_at(each.name, {0, nan}, {nan});
  }
  for (const char* name : {"acosh", "atanh", "erfinv"}) check_at(name, {-2}, {nan, nan, nan});
  check_at("xlogy", {1, -1}, {nan});
}

TEST_CASE("the sixth derivatives of special functions agree with mpmath") {
  const auto sixth = [](Var (*function)(const Var&), double at) {
    const Var x = track(full({}, at, DType::f64));
    Var y = function(x);
    for (int order = 0; order < 6; ++order) y = derivative(y, x);
    return y.item();
  };
  const auto near = [](double wanted) { return doctest::Approx(wanted).epsilon(1e-10).scale(0); };
  CHECK(sixth(log_ndtr, -100000.0) == near(1.19999999496e-28));
  CHECK(sixth(log_ndtr, -3) == near(0.01066971816955));
  CHECK(sixth(log_ndtr, -1.4) == near(0.0211859017581));
  CHECK(sixth(log_ndtr, 2) == near(0.4423851138433));
  CHECK(sixth(sinc, 0) == near(-137.3413133679));
  CHECK(sixth(sinc, 0.001) == near(-137.3407862276));
  CHECK(sixth(sinc, 2.3) == near(-102.3844050277));
  CHECK(sixth(lgamma, -2.3) == near(165660.0536117));
  CHECK(sixth(erfc, 5) == near(1.2630718424e-6));
  CHECK(sixth(erfinv, 0.9) == near(28499964.024));
  CHECK(sixth(asinh, 1e-09) == near(-2.25e-7));
  CHECK(sixth(acosh, 3) == near(-0.4966989238269));
  CHECK(sixth(atanh, 1e-09) == near(7.2e-7));
}

TEST_CASE("special functions leave numbers to the C library, and its sign of gamma alone") {
  CHECK(users_code::of_numbers() == 5);
  signgam = 7;
  CHECK(lgamma(scalar(-0.5)).item() == doctest::Approx(std::log(2 * std::sqrt(std::numbers::pi))));
  CHECK(signgam == 7);
}

TEST_CASE("special functions refuse integers and orders out of range") {
  CHECK_FAILS("lgamma(i64[2]): not defined for i64; use cast", lgamma(counting({2})));
  CHECK_FAILS("polygamma: the order must be from 0 to 100, not -1", polygamma(-1, scalar(1)));
  CHECK_FAILS("polygamma: the order must be from 0 to 100, not 101", polygamma(101, scalar(1)));
  // A file may hold any order.
  for (const double order : {-1.0, 0.5, 1e9, nan}) {
    for (const auto function : {detail::Function::polygamma, detail::Function::log_ndtr, detail::Function::sinc}) {
      CHECK(std::isnan(detail::map(function, scalar(-2.5), order).item()));
    }
  }
}

}  // namespace
}  // namespace lacuna::test
