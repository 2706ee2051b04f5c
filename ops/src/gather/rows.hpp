#pragma once

#include <cstddef>
#include <optional>

#include "lacuna/ops/detail/function.hpp"
#include "ops/src/gather/row_map.hpp"

// Moves whole rows between a table and a list. Both are contiguous, and they do not overlap.
namespace lacuna::kernels {

/// Fills the list from the table, with zeros for a hidden index.
void gather_rows(const RowMap& map, DType dtype, const std::byte* table, std::byte* list);

/// The same from a table of any layout, of which it does not copy much more than the list needs.
void gather_rows(const RowMap& map, const TensorView& table, std::byte* list);

/// Writes the list's rows over the table's or, given a binary function, combines them with those. The rows that share
/// a target reach it in order on any number of threads, and are added in f64 if they are many.
void scatter_rows(const RowMap& map, DType dtype, const std::byte* list, std::byte* table,
                  std::optional<detail::Function> combine);

}  // namespace lacuna::kernels
