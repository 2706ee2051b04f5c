#include "nn/src/imputer/regression.hpp"

#include <Eigen/Cholesky>
#include <map>

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/linalg.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::detail::imputer {
namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int em_rounds = 15;
// The weight, in rows, of a prior that the channels are independent. It keeps the covariance invertible.
constexpr double prior_rows = 0.5;
// What stands for no bend, at which the formula would divide by zero.
constexpr double straight = 1e-9;

// The floor is for a later file's value beyond the logarithm's pole.
template <class X> X bent(const X& x, const Var& bend) { return log1p(maximum(x * bend, -0.98)) / bend; }

// Box and Cox's likelihood, over a few poles that lie beyond one end of the values.
Var likeliest_bend(const Masked& x) {
  const Var least = minimum(min(x, 0).zero_filled(), -0.01);
  const Var most = maximum(max(x, 0).zero_filled(), 0.01);
  const Var values = cast(count(x, 0), DType::f64);
  const auto likelihood = [&](const Var& bend) {
    return (-0.5 * values * log(variance(bent(x, bend), 0)) - sum(log1p(x * bend), 0)).zero_filled();
  };
  Var best = full_like(least, straight);
  // A bend has to earn its parameter.
  Var highest = likelihood(best) + 3;
  for (int tenths = 1; tenths < 10; ++tenths) {
    for (const Var& end : {least, most}) {
      const Var bend = -0.1 * tenths / end;
      const Var found = likelihood(bend);
      best = where(found > highest, bend, best);
      highest = maximum(highest, found);
    }
  }
  return best;
}

struct Completion {
  Tensor rows;
  Tensor variances;
  Tensor covariance;  // The sum of the gaps', [channels, channels].
};

// For each set of channels that some rows lack, where those rows start.
std::map<std::vector<Eigen::Index>, std::vector<std::int64_t>> rows_by_gaps(const Masked& rows) {
  const std::int64_t width = rows.shape()[1];
  const Tensor valid = rows.valid().value().contiguous();
  std::map<std::vector<Eigen::Index>, std::vector<std::int64_t>> starts;
  std::vector<Eigen::Index> gaps;
  for (std::int64_t first = 0; first < rows.size(); first += width) {
    gaps.clear();
    for (std::int64_t channel = 0; channel < width; ++channel) {
      if (!valid.data<bool>()[first + channel]) gaps.push_back(channel);
    }
    if (!gaps.empty()) starts[gaps].push_back(first);
  }
  return starts;
}

// With the precision matrix, the cost is the cube of a row's gaps and not of its values. Rows with the same gaps share
// it, as they often can where a missing label is a hundred gaps.
Completion completed(const Masked& centred, const Var& precision) {
  const std::int64_t width = centred.shape()[1];
  const Tensor pulls = matmul(centred.zero_filled(), precision).value().contiguous();
  const Tensor packed = precision.value().contiguous();
  const Eigen::Map<const Matrix> all(packed.data<double>(), width, width);
  Completion result{centred.zero_filled().value(), Tensor::zeros(centred.shape(), DType::f64),
                    Tensor::zeros({width, width}, DType::f64)};
  auto* cells = result.rows.mutable_ref().data<double>();
  auto* variances = result.variances.mutable_ref().data<double>();
  Eigen::Map<Matrix> total(result.covariance.mutable_ref().data<double>(), width, width);

  for (const auto& [gaps, starts] : rows_by_gaps(centred)) {
    const Matrix covariance =
        Eigen::LLT<Matrix>(all(gaps, gaps)).solve(Matrix::Identity(std::ssize(gaps), std::ssize(gaps)));
    for (const std::int64_t first : starts) {
      const Eigen::VectorXd pull = Eigen::VectorXd::Map(pulls.data<double>() + first, width)(gaps);
      Eigen::VectorXd::Map(cells + first, width)(gaps) = -covariance.lazyProduct(pull);
      Eigen::VectorXd::Map(variances + first, width)(gaps) = covariance.diagonal();
    }
    total(gaps, gaps) += static_cast<double>(starts.size()) * covariance;
  }
  return result;
}

}  // namespace

Regression::Regression(const nn::Scope& scope, std::int64_t channels)
    : bend_(scope.buffer("bend", Tensor::full({channels}, straight, DType::f64))),
      reach_(scope.buffer("reach", Tensor::zeros({2, channels}, DType::f64))),
      mean_(scope.buffer("mean", Tensor::zeros({channels}, DType::f64))),
      precision_(scope.buffer("precision", Tensor::zeros({channels, channels}, DType::f64))) {}

std::int64_t Regression::affordable_rows() const {
  const std::int64_t channels = mean_.shape()[0];
  return std::clamp<std::int64_t>(20'000'000'000 / (channels * channels * channels), 1000, 20'000);
}

void Regression::fit(const Masked& rows, std::int64_t numbers) {
  const Masked x = cast(rows, DType::f64);
  const Var channels = arange(x.shape()[1]);
  bend_.assign(where(channels < numbers, likeliest_bend(x), straight));
  // An estimate that is unbent grows exponentially.
  reach_.assign(2 * stack({min(x, 0).zero_filled(), max(x, 0).zero_filled()}));

  const Masked y = bent(x, bend_);
  const Var identity = cast(unsqueeze(channels, 1) == channels, DType::f64);
  Var centre = mean(y, 0).zero_filled();
  Var precision = identity;
  for (int round = 0; round < em_rounds; ++round) {
    const Completion whole = completed(y - centre, precision);
    const Var shift = mean(whole.rows, 0);
    const Var deviations = whole.rows - shift;
    const Var scatter = matmul(transpose(deviations), deviations) + whole.covariance + prior_rows * identity;
    centre += shift;
    precision = inverse(scatter / (static_cast<double>(x.shape()[0]) + prior_rows));
  }
  mean_.assign(centre);
  precision_.assign(precision);
}

Guess Regression::operator()(const Masked& rows) const {
  const Completion whole = completed(bent(cast(rows, DType::f64), bend_) - mean_, precision_);
  const Var x = clip(expm1((whole.rows + mean_) * bend_) / bend_, reach_(0), reach_(1));
  // Nine in ten of a normal lie within 1.645 standard deviations, and unbending stretches those.
  const Var spread = 1.645 * sqrt(whole.variances) * maximum(1 + x * bend_, 0.02);
  return {cast(x, DType::f32), cast(log(spread), DType::f32)};
}

}  // namespace lacuna::detail::imputer
