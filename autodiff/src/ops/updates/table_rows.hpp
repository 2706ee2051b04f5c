#pragma once

#include "lacuna/autodiff/state.hpp"

// Changing a few rows of a tall table, at a cost that follows those rows.
namespace lacuna::detail {

/// Indices of any shape and integer dtype as an i64 list, with the negative ones counted from `height`.
Var listed_rows(const Var& indices, std::int64_t height);

/// For each entry of an i64 list, the position of the first entry that equals it.
Var first_uses(const Var& list);

/// The table with `values[i]` in row `rows[i]`. An entry of that i64 list which names no row, such as -1, is passed
/// over, and of two that name one row the later counts.
Var replace_rows(const Var& table, const Var& rows, const Var& values);
/// The same for a cell, whose other rows are not copied if nothing else holds them.
void replace_rows_in(State& table, const Var& rows, const Var& values);

}  // namespace lacuna::detail
