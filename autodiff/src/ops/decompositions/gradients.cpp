// As a matrix changes, each pair of its vectors turns by an angle that is divided by the gap between their values. The
// *torque* on a pair is the loss's slope along that angle. Where the gap is 0, the gradient is the limit of 0 / 0:
//
// - If the values are not used and there is no torque, the loss reads only the span of the pair, and the limit is 0.
// - If they are used, the loss may be of v f(w) v', where the limit is a slope of f that no upstream holds.
// - With a torque there is no limit.
//
// The last two give NaN. Apart from that NaN, and from dropping rounding noise, each rule is linear in its upstreams.
#include "autodiff/src/ops/decompositions/gradients.hpp"

#include <cmath>
#include <limits>

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/linalg.hpp"
#include "lacuna/autodiff/matrices.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::detail {
namespace {

double epsilon_of(const Var& x) { return traits_of(x.dtype()).epsilon; }

// Values tie if they differ by this fraction of the largest. It covers the rounding of the matrix and of the solver.
double tie_level(const Var& x) { return std::max(16 * epsilon_of(x), 4096 * traits_of(DType::f64).epsilon); }

// A sum that is this fraction of its terms has cancelled, with room for the error that an upstream has gathered.
double cancellation_level(const Var& x) { return std::pow(epsilon_of(x), 2.0 / 3); }

// For a list [..., k], entry (i, j) of these is its entry i, and its entry j.
Var by_row(const Var& list) { return unsqueeze(list, -1); }
Var by_column(const Var& list) { return unsqueeze(list, -2); }

Var either_of_pair(const Var& flags) { return logical_or(by_row(flags), by_column(flags)); }
Var on_main_diagonal(const Var& x) { return eye(extent(x, -1), DType::boolean); }
Var largest(const Var& list) { return max(list, -1, {.keep_dims = true}); }
Var one_for_zero(const Var& x) { return where(equal(x, 0), 1, x); }
Var skew(const Var& x) { return x - transpose(x); }
Var column_lengths(const Var& x) { return norm2(detach(x), -2); }

// NaN where `flags` is true, and `otherwise` elsewhere.
Var nan_where(const Var& flags, const Var& like, double otherwise = 0) {
  return where(flags, std::numeric_limits<double>::quiet_NaN(), Var(Tensor::full({}, otherwise, like.dtype())));
}

// Zeros, whose slope in x is NaN where `flags` is true: for a formula that holds at this x and not around it.
Var unknown_slope(const Var& x, const Var& flags) { return chain(x - detach(x), nan_where(flags, x)); }

// What acts on each vector of a decomposition.
struct Loads {
  Var pull;            // [..., k]: the length of the vector's upstream.
  Var value_upstream;  // [..., k], with no value if the values are not used.
};

// torque / gap for each pair [..., k, k], with the limit or NaN where it is `tied`.
Var over_gaps(const Var& torque, const Var& gap, const Var& tied, const Loads& loads) {
  const Var itself = on_main_diagonal(torque);
  const Var undivided = logical_or(tied, itself);
  const Var repeats = logical_and(tied, logical_not(itself));
  const Var divisor = where(undivided, 1, gap);
  if (loads.value_upstream.has_value()) {
    const Var is_used = logical_or(not_equal(loads.pull, 0), not_equal(loads.value_upstream, 0));
    // The second term is what forward mode sees, where no upstream says which vectors are used.
    const Var limit =
        nan_where(logical_and(repeats, either_of_pair(is_used)), torque) + chain(torque, nan_where(repeats, torque));
    return where(undivided, limit, torque / divisor);
  }
  const Var held = detach(torque);
  const Var pull = by_row(loads.pull) + by_column(loads.pull);
  const Var is_turned = logical_and(repeats, greater(abs(held), cancellation_level(held) * pull));
  // A gap that is just too wide for a tie would magnify this.
  const Var noise = where(less_equal(abs(held), 4 * epsilon_of(held) * pull), held, 0);
  return where(undivided, torque * nan_where(is_turned, torque), (torque - noise) / divisor);
}

// A basis [..., m, k] whose vectors a product multiplies by `lengths` [..., k], as in u s v' and q r.
struct ScaledBasis {
  Var vectors, upstream, lengths, length_upstream, lost;
  Var scale;  // [..., 1]: the size of an ordinary entry of the gradient.

