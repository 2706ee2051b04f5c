#include "lacuna/autodiff/series.hpp"

#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/segments.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "lacuna/core/safetensors.hpp"
#include "tests/autodiff/ops/literals.hpp"

namespace lacuna::test {
namespace {

Masked gappy(const List& values) { return with_gaps(reals(values)); }

TEST_CASE("the functions of series agree with pandas") {
  const NamedTensors pandas = load_safetensors("tests/autodiff/masked/series/pandas.safetensors").tensors;
  const Masked x = mask_nan(pandas.at("x")).rename({"time", "sensor"});
  const Tensor& times = pandas.at("times");
  const Tensor& ids = pandas.at("ids");
  const std::map<std::string, Masked> results{
      {"fill_forward", fill_forward(x, "time")},
      {"fill_forward, limit", fill_forward(x, 0, {.limit = 2})},
      {"fill_backward", transpose(fill_backward(transpose(x), -1))},
      {"fill_backward, limit", fill_backward(x, 0, {.limit = 1})},
      {"interpolate", interpolate(x, "time")},
      {"interpolate, extend", interpolate(x, 0, {.extend = true})},
      {"interpolate, times", transpose(interpolate(transpose(x), 1, {.times = times}))},
      {"time_since_valid", time_since_valid(x, "time", {.times = times})},
      {"diff", diff(x, "time")},
      {"cummax", cummax(x, "time")},
      {"cummin", cummin(x, 0)},
      {"cumprod", cumprod(x, 0)},
      {"median", median(x, "time")},
      {"quantile", quantile(x, 0.37, 1)},
      {"windows", mean(windows(x, 4, {.step = 3}), "time")},
      {"segment_sum", segment_sum(x, ids, 5)},
      {"segment_mean", segment_mean(x, ids, 5)},
      {"segment_max", segment_max(x, ids, 5)},
  };
  for (const auto& result : results) {
    INFO(result.first);
    const Masked expected = mask_nan(pandas.at(result.first));
    REQUIRE(result.second.shape() == expected.shape());
    CHECK(all(result.second.valid() == expected.valid()).item<bool>());
    CHECK(max(abs(result.second - expected)).item() < 1e-12);
  }
}

TEST_CASE("each series of a padded batch has its own times, and a hidden time takes no part") {
  const Masked x = with_gaps(reals({0, gap, 4, gap, 1, gap, 3, gap}, {2, 4, 1}));
  const Masked times = with_gaps(reals({0, 1, 4, 5, 10, 13, 14, gap}, {2, 4}));
  CHECK(listed(interpolate(x, 1, {.times = times, .extend = true})) == List{0, 1, 4, 4, 1, 2.5, 3, gap});
  CHECK(listed(time_since_valid(x, 1, {.times = times})) == List{0, 1, 0, 1, 0, 3, 0, gap});
  CHECK(listed(interpolate(gappy({0, 9, gap, 2}), 0, {.times = gappy({0, gap, 1, 2})})) == List{0, 9, 1, 2});
}

TEST_CASE("times that repeat give a mean, and times that run backwards an error, compiled too") {
  const Masked x = gappy({1, gap, 3});
  auto lines = compile([](const Masked& y, const Var& times) { return interpolate(y, 0, {.times = times}); });
  CHECK(listed(lines(x, reals({5, 5, 5}))) == List{1, 2, 3});
  CHECK_FAILS("the times run backwards, from 7.0 to 6.0", lines(x, reals({5, 7, 6})));
  CHECK_FAILS("the times run backwards", time_since_valid(x, 0, {.times = cast(reals({5, 4, 6}), DType::u8)}));
  CHECK_FAILS("not a number for each step", interpolate(x, 0, {.times = reals({1, 2})}));
}

TEST_CASE("a time since a valid entry is never wrapped or cut to fit the dtype") {
  const Masked codes = with_gaps(indices({1, gap}));
  const Var day = indices({0, 86'400'000'000});
  CHECK(listed(time_since_valid(codes, 0, {.times = day})) == List{0, 86'400'000'000});
  CHECK(listed(time_since_valid(cast(codes, DType::i32), 0)) == List{0, 1});
  CHECK_FAILS("i32, which cannot hold these times", time_since_valid(cast(codes, DType::i32), 0, {.times = day}));
  CHECK_FAILS("i64, which cannot hold these times", time_since_valid(codes, 0, {.times = reals({0, 0.5})}));
  CHECK_FAILS("u8, which cannot hold these times", time_since_valid(cast(codes, DType::u8), 0));
}

TEST_CASE("lines and quantiles keep infinities, and a valid NaN shows") {
  CHECK(listed(interpolate(gappy({inf, gap, inf, 1, gap, 1}), 0)) == List{inf, inf, inf, 1, 1, 1});
  CHECK(listed(interpolate(gappy({-1e308, gap, 1e308}), 0)) == List{-1e308, 0, 1e308});
  CHECK(median(reals({1, 2, inf})).item() == 2);
  CHECK(std::isnan(median(reals({1, 2, 3, nan})).item()));
  CHECK(std::isnan(median(reals({})).item()));
  CHECK(listed(median(gappy({}))) == List{gap});
  CHECK(std::isnan(cummax(reals({1, nan, 3}), 0)(2).item()));
  CHECK(listed(cummax(gappy({gap, -inf, gap, 0}), 0)) == List{gap, -inf, gap, 0});
  CHECK_FAILS("q must be from 0 to 1", quantile(reals({1}), 50));
}

TEST_CASE("windows are a view") {
  const Var x = grid({6, 2});
  CHECK(windows(x, 3).value().data<double>() == x.value().data<double>());
  CHECK(windows(x, 3, {.step = 2}).shape() == Shape{2, 3, 2});
  CHECK_FAILS("a window of 7 does not fit in 6 steps", windows(x, 7));
}

TEST_CASE("runs are held out whole, at other places in each series") {
  Rng rng(3);
  const HeldOut parts = hold_out(rng, Masked(zeros({2, 20'000})), 0.2, {.span = 5, .axis = 1});
  const Var held = cast(parts.held.valid(), DType::f64);
  CHECK(mean(held).item() == doctest::Approx(0.2).epsilon(0.015));
  CHECK(all(parts.held.valid() != parts.kept.valid()).item<bool>());
  CHECK(mean(abs(held(0) - held(1))).item() > 0.25);
  const Var edges = flatten(nonzero(diff(held(0), 0)));
  CHECK(all(mod(diff(edges, 0), 5) == 0).item<bool>());
  CHECK_FAILS("from 0 to 1", hold_out(rng, parts.kept, 20));
}

TEST_CASE("a segment's id is in range or hidden, and an empty plain segment is the reduction of nothing") {
  const Var x = reals({1, 2, 4});
  CHECK_FAILS("the id -1 is not that of one of 2 segments", segment_sum(x, indices({0, -1, 1}), 2));
  CHECK_FAILS("not one integer for each row", segment_sum(x, indices({0}), 2));
  CHECK(listed(segment_sum(x, with_gaps(indices({1, gap, 1})), 2)) == List{gap, 5});
  CHECK(listed(segment_max(x, indices({1, 1, 1}), 2)) == List{-inf, 4});
  CHECK(std::isnan(segment_mean(x, indices({1, 1, 1}), 2)(0).item()));
  CHECK(segment_mean(full(300'000, 0.1), zeros(300'000, DType::i64), 1).item() == doctest::Approx(0.1).epsilon(1e-6));
}

TEST_CASE("a fill with gaps of its own leaves those that both have, and plain lists still join as Vars") {
  CHECK(listed(gappy({1, gap, gap}).fill(gappy({gap, 2, gap}))) == List{1, 2, gap});
  CHECK(listed(stack({gappy({gap}), reals({2}).value()})) == List{gap, 2});
  const Var joined = concat({reals({1}).value(), reals({2}).value()});
  CHECK(listed(joined > 1 || joined != joined) == List{0, 1});
  CHECK_FAILS("the entry is hidden", gappy({gap}).item());
}

}  // namespace
}  // namespace lacuna::test
