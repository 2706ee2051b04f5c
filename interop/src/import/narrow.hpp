#pragma once

#include <string_view>

#include "lacuna/autodiff/var.hpp"

// Element types that no dtype is. Their values are held in a dtype that has them all.
namespace lacuna::interop::importing {

/// What a floating-point type has besides numbers.
enum class Specials : std::uint8_t {
  none,
  ieee,          ///< The highest exponent is for infinities and NaN.
  nan_on_top,    ///< The highest magnitude is NaN.
  nan_for_zero,  ///< What would be minus zero is NaN.
};

struct NarrowType {
  DType dtype;
  int bits;
  bool is_signed = true;
  /// The rest is for floating-point types.
  int fraction_bits = 0;
  int bias = 0;
  Specials specials = Specials::none;

  /// The least and the greatest finite value.
  double lowest() const;
  double highest() const;
  /// The number that has these bits.
  double value_of(std::uint32_t code) const;
};

/// The numbers whose bits are the u8 `codes`, in a type of at most 8 bits.
Var decoded(const Var& codes, const NarrowType& type);

/// x as the type holds it. Integers wrap. Floats round to the nearest and pass their gradient on unchanged; past the
/// type's range they are its highest value if `saturates`, and else infinite or NaN if it has those.
Var narrowed(const Var& x, const NarrowType& type, bool saturates = false);

}  // namespace lacuna::interop::importing
