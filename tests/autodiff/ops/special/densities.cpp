#include "lacuna/autodiff/densities.hpp"

#include <cmath>

#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/core/safetensors.hpp"
#include "tests/autodiff/values.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {
namespace {

using Arguments = std::vector<Var>;
using LogDensity = Var (*)(const Arguments&);

const std::map<std::string, LogDensity> log_densities{
    {"normal", [](const Arguments& x) { return normal_log_density(x[0], x[1], x[2]); }},
    {"censored",
     [](const Arguments& x) {
       return normal_log_density(Censored{x[0], x[1]}, x[2], x[3]);
     }},
    {"student_t", [](const Arguments& x) { return student_t_log_density(x[0], x[1], x[2], x[3]); }},
    {"gamma", [](const Arguments& x) { return gamma_log_density(x[0], x[1], x[2]); }},
    {"beta", [](const Arguments& x) { return beta_log_density(x[0], x[1], x[2]); }},
    {"poisson", [](const Arguments& x) { return poisson_log_density(x[0], x[1]); }},
    {"negative_binomial", [](const Arguments& x) { return negative_binomial_log_density(x[0], x[1], x[2]); }},
};

NamedTensors density_fixture() {
  return load_safetensors("tests/autodiff/ops/special/fixtures/densities.safetensors").tensors;
}

// The value, the first derivative by each argument, and then the second.
Arguments density_results(const std::string& name, Arguments x) {
  for (Var& argument : x) argument = track(argument);
  Arguments results{log_densities.at(name)(x)};
  for (const Var& argument : x) results.push_back(grad(sum(results[0]), argument, {.differentiable = true}));
  for (std::size_t i = 0; i < x.size(); ++i) results.push_back(grad(sum(results[1 + i]), x[i], {.keep_graph = true}));
  return results;
}

Values results_at(const std::string& name, const Values& point) {
  Arguments x;
  for (const double argument : point) x.push_back(full({}, argument, DType::f64));
  Values results;
  for (const Var& result : density_results(name, x)) results.push_back(result.item());
  return results;
}

doctest::Approx closely(double wanted) { return doctest::Approx(wanted).epsilon(1e-13); }

TEST_CASE("log-densities and their derivatives agree with mpmath and SciPy") {
  const NamedTensors fixture = density_fixture();
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const auto& entry : log_densities) {
      const std::string& name = entry.first;
      const Tensor& points = fixture.at(name + "/arguments");
      const std::int64_t arity = points.shape()[0];
      Arguments x;
      for (int i = 0; i < arity; ++i) x.push_back(cast(points(i), dtype));
      const Arguments found = density_results(name, x);
      for (int row = 0; row < std::ssize(found); ++row) {
        const int order = static_cast<int>((row + arity - 1) / arity);
        // A derivative is near 0 if doubling its argument would change the value by a small part of it.
        const Var argument = row == 0 ? Var(points(0)) : Var(points((row - 1) % arity));
        const Var unit =
            (1 + abs(fixture.at(name + "/results")(0))) * pow(where(equal(argument, 0), 1, abs(argument)), -order);
        const Var wanted = fixture.at(name + "/results")(row);
        const Var error = abs(cast(found[row], DType::f64) - wanted) / (abs(wanted) + unit);
        const Var is_right = logical_or(is_nan(wanted), equal(found[row], cast(wanted, dtype)));
        const auto worst = argmax(where(is_right, 0, error), 0).item<std::int64_t>();
        const double most = dtype == DType::f32 ? 3e-7 : order == 0 ? 1e-12 : 1e-10;
        CHECK_MESSAGE(where(is_right, 0, error)(worst).item() <= most,
                      fmt::format("{} in {}, result {} at {}: {} for {}", name, dtype, row, points(ellipsis, worst),
                                  found[row](worst), wanted(worst)));
      }
    }
  }
}

TEST_CASE("what cannot occur has a log-density of -inf, and no derivatives") {
  const std::vector<std::pair<std::string, Values>> cases{{"normal", {inf, 0, 1}},
                                                          {"censored", {inf, inf, 0, 1}},
                                                          {"censored", {-inf, -inf, 0, 1}},
                                                          {"student_t", {-inf, 3, 0, 1}},
                                                          {"gamma", {-1, 2, 1}},
                                                          {"gamma", {0, 2, 1}},
                                                          {"gamma", {0, 40, 1}},
                                                          {"gamma", {inf, 2, 1}},
                                                          {"beta", {-0.1, 1, 1}},
                                                          {"beta", {1.1, 0.5, 0.5}},
                                                          {"beta", {0, 2, 0.5}},
                                                          {"beta", {1, 30, 30}},
                                                          {"poisson", {-1, 2}},
                                                          {"poisson", {1.5, 2}},
                                                          {"poisson", {inf, 2}},
                                                          {"poisson", {3, 0}},
                                                          {"poisson", {30, 0}},
                                                          {"negative_binomial", {-2, 1, 1}},
                                                          {"negative_binomial", {2, 0, 1}}};
  for (const auto& each : cases) {
    Values wanted(1 + 2 * each.second.size());
    wanted[0] = -inf;
    CHECK_MESSAGE(results_at(each.first, each.second) == wanted, each.first, each.second);
  }
}

