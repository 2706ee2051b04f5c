#pragma once

#include <concepts>
#include <type_traits>

#include "lacuna/autodiff/var.hpp"

namespace lacuna {

class Masked;

/// A Var, or what converts to one: a Tensor, a State, a Parameter or a loss.
template <class T>
concept Plain = std::convertible_to<const T&, Var>;

/// What an op takes: a plain value or a Masked.
template <class T>
concept Value = Plain<T> || std::same_as<T, Masked>;

/// Operands that are values or C++ numbers, with at least one value.
template <class... T>
concept Operands = ((Value<T> || std::is_arithmetic_v<T>)&&...) && (Value<T> || ...);

/// What an op gives: a Masked if any operand is one, and otherwise a Var.
template <class... T>
requires Operands<T...>
using Result = std::conditional_t<(std::same_as<T, Masked> || ...), Masked, Var>;

/// A parameter that takes a plain value or a C++ number. A number takes the dtype of the values that it meets.
class Operand {
 public:
  /// From either, implicitly.
  // NOLINTNEXTLINE(modernize-pass-by-value): a State or a Loss converts, and need not be copied first.
  template <Plain T> Operand(const T& value) : value_(value) {}
  template <class T>
  requires std::is_arithmetic_v<T> Operand(T number) : number_(number), is_number_(true) {}
  Operand(Scalar number) : number_(number), is_number_(true) {}

  /// Whether it is a C++ number.
  bool is_number() const { return is_number_; }
  /// Whether it is a C++ number of a floating-point type.
  bool is_floating_number() const { return number_.is_floating(); }
  /// The value, or the number as a scalar of `dtype`. Throws for a floating number and any other kind of dtype.
  Var as(DType dtype) const;

 private:
  Var value_;
  Scalar number_ = 0;
  bool is_number_ = false;
};

}  // namespace lacuna
