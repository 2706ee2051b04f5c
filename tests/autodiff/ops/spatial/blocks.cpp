#include "lacuna/autodiff/creation.hpp"
#include "tests/autodiff/ops/spatial/sliding.hpp"

namespace lacuna::test {
namespace {

TEST_CASE("insert_spatial writes to every image, or to the one that is picked") {
  const Var source = indices({1, 2}, {1, 1, 2});
  const Var target = zeros({2, 1, 2, 3}, DType::i64);
  CHECK(listed(insert_spatial(source, target, 1, 1)) == List{0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 1, 2});
  CHECK(listed(insert_spatial(source, target, 0, 0, {.image = {-1}})) == List{0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0});
  CHECK(listed(target) == List(12, 0));
}

TEST_CASE("fill_spatial_border writes to every image, or to the one that is picked") {
  const Var x = counting({2, 1, 2, 3});
  CHECK(listed(fill_spatial_border(x, 1, 0, 0, 1, -1)) == List{-1, -1, -1, 3, 4, -1, -1, -1, -1, 9, 10, -1});
  CHECK(listed(fill_spatial_border(x, 0, 1, 1, 0, -1, {.image = {1}})) == List{0, 1, 2, 3, 4, 5, -1, 7, 8, -1, -1, -1});
}

TEST_CASE("copy_block copies between channels of different sizes") {
  CHECK(listed(copy_block(counting({2, 3, 3}), {1, 1, 0}, zeros({1, 2, 2, 2}, DType::i64), {0, 1, 0, 1}, 2, 1)) ==
        List{0, 0, 0, 0, 0, 12, 0, 15});
}

TEST_CASE("a mask moves with a block, and a border is valid") {
  const Masked holed = with_gaps(reals({gap, 1, gap, 3}, {1, 2, 2}));
  const Var plain = reals({5, 6, 7, 8}, {1, 2, 2});
  CHECK(listed(insert_spatial(plain(ellipsis, Slice{0, 1}, Slice{}), holed, 1, 0)) == List{gap, 1, 5, 6});
  CHECK(listed(copy_block(holed, {0, 0, 0}, plain, {0, 1, 0}, 1, 2)) == List{5, 6, gap, 1});
  CHECK(listed(fill_spatial_border(holed, 1, 0, 0, 0, 9)) == List{9, 9, gap, 3});
}

TEST_CASE("the buffer calls write in place to an offset view") {
  Tensor images = Tensor::zeros({2, 1, 2, 3}, DType::i64);
  const TensorRef second = images.mutable_ref()(1);
  ops::fill_spatial_border(second, 1, 0, 0, 0, 7);
  ops::insert_spatial(Tensor::full({1, 1, 2}, 4, DType::i64), second(ellipsis, Slice{.step = -1}), 1, 0);
  CHECK(listed(images) == List{0, 0, 0, 0, 0, 0, 7, 7, 7, 0, 4, 4});
}

TEST_CASE("the buffer calls are right when the source overlaps the target") {
  Tensor image = counting({1, 3, 3});
  const TensorRef cells = image.mutable_ref();
  SUBCASE("insert_spatial") { ops::insert_spatial(cells(ellipsis, Slice{0, 2}, Slice{0, 2}), cells, 1, 1); }
  SUBCASE("copy_block") { ops::copy_block(cells, {0, 0, 0}, cells, {0, 1, 1}, 2, 2); }
  CHECK(listed(image) == List{0, 1, 2, 3, 0, 1, 6, 3, 4});
}

TEST_CASE("a block that does not fit is refused, and nothing is written") {
  Tensor image = Tensor::zeros({1, 3, 3});
  const TensorRef cells = image.mutable_ref();
  const Tensor dot = Tensor::full({1, 1, 1}, 1);
  CHECK_FAILS("at row 3 and column 0 does not lie inside [1, 3, 3]", ops::insert_spatial(dot, cells, 3, 0));
  CHECK_FAILS("at row 0 and column -1", ops::insert_spatial(dot, cells, 0, -1));
  CHECK_FAILS("index 1 is out of range", ops::insert_spatial(dot, cells, 0, 0, {.image = {1}}));
  CHECK_FAILS("reach into the rows", ops::insert_spatial(dot, cells, 0, 0, {.image = {0, 0}}));
  CHECK_FAILS("does not broadcast", ops::insert_spatial(Tensor::zeros({2, 1, 1}), cells, 0, 0));
  CHECK_FAILS("use cast", ops::insert_spatial(counting({1, 1, 1}), cells, 0, 0));
  CHECK_FAILS("the border [1, 2, 1, 2]", ops::fill_spatial_border(cells, 1, 2, 1, 2, 1));
  CHECK_FAILS("the border [0, 0, -1, 0]", ops::fill_spatial_border(cells, 0, 0, -1, 0, 1));
  CHECK_FAILS("a block of [2, 1]", ops::copy_block(dot, {0, 0, 0}, cells, {0, 0, 0}, 2, 1));
  CHECK_FAILS("one coordinate for each axis", ops::copy_block(dot, {0, 0}, cells, {0, 0, 0}, 1, 1));
  CHECK(listed(image) == List(9, 0));
  CHECK_FAILS("does not lie inside", insert_spatial(dot, image, 3, 0));
  CHECK_FAILS("does not fit", fill_spatial_border(image, 2, 0, 2, 0, 1));
}

TEST_CASE("one channel prints whole, with its gaps") {
  const Masked x = with_gaps(reals({0, 0, 0, 0, 1.5, gap, -20, 4}, {1, 2, 2, 2}));
  CHECK(channel_to_string(x, {0, 1}) == "  1.5    --\n-20.0   4.0\n");
  CHECK(channel_to_string(zeros({1, 40, 50}, DType::u8), {0}).size() == 40 * 50 * 2);
  CHECK_FAILS("do not pick one channel of [1, 2, 2, 2]", channel_to_string(x, {0}));
}

}  // namespace
}  // namespace lacuna::test
