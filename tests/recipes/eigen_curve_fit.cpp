// A curve fit on data that an Eigen program already holds, with NaN for the readings that were lost.
#include <doctest/doctest.h>

#include <cmath>
#include <lacuna/eigen.hpp>
#include <lacuna/lacuna.hpp>

using namespace lacuna;

TEST_CASE("a decay is fitted to an Eigen matrix with gaps, and read back as an Eigen vector") {
  Eigen::MatrixX2d samples(40, 2);
  samples.col(0).setLinSpaced(0, 8);
  samples.col(1) = 2.5 * (-0.7 * samples.col(0).array()).exp() + 0.4;
  samples(3, 1) = samples(17, 1) = NAN;

  const Var table = Tensor::borrow(as_tensor(samples));  // Nothing is copied, so `samples` must outlive it.
  const Var times = table(ellipsis, 0);
  const Masked readings = mask_nan(table(ellipsis, 1));

  const Eigen::Vector3d guess(1, 1, 0);
  const Parameter curve("curve", Tensor::copy_of(as_tensor(guess)));
  const nn::LbfgsResult result =
      nn::lbfgs({curve}, [&] { return nn::mse_loss(curve(0) * exp(-curve(1) * times) + curve(2), readings); });

  const Eigen::Vector3d fitted = as_eigen<double>(curve.value());
  CHECK(result.converged);
  CHECK(fitted.isApprox(Eigen::Vector3d(2.5, 0.7, 0.4), 1e-5));
}
