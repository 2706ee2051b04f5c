#include "lacuna/autodiff/shapes.hpp"

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/slicing.hpp"
#include "tests/autodiff/ops/entries.hpp"

namespace lacuna::test {
namespace {

Var six() { return counting({2, 3}, DType::f32); }

TEST_CASE("views share their elements") {
  const Var x = counting({2, 1, 3}, DType::f32);
  for (const Var& view : {reshape(x, {3, -1}), flatten(x), permute(x, {2, 0, 1}), transpose(x), squeeze(x),
                          unsqueeze(x, 0), broadcast_to(x, {2, 4, 3}), x(0), split(x, 3, -1)[0]}) {
    CHECK(view.value().data<float>() == x.value().data<float>());
  }
}

TEST_CASE("axes are merged, swapped, dropped and inserted") {
  const Var x = counting({2, 1, 3, 4});
  CHECK(flatten(x, 1).shape() == Shape{2, 12});
  CHECK(flatten(x, 0, -2).shape() == Shape{6, 4});
  CHECK(flatten(sum(x)).shape() == Shape{1});
  CHECK(transpose(x).shape() == Shape{2, 1, 4, 3});
  CHECK(transpose(x, 0, -1).shape() == Shape{4, 1, 3, 2});
  CHECK(squeeze(x).shape() == Shape{2, 3, 4});
  CHECK(unsqueeze(x, {0, -1}).shape() == Shape{1, 2, 1, 3, 4, 1});
  CHECK(entries(reshape(transpose(six()), -1)) == Entries{0, 3, 1, 4, 2, 5});
}

TEST_CASE("a move that does not fit names the shapes") {
  CHECK_FAILS("the 6 elements of [2, 3] do not fit the shape [4, -1]", reshape(six(), {4, -1}));
  CHECK_FAILS("only one extent of [-1, -1] may be -1", reshape(six(), {-1, -1}));
  CHECK_FAILS("the shape [2, 3] does not broadcast to [3, 3]", broadcast_to(six(), {3, 3}));
  CHECK_FAILS("the order [0] does not have one entry for each of 2 axes", permute(six(), {0}));
  CHECK_FAILS("is repeated", permute(six(), {0, 0}));
  CHECK_FAILS("axis 1 has size 3, not 1", squeeze(six(), 1));
  CHECK_FAILS("the first axis, 1, comes after the last, 0", flatten(six(), 1, 0));
  CHECK_FAILS("out of range for rank 1", transpose(list({1})));
  CHECK_FAILS("tile", tile(six(), {-1, 1}));
}

TEST_CASE("tile pads the shorter of shape and repeats with ones") {
  CHECK(tile(six(), 2).shape() == Shape{2, 6});
  CHECK(tile(six(), {2, 1, 0}).shape() == Shape{2, 2, 0});
  CHECK(entries(tile(list({1, 2}), {2, 2})) == Entries{1, 2, 1, 2, 1, 2, 1, 2});
}

TEST_CASE("concat and stack join parts that agree") {
  CHECK(entries(concat({list({1}), list({}), list({2, 3})})) == Entries{1, 2, 3});
  CHECK(entries(stack({list({1, 2}), list({3, 4})}, -1)) == Entries{1, 3, 2, 4});
  CHECK_FAILS("may differ only on axis 0", concat({six(), transpose(six())}));
  CHECK_FAILS("use cast", concat({list({1}), list({1}, DType::f64)}));
  CHECK_FAILS("stack", stack({list({1}), list({1, 2})}));
  CHECK_FAILS("concat", concat(std::vector<Var>()));
  CHECK_FAILS("stack", stack(std::vector<Masked>()));
}

TEST_CASE("split cuts by count or by sizes") {
  const std::vector<Var> thirds = split(six(), 3, 1);
  REQUIRE(thirds.size() == 3);
  CHECK(entries(thirds[2]) == Entries{2, 5});
  const std::vector<Var> parts = split(six(), {2, 0, 1}, -1);
  REQUIRE(parts.size() == 3);
  CHECK(entries(parts[0]) == Entries{0, 1, 3, 4});
  CHECK(parts[1].shape() == Shape{2, 0});
  CHECK_FAILS("an axis of size 3 does not divide into 2 equal parts", split(six(), 2, 1));
  CHECK_FAILS("the count 0", split(six(), 0));
  CHECK_FAILS("the sizes [1, 1] do not add up to 3", split(six(), {1, 1}, 1));
  CHECK_FAILS("the size -1 is negative", split(six(), {4, -1}, 1));
}

TEST_CASE("slices follow NumPy") {
  CHECK(entries(six()(-1)) == Entries{3, 4, 5});
  CHECK(entries(six()(ellipsis, Slice{.step = -2})) == Entries{2, 0, 5, 3});
  CHECK(six()(Slice{-9, 9}, new_axis, Slice{2, 1}).shape() == Shape{2, 1, 0});
  CHECK_FAILS("index 3 is out of range for axis 1 of size 3", six()(0, 3));
  CHECK_FAILS("too many", six()(0, 0, 0));
  CHECK_FAILS("only one ellipsis", six()(ellipsis, ellipsis));
  CHECK_FAILS("step cannot be 0", six()(Slice{.step = 0}));
  static_assert(!std::is_assignable_v<decltype(six()(0)), Var>, "x(0) = y must not compile");
}

TEST_CASE("strided_slice takes its bounds as Vars") {
  const auto bounds = [](double row, double column) { return list({row, column}, DType::i32); };
  CHECK(entries(strided_slice(six(), bounds(1, -1), bounds(2, 0), bounds(1, -1))) == Entries{5, 4});
  CHECK_FAILS("must each have", strided_slice(six(), bounds(0, 0), {1}, {1, 1}));
}

TEST_CASE("update_slice gives a changed copy") {
  const Var x = six();
  CHECK(entries(update_slice(x, {Slice{}, 1}, list({7, 8}))) == Entries{0, 7, 2, 3, 8, 5});
  CHECK(entries(update_slice(x, {0}, -1)) == Entries{-1, -1, -1, 3, 4, 5});
  CHECK(entries(x) == entries(six()));
  CHECK(entries(update_slice(gappy({hidden, 2, 3}), {Slice{0, 2}}, gappy({1, hidden}))) == Entries{1, hidden, 3});
  CHECK_FAILS("does not broadcast", update_slice(x, {0}, list({1, 2})));
}

TEST_CASE("constants take their sizes as numbers or as Vars") {
  CHECK(entries(shape_of(six())) == Entries{2, 3});
  CHECK(zeros({extent(six(), -1), 4}).shape() == Shape{3, 4});
  CHECK(entries(full(shape_of(list({1, 2})), 7, DType::i32)) == Entries{7, 7});
  CHECK(entries(ones_like(gappy({5, hidden}))) == Entries{1, 1});
  CHECK_FAILS("axis 2 is out of range", extent(six(), 2));
  CHECK_FAILS("full", zeros({-1}));
}

TEST_CASE("arange stops before its end") {
  CHECK(arange(3).dtype() == DType::i64);
  CHECK(entries(arange(3)) == Entries{0, 1, 2});
  CHECK(entries(arange(5, -2, -3)) == Entries{5, 2, -1});
  CHECK(entries(arange(0, 1, 0.25)) == Entries{0, 0.25, 0.5, 0.75});
  CHECK(arange(3, 1).shape() == Shape{0});
  CHECK_FAILS("arange: the step cannot be 0", arange(0, 1, 0));
}

TEST_CASE("arange and split count without overflow") {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  using Numbers = std::vector<std::int64_t>;
  CHECK(arange(-most - 1, most, most).value().to_vector<std::int64_t>() == Numbers{-most - 1, -1, most - 1});
  CHECK(arange(most, -most, -most - 1).value().to_vector<std::int64_t>() == Numbers{most, -1});
  CHECK(arange(most, -most).size() == 0);
  CHECK_FAILS("too many numbers", arange(-most, most));
  CHECK_FAILS("too many numbers", arange(0, 1e30));
  CHECK_FAILS("must be finite", arange(0, nan));
  CHECK_FAILS("must be finite", arange(0, 1, nan));
  CHECK_FAILS("must be finite", arange(0, inf));
  CHECK_FAILS("i32", arange(Tensor::zeros({}, DType::i32), most, most / 2));
  CHECK_FAILS("overflows", split(six(), {most, most, 5}, 1));
}

}  // namespace
}  // namespace lacuna::test
