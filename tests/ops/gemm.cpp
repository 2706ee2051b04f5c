#include "ops/src/gemm/gemm.hpp"

#include <Eigen/Core>

#include "core/src/walk.hpp"
#include "ops/src/gemm/matmul.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/tensors.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

using Values = std::vector<double>;

struct Size {
  std::int64_t m, n, k;
};

enum class Order : std::uint8_t { rows, columns, padded_rows, scattered };
enum class Addend : std::uint8_t { none, bias, accumulate };

// Small whole numbers, whose products add up exactly in any order.
Tensor whole_numbers(const Shape& shape, DType dtype, unsigned seed) {
  return tensor_of(random_tensor(shape, DType::i32, seed, -9, 9).to_vector<double>(), shape, dtype);
}

// The same matrix in another layout, with NaN in the gaps.
template <class T> Tensor laid_out(const Tensor& x, Order order) {
  if (order == Order::rows) return x;
  if (order == Order::columns) return x.permute({1, 0}).contiguous().permute({1, 0});
  const std::int64_t rows = x.shape()[0];
  const std::int64_t columns = x.shape()[1];
  const std::int64_t step = order == Order::scattered ? 2 : 1;
  Tensor canvas = Tensor::full({rows, step * columns + 3}, std::numeric_limits<T>::quiet_NaN(), x.dtype());
  const std::array<Index, 2> index{Slice{.step = step == 2 ? -1 : 1}, Slice{1, 1 + step * columns, step}};
  detail::copy_elements(x, canvas.mutable_ref().slice(index));
  return canvas.slice(index);
}

Tensor reference_product(const Tensor& a, const Tensor& b) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Values left = a.to_vector<double>();
  const Values right = b.to_vector<double>();
  const Shape shape{a.shape()[0], b.shape()[1]};
  Values product(shape.size());
  Matrix::Map(product.data(), shape[0], shape[1]).noalias() =
      Matrix::Map(left.data(), shape[0], a.shape()[1]) * Matrix::Map(right.data(), b.shape()[0], shape[1]);
  return tensor_of(product, shape, a.dtype());
}

template <class T> kernels::Matrix<T> matrix(const Tensor& x) { return {x.data<T>(), x.strides()[0], x.strides()[1]}; }

// `canvas` after a product is written to its top left corner. Its last row is the bias.
template <class T> Tensor multiplied_into(Tensor canvas, const Tensor& a, const Tensor& b, Addend addend) {
  const TensorRef c = canvas.mutable_ref();
  kernels::gemm(kernels::Gemm<T>{a.shape()[0], b.shape()[1], a.shape()[1], matrix<T>(a), matrix<T>(b), c.data<T>(),
                                 c.shape()[1], addend == Addend::bias ? c(-1).data<T>() : nullptr,
                                 addend == Addend::accumulate});
  return canvas;
}

template <class T> Tensor added_into(Tensor canvas, const Tensor& product, Addend addend) {
  T* c = canvas.mutable_ref().data<T>();
  const T* terms = product.data<T>();
  const std::int64_t stride = canvas.shape()[1];
  const std::int64_t columns = product.shape()[1];
  const T* bias = c + canvas.size() - stride;
  for (std::int64_t row = product.shape()[0]; row > 0; --row, c += stride) {
    for (std::int64_t i = 0; i < columns; ++i) {
      c[i] = *terms++ + (addend == Addend::none ? 0 : addend == Addend::bias ? bias[i] : c[i]);
    }
  }
  return canvas;
}

template <class T> void check_product(Size size, Addend addend) {
  INFO(size.m, " x ", size.n, " x ", size.k, ", addend ", addend);
  const Tensor a = whole_numbers({size.m, size.k}, dtype_of<T>, 1);
  const Tensor b = whole_numbers({size.k, size.n}, dtype_of<T>, 2);
  const Tensor canvas = whole_numbers({size.m + 1, size.n + 2}, dtype_of<T>, 3);
  const Tensor expected = added_into<T>(canvas, reference_product(a, b), addend);
  using enum Order;
  for (const auto& orders : {std::pair(rows, rows),
                             {rows, columns},
                             {columns, rows},
                             {columns, columns},
                             {padded_rows, padded_rows},
                             {scattered, scattered}}) {
    INFO("orders ", orders.first, " and ", orders.second);
    const Tensor left = laid_out<T>(a, orders.first);
    const Tensor right = laid_out<T>(b, orders.second);
    on_each_instruction_set([&] { CHECK(same_bits(multiplied_into<T>(canvas, left, right, addend), expected)); });
  }
}

Tensor product_of(const Tensor& a, const Tensor& b, const TensorView* bias = nullptr) {
  Tensor out = Tensor::empty(kernels::matmul_shape(a.shape(), b.shape()), a.dtype());
  kernels::matmul(a, b, bias, out.mutable_ref());
  return out;
}

