#include <numbers>

#include "tests/autodiff/ops/entries.hpp"

namespace lacuna::test {
namespace {

Var whole(const std::vector<double>& values) { return list(values, DType::i64); }
TEST_CASE("a number goes on either side of every operator and takes the tensor's dtype") {
  const Var x = list({1, 4});
  CHECK(entries(x + 2) == Entries{3, 6});
  CHECK(entries(2 + x) == Entries{3, 6});
  CHECK(entries(x - 2) == Entries{-1, 2});
  CHECK(entries(2 - x) == Entries{1, -2});
  CHECK(entries(x * 0.5) == Entries{0.5, 2});
  CHECK(entries(0.5F * x) == Entries{0.5, 2});
  CHECK(entries(x / 2) == Entries{0.5, 2});
  CHECK(entries(2 / x) == Entries{2, 0.5});
  CHECK(entries(-x) == Entries{-1, -4});
  CHECK(entries(pow(x, 2)) == Entries{1, 16});
  CHECK(entries(pow(2, x)) == Entries{2, 16});
  CHECK((x * 0.1).dtype() == DType::f32);
  CHECK((list({1}, DType::f64) * 0.1).item() == 0.1);
  CHECK((list({1}, DType::u8) + 1).dtype() == DType::u8);
}

TEST_CASE("compound assignment rebinds, and leaves the old value as it was") {
  const Var before = list({1, 2});
  Var x = before;
  x += 1;
  x *= before;
  x -= 2;
  x /= 4;
  CHECK(entries(x) == Entries{0, 1});
  CHECK(entries(before) == Entries{1, 2});
}

TEST_CASE("dtypes do not mix, and the error points to cast") {
  CHECK_FAILS("add(f32[1], f64[1])", list({1}) + list({1}, DType::f64));
  CHECK_FAILS("use cast", list({1}) + list({1}, DType::f64));
  CHECK_FAILS("the floating scalar 0.5 does not mix with i64; use cast", whole({1}) * 0.5);
  CHECK_FAILS("u8 cannot hold the scalar 256", list({1}, DType::u8) + 256);
  CHECK_FAILS("u8 cannot hold the scalar -1", list({1}, DType::u8) * -1);
  CHECK_FAILS("exp(i64[1]): not defined for i64; use cast", exp(whole({1})));
  CHECK_FAILS("not defined for f32", logical_and(list({1}), list({1})));
  CHECK_FAILS("not defined for bool", flags({1}) + flags({1}));
  CHECK_FAILS("the condition must be bool", where(list({1}), 1, 2));
}

TEST_CASE("shapes broadcast as in NumPy") {
  const Var table = grid({10, 20}, {2, 1}) + list({1, 2, 3});
  CHECK(table.shape() == Shape{2, 3});
  CHECK(entries(table) == Entries{11, 12, 13, 21, 22, 23});
  CHECK((grid({}, {0, 1}) + list({1, 2, 3})).shape() == Shape{0, 3});
  CHECK_FAILS("mul(f32[2, 3], f32[2]): the shapes [2, 3] and [2] do not broadcast", table * list({1, 2}));
}

TEST_CASE("comparisons give booleans, and only not_equal holds for a NaN") {
  const Var x = list({1, 2, 3, nan});
  CHECK(less(x, 2).dtype() == DType::boolean);
  CHECK(entries(equal(x, 2)) == Entries{0, 1, 0, 0});
  CHECK(entries(not_equal(x, 2)) == Entries{1, 0, 1, 1});
  CHECK(entries(less(x, 2)) == Entries{1, 0, 0, 0});
  CHECK(entries(less_equal(x, 2)) == Entries{1, 1, 0, 0});
  CHECK(entries(greater(x, 2)) == Entries{0, 0, 1, 0});
  CHECK(entries(greater_equal(2, x)) == Entries{1, 1, 0, 0});
}

TEST_CASE("logic") {
  const Var a = flags({0, 0, 1, 1});
  const Var b = flags({0, 1, 0, 1});
  CHECK(entries(logical_and(a, b)) == Entries{0, 0, 0, 1});
  CHECK(entries(logical_or(a, b)) == Entries{0, 1, 1, 1});
  CHECK(entries(logical_xor(a, b)) == Entries{0, 1, 1, 0});
  CHECK(entries(logical_not(a)) == Entries{1, 1, 0, 0});
  CHECK(entries(logical_and(a, true)) == entries(a));
  CHECK(where(a, 1, 2).dtype() == DType::i64);
  CHECK(where(a, 1, 2.5).dtype() == DType::f32);
}

TEST_CASE("special values are told apart") {
  const Var x = list({0, nan, inf, -inf});
  CHECK(entries(is_nan(x)) == Entries{0, 1, 0, 0});
  CHECK(entries(is_inf(x)) == Entries{0, 0, 1, 1});
  CHECK(entries(is_finite(x)) == Entries{1, 0, 0, 0});
  CHECK(entries(is_finite(whole({7}))) == Entries{1});
}

TEST_CASE("a NaN stays a NaN") {
  const Var x = list({nan});
  for (const Var& result : {relu(x), sign(x), maximum(x, 1), maximum(1, x), minimum(x, 1), minimum(1, x), clip(x, 0, 1),
                            leaky_relu(x), elu(x), round(x, 2), x * 0}) {
    CHECK(entries(result) == Entries{nan});
  }
}

TEST_CASE("a cast to an integer truncates and saturates") {
  const Var x = list({-1.9, 1.9, 300, nan, -inf});
  CHECK(entries(cast(x, DType::i32)) == Entries{-1, 1, 300, 0, -2147483648.0});
  CHECK(entries(cast(x, DType::u8)) == Entries{0, 1, 255, 0, 0});
  CHECK(entries(cast(list({0, 0.5, -2}), DType::boolean)) == Entries{0, 1, 1});
  CHECK(entries(cast(flags({0, 1}), DType::f64)) == Entries{0, 1});
}

TEST_CASE("a gradient comes back through a cast in the input's dtype, but not through an integer") {
  const Var x = track(list({1, 2}));
  const Var gradient = grad(sum(square(cast(x, DType::f64))), x);
  CHECK(gradient.dtype() == DType::f32);
  CHECK(entries(gradient) == Entries{2, 4});
  CHECK_FALSE(cast(x, DType::i32).is_tracked());
  CHECK_FAILS("track: i64[1] has no gradient", track(whole({1})));
}

TEST_CASE("rounding sends a half to the even side, at any digit") {
  CHECK(entries(round(list({0.5, 1.5, 2.5, -2.5}))) == Entries{0, 2, 2, -2});
  CHECK(entries(round(list({0.125, 0.375, 3.14159}), 2)) == Entries{0.12, 0.38, 3.14});
  CHECK(entries(round(list({15, 25, 1234}), -1)) == Entries{20, 20, 1230});
  CHECK(entries(round(whole({15, 25, 1234}), -1)) == Entries{20, 20, 1230});
  CHECK(entries(round(list({1e38, inf}), 5)) == Entries{1e38, inf});
}

TEST_CASE("activations") {
  const Var x = list({-2, 0, 1}, DType::f64);
  CHECK(entries(leaky_relu(x)) == Entries{-0.02, 0, 1});
  CHECK(entries(leaky_relu(x, 0.5)) == Entries{-1, 0, 1});
  const auto approximation = [](double v) {
    return v / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v)));
  };
  CHECK(entries(gelu_tanh(x)) == Entries{approximation(-2), 0, approximation(1)});
}

