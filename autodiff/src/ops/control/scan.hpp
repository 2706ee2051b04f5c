#pragma once

#include "autodiff/src/ops/control/bodies.hpp"

namespace lacuna::detail {

/// The inputs of a use of the scan op, by their roles.
struct ScanOperands {
  ScanOperands(std::span<const Var> inputs, const Scan& scan)
      : states(inputs.first(scan.states)),
        sequences(inputs.subspan(scan.states, scan.sequences)),
        captures(inputs.subspan(scan.states + scan.sequences)) {}

  std::span<const Var> states;
  std::span<const Var> sequences;
  std::span<const Var> captures;
};

/// The number of steps, in the form that an op takes.
Integers length_of(const ScanOperands& operands, const Scan& scan);

/// The result at which a body gives a state as it was before the step, or -1.
int history_position(const GraphData& body, int states, int state);

void scan_gradient(Backward& rule);

}  // namespace lacuna::detail
