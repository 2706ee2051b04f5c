#pragma once

#include <functional>

#include "interop/src/import/converter.hpp"

// Exporters compute sizes with ordinary nodes, such as Shape, Gather and Concat. Those are recorded like any others,
// but the small ones are also run here, so that the ops that take the sizes can be told all that is fixed: [?, 10]
// and not [?, ?]. Nothing large is ever computed while loading.
namespace lacuna::interop::importing {

/// Runs the converter on stand-ins for the node's inputs, and gives its outputs.
using Trial = std::function<std::vector<Value>(std::vector<Value>)>;

/// Fills in what can be known of `outputs` from what is known of `inputs`.
void fold(const Converter& converter, const std::vector<Value>& inputs, std::vector<Value>& outputs,
          const Trial& trial);

}  // namespace lacuna::interop::importing
