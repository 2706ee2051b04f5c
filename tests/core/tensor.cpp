#include <limits>

#include "tests/support/errors.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {
namespace {

using Values = std::vector<double>;

Values values_of(const Tensor& tensor) { return tensor.to_vector<double>(); }

static_assert(!std::is_assignable_v<Tensor, Tensor>, "t(0) = u would write nothing");
static_assert(!std::is_assignable_v<TensorRef, TensorRef>, "ref(0) = other would write nothing");

TEST_CASE("a tensor of each dtype holds its values in aligned storage") {
  for (const DType dtype : all_dtypes) {
    CAPTURE(dtype);
    const Tensor ones = Tensor::full({2, 3}, 1, dtype);
    CHECK(ones.dtype() == dtype);
    CHECK(ones.shape() == Shape{2, 3});
    CHECK(ones.strides() == Dims{3, 1});
    CHECK(values_of(ones) == Values(6, 1));
    CHECK(values_of(Tensor::zeros({5}, dtype)) == Values(5, 0));
    for (const int size : {0, 1, 63, 1000, 100'001}) {
      CHECK(reinterpret_cast<std::uintptr_t>(Tensor::empty({size}, dtype).view().bytes()) % 64 == 0);
    }
  }
}

TEST_CASE("a scalar has one element and an empty tensor none") {
  CHECK(Tensor::full({}, 2.5).item() == 2.5);
  CHECK(Tensor::full({1, 1}, 7, DType::u8).item<std::int32_t>() == 7);
  CHECK(Tensor::zeros({3, 0, 2}).to_vector<float>().empty());
  CHECK_FAILS("f32[2] has 2 elements", Tensor::zeros({2}).item());
}

TEST_CASE("a 64-bit integer keeps every bit") {
  constexpr std::int64_t odd = (std::int64_t{1} << 62) + 1;
  CHECK(Tensor::full({}, odd, DType::i64).item<std::int64_t>() == odd);
}

TEST_CASE("a scalar that an integer dtype cannot hold is refused") {
  CHECK_FAILS("u8 cannot hold the scalar 256", Tensor::full({}, 256, DType::u8));
  CHECK_FAILS("u8 cannot hold the scalar -1", Tensor::full({}, -1, DType::u8));
  CHECK_FAILS("i32 cannot hold the scalar 0.5", Tensor::full({}, 0.5, DType::i32));
  CHECK_FAILS("bool cannot hold the scalar 2", Tensor::full({}, 2, DType::boolean));
  CHECK_FAILS("cannot hold", Tensor::full({}, std::numeric_limits<double>::quiet_NaN(), DType::i64));
  CHECK_FAILS("cannot hold", Tensor::full({}, std::numeric_limits<std::uint64_t>::max(), DType::i64));
  CHECK_FAILS("cannot hold", Tensor::full({}, 0x1p63, DType::i64));
}

TEST_CASE("reading floats as integers saturates, and NaN becomes 0") {
  const Tensor x = tensor_of({-1e30, -1.9, 1.9, 1e30, std::numeric_limits<double>::quiet_NaN()}, {5});
  CHECK(x.to_vector<std::int32_t>() == std::vector<std::int32_t>{INT32_MIN, -1, 1, INT32_MAX, 0});
  CHECK(x.to_vector<std::uint8_t>() == std::vector<std::uint8_t>{0, 0, 1, 255, 0});
  CHECK(tensor_of({0, 0.5}, {2}).to_vector<bool>() == std::vector{false, true});
}

TEST_CASE("bad sizes are errors") {
  CHECK_FAILS("[2, -3] has a negative extent", Shape(2, -3));
  CHECK_FAILS("too large", Shape(std::int64_t{1} << 32, std::int64_t{1} << 32));
  CHECK_FAILS("too large", Shape(0, INT64_MAX, 2));
  CHECK_FAILS("33 axes", Shape(Dims(33, 1)));
  CHECK_FAILS("3 values were given for the shape [2, 2]", Tensor::from<float>({1, 2, 3}, {2, 2}));
  CHECK_FAILS("axis -3 is out of range for rank 2", Shape(2, 3)[-3]);
  CHECK_FAILS("[?, 2] is any_size", Tensor::empty({any_size, 2}));
}

TEST_CASE("a tensor may have more axes than a shape holds in place") {
  const Tensor x = counting(Dims(10, 2));
  CHECK(x(1, 0, 0, 0, 0, 0, 0, 0, 1, 1).item() == 515);
  CHECK(x.permute({9, 8, 7, 6, 5, 4, 3, 2, 1, 0}).reshape({-1})(1).item() == 512);
}

TEST_CASE("misuse of a handle is an error") {
  CHECK_FALSE(Tensor().has_value());
  CHECK_FAILS("holds no value", Tensor().shape());
  CHECK_FAILS("f32[2] are not f64", Tensor::zeros({2}).data<double>());
}

TEST_CASE("slices follow NumPy") {
  const Tensor x = counting({5});
  CHECK(values_of(x(Slice{1, -1})) == Values{1, 2, 3});
  CHECK(values_of(x(Slice{.step = -2})) == Values{4, 2, 0});
  CHECK(values_of(x(Slice{-2, -100, -1})) == Values{3, 2, 1, 0});
  CHECK(values_of(x(Slice{INT64_MIN, INT64_MAX, INT64_MAX})) == Values{0});
  CHECK(values_of(x(Slice{INT64_MAX, INT64_MIN, INT64_MIN})) == Values{4});
  CHECK(x(Slice{3, 1}).shape() == Shape{0});
  const Tensor cube = counting({2, 3, 4});
  CHECK(cube(new_axis, ellipsis, -1, new_axis).shape() == Shape{1, 2, 3, 1});
  CHECK(values_of(cube(-1, ellipsis, 1)) == Values{13, 17, 21});
}

TEST_CASE("a bad view names the op and the values at fault") {
  const Tensor x = counting({2, 3});
  CHECK_FAILS("slice: index 3 is out of range for axis 1 of size 3", x(0, 3));
  CHECK_FAILS("slice: 3 indices are too many for the shape [2, 3]", x(0, 0, 0));
  CHECK_FAILS("one ellipsis", x(ellipsis, ellipsis));
  CHECK_FAILS("step cannot be 0", x(Slice{.step = 0}));
  CHECK_FAILS("reshape: the 6 elements of [2, 3] do not fit the shape [4, -1]", x.reshape({4, -1}));
  CHECK_FAILS("only one extent", x.reshape({-1, -1}));
  CHECK_FAILS("do not fit", Tensor::zeros({0, 3}).reshape({0, -1}));
  CHECK_FAILS("permute: axis 0 is repeated", x.permute({0, -2}));
  CHECK_FAILS("one entry for each of 2 axes", x.permute({0}));
  CHECK_FAILS("broadcast_to: the shape [2, 3] does not broadcast to [3, 3]", x.broadcast_to({3, 3}));
}

TEST_CASE("views share their elements and keep them alive") {
  Tensor x = counting({4, 6}, DType::f32);
  const auto* first = x.data<float>();
  CHECK(x.contiguous().data<float>() == first);
  CHECK(x.permute({1, 0}).reshape({2, 3, 4}).data<float>() == first);
  CHECK(x(Slice{}, Slice{.step = 2}).reshape({-1}).data<float>() == first);
  CHECK(x.permute({1, 0}).reshape({-1}).data<float>() != first);
  const Tensor corner = x(Slice{2})(ellipsis, Slice{4});
  CHECK(corner.data<float>() == first + 16);
  x = Tensor();
  x = Tensor::zeros({4, 6});
  CHECK(values_of(corner) == Values{16, 17, 22, 23});
}

TEST_CASE("a write never shows through another handle") {
  Tensor x = counting({2, 2}, DType::f32);
  SUBCASE("a copy") {
    Tensor copy = x;
    *copy.mutable_ref().data<float>() = 9;
    CHECK(values_of(copy) == Values{9, 1, 2, 3});
    CHECK(values_of(x) == Values{0, 1, 2, 3});
  }
  SUBCASE("a view, when its base is written") {
    const Tensor row = x(0);
    *x.mutable_ref().data<float>() = 9;
    CHECK(values_of(row) == Values{0, 1});
  }
  SUBCASE("a base, when its view is written") {
    Tensor row = x(1);
    *row.mutable_ref().data<float>() = 9;
    CHECK(values_of(x) == Values{0, 1, 2, 3});
  }
  SUBCASE("another view, when the base is gone") {
    Tensor flat = x.reshape({4});
    const Tensor row = x(0);
    x = Tensor();
    *flat.mutable_ref().data<float>() = 9;
    CHECK(values_of(row) == Values{0, 1});
  }
  SUBCASE("the repeats of a broadcast") {
    Tensor repeated = Tensor::zeros({}).broadcast_to({3});
    *repeated.mutable_ref().data<float>() = 9;
    CHECK(values_of(repeated) == Values{9, 0, 0});
  }
}

TEST_CASE("a sole owner writes in place, and the slices of a TensorRef alias") {
  Tensor x = Tensor::zeros({2, 2});
  const auto* first = x.data<float>();
  *x.mutable_ref()(1, 0).data<float>() = 5;
  CHECK(x.data<float>() == first);
  CHECK(values_of(x) == Values{0, 0, 5, 0});
}

TEST_CASE("a borrowed buffer is read in place and never written") {
  std::array<double, 6> buffer{0, 1, 2, 3, 4, 5};
  Tensor whole = Tensor::borrow(TensorView(buffer.data(), {2, 3}));
  CHECK(whole.data<double>() == buffer.data());
  Tensor row = Tensor::borrow(TensorView(buffer.data(), {2, 3}))(1);
  *whole.mutable_ref().data<double>() = 9;
  *row.mutable_ref().data<double>() = 9;
  CHECK(buffer == std::array<double, 6>{0, 1, 2, 3, 4, 5});
  CHECK(values_of(Tensor::borrow(TensorView(&buffer[5], {2, 2}, {-1, -3}))) == Values{5, 2, 4, 1});
  CHECK_FAILS("1 strides were given for the shape [2, 3]", TensorView(buffer.data(), {2, 3}, {1}));
  CHECK_FAILS("is null", Tensor::borrow(TensorView(static_cast<const float*>(nullptr), {2})));
}

}  // namespace
}  // namespace lacuna::test
