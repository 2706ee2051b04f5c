// A coordinate is marginalised out by giving it the identity's row and column and no residual. It then adds nothing to
// the determinant or to the distance, and no shape depends on the mask.
#include <cmath>

#include "autodiff/src/masked/densities/formulas.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/linalg.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna::detail::densities {
namespace {

// As a correlation. It lets rounding through, and stops a Cholesky factor that is passed by mistake.
constexpr double most_asymmetry = 0.01;

void require_covariance_of(const Shape& rows, const Shape& covariance) {
  if (rows.rank() == 0) fail("needs rows [..., n], not a scalar");
  if (covariance.rank() == 0) return;
  const auto fits = [&](int axis) { return extents_agree(covariance.dims()[axis], rows.dims().back()); };
  if (covariance.rank() < 2 || !fits(covariance.rank() - 2) || !fits(covariance.rank() - 1)) {
    fail("the rows {} need a covariance [..., n, n] with their n, not {}", rows, covariance);
  }
}

Var diagonal_of(const Var& matrices, const Var& is_diagonal) { return sum(where(is_diagonal, matrices, 0), -1); }
Var pairs_of(const Var& flags) { return logical_and(unsqueeze(flags, -1), unsqueeze(flags, -2)); }

Var symmetric_or_nan(const Var& matrices, const Var& is_diagonal) {
  const Var values = detach(matrices);
  const Var spread = sqrt(diagonal_of(values, is_diagonal));
  const Var limit = most_asymmetry * unsqueeze(spread, -1) * unsqueeze(spread, -2);
  return matrices * where(greater(abs(values - transpose(values)), limit), NAN, full({}, 1, values.dtype()));
}

}  // namespace

Masked multivariate_normal(const Masked& x, const Masked& mean, const Masked& covariance) {
  // An infinite observation cannot occur, and an infinite mean is no parameter.
  const Masked is_infinite = is_inf(x);
  const Masked residual = where(is_infinite, 0, x) - mean * where(is_finite(mean), full({}, 1, mean.dtype()), NAN);
  require_covariance_of(residual.shape(), covariance.shape());
  const Var n = extent(residual, -1);
  const Var positions = arange(n);
  const Var is_diagonal = equal(unsqueeze(positions, -1), positions);
  const Var identity = cast(is_diagonal, x.dtype());
  Var matrices = raw_values(covariance);
  if (covariance.rank() == 0) matrices = where(is_diagonal, matrices, 0);

  // Masks stay small along the batch, so that rows that share a pattern share a factor.
  Var kept = has_mask(residual) ? mask_along(residual, -1) : Var();
  if (has_mask(covariance)) {
    const Var is_known = covariance.valid();
    kept = both(kept, max(logical_and(is_known, is_diagonal), -1));
    kept = logical_and(kept, unsqueeze(min(logical_or(is_known, logical_not(pairs_of(kept))), {-2, -1}), -1));
  }
  const auto if_kept = [&](const Var& values, auto otherwise) {
    return kept.has_value() ? where(kept, values, otherwise) : values;
  };
  if (kept.has_value()) matrices = where(pairs_of(kept), matrices, identity);

  const Var factor = cholesky(symmetric_or_nan(matrices, is_diagonal));
  const Var whitened = solve_triangular(factor, unsqueeze(if_kept(raw_values(residual), 0), -1), Triangle::lower);
  const Var value = -0.5 * sum(square(whitened), {-2, -1}) -
                    sum(if_kept(log(diagonal_of(factor, is_diagonal)) + log_root_two_pi, 0), -1);
  const Var cannot_occur = max(if_kept(broadcast_to(raw_values(is_infinite), shape_of(residual)), false), -1);
  return MaskedAccess::make(where(logical_and(cannot_occur, equal(value, value)), -HUGE_VAL, value),
                            kept.has_value() ? max(kept, -1) : Var(),
                            value.rank() + 1 == residual.rank() ? names_without(residual, -1) : nullptr);
}

}  // namespace lacuna::detail::densities