  // Whether the loss reads each vector only times its length. Its upstream is then a multiple of that length, and can
  // be divided by it however small it is.
  Var is_read_scaled() const {
    const NoGrad constant;
    const Var divisor = one_for_zero(lengths);
    const Var quotient = column_lengths(upstream) / divisor;
    // A lost length is so small that any other upstream gives an enormous quotient.
    const Var bound = where(lost, maximum(scale, 1), scale) * std::pow(epsilon_of(scale), -0.25);
    const Var mismatch = abs(sum(vectors * upstream, -2) / divisor - length_upstream);
    return logical_and(less_equal(quotient, where(equal(lengths, 0), 0, bound)),
                       less_equal(mismatch, cancellation_level(scale) * (scale + quotient)));
  }

  bool may_be_incomplete() const {
    const Dims& sizes = vectors.shape().dims();
    return sizes.back() == any_size || sizes[sizes.size() - 2] != sizes.back();
  }

  // The part of the upstream that is orthogonal to all of the vectors, which is yet to be divided by the lengths.
  Var outside() const {
    const Var part = upstream - matmul(vectors, matmul(transpose(vectors), upstream));
    const Var has_no_limit = logical_and(lost, logical_not(is_read_scaled()));
    // Of a complete basis it is rounding noise.
    return where(greater(extent(vectors, -2), extent(vectors, -1)), part * by_column(nan_where(has_no_limit, part, 1)),
                 0);
  }

  Var divisors() const { return one_for_zero(lengths) + unknown_slope(lengths, lost); }
};

// What goes between u and v' in the gradient of svd, on account of the vectors.
Var turns_of(const ScaledBasis& left, const ScaledBasis& right, const Loads& loads) {
  const Var& s = left.lengths;
  Var gap = by_column(s) - by_row(s);
  Var total = by_column(s) + by_row(s);
  const Var resolution = by_row(tie_level(s) * largest(detach(s)));
  Var gap_ties = less_equal(abs(gap), resolution);
  Var total_ties = less_equal(total, resolution);
  Var trust = ones({}, s.dtype());
  if (loads.value_upstream.has_value()) {
    // Tiny values that differ beside each other can be divided by, if the torque is as tiny.
    const Var divides = logical_and(gap_ties, greater(abs(gap), std::sqrt(epsilon_of(s)) * total));
    const Var is_unscaled = logical_not(logical_and(left.is_read_scaled(), right.is_read_scaled()));
    trust = nan_where(logical_and(divides, either_of_pair(is_unscaled)), s, 1);
    for (Var* ties : {&gap_ties, &total_ties}) *ties = logical_and(*ties, logical_not(divides));
    for (Var* divisor : {&gap, &total}) *divisor += unknown_slope(*divisor, divides);
  }
  const Var of_u = skew(matmul(transpose(left.vectors), left.upstream));
  const Var of_v = skew(matmul(transpose(right.vectors), right.upstream));
  return (over_gaps(of_u + of_v, gap, gap_ties, loads) + over_gaps(of_u - of_v, total, total_ties, loads)) / 2 * trust;
}

// Whether x(i, j) - x(j, i) is more than noise, where `terms` gives the size of what was added up to make x.
Var has_torque(const Var& x, const Var& terms) {
  const NoGrad constant;
  const Var noise = cancellation_level(x) * terms;
  const Var is_real = greater(abs(x), noise);
  // The noise of one entry can hide all of the other, so it is no proof that they are equal.
  return logical_and(greater(abs(skew(x)), noise), logical_or(is_real, transpose(is_real)));
}

// Whether the loss reads entry j of r's diagonal and not entry (i, j), as after `triu`. That is a torque as small as a
// lost r(j, j), which `has_torque` misses if the rest of row j is larger, or if the matrix is all zeros.
Var is_cut_below(const Var& r, const Var& of_square, const Var& pull) {
  const NoGrad constant;
  const Var is_swamped = logical_and(not_equal(pull, 0), less(diagonal(r), cancellation_level(r) * norm_max(r, -1)));
  const Var is_unseen = logical_or(is_swamped, equal(diagonal(r), 0));
  return logical_and(equal(of_square, 0), by_column(logical_and(is_unseen, not_equal(diagonal(of_square), 0))));
}

}  // namespace

