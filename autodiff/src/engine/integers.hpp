#pragma once

#include "autodiff/src/ir/integers.hpp"

// Between Integers and the Vars that a recording can compute with.
namespace lacuna::detail {

/// The numbers as an i64 list, for arithmetic that a Graph must repeat on each run.
Var to_var(const Integers& list);

/// One of the numbers, as an i64 scalar.
Var entry_of(const Integers& list, int position);

/// A list of integer scalars, in which those that are constants stay known.
Integers integers_from(std::span<const Var> scalars);

/// The extents of x, in the form in which ops take a shape. Unlike `x.shape()`, it may hold `any_size`.
Integers sizes_of(const Var& x);

/// The names of axes, such as "(batch, time)".
std::string names_text(const std::vector<std::string>& names);

}  // namespace lacuna::detail