TEST_CASE("activations and their gradients stay finite far out") {
  const Var far = list({-1e30, 1e30});
  for (Var (*const activation)(const Var&) : {softplus<Var>, silu<Var>, gelu<Var>, gelu_tanh<Var>, relu<Var>}) {
    CHECK(entries(activation(far)) == Entries{0, 1e30});
    CHECK(slopes(activation, far) == Entries{0, 1});
  }
  CHECK(slopes(elu<Var>, far) == Entries{0, 1});
  CHECK(slopes(tanh<Var>, far) == Entries{0, 0});
}

TEST_CASE("the four integer divisions round as they say") {
  const Var a = whole({7, -7, 7, -7});
  const Var b = whole({2, 2, -2, -2});
  CHECK(entries(a / b) == Entries{3, -3, -3, 3});
  CHECK(entries(fmod(a, b)) == Entries{1, -1, 1, -1});
  CHECK(entries(floor_div(a, b)) == Entries{3, -4, -4, 3});
  CHECK(entries(mod(a, b)) == Entries{1, 1, -1, -1});
  CHECK(entries(floor_div(cast(a, DType::f32), cast(b, DType::f32))) == Entries{3, -4, -4, 3});
  CHECK(entries(mod(cast(a, DType::f32), cast(b, DType::f32))) == Entries{1, 1, -1, -1});
}

