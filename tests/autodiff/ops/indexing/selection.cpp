#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "tests/autodiff/ops/literals.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {

TEST_CASE("nonzero lists coordinates in row-major order") {
  const Var x = reals({0, nan, gap, 0, 0, -1}, {2, 3});
  CHECK(listed(nonzero(x)) == List{0, 1, 0, 2, 1, 2});
  CHECK(listed(nonzero(transpose(x))) == List{1, 0, 2, 0, 2, 1});
  CHECK(listed(nonzero(with_gaps(x))) == List{0, 1, 1, 2});
  CHECK(nonzero(reals({0, 0})).shape() == Shape{0, 1});
  CHECK(nonzero(reals({3}, {})).shape() == Shape{1, 0});
}

TEST_CASE("masked_select and masked_fill broadcast their condition") {
  const Var x = reals({1, 2, gap, 4, gap, 6}, {2, 3});
  CHECK(listed(masked_select(with_gaps(x), flags({1, 0, 1}))) == List{1, gap, 4, 6});
  CHECK(masked_select(x, flags({0})).shape() == Shape{0});
  CHECK(listed(masked_fill(with_gaps(x), flags({1, 0, 1}), 9)) == List{9, 2, 9, 9, gap, 9});
  CHECK_FAILS("masked_select: the condition must be bool", masked_select(x, x));
  CHECK_FAILS("masked_fill: the shape [2] does not broadcast to [1]", masked_fill(reals({1}), flags({1, 0}), 0));
}

TEST_CASE("one_hot marks each index") {
  CHECK(listed(one_hot(indices({2, 0, -2}), 3)) == List{0, 0, 1, 1, 0, 0, 0, 1, 0});
  CHECK(listed(one_hot(with_gaps(indices({gap, 1})), 2, DType::boolean)) == List{gap, gap, 0, 1});
  CHECK_FAILS("index 3 is out of range", one_hot(indices({3}), 3));
  CHECK_FAILS("one_hot: the number of classes is -1", one_hot(indices({0}), -1));
}

TEST_CASE("sequence_mask is true for the first steps") {
  const Var lengths = indices({0, 2, 3});
  CHECK(listed(sequence_mask(lengths, 2)) == List{0, 0, 1, 1, 1, 1});
  CHECK(sequence_mask(lengths, max(lengths)).shape() == Shape{3, 3});
  CHECK(listed(sequence_mask(with_gaps(indices({gap, 1})), 2)) == List{gap, gap, 1, 0});
  CHECK_FAILS("lengths must be integers", sequence_mask(reals({1}), 2));
}

TEST_CASE("tril and triu select, so that a NaN outside the triangle is gone") {
  CHECK(listed(tril(reals({1, nan, inf, 4, 5, nan}, {2, 3}))) == List{1, 0, 0, 4, 5, 0});
  const Var x = reals({1, 2, gap, gap, 5, 6}, {2, 3});
  CHECK(listed(triu(with_gaps(x), 1)) == List{0, 2, gap, 0, 0, 6});
  CHECK(listed(tril(with_gaps(x), -1)) == List{0, 0, 0, gap, 0, 0});
  CHECK(listed(tril(x, std::numeric_limits<std::int64_t>::max())) == listed(x));
  CHECK_FAILS("triu: needs at least two axes", triu(reals({1})));
}

TEST_CASE("pad adds a border to the last axes, or crops them") {
  const Var x = reals({1, 2, 3, 4}, {2, 2});
  CHECK(listed(pad(x, {{1, 0}, {0, 1}}, 9)) == List{9, 9, 9, 1, 2, 9, 3, 4, 9});
  CHECK(listed(pad(x, {{-1, indices({2}, {})}})) == List{2, 0, 0, 4, 0, 0});
  CHECK(listed(pad(x, {{1, -2}})) == List{0, 0});
  CHECK(listed(pad(reals({}), {{1, 1}}, 5)) == List{5, 5});
  CHECK_FAILS("remove more than an axis of size 2", pad(x, {{-2, -1}}));
  CHECK_FAILS("3 pairs of widths are too many", pad(x, {{0, 0}, {0, 0}, {0, 0}}));
  CHECK_FAILS("overflows", pad(x, {{std::numeric_limits<std::int64_t>::max(), 0}}));
}

