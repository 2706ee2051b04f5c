#include "lacuna/autodiff/statistics.hpp"

#include <functional>
#include <numbers>

#include "lacuna/autodiff/checks.hpp"
#include "tests/autodiff/ops/entries.hpp"

namespace lacuna::test {
namespace {

using std::numbers::pi;

TEST_CASE("variance divides by the number of terms less the correction") {
  const Var x = list({1, 2, 3, 6});
  CHECK(entries(variance(x)) == Entries{3.5});
  CHECK(entries(variance(x, 0, {.correction = 1})) == Entries{14. / 3});
  CHECK(entries(stddev(x, 0, {.correction = 2})) == Entries{std::sqrt(7)});
  CHECK(entries(variance(x, 0, {.correction = 4})) == Entries{nan});
  CHECK(entries(stddev(x, 0, {.correction = 5})) == Entries{nan});
  CHECK(entries(variance(list({}))) == Entries{nan});
  CHECK_FAILS("variance: the correction is -1", variance(x, 0, {.correction = -1}));
}

TEST_CASE("a masked variance is hidden without more valid terms than its correction") {
  const Masked x = gappy({1, hidden, 5, hidden, 2, hidden, hidden, hidden, hidden}, {3, 3});
  CHECK(entries(variance(x, 1)) == Entries{4, 0, hidden});
  CHECK(entries(stddev(x, 1, {.correction = 1})) == Entries{std::sqrt(8), hidden, hidden});
  CHECK(entries(variance(x, 1, {.missing = Missing::propagate})) == Entries{hidden, hidden, hidden});
  const Moments<Masked> found = moments(x, 1, {.correction = 1});
  CHECK(entries(found.mean) == Entries{3, 2, hidden});
  CHECK(entries(found.variance) == Entries{8, hidden, hidden});
  CHECK(found.mean.shape() == Shape{3});
}

TEST_CASE("equal terms have no spread, even if their mean is rounded") {
  for (const Var tenths : {Tensor::full({7}, 0.1), Tensor::full({3}, 0.1, DType::f64)}) {
    CHECK(entries(stddev(tenths)) == Entries{0});
  }
}

TEST_CASE("norms and absolute statistics") {
  const Masked x = gappy({-5, hidden, 12});
  CHECK(entries(norm1(x)) == Entries{17});
  CHECK(norm2(x).zero_filled().item() == 13);
  CHECK(entries(norm_max(-x)) == Entries{12});
  CHECK(entries(squared_norm(x)) == Entries{169});
  CHECK(entries(abs_sum(x)) == Entries{17});
  CHECK(entries(abs_mean(x)) == Entries{8.5});
  CHECK(entries(abs_min(x)) == Entries{5});
  CHECK(entries(abs_max(x)) == Entries{12});
  CHECK(entries(norm1(list({-3, 4}, DType::i32))) == Entries{7});
  for (const Var& norm : {norm1(list({})), norm2(list({})), norm_max(list({}))}) CHECK(entries(norm) == Entries{0});
}

TEST_CASE("norm2 and its kin neither overflow nor underflow") {
  for (const auto& [dtype, unit] : {std::pair{DType::f32, 6e37}, std::pair{DType::f32, 1e-36},
                                    std::pair{DType::f64, 3e307}, std::pair{DType::f64, 1e-300}}) {
    const Var x = list({3 * unit, 4 * unit}, dtype);
    CHECK(entries(norm2(x)) == Entries{5 * unit});
    CHECK(slopes([](const Var& v) { return norm2(v); }, x) == Entries{0.6, 0.8});
    CHECK(entries(stddev(list({unit, -unit}, dtype))) == Entries{unit});
    CHECK(entries(cosine_similarity(x, list({unit, 0}, dtype))) == Entries{0.6});
  }
  CHECK(entries(norm2(grid({3e30, 4e30, 3e-30, 4e-30}, {2, 2}), 1)) == Entries{5e30, 5e-30});
  CHECK(entries(norm2(list({0x3p-149, 0x4p-149}))) == Entries{0x5p-149});
  CHECK(entries(norm2(grid({1, -inf, 1, nan}, {2, 2}), 1)) == Entries{inf, nan});
}

TEST_CASE("at zero, norms and distances have first and second derivatives of zero") {
  const Var origin = list({0, 0});
  const Var point = list({1, 2});
  const std::vector<std::function<Var(const Var&)>> functions{
      [](const Var& x) { return norm1(x); },
      [](const Var& x) { return norm2(x); },
      [](const Var& x) { return norm_max(x); },
      [](const Var& x) { return stddev(x + 7); },
      [](const Var& x) { return entropy(x); },
      [&](const Var& x) { return euclidean_distance(x + point, point); },
      [&](const Var& x) { return manhattan_distance(x + point, point); },
      [&](const Var& x) { return jaccard_distance(x, origin); },
      [&](const Var& x) { return cosine_similarity(x, point); },
      [&](const Var& x) { return angle(x, point); },
      [](const Var& x) { return angle(x, x); },
  };
  for (const auto& function : functions) {
    CAPTURE(&function - functions.data());
    // Nor may there be a NaN on the way, which would raise a false alarm.
    const DetectNonFinite detector;
    CHECK(entries(function(origin)) == Entries{0});
    CHECK(slopes(function, origin) == Entries{0, 0});
    CHECK(slopes(function, origin, 2) == Entries{0, 0});
  }
}

TEST_CASE("logsumexp holds at the extremes") {
  const Var x = grid({1000, 1000, -inf, -inf, inf, 1, -inf, -1e30, nan, 1}, {5, 2});
  CHECK(entries(logsumexp(x, 1)) == Entries{1000 + std::log(2), -inf, inf, -1e30, nan});
  CHECK(entries(logsumexp(list({}))) == Entries{-inf});
  CHECK(slopes([](const Var& v) { return logsumexp(v); }, list({-inf, -inf})) == Entries{0, 0});
}

TEST_CASE("entropy passes over zeros") {
  CHECK(entries(entropy(list({0.5, 0, 0.25, 0.25}))) == Entries{1.5 * std::log(2)});
  CHECK(entries(entropy(list({-0.5, 1.5}))) == Entries{nan});
}

TEST_CASE("count_nonzero, any and all take every dtype") {
  for (const DType dtype : all_dtypes) {
    const Var x = grid({0, 0, 0, 1, 1, 1}, {3, 2}, dtype);
    CHECK(entries(count_nonzero(x, 1)) == Entries{0, 1, 2});
    CHECK(entries(any(x, 1)) == Entries{0, 1, 1});
    CHECK(entries(all(x, 1)) == Entries{0, 0, 1});
  }
  CHECK(entries(any(list({}))) == Entries{0});
  CHECK(entries(all(list({}))) == Entries{1});
  const Masked x = gappy({0, hidden, -2, hidden, hidden, hidden}, {3, 2});
  CHECK(entries(count_nonzero(x, 1)) == Entries{0, 1, hidden});
  CHECK(entries(any(x, 1)) == Entries{0, 1, hidden});
  CHECK(entries(all(x, 1)) == Entries{0, 1, hidden});
}

TEST_CASE("the first and last index of a condition are -1 where it never holds") {
  const Var x = grid({0, 1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 1}, {3, 4}, DType::boolean);
  CHECK(entries(first_index(x, 1)) == Entries{1, -1, 0});
  CHECK(entries(last_index(x, -1)) == Entries{2, -1, 3});
  CHECK(entries(first_index(list({}), 0)) == Entries{-1});
  const Masked gaps = gappy({hidden, 5, hidden, hidden, -1, hidden, hidden, hidden, hidden}, {3, 3});
  CHECK(entries(first_index(greater(gaps, 0), 1)) == Entries{1, -1, hidden});
  CHECK(entries(last_index(greater(gaps, 0), 1)) == Entries{1, -1, hidden});
  CHECK_FAILS("first_index: needs one axis, not 2", first_index(x, {0, 1}));
}

TEST_CASE("a term of a distance counts where both operands are valid") {
  const Masked a = gappy({3, hidden, 9, 4});
  const Masked b = gappy({6, 9, hidden, 0});
  CHECK(entries(dot(a, b)) == Entries{18});
  CHECK(entries(euclidean_distance(a, b)) == Entries{5});
  CHECK(entries(manhattan_distance(a, b)) == Entries{7});
  CHECK(entries(cosine_similarity(a, b)) == Entries{0.6});
  CHECK(entries(cosine_distance(a, b)) == Entries{0.4});
  CHECK(entries(angle(a, b)) == Entries{std::acos(0.6)});
  CHECK(entries(jaccard_distance(a, b)) == Entries{0.7});
  CHECK(entries(hamming_distance(a, list({3, 1, 9, 5}))) == Entries{1. / 3});
  CHECK(entries(angle(a, b, 0, {.missing = Missing::propagate})) == Entries{hidden});
}

TEST_CASE("distances between sets and bytes") {
  const Var a = list({1, 1, 1, 0, 0}, DType::boolean);
  const Var b = list({0, 1, 1, 1, 0}, DType::boolean);
  CHECK(entries(hamming_distance(a, b)) == Entries{0.4});
  CHECK(entries(jaccard_distance(a, b)) == Entries{0.5});
  CHECK(entries(manhattan_distance(list({1, 9}, DType::u8), list({4, 2}, DType::u8))) == Entries{10});
}

TEST_CASE("angle keeps its digits near 0 and pi") {
  const Var others = grid({2, 0, 1, 1e-5, 0, 3, -1, 1e-3, -4, 0}, {5, 2});
  CHECK(entries(angle(list({1, 0}), others, -1)) == Entries{0, 1e-5, pi / 2, pi - 1e-3, pi});
  CHECK(entries(angle(list({1, nan}), list({1, 0}))) == Entries{nan});
}

TEST_CASE("statistics take axes by name or as a Var, and keep the other names") {
  const Masked x = gappy({3, 4, 0, hidden}, {2, 2}).rename({"joint", "xy"});
  const std::vector<Masked> by_name{variance(x, "xy"),  stddev(x, "xy"),      moments(x, "xy").mean,
                                    logsumexp(x, "xy"), norm2(x, "xy"),       first_index(x, "xy"),
                                    entropy(x, "xy"),   angle(x, -x, {"xy"}), jaccard_distance(x, x + 1, "xy")};
  for (const Masked& result : by_name) CHECK(result.axis_names() == std::vector<std::string>{"joint"});
  CHECK(entries(norm2(x, "xy")) == Entries{5, 0});
  CHECK(entries(norm2(x, list({1}, DType::i64))) == Entries{5, 0});
  CHECK(entries(cosine_similarity(list({1, 0}), x, "xy")) == Entries{0.6, 0});
}

TEST_CASE("an error names the statistic that was asked for") {
  const Var whole = counting({2});
  CHECK_FAILS("variance: needs f32 or f64, not i64[2]; use cast", variance(whole));
  CHECK_FAILS("norm2: needs f32 or f64", norm2(whole));
  CHECK_FAILS("logsumexp: needs f32 or f64", logsumexp(whole));
  CHECK_FAILS("angle: needs f32 or f64", angle(whole, whole));
  CHECK_FAILS("stddev: ", stddev(list({1}), 3));
  CHECK_FAILS("norm2: ", norm2(list({1}), 3));
  CHECK_FAILS("cosine_similarity: ", cosine_similarity(list({1, 2}), list({1, 2, 3})));
}

TEST_CASE("stddev is finite wherever its value is") {
  CHECK(entries(stddev(list({3e38, -3e38}))) == Entries{3e38});
  CHECK(entries(stddev(list({3e38, 3e38, 3e38}))) == Entries{0});
  CHECK(entries(stddev(gappy({3e38, hidden, -3e38, -3e38}))) == Entries{2e38 * std::numbers::sqrt2});
  CHECK(entries(stddev(list({1.5e308, -1.5e308}, DType::f64)) / 1e308) == Entries{1.5});
  CHECK(slopes([](const Var& x) { return stddev(x); }, list({3e38, -3e38})) == Entries{0.5, -0.5});
}

TEST_CASE("an error names the function that was called, and not only a step of it") {
  const Var x = list({1, 2});
  const Var longer = list({1, 2, 3});
  const auto subject = [](const auto& call) -> std::string {
    try {
      call();
    } catch (const Error& error) {
      return std::string(error.what()).substr(0, std::string(error.what()).find(':'));
    }
    return "no error";
  };
  CHECK(subject([&] { norm1(x, 1); }) == "norm1");
  CHECK(subject([&] { abs_max(mask_nan(x), 1); }) == "abs_max");
  CHECK(subject([&] { entropy(x, 1); }) == "entropy");
  CHECK(subject([&] { any(x, 1); }) == "any");
  CHECK(subject([&] { last_index(x, 1); }) == "last_index");
  CHECK(subject([&] { dot(x, longer); }) == "dot");
  CHECK(subject([&] { euclidean_distance(x, longer); }) == "euclidean_distance");
  CHECK(subject([&] { cosine_distance(x, longer); }) == "cosine_distance");
  CHECK(subject([&] { leaky_relu(list({1}, DType::i32)); }) == "leaky_relu");
  CHECK(subject([&] { argmin(mask_nan(x), 1); }) == "argmin");
  CHECK_FAILS("argmax(f32[1, 2]): works along one axis, not the axes [0, 1]", argmax(x(new_axis), all_axes));
}

TEST_CASE("a statistic casts its operands before it does anything with them") {
  const Var a = list({200, 0}, DType::u8);
  const Masked b(list({100, 200}, DType::u8));
  constexpr ReduceOptions wide{.dtype = DType::i64};
  constexpr ReduceOptions floating{.dtype = DType::f64};
  CHECK(entries(squared_norm(a, 0, wide)) == Entries{40'000});
  CHECK(entries(dot(a, b, 0, wide)) == Entries{20'000});
  CHECK(entries(manhattan_distance(a, b, 0, wide)) == Entries{300});
  CHECK(entries(euclidean_distance(a, b, 0, floating)) == Entries{100 * std::sqrt(5)});
  CHECK(entries(logsumexp(a, 0, floating)) == Entries{200});
  CHECK(entries(hamming_distance(a, list({200, 1}, DType::i32), 0, wide)) == Entries{0.5});
  CHECK(entries(jaccard_distance(a, b, 0, wide)) == Entries{0.75});
  CHECK(any(a, 0, floating).dtype() == DType::boolean);
  CHECK(count_nonzero(a, 0, floating).dtype() == DType::i64);
  CHECK(entries(first_index(list({0.5, 2}), 0, wide)) == Entries{1});
}

}  // namespace
}  // namespace lacuna::test
