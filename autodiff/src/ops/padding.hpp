#pragma once

#include "autodiff/src/ir/attributes.hpp"
#include "lacuna/autodiff/indexing.hpp"

namespace lacuna::detail {

/// The attributes of pad, with a number for each of the last axes.
struct PadWidths {
  Integers before;
  Integers after;
  Fields fields() { return {{"before", &before}, {"after", &after}}; }
};

/// Those of pad_indices, for one axis.
struct AxisPadding {
  std::int64_t axis = 0;
  Integers before = 0;
  Integers after = 0;
  PadMode mode = PadMode::edge;
  Fields fields() {
    return {{"axis", &axis}, {"before", &before}, {"after", &after}, {"mode", Choice(&mode, PadMode::wrap)}};
  }
};

}  // namespace lacuna::detail
