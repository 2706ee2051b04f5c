#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/autodiff/ops/entries.hpp"

namespace lacuna::test {
namespace {

using Names = std::vector<std::string>;

Masked table() { return gappy({1, hidden, 3, hidden, 5, 6}, {2, 3}); }
Masked named_table() { return table().rename({"batch", "time"}); }

static_assert(!std::is_convertible_v<Masked, Var> && !std::is_convertible_v<Var, Masked>);
static_assert(!std::is_assignable_v<decltype(table()(0)), Masked>);

TEST_CASE("a mask is boolean and broadcasts to the values") {
  const Var values = counting({2, 2}, DType::f32);
  const Masked x(values, flags({1, 0}));
  CHECK(entries(x) == Entries{0, hidden, 2, hidden});
  CHECK(x.valid().shape() == Shape{2, 2});
  CHECK(x.size() == 4);
  CHECK(entries(Masked(values).valid()) == Entries{1, 1, 1, 1});
  CHECK_FAILS("the mask must be bool", Masked(values, values));
  CHECK_FAILS("the shape [3] does not broadcast to [2, 2]", Masked(values, flags({1, 0, 1})));
  CHECK_FAILS("does not broadcast", Masked(list({1}), flags({1, 0})));
  CHECK_THROWS_AS(Masked().zero_filled(), Error);
}

TEST_CASE("fill takes a number or a Var, which gets the gradient of the gaps") {
  CHECK(entries(table().zero_filled()) == Entries{1, 0, 3, 0, 5, 6});
  CHECK(entries(table().fill(list({7, 8, 9}))) == Entries{1, 8, 3, 7, 5, 6});
  CHECK(slopes([](const Var& filler) { return table().fill(filler); }, list({7, 8, 9})) == Entries{1, 1, 0});
  CHECK_FAILS("use cast", table().fill(list({1}, DType::f64)));
  CHECK_FAILS("does not broadcast", table().fill(list({1, 2})));
}

TEST_CASE("NaNs can be hidden or zeroed, and a mask narrowed") {
  CHECK(entries(mask_nan(list({1, nan, inf}))) == Entries{1, hidden, inf});
  CHECK(entries(mask_nan(gappy({1, nan, hidden}))) == Entries{1, hidden, hidden});
  CHECK(entries(fix_nan(gappy({inf, nan, hidden}))) == Entries{inf, 0, hidden});
  CHECK(entries(mask(gappy({1, 2, hidden}), flags({0, 1, 1}))) == Entries{hidden, 2, hidden});
}

TEST_CASE("arithmetic takes a Masked, a Var or a number on either side") {
  const Masked a = gappy({8, hidden, 2});
  const Masked b = gappy({4, 1, hidden});
  const Var plain = list({2, 2, 2});
  CHECK(entries(a - b) == Entries{4, hidden, hidden});
  CHECK(entries(a * plain) == Entries{16, hidden, 4});
  CHECK(entries(plain / b) == Entries{0.5, 2, hidden});
  CHECK(entries(10 - a) == Entries{2, hidden, 8});
  CHECK(entries(sqrt(pow(a, 2))) == entries(a));
  CHECK(entries(equal(a, 2)) == Entries{0, hidden, 1});
  CHECK(entries(round(a / 3, 1)) == Entries{2.7, hidden, 0.7});
  CHECK(entries(cast(a / 3, DType::i32)) == Entries{2, hidden, 0});
  CHECK(entries(a / b.fill(1)) == Entries{2, hidden, 2});
}

TEST_CASE("where takes the chosen operand's mask, and is hidden where its condition is") {
  const Masked a = gappy({1, hidden, 3, hidden});
  const Masked b = gappy({hidden, 6, 7, hidden});
  CHECK(entries(where(flags({1, 0, 0, 1}), a, b)) == Entries{1, 6, 7, hidden});
  CHECK(entries(where(flags({0, 0, 1, 1}), a, 9)) == Entries{9, 9, 3, hidden});
  CHECK(entries(where(greater(a, 2), 1, 0)) == Entries{0, hidden, 1, hidden});
}

TEST_CASE("a hidden integer cannot cause an error") {
  const Masked divisors(list({2, 0}, DType::i64), flags({1, 0}));
  CHECK(entries(7 / divisors) == Entries{3, hidden});
  CHECK(entries(divisors / list({1, 0}, DType::i64)) == Entries{2, hidden});
  CHECK(entries(pow(3, divisors - 1)) == Entries{3, hidden});
}

TEST_CASE("the mask moves with the values") {
  CHECK(entries(transpose(table())) == Entries{1, hidden, hidden, 5, 3, 6});
  CHECK(entries(flip(table(), 0)) == Entries{hidden, 5, 6, 1, hidden, 3});
  CHECK(entries(table()(1, Slice{0, 2})) == Entries{hidden, 5});
  CHECK(entries(split(table(), 3, 1)[1]) == Entries{hidden, 5});
  CHECK(entries(split(table(), {1, 2}, 1)[1]) == Entries{hidden, 3, 5, 6});
  CHECK(entries(concat({gappy({hidden}), Masked(list({2}))})) == Entries{hidden, 2});
}

TEST_CASE("a broadcast mask moves as the full one would") {
  const Var values = counting({2, 3}, DType::f32);
  for (const Var& valid : {flags({1, 0, 1}), grid({0, 1}, {2, 1}, DType::boolean)}) {
    const Masked small(values, valid);
    const Masked full(values, small.valid().value().contiguous());
    CHECK(entries(reshape(small, {3, 2})) == entries(reshape(full, {3, 2})));
    CHECK(entries(flatten(transpose(small))) == entries(flatten(transpose(full))));
    CHECK(entries(small(1, Slice{.step = -2})) == entries(full(1, Slice{.step = -2})));
    CHECK(entries(tile(small, {2, 2})) == entries(tile(full, {2, 2})));
    CHECK(entries(split(small, 3, 1)[2]) == entries(split(full, 3, 1)[2]));
  }
}

TEST_CASE("reductions accept axis names") {
  CHECK(entries(sum(named_table(), "time")) == Entries{4, 11});
  CHECK(entries(mean(named_table(), {"time", "batch"})) == Entries{3.75});
  CHECK(entries(count(named_table(), "batch")) == Entries{1, 1, 2});
  CHECK(entries(argmax(named_table(), "time")) == Entries{2, 2});
}

TEST_CASE("names follow their axes") {
  const Masked x = named_table();
  CHECK(table().axis_names() == Names{"", ""});
  CHECK((2 * exp(x) + table()).axis_names() == Names{"batch", "time"});
  CHECK(transpose(x).axis_names() == Names{"time", "batch"});
  CHECK(sum(x, "batch").axis_names() == Names{"time"});
  CHECK(max(x, 0, {.keep_dims = true}).axis_names() == Names{"batch", "time"});
  CHECK(x(0, new_axis).axis_names() == Names{"", "time"});
  CHECK(stack({x, x}, 1).axis_names() == Names{"batch", "", "time"});
  CHECK(split(x, 3, 1)[0].axis_names() == Names{"batch", "time"});
  CHECK(reshape(x, {3, 2}).axis_names() == Names{"", ""});
}

TEST_CASE("errors print axis names") {
  CHECK_FAILS("no axis of (batch, time) is named \"joint\"", sum(named_table(), "joint"));
  CHECK_FAILS("(batch, time)", sum(named_table(), 2));
  CHECK_FAILS("(batch, time)", named_table() + list({1, 2}));
  CHECK_FAILS("do not line up", named_table() + table().rename({"time", "batch"}));
  CHECK_FAILS("concat: the axes", concat({named_table(), table().rename({"time", "batch"})}, 0));
  CHECK(sum(stack({table(), named_table()}, 0), "time").shape() == Shape{2, table().shape()[0]});
  CHECK_FAILS("has 2 axes", table().rename({"batch"}));
  CHECK_FAILS("\"a\" names more than one axis", table().rename({"a", "a"}));
}

TEST_CASE("a hidden entry prints as two dashes") {
  CHECK(fmt::format("{}", cast(table(), DType::i32)) == "[[ 1 --  3]\n [--  5  6]]");
  CHECK(to_string(sum(gappy({hidden}))) == "--");
  // Nor does what it holds show in the notation of the others.
  CHECK(to_string(Masked(list({1.5, 1e30}), flags({1, 0}))) == to_string(gappy({1.5, hidden})));
}

TEST_CASE("require_finite looks at valid entries only") {
  CHECK_NOTHROW(require_finite(table()));
  CHECK_THROWS_AS(require_finite(gappy({inf, hidden})), NonFiniteError);
  CHECK_THROWS_AS(require_finite(list({nan})), NonFiniteError);
}

TEST_CASE("a hidden loss has zero gradients") {
  const Var weight = track(list({2}));
  CHECK(entries(backward(mean(weight * gappy({hidden, hidden})))[weight]) == Entries{0});
}

TEST_CASE("an error keeps its type when the names of axes are added to it") {
  const Masked x = Masked(list({-1, 3e38, 3e38})).rename({"time"});
  const DetectNonFinite detecting;
  CHECK_THROWS_WITH_AS(log(x), doctest::Contains("are (time)"), NonFiniteError);
  CHECK_THROWS_WITH_AS(cumsum(x, "time"), doctest::Contains("are (time)"), NonFiniteError);
}

}  // namespace
}  // namespace lacuna::test
