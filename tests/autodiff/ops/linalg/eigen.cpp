#include "lacuna/eigen.hpp"

#include "lacuna/autodiff/products.hpp"
#include "tests/autodiff/ops/literals.hpp"

namespace lacuna::test {
namespace {

TEST_CASE("as_eigen maps a view of any strides without a copy") {
  const Tensor grid = counting({3, 4}, DType::f32);
  const Tensor view = grid(Slice{.step = -1}, Slice{1, {}, 2});
  const EigenMap<const float> matrix = as_eigen<float>(view);
  CHECK(matrix.data() == view.data<float>());
  CHECK(matrix == Eigen::MatrixXf{{9, 11}, {5, 7}, {1, 3}});
  CHECK(as_eigen<float>(grid(Slice{}, 1)) == Eigen::MatrixXf{{1}, {5}, {9}});
  CHECK(as_eigen<float>(grid(0).broadcast_to({2, 4})).sum() == 12);
  CHECK_FAILS("f64", as_eigen<double>(grid));
  CHECK_FAILS("[1, 3, 4] is not a matrix's", as_eigen<float>(grid(new_axis)));
}

TEST_CASE("writing through as_eigen changes one tensor alone") {
  const Tensor original = Tensor::zeros({2, 3}, DType::f64);
  Tensor copy = original;
  as_eigen<double>(copy.mutable_ref()).row(1).setOnes();
  CHECK(listed(copy) == List{0, 0, 0, 1, 1, 1});
  CHECK(listed(original) == List(6, 0));
}

TEST_CASE("as_tensor views matrices, blocks and vectors without a copy") {
  Eigen::MatrixXd matrix{{1, 2, 3}, {4, 5, 6}};
  const auto elements = [](const TensorView& view) { return listed(Tensor::borrow(view)); };
  CHECK(elements(as_tensor(matrix)) == List{1, 2, 3, 4, 5, 6});
  CHECK(elements(as_tensor(matrix.transpose())) == List{1, 4, 2, 5, 3, 6});
  CHECK(elements(as_tensor(matrix.rightCols(2))) == List{2, 3, 5, 6});
  CHECK(elements(as_tensor(matrix.row(1))) == List{4, 5, 6});
  CHECK(as_tensor(matrix.col(1)).shape() == Shape{2});

  *as_tensor(matrix)(1, 0).data<double>() = 9;
  CHECK(matrix(1, 0) == 9);
  static_assert(std::same_as<decltype(as_tensor(std::as_const(matrix))), TensorView>);
}

TEST_CASE("an op on borrowed matrices agrees with Eigen") {
  const Eigen::MatrixXd a{{1, 2, 3}, {4, 5, 6}};
  const Var product = matmul(Tensor::borrow(as_tensor(a)), Tensor::borrow(as_tensor(a.transpose())));
  CHECK(as_eigen<double>(product.value()) == a.lazyProduct(a.transpose()));
}

}  // namespace
}  // namespace lacuna::test