void eigh_gradient(Backward& rule) {
  const Var w = rule.output(0);
  const Var v = rule.output(1);
  const Var& of_values = rule.upstream(0);
  const Var& of_vectors = rule.upstream(1);
  Var left = of_values.has_value() ? v * by_column(of_values) : zeros_like(v);
  if (of_vectors.has_value()) {
    const Var gap = by_column(w) - by_row(w);
    const Var tied = less_equal(abs(gap), by_row(tie_level(w) * largest(abs(detach(w)))));
    const Var torque = skew(matmul(transpose(v), of_vectors));
    left += matmul(v, over_gaps(torque, gap, tied, {column_lengths(of_vectors), of_values}) / 2);
  }
  const Var half = matmul(left, transpose(v)) / 2;
  rule.give(0, half + transpose(half));
}

void svd_gradient(Backward& rule) {
  const Var u = rule.output(0);
  const Var s = rule.output(1);
  const Var v = rule.output(2);
  const Var lost = rule.output(3);
  const Var of_u = rule.upstream_or_zeros(0);
  const Var of_s = rule.upstream_or_zeros(1);
  const Var of_v = rule.upstream_or_zeros(2);
  if (!rule.upstream(0).has_value() && !rule.upstream(2).has_value()) {
    // A singular value of 0 is a kink, as the absolute value of 0 is, and has the same gradient.
    const Var slopes = of_s * where(lost, unknown_slope(s, lost), 1);
    return rule.give(0, matmul(u * by_column(slopes), transpose(v)));
  }

  const Loads loads{column_lengths(of_u) + column_lengths(of_v), rule.upstream(1)};
  const Var scale = maximum(largest(abs(detach(of_s))), largest(loads.pull) / one_for_zero(largest(detach(s))));
  const ScaledBasis left{u, of_u, s, of_s, lost, scale};
  const ScaledBasis right{v, of_v, s, of_s, lost, scale};
  Var before_v = matmul(u, diag(of_s) + turns_of(left, right, loads));
  if (left.may_be_incomplete()) before_v += left.outside() / by_column(left.divisors());
  Var gradient = matmul(before_v, transpose(v));
  if (right.may_be_incomplete()) gradient += matmul(u, transpose(right.outside() / by_column(right.divisors())));
  rule.give(0, gradient);
}

// Column j of q turns towards a later one by an angle that is divided by r(j, j). Where that is lost, q stays and r
// takes the change below its diagonal, which is the same to a loss that has no torque there.
void qr_gradient(Backward& rule) {
  const Var q = rule.output(0);
  const Var r = rule.output(1);
  const Var lost = rule.output(2);
  const Var of_q = rule.upstream_or_zeros(0);
  // Multiplying by this takes the first k columns, whichever extents are open.
  const Var leading = eye(extent(r, -2), extent(r, -1), r.dtype());
  const Var is_free = greater(matmul(by_column(cast(lost, r.dtype())), leading), 0);
  const Var whole = rule.upstream_or_zeros(1);
  const Var of_r = where(is_free, whole, triu(whole));

  const Var pull = column_lengths(of_q);
  const Var size_of_r = abs(detach(r));
  const Var pull_on_r = abs(detach(of_r));
  const Var turn = matmul(transpose(q), of_q) - matmul(of_r, transpose(r));
  const Var is_turned = logical_or(has_torque(turn, by_column(pull) + matmul(pull_on_r, transpose(size_of_r))),
                                   is_cut_below(r, matmul(pull_on_r, transpose(leading)), pull));
  const Var torque = skew(turn);
  Var undivided = matmul(q, tril(where(by_column(lost), torque * nan_where(is_turned, turn), torque), -1));

  const Var scale = maximum(largest(max(pull_on_r, -1)), largest(pull) / one_for_zero(largest(max(size_of_r, -1))));
  const ScaledBasis basis{q, of_q, diagonal(r), diagonal(of_r), lost, scale};
  if (basis.may_be_incomplete()) undivided += basis.outside();
  const Var square = matmul(r, transpose(leading));
  const Var triangle = where(on_main_diagonal(square), by_column(basis.divisors()), square);
  const Var divided = transpose(solve_triangular(triangle, transpose(undivided), Triangle::upper));
  rule.give(0, matmul(q, of_r) + matmul(divided, leading));
}

}  // namespace lacuna::detail
