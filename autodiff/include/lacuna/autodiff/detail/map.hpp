#pragma once

#include <initializer_list>

#include "lacuna/autodiff/masked.hpp"
#include "lacuna/ops/detail/function.hpp"

namespace lacuna::detail {

/// An operand of an element-wise call, borrowed for that call. Exactly one member is set.
struct Argument {
  const Var* plain = nullptr;
  const Masked* masked = nullptr;
  const Scalar* number = nullptr;
};

inline Argument argument(const Var& x) { return {.plain = &x}; }
inline Argument argument(const Masked& x) { return {.masked = &x}; }
inline Argument argument(const Scalar& x) { return {.number = &x}; }

Var map_plain(Function function, std::initializer_list<Argument> arguments);
Masked map_masked(Function function, std::initializer_list<Argument> arguments);

template <class... X> Result<X...> map(Function function, const X&... operands) {
  if constexpr (std::same_as<Result<X...>, Masked>) {
    return map_masked(function, {argument(operands)...});
  } else {
    return map_plain(function, {argument(operands)...});
  }
}

/// `A`, if an op on an `A` and a `B` gives one.
template <class A, class B> using Rebound = std::enable_if_t<std::same_as<Result<A, B>, A>, A>;

}  // namespace lacuna::detail