TEST_CASE("a parameter out of its range gives NaN, and so does a NaN observation") {
  const std::vector<std::pair<std::string, Values>> cases{{"normal", {1, 0, 2}},
                                                          {"censored", {1, 2, 0, 2}},
                                                          {"censored", {1, inf, 0, 2}},
                                                          {"student_t", {1, 3, 0, 2}},
                                                          {"gamma", {1, 1, 2}},
                                                          {"beta", {0.5, 1, 1}},
                                                          {"beta", {0.5, 20, 30}},
                                                          {"poisson", {0, 2}},
                                                          {"negative_binomial", {0, 2, 3}},
                                                          {"negative_binomial", {40, 2, 30}}};
  for (const auto& each : cases) {
    const std::string& name = each.first;
    const std::size_t first_parameter = name == "censored" ? 2 : 1;
    for (std::size_t i = 0; i < each.second.size(); ++i) {
      const bool is_location = i >= first_parameter && each.second[i] == 0;
      for (const double bad : i < first_parameter ? Values{nan} : is_location ? Values{nan, inf} : Values{nan, -1}) {
        Values point = each.second;
        point[i] = bad;
        INFO(name, point);
        CHECK(std::isnan(results_at(name, point)[0]));
        if (i < first_parameter) continue;
        CHECK(std::isnan(results_at(name, point)[1 + i]));
        point[0] = -inf;
        CHECK(std::isnan(results_at(name, point)[0]));
      }
    }
  }
  CHECK(std::isnan(results_at("normal", {1, 1, 0})[0]));
  CHECK(std::isnan(results_at("censored", {2, 1, 0, 1})[0]));
  CHECK(std::isnan(results_at("censored", {inf, 1, 0, 1})[0]));
  CHECK(std::isnan(results_at("negative_binomial", {0, 1, 0})[0]));
}

TEST_CASE("log-densities are right on the edges of their ranges") {
  CHECK(results_at("poisson", {0, 0}) == Values{0, 0, -1, 0, 0});
  CHECK(results_at("negative_binomial", {0, 0, 2}) == Values{0, 0, -1, 0, 0, 0.5, 0});
  CHECK(results_at("negative_binomial", {0, 1e-30, 2})[0] == -1e-30);
  const Values exponential = results_at("gamma", {0, 1, 4});
  CHECK(exponential[0] == closely(std::log(4)));
  CHECK(Values{exponential[1], exponential[3]} == Values{-4, 0.25});
  CHECK(results_at("gamma", {0, 0.5, 4})[0] == inf);
  CHECK(results_at("beta", {0, 1, 3})[0] == closely(std::log(3)));
  CHECK(results_at("beta", {0, 1, 3})[1] == closely(-2));
  CHECK(results_at("beta", {1, 30, 1})[0] == closely(std::log(30)));
  CHECK(results_at("beta", {1, 30, 1})[1] == closely(29));
  CHECK(results_at("beta", {1, 2, 0.5})[0] == inf);
  CHECK(results_at("censored", {-inf, inf, 1, 2}) == Values(9));
  CHECK(results_at("student_t", {1e200, 1, 0, 1})[0] == closely(-400 * std::log(10) - std::log(std::acos(-1))));

  const Values normal = results_at("normal", {3, 1, 2});
  const Values exact = results_at("censored", {3, 3, 1, 2});
  const Values limit = results_at("student_t", {3, inf, 1, 2});
  for (const Values& same : {exact, limit}) {
    CHECK(same[0] == closely(normal[0]));
    CHECK(same[1] + same[2] == closely(normal[1]));
    CHECK(same[3] == closely(normal[2]));
    CHECK(same[4] == doctest::Approx(normal[3]));
  }
  for (const double count : {0, 3, 50}) {
    CHECK(results_at("negative_binomial", {count, 4, inf})[0] == closely(results_at("poisson", {count, 4})[0]));
    CHECK(results_at("negative_binomial", {count, 4, inf})[2] == closely(count / 4 - 1));
  }
}

