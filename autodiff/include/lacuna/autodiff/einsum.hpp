#pragma once

#include <string_view>
#include <vector>

#include "lacuna/autodiff/products.hpp"

namespace lacuna {

/// A sum of products in NumPy's notation, such as "bij,bjk->bik". Each letter labels an axis, and one that the output
/// lacks is summed over; a letter that repeats in an operand takes a diagonal; "..." stands for the other axes. An
/// extent of 1 broadcasts. Without "->", the output is "..." and then the letters that appear once, in ASCII order.
/// Operands are multiplied from left to right, so put first those whose product is small.
Var einsum(std::string_view equation, const std::vector<Var>& operands);

/// A term is hidden if any of its factors is, and then counts as in `matmul`.
Masked einsum(std::string_view equation, const std::vector<Masked>& operands, MatmulOptions options = {});

/// The same, with the operands written out: `einsum("ij,jk", a, b)`.
template <Value... X> Result<X...> einsum(std::string_view equation, const X&... operands) {
  return einsum(equation, std::vector<Result<X...>>{detail::as<Result<X...>>(operands)...});
}

}  // namespace lacuna
