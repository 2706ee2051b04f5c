#pragma once

#include "lacuna/autodiff/state.hpp"

// The two halves of a step through a key-value cache. Each costs in proportion to the rows in use.
namespace lacuna::detail {

/// Rows of keys and of values [batch, heads, rows, width], and which of them are real: booleans [batch, 1, rows, 1].
struct KeysAndValues {
  Var keys, values, valid;
};

/// Causal attention of new steps, which follow the first `length` rows of `past`. Throws if those leave no room for
/// them there. The values of a row that is not real must be finite.
Var attention_after(const KeysAndValues& past, const Var& length, const Var& query, const KeysAndValues& steps);

/// x [..., capacity, width] with `rows` [..., steps, width] in place of those from `start` on, which must fit.
Var put_rows(const Var& x, const Var& rows, const Var& start);
/// The same for a cell, whose other rows are not copied if nothing else holds them.
void put_rows_in(State& cell, const Var& rows, const Var& start);

}  // namespace lacuna::detail
