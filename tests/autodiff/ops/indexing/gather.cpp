#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "tests/autodiff/ops/literals.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {

TEST_CASE("take puts the axes of the indices in place of one axis") {
  const Var taken = take(grid({2, 3, 2}), indices({2, -3, 1, 1}, {2, 2}), 1);
  CHECK(taken.shape() == Shape{2, 2, 2, 2});
  CHECK(listed(taken) == List{4, 5, 0, 1, 2, 3, 2, 3, 10, 11, 6, 7, 8, 9, 8, 9});
  CHECK(take(grid({2, 3}), indices({1}, {}), -1).shape() == Shape{2});
  CHECK(take(grid({0, 3}), indices({})).shape() == Shape{0, 3});
  for (const DType dtype : {DType::i32, DType::u8}) {
    CHECK(listed(take(grid({3}), tensor_of({2, 0}, {2}, dtype))) == List{2, 0});
  }
}

TEST_CASE("each item of a batch has its own indices") {
  const Var taken = take(grid({2, 2, 3}), indices({2, 0}, {2, 1}), 2, {.batch_dims = 1});
  CHECK(taken.shape() == Shape{2, 2, 1});
  CHECK(listed(taken) == List{2, 5, 6, 9});
  CHECK(listed(gather_nd(grid({2, 2, 3}), indices({1, -1, 0, 1}, {2, 2}), {.batch_dims = 1})) == List{5, 7});
}

TEST_CASE("take_along_axis broadcasts either side along the other axes") {
  CHECK(listed(take_along_axis(grid({2, 3}), indices({1, 0, 1}, {1, 3}), 0)) == List{3, 1, 5});
  CHECK(listed(take_along_axis(grid({2, 3}), indices({2, 0}, {1, 2}), 1)) == List{2, 0, 5, 3});
  CHECK(listed(take_along_axis(grid({1, 3}), indices({2, 0}, {2, 1}), 1)) == List{2, 0});
  CHECK(listed(take_along_axis(grid({2, 2, 2}), indices({1, 0}, {2, 1, 1}), 1)) == List{2, 3, 4, 5});
  CHECK(listed(take_along_axis(grid({2, 1}), indices({1, 0, 1}, {1, 3}), 0)) == List{1, 0, 1});
  CHECK(listed(take_along_axis(grid({1, 2, 2}), indices({1, 0, 0, 1}, {2, 2, 1}), 2)) == List{1, 2, 0, 3});
}

TEST_CASE("gather_nd with no coordinates repeats the whole") {
  CHECK(listed(gather_nd(grid({2}), indices({}, {2, 0}))) == List{0, 1, 0, 1});
}

TEST_CASE("a bad index or shape is an error that names it") {
  const Var x = grid({2, 3});
  CHECK_FAILS("take(f64[2, 3], i64[1]): index 3 is out of range for axis 1 of size 3", take(x, indices({3}), 1));
  CHECK_FAILS("index -3 is out of range for axis 0 of size 2", scatter_add(x, indices({-3}), grid({1, 3})));
  CHECK_FAILS("index 3 is out of range for axis 1", gather_nd(x, indices({0, 3})));
  CHECK_FAILS("index 0 is out of range for axis 0 of size 0", take(grid({0}), indices({0})));
  CHECK_FAILS("indices must be integers, not f64", take(x, reals({0})));
  CHECK_FAILS("axis 2 is out of range", take(x, indices({0}), 2));
  CHECK_FAILS("batch_dims is 1", take(x, indices({0, 0}), 0, {.batch_dims = 1}));
  CHECK_FAILS("batch axis 0 has size 2, but 3", take(x, indices({0, 0, 0}), 1, {.batch_dims = 1}));
  CHECK_FAILS("rank 1, not 2", take_along_axis(x, indices({0}), 0));
  CHECK_FAILS("do not broadcast", take_along_axis(x, indices({0, 0}, {1, 2}), 0));
  CHECK_FAILS("3 coordinates", gather_nd(x, indices({0, 0, 0})));
  CHECK_FAILS("need a last axis", gather_nd(x, indices({0}, {})));
  CHECK_FAILS("batch_dims is 1", gather_nd(x, indices({0, 0}), {.batch_dims = 1}));
  CHECK_FAILS("the updates do not fit", scatter_add(x, indices({0}), grid({2, 3})));
  CHECK_FAILS("does not mix", scatter_add(x, indices({0}), ones({1, 3})));
}

TEST_CASE("a hidden index is not checked, reads a hidden value and writes nothing") {
  const Masked at = with_gaps(indices({1, gap, 0}));
  CHECK(listed(take(grid({2, 2}), at)) == List{2, 3, gap, gap, 0, 1});
  CHECK(listed(take(with_gaps(reals({gap, 5})), at)) == List{5, gap, gap});
  CHECK(listed(take(grid({0}), with_gaps(indices({gap})))) == List{gap});
  CHECK(listed(gather_nd(grid({2, 2}), with_gaps(indices({9, gap, 1, 0}, {2, 2})))) == List{gap, 2});
  CHECK(listed(scatter(reals({7, 8, 9}), at, reals({1, nan, 3}), 0)) == List{3, 1, 9});
  CHECK(listed(scatter_add(reals({7, 8, 9}), at, reals({1, nan, 3}))) == List{10, 9, 9});
}