TEST_CASE("integer arithmetic is exact to 64 bits, wraps, and never traps") {
  constexpr std::int64_t large = (std::int64_t{1} << 60) + 1;
  constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
  CHECK((whole({2}) + large).item<std::int64_t>() == large + 2);
  CHECK(pow(whole({3}), 39).item<std::int64_t>() == 4052555153018976267);
  CHECK((lowest / whole({-1})).item<std::int64_t>() == lowest);
  CHECK(entries(list({200}, DType::u8) + 100) == Entries{44});
  CHECK(entries(clip(abs(whole({-9, 1, 4})), 2, 5)) == Entries{5, 2, 4});
  CHECK_FAILS("integer division by zero", whole({1}) / 0);
  CHECK_FAILS("integer division by zero", mod(1, whole({0})));
  CHECK_FAILS("negative power -1", pow(whole({2}), -1));
}

TEST_CASE("kinks") {
  const Var zero = list({0});
  CHECK(slopes(relu<Var>, zero) == Entries{0});
  CHECK(slopes(abs<Var>, zero) == Entries{0});
  CHECK(slopes([](const Var& x) { return maximum(x, 0); }, zero) == Entries{0.5});
  CHECK(slopes([](const Var& x) { return minimum(0, x); }, zero) == Entries{0.5});
  CHECK(slopes([](const Var& x) { return clip(x, 0, 1); }, list({-1, 0, 1, 2})) == Entries{0, 1, 1, 0});
  CHECK(slopes([](const Var& x) { return pow(x, 0); }, zero) == Entries{0});
  CHECK(slopes([](const Var& x) { return pow(x, 2); }, zero, 2) == Entries{2});
  CHECK(slopes([](const Var& x) { return atan2(x, 0); }, zero) == Entries{0});
}

TEST_CASE("zero wins against infinity and NaN in a gradient") {
  CHECK(entries(chain(list({0, 0, inf, 2}), list({inf, nan, 0, nan}))) == Entries{0, 0, 0, nan});
  const auto guarded = [](const Var& x) { return where(greater(x, 0), log(x), 3 * x); };
  CHECK(slopes(guarded, list({-1, 0, 2})) == Entries{3, 3, 0.5});
  CHECK(slopes(guarded, list({-1, 0, 2}), 2) == Entries{0, 0, -0.25});
  // The price of the rule: the true slope is 1.
  CHECK(slopes([](const Var& x) { return square(sqrt(x)); }, list({0})) == Entries{0});
}

TEST_CASE("the gradient of atan2 holds where its squares would overflow or vanish") {
  for (const double size : {1e-30, 1e30}) {
    CHECK(slopes([&](const Var& y) { return atan2(y, 4 * size) * size; }, list({3 * size})) == Entries{0.16});
    CHECK(slopes([&](const Var& x) { return atan2(3 * size, x) * size; }, list({4 * size})) == Entries{-0.12});
  }
  CHECK(slopes([](const Var& x) { return atan2(0, x) + atan2(x, 0); }, list({0, inf})) == Entries{0, 0});
}

}  // namespace
}  // namespace lacuna::test
