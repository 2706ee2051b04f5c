#include "lacuna/core/dtype.hpp"

#include <algorithm>

#include "core/src/dispatch.hpp"

namespace lacuna {

static_assert(std::ranges::all_of(detail::dtype_traits,
                                  [](const detail::DTypeTraits& row) { return &detail::traits_of(row.dtype) == &row; }),
              "the rows must be in the order of DType");

std::string_view to_string(DType dtype) { return detail::dtype_traits.at(static_cast<std::size_t>(dtype)).name; }

std::int64_t Scalar::whole_in(DType dtype) const {
  const std::int64_t whole = floating_ ? detail::convert<std::int64_t>(real_) : integer_;
  // This catches fractions, NaN, unsigned values that wrapped on the way in, and 2^63, which saturated.
  const bool exact = static_cast<double>(whole) == real_ && !(floating_ && real_ == 0x1p63);
  const auto fits = [&]<class T>() { return static_cast<std::int64_t>(static_cast<T>(whole)) == whole; };
  if (!exact || !detail::dispatch(dtype, fits)) detail::fail("{} cannot hold the scalar {}; use cast", dtype, real_);
  return whole;
}

}  // namespace lacuna
