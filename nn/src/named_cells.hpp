#pragma once

#include <span>
#include <string>

#include "lacuna/nn/store.hpp"

namespace lacuna::detail {

/// A cell under one of its names. A tied parameter has several.
struct NamedCell {
  std::string name;
  State cell;
};

/// The present values, under the cells' names.
NamedTensors values_by_name(std::span<const NamedCell> cells);

/// Gives each cell the tensor that has its name, converting between f32 and f64; one of a cell's names is enough. A
/// mismatch throws an error that lists every name at fault, and changes nothing.
void assign_by_name(std::span<const NamedCell> cells, const NamedTensors& tensors, nn::LoadOptions options = {});

}  // namespace lacuna::detail
