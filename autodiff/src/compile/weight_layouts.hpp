#pragma once

#include "autodiff/src/ir/graph_data.hpp"

// A product of a few rows and a weight [out, in] takes half the time if the weight lies column by column. A plan that
// only reads such a weight works from a copy in that order, which lasts until the weight changes.
namespace lacuna::detail {

/// The positions of the cells that a plan of this graph reads by columns.
std::vector<int> cells_read_by_columns(const GraphData& graph);

/// The elements of a matrix, column after column.
Tensor copy_by_columns(const Tensor& matrix);

}  // namespace lacuna::detail