TEST_CASE_TEMPLATE("GEMM matches Eigen at the edges of its tiles, in every layout", T, float, double) {
  int turn = 0;
  for (const int m : {0, 1, 2, 3, 4, 5, 6, 7, 12, 15, 16, 23, 37}) {
    for (const int n : {0, 1, 3, 4, 8, 10, 16, 17, 32, 47, 64, 65, 81}) {
      ++turn;
      check_product<T>({m, n, std::array{0, 1, 3, 4, 9, 16, 21}[turn % 7]}, static_cast<Addend>(turn % 3));
    }
  }
}

TEST_CASE_TEMPLATE("GEMM matches Eigen across its blocks", T, float, double) {
  for (const Size size : {Size{7, 19, 257}, Size{1, 70, 600}, Size{70, 1, 600}, Size{3, 4, 2100}, Size{1100, 5, 18}}) {
    for (const Addend addend : {Addend::none, Addend::bias, Addend::accumulate}) check_product<T>(size, addend);
  }
  check_product<T>({256, 147, 40}, Addend::bias);
  check_product<T>({1, 211, 299}, Addend::bias);
  check_product<T>({211, 1, 299}, Addend::accumulate);
  for (int n = 15; n < 260; n += 7) check_product<T>({1, n, 5}, Addend::accumulate);
  check_product<T>({101, 593, 9}, Addend::accumulate);
  check_product<T>({2000, 10, 64}, Addend::accumulate);
}

TEST_CASE_TEMPLATE("an element's bits depend on its own row and column alone", T, float, double) {
  const Tensor a = random_tensor({75, 531}, dtype_of<T>, 1);
  const Tensor b = random_tensor({531, 83}, dtype_of<T>, 2);
  const Tensor a_by_columns = laid_out<T>(a, Order::columns);
  const Tensor b_by_columns = laid_out<T>(b, Order::columns);
  on_each_instruction_set([&] {
    const Tensor whole = with_threads(1, [&] { return product_of(a, b); });
    for (const Slice rows : {Slice{}, Slice{3, 4}, Slice{1, 5}, Slice{2, 39}}) {
      for (const Slice columns : {Slice{}, Slice{5, 6}, Slice{1, 5}, Slice{7, 17}}) {
        for (const Tensor& left : {a(rows), a_by_columns(rows)}) {
          for (const Tensor& right : {b(Slice{}, columns), b_by_columns(Slice{}, columns)}) {
            CHECK(same_bits(with_threads(2, [&] { return product_of(left, right); }), whole(rows, columns)));
          }
        }
      }
    }
  });
}

TEST_CASE("a long float32 product does not drift") {
  const Tensor tenths = Tensor::full({1, 200'000}, 0.1);
  on_each_instruction_set([&] {
    CHECK(product_of(tenths, Tensor::full({200'000, 1}, 1)).item() == doctest::Approx(20'000).epsilon(2e-5));
  });
}

TEST_CASE("an infinity spoils its own row alone") {
  const Tensor a = tensor_of({1, HUGE_VAL, 1, 2}, {2, 2});
  on_each_instruction_set([&] {
    const Tensor c = product_of(a, tensor_of({1, 1, 0, 1}, {2, 2}));
    CHECK(std::isnan(c(0, 0).item()));
    CHECK(c(0, 1).item() == HUGE_VAL);
    CHECK(c(1).to_vector<double>() == Values{1, 3});
  });
}

TEST_CASE("batches broadcast, in any layout") {
  const Tensor a = whole_numbers({2, 3, 5, 7}, DType::f32, 1);
  const Tensor b = whole_numbers({2, 3, 7, 4}, DType::f32, 2);
  const Tensor bias = whole_numbers({8}, DType::f32, 3)(Slice{.step = -2});
  const Slice one{0, 1};
  for (const Tensor& left : {a, a(0, 0), a(Slice{}, one), a(Slice{.step = -1}), a(ellipsis, Slice{1, 3}, Slice{})}) {
    for (const Tensor& right : {b, b(1), b(1, 2), b(one, one), b(one, Slice{.step = -1})}) {
      const Shape shape{2, 3, left.shape()[-2], 4};
      const Tensor actual = product_of(left, right, &bias.view()).broadcast_to(shape);
      for (int i = 0; i < 6; ++i) {
        const auto pick = [i](const Tensor& x) {
          return x.broadcast_to({2, 3, x.shape()[-2], x.shape()[-1]})(i / 3, i % 3);
        };
        const Tensor biases = bias.broadcast_to({shape[2], 4});
        const Tensor expected =
            added_into<float>(biases, reference_product(pick(left), pick(right)), Addend::accumulate);
        CHECK(same_bits(pick(actual), expected));
      }
    }
  }
}

TEST_CASE("a batch has the same bits on one thread and two") {
  const Tensor a = random_tensor({9, 64, 50}, DType::f32, 1);
  const auto square = [&] { return product_of(a, a.permute({0, 2, 1})); };
  CHECK(same_bits(with_threads(2, square), with_threads(1, square)));
}

}  // namespace
}  // namespace lacuna::test
