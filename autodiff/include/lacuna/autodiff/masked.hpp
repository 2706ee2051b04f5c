#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lacuna/autodiff/operand.hpp"

namespace lacuna {
namespace detail {
struct MaskedAccess;
}

/// What a reduction or a product does with hidden terms.
enum class Missing : std::uint8_t {
  skip,       ///< Leaves them out. The result is valid if any term is.
  propagate,  ///< The result is valid only if every term is.
};

/// Values with gaps. Hidden entries affect no result and no derivative of any order, whatever they hold, and their
/// own gradient is exactly zero. It never converts to a Var: leave it by `fill`, `zero_filled` or a loss.
class Masked {
 public:
  /// Holds nothing; any use but assignment throws.
  Masked() = default;
  /// Valid everywhere.
  explicit Masked(Var values) : values_(std::move(values)) {}
  /// `valid` is boolean, true where a value is real, and broadcasts to the shape of `values`.
  Masked(Var values, const Var& valid);

  /// The type of the values.
  DType dtype() const { return values_.dtype(); }
  /// The extents of the values.
  const Shape& shape() const { return values_.shape(); }
  /// The number of axes.
  int rank() const { return values_.rank(); }
  /// The number of entries, hidden ones included.
  std::int64_t size() const { return values_.size(); }

  /// The mask, in the shape of the values.
  Var valid() const;
  /// The values, with `replacement` wherever they are hidden. It is a number, or broadcasts to their shape.
  Var fill(const Operand& replacement) const;
  /// The values, with 0 wherever they are hidden.
  Var zero_filled() const { return fill(0); }
  /// With a replacement that has gaps of its own, an entry stays hidden where both are.
  Masked fill(const Masked& replacement) const;
  /// The one entry of a Masked of size 1. Throws if it is hidden.
  template <Element T = double> T item() const { return single_entry().item<T>(); }

  /// The same entries with a name for each axis, which reductions accept and errors print. "" leaves one unnamed.
  Masked rename(const std::vector<std::string>& names) const;
  /// One name for each axis.
  std::vector<std::string> axis_names() const;

  /// A view of values and mask, indexed as in NumPy.
  template <std::convertible_to<Index>... Entries> Masked operator()(const Entries&... entries) const {
    return slice(std::array<Index, sizeof...(Entries)>{entries...});
  }
  /// As `operator()`, for an index that is built at run time.
  Masked slice(std::span<const Index> index) const;

  // Only a named Masked can be assigned, so `x(0) = y` does not compile.
  Masked(const Masked&) = default;
  Masked(Masked&&) noexcept = default;
  Masked& operator=(const Masked&) & = default;
  Masked& operator=(Masked&&) & noexcept = default;

 private:
  friend struct detail::MaskedAccess;

  const Var& single_entry() const;

  Var values_;
  Var mask_;  // Broadcasts to the values, and has no value if all are valid.
  std::shared_ptr<const std::vector<std::string>> names_;
};

/// A parameter that takes a Masked or a plain value, which is valid everywhere.
class MaybeMasked {
 public:
  /// From either, implicitly.
  MaybeMasked(Masked x) : entries_(std::move(x)) {}
  template <Plain T> MaybeMasked(const T& x) : entries_(static_cast<Var>(x)) {}

  /// The entries, which for a plain value are all valid.
  const Masked& masked() const { return entries_; }

 private:
  Masked entries_;
};

/// Hides the entries that are NaN.
Masked mask_nan(const Var& x);
Masked mask_nan(const Masked& x);

/// Hides, as well, the entries where the boolean `valid` is false.
Masked mask(const Masked& x, const Var& valid);

/// Turns the NaNs among the valid entries into zeros. The mask is unchanged.
Masked fix_nan(const Masked& x);

/// The same entries as a constant, through which no gradient flows.
Masked detach(const Masked& x);

/// As NumPy prints a masked array, with "--" for a hidden entry.
std::string to_string(const Masked& x);

namespace detail {

/// `x` as an `R`, which is Var or Masked. A plain value becomes a Masked that is valid everywhere.
template <class R, class X> decltype(auto) as(const X& x) {
  if constexpr (std::same_as<X, R>) {
    return x;
  } else {
    return R(static_cast<Var>(x));
  }
}

std::vector<Masked> as_masked(std::initializer_list<MaybeMasked> values);

}  // namespace detail
}  // namespace lacuna

template <> struct fmt::formatter<lacuna::Masked> : lacuna::detail::ToStringFormatter {};
