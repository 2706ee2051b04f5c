#pragma once

#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/nn/detail/optional_parameter.hpp"
#include "lacuna/nn/store.hpp"

namespace lacuna::nn {

/// Options for `Linear`.
struct LinearOptions {
  /// Whether there is a bias.
  bool bias = true;
};

/// x [..., in] to [..., out]. Hidden features count as zeros, and a row is hidden if all of its features are.
struct Linear {
  /// The first values are uniform within ±1 / sqrt(in).
  Linear(const Scope& scope, std::int64_t in, std::int64_t out, LinearOptions options = {});

  /// x times the transposed weight, plus the bias.
  template <Value X> Result<X> operator()(const X& x) const { return linear(x, weight, detail::read_optional(bias)); }

  Parameter weight;               ///< [out, in]
  std::optional<Parameter> bias;  ///< [out]
};

/// Integer indices [...] to rows of a table, [..., width]. A negative index counts from the end, so hide padding and do
/// not write -1 for it. A hidden index is not checked, and gives a hidden row.
struct Embedding {
  /// The first values are standard normal.
  Embedding(const Scope& scope, std::int64_t count, std::int64_t width);

  /// The row of each index.
  template <Value X> Result<X> operator()(const X& indices) const { return take(weight, indices); }

  Parameter weight;  ///< [count, width]
};

}  // namespace lacuna::nn
