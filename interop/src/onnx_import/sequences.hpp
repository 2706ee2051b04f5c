#pragma once

#include "interop/src/import/node.hpp"

namespace lacuna::interop::importing {

Value value_of_sequence(Sequence sequence);

/// All of the runs, of which there is at least one, as one. Refuses the node if their tensors differ in shape.
Var as_one_run(const Node& node, const Sequence& sequence);

}  // namespace lacuna::interop::importing
