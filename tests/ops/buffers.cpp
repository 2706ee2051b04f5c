#include "lacuna/ops/buffers.hpp"

#include "tests/support/errors.hpp"
#include "tests/support/tensors.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

using Values = std::vector<double>;

TEST_CASE("buffer calls write an offset view and nothing around it") {
  for (const DType dtype : {DType::f32, DType::f64, DType::i32, DType::i64, DType::u8}) {
    CAPTURE(dtype);
    Tensor canvas = Tensor::zeros({3, 4}, dtype);
    const TensorRef window = canvas.mutable_ref()(Slice{1}, Slice{1, 3});
    const Tensor row = tensor_of({1, 2}, {2}, dtype);
    ops::fill(5, window);
    ops::add(window, row, window);
    ops::scale(window(1), 3, window(1));
    ops::multiply(row, window, window);
    ops::subtract(window, row, window);
    ops::divide(window, row, window);
    CHECK(canvas.to_vector<double>() == Values{0, 0, 0, 0, 0, 5, 6, 0, 0, 17, 20, 0});
    ops::sum(window, {1}, canvas.mutable_ref()(Slice{1}, 3));
    ops::copy(row, canvas.mutable_ref()(0, Slice{.step = -2}));
    CHECK(canvas.to_vector<double>() == Values{0, 2, 0, 1, 0, 5, 6, 11, 0, 17, 20, 37});
  }
}

TEST_CASE("an output may overlap an input") {
  Values values{2, 4, 4, 8};
  const TensorRef x(values.data(), {2, 2});
  const TensorRef transposed(values.data(), {2, 2}, {1, 2});
  SUBCASE("dividing by the first column") {
    ops::divide(x, x(Slice{}, Slice{0, 1}), x);
    CHECK(values == Values{1, 2, 1, 2});
  }
  SUBCASE("subtracting the transpose") {
    values[1] = 5;
    ops::subtract(x, transposed, x);
    CHECK(values == Values{0, 1, -1, 0});
  }
  SUBCASE("summing into a row") {
    ops::sum(x, {1}, x(1));
    CHECK(values == Values{2, 4, 6, 12});
  }
  SUBCASE("squaring a matrix") {
    ops::matmul(x, x, transposed);
    CHECK(values == Values{20, 40, 40, 80});
  }
}

TEST_CASE("a long shift reads each element before it is overwritten") {
  constexpr std::int64_t size = 200'000;
  const Tensor start = counting({size}, DType::f32);
  for (const auto& [from, to] :
       {std::pair(Slice{0, -1}, Slice{1}), {Slice{1}, Slice{0, -1}}, {Slice{.step = -1}, Slice{}}}) {
    Tensor x = start;
    const TensorRef source = x.mutable_ref()(from);
    const TensorRef target = x.mutable_ref()(to);
    with_threads(2, [&] { ops::copy(source, target); });
    CHECK(same_bits(target, start(from)));
  }
}

TEST_CASE("empty outputs are allowed, and an empty sum is zero") {
  Tensor none = Tensor::zeros({0, 2});
  ops::add(none, Tensor::zeros({2}), none.mutable_ref());
  Tensor out = Tensor::full({2, 2}, 7);
  ops::sum(none, {0}, out.mutable_ref()(Slice{0, 1}));
  CHECK(out.to_vector<double>() == Values{0, 0, 7, 7});
  ops::matmul(none.permute({1, 0}), none, out.mutable_ref());
  CHECK(out.to_vector<double>() == Values{0, 0, 0, 0});
}

TEST_CASE("a bad call names its fault and leaves the output as it was") {
  std::vector<std::int32_t> values{6, 6};
  const TensorRef out(values.data(), {2});
  const Tensor matrix = Tensor::zeros({2, 3}, DType::i32);
  CHECK_FAILS("ops::divide: integer division by zero", ops::divide(out, tensor_of({2, 0}, {2}, DType::i32), out));
  CHECK_FAILS("ops::add: f32 does not mix with i32", ops::add(out, Tensor::zeros({2}), out));
  CHECK_FAILS("ops::copy: the shape [2, 3] does not broadcast to [2]", ops::copy(matrix, out));
  CHECK_FAILS("ops::scale: i32 cannot hold the scalar 0.5", ops::scale(out, 0.5, out));
  CHECK_FAILS("stride 0 on axis 0", ops::fill(1, TensorRef(values.data(), {2}, {0})));
  CHECK_FAILS("has the shape [3], not [2]", ops::sum(matrix, {0}, out));
  CHECK_FAILS("ops::sum: axis 2 is out of range", ops::sum(matrix, {2}, out));
  CHECK_FAILS("3 columns against 2 rows", ops::matmul(matrix, matrix, out));
  CHECK_FAILS("needs f32 or f64", ops::matmul(out(new_axis), out(Slice{}, new_axis), out(new_axis, Slice{0, 1})));
  CHECK(values == std::vector<std::int32_t>{6, 6});
}

}  // namespace
}  // namespace lacuna::test