TEST_CASE("the arguments of a log-density may be numbers, integers, Vars and Maskeds") {
  // An f32 would round this count.
  const Var counts = Tensor::from<std::int64_t>({1'000'030'001}, {1});
  const Var found = poisson_log_density(counts, full({}, 1e9));
  CHECK(found.dtype() == DType::f32);
  CHECK(found.item<float>() == static_cast<float>(results_at("poisson", {1'000'030'001, 1e9})[0]));
  CHECK(poisson_log_density(1'000'030'001, full({}, 1e9)).item() == found.item());
  CHECK(poisson_log_density(counts, 1e9).item() == found.item());

  const Masked x = mask_nan(tensor_of({1, nan, 3, 4}, {2, 2})).rename({"day", "site"});
  const Masked y = normal_log_density(x, mask_nan(list({nan, 4})), 1);
  CHECK(values_of(y.valid()) == Values{0, 0, 0, 1});
  CHECK(y.axis_names() == x.axis_names());
  CHECK(multivariate_normal_log_density(x, 0, 1).axis_names() == std::vector<std::string>{"day"});

  CHECK_FAILS("gamma_log_density: f32 does not mix with f64", gamma_log_density(x, full({}, 1, DType::f64), 1));
  CHECK_FAILS("poisson_log_density: needs numbers, not bool", poisson_log_density(x.valid(), 1));
  CHECK_FAILS("beta_log_density: ", beta_log_density(x, list({1, 2, 3}), 1));
  const DetectNonFinite detect;
  CHECK_NOTHROW(gamma_log_density(x, 2, 1));
  CHECK_FAILS("gamma_log_density", gamma_log_density(x, -2, 1));
}

TEST_CASE("the multivariate normal marginalises each row's hidden coordinates out") {
  const NamedTensors fixture = density_fixture();
  const auto part = [&](const std::string& name) { return Var(fixture.at("multivariate_normal/" + name)); };
  const auto density = [](const Masked& x, const Var& mean, const Var& covariance) {
    return multivariate_normal_log_density(x, mean, covariance).fill(nan);
  };
  const Masked x = mask_nan(part("x"));
  check_close(density(x, part("mean"), part("covariance")), part("results"));
  check_close(compile(density)(x, part("mean"), part("covariance")), part("results"));
  check_close(multivariate_normal_log_density(part("x")(0), part("mean"), part("covariance")), part("results")(0));
  CHECK(std::isnan(density(mask(x, full({}, false, DType::boolean)), part("mean"), part("covariance"))(0).item()));

  // A hidden mean or variance does what a hidden observation does.
  const Var is_first = less(arange(4), 3);
  const Var whole = part("x")(0);
  const Var wanted = density(Masked(whole, is_first), part("mean"), part("covariance"));
  check_close(multivariate_normal_log_density(whole, Masked(part("mean"), is_first), part("covariance")).fill(nan),
              wanted);
  check_close(multivariate_normal_log_density(whole, part("mean"), Masked(part("covariance"), is_first)).fill(nan),
              wanted);
  check_close(multivariate_normal_log_density(x, 1, 4).fill(nan), sum(normal_log_density(x, 1, 2), 1).fill(nan));
}

TEST_CASE("the multivariate normal gives no number for what is no covariance") {
  const auto matrix = [](const Values& values) { return tensor_of(values, {2, 2}); };
  const Masked x = mask_nan(matrix({1, 2, 3, nan}));
  CHECK_FAILS("not positive definite", multivariate_normal_log_density(x, 0, matrix({1, 2, 2, 1})));
  CHECK_FAILS("need a covariance [..., n, n]", multivariate_normal_log_density(x, 0, list({1, 1})));
  CHECK_FAILS("needs rows", multivariate_normal_log_density(scalar(1), 0, 1));
  CHECK(values_of(is_nan(multivariate_normal_log_density(x, 0, matrix({1, 0, 0.5, 1})).fill(0))) == Values{1, 0});
  CHECK(values_of(multivariate_normal_log_density(x, 0, mask_nan(matrix({1, nan, nan, 1}))).valid()) == Values{0, 1});

  const Var mean = track(list({0, 0}));
  const Var impossible = multivariate_normal_log_density(list({inf, 1}), mean, matrix({2, 1, 1, 2}));
  CHECK(impossible.item() == -inf);
  CHECK(values_of(grad(impossible, mean)) == Values{0, 0});
}

}  // namespace
}  // namespace lacuna::test
