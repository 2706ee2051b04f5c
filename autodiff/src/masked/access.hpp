#pragma once

#include "autodiff/src/engine/apply.hpp"
#include "lacuna/autodiff/masked.hpp"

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

/// The mask of a reduction of x, which has no value if every result is valid.
Var mask_after(const Masked& x, const Integers& axes, bool keep_dims, Missing missing);

/// The names of x without those of `axes`.
AxisNames names_without(const Masked& x, const Integers& axes);

/// Adds the names of x to those of `op`'s other operands, lined up from the last of `rank` axes, or throws if they
/// differ.
void merge_names(AxisNames& joint, const Masked& x, int rank, std::string_view op);

/// Where both masks are true. One with no value is true everywhere.
Var both(const Var& a, const Var& b);

/// The mask of x at full extent along `axes`, and still small along the others if the shapes are fixed.
Var mask_along(const Masked& x, const Integers& axes);

/// Applies a move, a function from Var to Var, to the values and to the full mask.
template <class Move> Masked move_both(const Masked& x, const Move& move) {
  Var values = move(raw_values(x));
  return MaskedAccess::make(std::move(values), has_mask(x) ? move(x.valid()) : Var());
}

/// Such as "(batch, time)".
std::string names_text(const std::vector<std::string>& names);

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

}  // namespace lacuna::detail
