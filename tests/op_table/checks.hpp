#pragma once

#include <set>

#include "tests/op_table/trial.hpp"

// What must hold for every row. Each check throws an Error that says what does not.
namespace lacuna::op_table {

/// First and second derivatives in f64 agree with central differences.
void check_derivatives(const Row& row);
/// So does `jvp`.
void check_forward_mode(const Row& row);
/// Under `vmap`, whichever inputs have rows, results and derivatives are those of a loop.
void check_vmap(const Row& row);
/// Results and derivatives in f32 agree with those in f64.
void check_precisions(const Row& row);
/// Strided, offset, reversed, transposed and broadcast inputs give what their copies do.
void check_views(const Row& row);
/// An empty batch is refused if the row says so, and otherwise goes forward and backward.
void check_empty_batch(const Row& row);
/// What hidden entries hold changes no bit, their derivatives are zero, and with none the plain form's results come.
void check_hidden_entries(const Row& row);
/// Every fused op that runs agrees with its composed form.
void check_fused_ops(const Row& row);
/// Every op that runs and says that it works row by row gives the same bits so.
void check_row_by_row(const Row& row);
/// DetectNonFinite is silent if the results and derivatives are finite, whatever is hidden.
void check_no_false_alarm(const Row& row);
/// Compiled with its derivatives, the row gives what it does eagerly.
void check_compiled(const Row& row);
/// So it does as a saved and loaded Graph with free extents, on batches of three sizes.
void check_saved_graph(const Row& row);

/// The ops that a row reaches, forward or backward, eagerly or as a Graph with free extents.
std::set<std::string_view> ops_reached(const Row& row);

/// How much of each mask to try.
enum class Masks : std::uint8_t { one_pattern, every_pattern };

/// Calls `body` for each form that the row has, and says which in an Error.
void for_each_hiding(const Row& row, Masks masks, const std::function<void(const Hiding&)>& body);

/// How far two results may lie apart that differ only in the order of their roundings.
constexpr double rounding_tolerance(DType precision) { return precision == DType::f32 ? 1e-4 : 1e-10; }

}  // namespace lacuna::op_table