TEST_CASE("pad continues an axis as far as is asked") {
  const Var x = reals({1, 2, 3});
  CHECK(listed(pad(x, {{2, 5}}, PadMode::edge)) == List{1, 1, 1, 2, 3, 3, 3, 3, 3, 3});
  CHECK(listed(pad(x, {{2, 5}}, PadMode::reflect)) == List{3, 2, 1, 2, 3, 2, 1, 2, 3, 2});
  CHECK(listed(pad(x, {{2, 5}}, PadMode::symmetric)) == List{2, 1, 1, 2, 3, 3, 2, 1, 1, 2});
  CHECK(listed(pad(x, {{2, 5}}, PadMode::wrap)) == List{2, 3, 1, 2, 3, 1, 2, 3, 1, 2});
  CHECK(listed(pad(reals({7}), {{1, 1}}, PadMode::reflect)) == List{7, 7, 7});
  CHECK_FAILS("an empty axis", pad(reals({}), {{1, 0}}, PadMode::edge));
}

TEST_CASE("a border is valid, hidden, or as valid as the entries that it repeats") {
  const Masked x = with_gaps(reals({gap, 2}));
  CHECK(listed(pad(x, {{1, 1}}, 5)) == List{5, gap, 2, 5});
  CHECK(listed(pad(x, {{1, 1}}, PadMode::edge)) == List{gap, gap, 2, 2});
  CHECK(listed(pad_hidden(x, {{0, 1}})) == List{gap, 2, gap});
  CHECK(listed(pad_hidden(Masked(reals({1, 2}, {2, 1})), {{1, 0}})) == List{gap, 1, gap, 2});
}

TEST_CASE("sorting is stable in both directions, and NaN is largest") {
  const Var x = reals({0, -nan, -inf, 2, -0.0, inf, nan, 2, -1});
  CHECK(listed(argsort(x)) == List{2, 8, 0, 4, 3, 7, 5, 1, 6});
  CHECK(listed(argsort(cast(x, DType::f32), 0, {.descending = true})) == List{1, 6, 5, 3, 7, 0, 4, 8, 2});
  CHECK(listed(sort(indices({3, -1, 2, 0, -5, 2}, {3, 2}), 0)) == List{-5, -1, 2, 0, 3, 2});
  CHECK(listed(argsort(flags({1, 0, 1, 0}))) == List{1, 3, 0, 2});
  CHECK(listed(argsort(Tensor::from<std::int64_t>({(1LL << 62) + 1, 1LL << 62}, {2}))) == List{1, 0});
}

TEST_CASE("hidden entries sort last and stay hidden") {
  const Masked x = with_gaps(reals({gap, 3, -inf, gap, inf}));
  CHECK(listed(sort(x)) == List{-inf, 3, inf, gap, gap});
  CHECK(listed(argsort(x, 0, {.descending = true})) == List{4, 1, 2, gap, gap});
  const TopK<Masked> top = top_k(x, 4);
  CHECK(listed(top.values) == List{inf, 3, -inf, gap});
  CHECK(listed(top.indices) == List{4, 1, 2, gap});
}

TEST_CASE("top_k is the start of a sort, on any number of threads") {
  const Var x = random_tensor({6, 300, 5}, DType::i32, 1, -20, 20);
  for (const bool smallest : {false, true}) {
    const Var order = with_threads(1, [&] { return argsort(x, 1, {.descending = !smallest}); });
    const TopK<Var> top = with_threads(2, [&] { return top_k(x, 17, 1, {.smallest = smallest}); });
    CHECK(same_bits(top.indices.value(), order(Slice{}, Slice{0, 17}).value()));
  }
  CHECK(top_k(x, 0).values.shape() == Shape{6, 300, 0});
  CHECK_FAILS("cannot take 6 entries from axis 2 of size 5", top_k(x, 6));
  CHECK_FAILS("top_k: k is -1", top_k(x, -1));
}

}  // namespace lacuna::test
