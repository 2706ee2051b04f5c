#pragma once

#include "autodiff/src/engine/apply.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/detail/composite.hpp"
#include "lacuna/autodiff/reductions.hpp"

// The parts of a Masked, and what mask rules are built from.
//
// A Masked does not clean its hidden entries. Element-wise ops and moves carry them along, whatever they hold; an op
// that mixes entries selects them away first, with `fill`; and `chain` keeps their zero gradient zero.
namespace lacuna::detail {

using AxisNames = std::shared_ptr<const std::vector<std::string>>;

struct MaskedAccess {
  /// With whatever lies under the mask.
  static const Var& values(const Masked& x) { return x.values_; }
  /// At its own small shape, which has the values' rank and broadcasts to them. It has no value if all are valid.
  static const Var& mask(const Masked& x) { return x.mask_; }
  static const AxisNames& names(const Masked& x) { return x.names_; }

  /// `mask` is trusted to broadcast to the values, and may have no value or a lower rank.
  static Masked make(Var values, Var mask, AxisNames names = nullptr);
};

inline const Var& raw_values(const Masked& x) { return MaskedAccess::values(x); }
inline const Var& small_mask(const Masked& x) { return MaskedAccess::mask(x); }
inline bool has_mask(const Masked& x) { return small_mask(x).has_value(); }

/// Other values, of the same shape, under the mask and the names of x.
inline Masked with_values(const Masked& x, Var values) {
  return MaskedAccess::make(std::move(values), small_mask(x), MaskedAccess::names(x));
}

/// `axes` as numbers, which the names of x may stand for. Errors start with `op`.
Integers numbered_axes(std::string_view op, const Axes& axes, const Masked& x);

/// The i64 number of valid entries along `axes`.
Var valid_terms(const Masked& x, const Integers& axes, bool keep_dims);

/// The mask of a reduction of x, which has no value if every result is valid.
Var mask_after(const Masked& x, const Integers& axes, bool keep_dims, Missing missing);

/// The names of x after a move in which axis i comes from axis `sources[i]`, or from none if that is negative.
AxisNames names_from(const Masked& x, const Dims& sources);

inline bool names_can_follow(const Masked& x, const Integers& axes) {
  return MaskedAccess::names(x) && !IntegersAccess::dynamic(axes).has_value();
}

/// The names of x without those of `axes`.
AxisNames names_without(const Masked& x, const Integers& axes);

/// Adds the names of x to those of `op`'s other operands, lined up from the last of `rank` axes, or throws if they
/// differ.
void merge_names(AxisNames& joint, const Masked& x, int rank, std::string_view op);

/// Where both masks are true. One with no value is true everywhere.
Var both(const Var& a, const Var& b);

/// The mask of x at full extent along `axes`, and still small along the others if the shapes are fixed.
Var mask_along(const Masked& x, const Integers& axes);

/// For code that is written once for both kinds of value.
inline const Var& values_of(const Var& x) { return x; }
inline const Var& values_of(const Masked& x) { return raw_values(x); }

/// The small mask of x, or a true scalar if it has none.
inline Var mask_or_true(const Masked& x) { return has_mask(x) ? small_mask(x) : Operand(true).as(DType::boolean); }

/// As `mask_along`, but with a value even if x has no mask.
inline Var mask_or_true_along(const Masked& x, const Integers& axes) {
  return mask_along(has_mask(x) ? x : MaskedAccess::make(raw_values(x), mask_or_true(x)), axes);
}

/// Applies a move, a function from Var to Var, to the values and to the full mask.
template <class Move> Masked move_both(const Masked& x, const Move& move) {
  Var values = move(raw_values(x));
  return MaskedAccess::make(std::move(values), has_mask(x) ? move(x.valid()) : Var());
}

/// Runs `body`, and adds the axis names of x, if it has any, to an Error that it throws, which keeps its type.
template <class Body> decltype(auto) with_axis_names(const Masked& x, const Body& body) {
  try {
    return body();
  } catch (Error& error) {
    if (const AxisNames& names = MaskedAccess::names(x)) {
      error = Error(fmt::format("{}; the axes of {} are {}", error.what(), x.shape(), names_text(*names)));
    }
    throw;
  }
}

/// The terms that never win a maximum and a minimum: infinities, or the ends of an integer dtype.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);

/// The mask rule of a reduction, in which `Missing` says which results are valid. `values` takes the axes as numbers
/// and gives the reduced values.
template <class Values>
Masked reduce_over_valid(std::string_view op, const Masked& x, const Axes& axes, ReduceOptions options,
                         const Values& values) {
  return composite(op, x, [&] {
    const Integers numbers = numbered_axes(op, axes, x);
    Var result = with_axis_names(x, [&] { return values(numbers); });
    return MaskedAccess::make(std::move(result), mask_after(x, numbers, options.keep_dims, options.missing),
                              options.keep_dims ? MaskedAccess::names(x) : names_without(x, numbers));
  });
}

/// The mask rule of an op that runs along an axis: a hidden term becomes `neutral`, and the mask is unchanged. `run`
/// takes the terms and the axis as a number.
template <class Run>
Masked run_over_valid(std::string_view op, const Masked& x, const Axes& axis, const Operand& neutral, const Run& run) {
  const Integers along = numbered_axes(op, axis, x);
  return with_values(x, with_axis_names(x, [&] { return run(x.fill(neutral), along); }));
}

}  // namespace lacuna::detail