TEST_CASE("a mask that is broadcast moves with its values") {
  const Masked points(grid({3, 2}), unsqueeze(flags({1, 0, 1}), 1));
  CHECK(listed(take(points, indices({1, 2}))) == List{gap, gap, 4, 5});
  CHECK(listed(take(points, indices({1}), 1)) == List{1, gap, 5});
  CHECK(listed(take_along_axis(points, indices({1, 0}, {1, 2}), 0)) == List{gap, 1});
  CHECK(listed(gather_nd(points, indices({1, 1, 2, 1}, {2, 2}))) == List{gap, 5});
}

TEST_CASE("updates that land on one place combine in order") {
  const auto landed = [](Combine combine) {
    return listed(scatter(reals({2, 3, 4}), indices({0, 2, 0}), reals({5, 1, -6}), 0, combine));
  };
  CHECK(landed(Combine::replace) == List{-6, 3, 1});
  CHECK(landed(Combine::add) == List{1, 3, 5});
  CHECK(landed(Combine::mul) == List{-60, 3, 4});
  CHECK(landed(Combine::min) == List{-6, 3, 1});
  CHECK(landed(Combine::max) == List{5, 3, 4});
  CHECK(listed(scatter_nd(grid({2, 2}), indices({1}, {1, 1}), reals({9}, {}))) == List{0, 1, 9, 9});
  CHECK(listed(scatter_add(indices({0, 0}), indices({1, 1, 0}), indices({1}, {}))) == List{1, 2});
}

TEST_CASE("a scatter leaves its input as it was") {
  const Var x = reals({1, 2});
  CHECK(listed(scatter_add(x, indices({1, 0}), x)) == List{3, 3});
  CHECK(listed(x) == List{1, 2});
}

TEST_CASE("a hidden update replaces a value, but is left out of a reduction") {
  const auto landed = [](Combine combine) {
    const Masked x = with_gaps(reals({2, gap, gap, 4}));
    return listed(scatter(x, indices({0, 1, 2}), with_gaps(reals({gap, -5, gap})), 0, combine));
  };
  CHECK(landed(Combine::replace) == List{gap, -5, gap, 4});
  for (const Combine combine : {Combine::add, Combine::mul, Combine::min, Combine::max}) {
    CHECK(landed(combine) == List{2, -5, gap, 4});
  }
}

TEST_CASE("a scatter's gradient follows the last write, shares ties and survives zero factors") {
  const auto gradients = [](const List& target, const List& updates, Combine combine) {
    const Var x = track(reals(target));
    const Var u = track(reals(updates));
    const Gradients all = backward(sum(scatter(x, indices({0, 0, 1, 1}), u, 0, combine)));
    return listed(concat({all[x], all[u]}));
  };
  CHECK(gradients({1, 2, 3}, {4, 5, 6, 7}, Combine::replace) == List{0, 0, 1, 0, 1, 0, 1});
  CHECK(gradients({5, 2, 3}, {4, 5, 6, 6}, Combine::max) == List{0.5, 0, 1, 0, 0.5, 0.5, 0.5});
  CHECK(gradients({2, 3, 4}, {0, 5, 0, 0}, Combine::mul) == List{0, 0, 1, 10, 0, 0, 0});
}

TEST_CASE("rows of every length move and add on every instruction set") {
  const List at{3, 0, 3, 4, 1, 3};
  on_each_instruction_set([&] {
    for (const DType dtype : {DType::f32, DType::f64, DType::u8}) {
      for (const int width : {1, 2, 3, 4, 5, 8, 12, 16, 17, 32, 37, 64, 131}) {
        CAPTURE(width);
        const Var table = cast(random_tensor({5, width}, DType::u8, width, 0, 60), dtype);
        const Var rows = take(table, indices(at));
        for (int i = 0; i < 6; ++i) CHECK(same_bits(rows(i).value(), table(static_cast<int>(at[i])).value()));
        const Var blank = zeros_like(table);
        CHECK(listed(scatter_add(blank, indices(at), rows)) ==
              listed(table * tensor_of({1, 1, 0, 3, 1}, {5, 1}, dtype)));
        CHECK(listed(scatter_nd(blank, indices(at, {6, 1}), rows)) ==
              listed(table * tensor_of({1, 1, 0, 1, 1}, {5, 1}, dtype)));
      }
    }
  });
}

TEST_CASE("a few rows of a view are taken without a copy of all of it") {
  const Var endless = Tensor::full({}, 1).broadcast_to({std::int64_t{1} << 40, 100});
  CHECK(listed(take(endless, indices({7}))) == List(100, 1));

  const Tensor strided = random_tensor({3, 90, 50}, DType::f64, 1).permute({0, 2, 1})(Slice{}, Slice{}, Slice{5});
  const Masked rows(indices({49, 0, 999, -2}), Tensor::from<bool>({true, true, false, true}, {4}));
  CHECK(listed(take(Var(strided), rows, 1).fill(0)) == listed(take(Var(strided.contiguous()), rows, 1).fill(0)));
}

TEST_CASE("many repeated indices give the same bits on any number of threads") {
  for (const Shape& shape : {Shape{1, 7, 256}, Shape{5, 7, 3}}) {
    const Var x = random_tensor(shape, DType::f32, 1);
    const Var at = random_tensor({shape[0] * 4001}, DType::i64, 2, -7, 7);
    const Var updates = random_tensor({shape[0], at.size(), shape[2]}, DType::f32, 3);
    const auto results = [&] { return concat({take(x, at, 1), scatter_add(x, at, updates, 1)}, 1).value(); };
    const Tensor alone = with_threads(1, results);
    for (const int threads : {2, 3}) CHECK(same_bits(with_threads(threads, results), alone));
  }
}

}  // namespace lacuna::test
