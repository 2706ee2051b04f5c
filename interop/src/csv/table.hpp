#pragma once

#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/interop/csv.hpp"

// A Table is the caller's to change, so what takes one checks it first.
namespace lacuna::interop::csv {

/// Whether the column was read with `categories`.
bool has_codes(const TextColumn& column);

/// The number of rows. It throws if the table's parts do not agree.
std::int64_t checked_rows(const Table& table);

/// A Masked's entries in row-major order.
template <class T> struct Entries {
  explicit Entries(const Masked& x)
      : values(x.zero_filled().value().to_vector<T>()), valid(x.valid().value().to_vector<std::uint8_t>()) {}
  Entries(std::vector<T> all, std::vector<std::uint8_t> mask) : values(std::move(all)), valid(std::move(mask)) {}

  Masked masked(const Shape& shape) const {
    return Masked(Tensor::from(values, shape), cast(Var(Tensor::from(valid, shape)), DType::boolean));
  }

  std::vector<T> values;
  std::vector<std::uint8_t> valid;
};

/// It throws if there are none, or if a valid one has no label.
Entries<std::int64_t> checked_codes(const TextColumn& column);

}  // namespace lacuna::interop::csv
