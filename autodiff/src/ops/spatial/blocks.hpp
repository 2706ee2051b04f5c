#pragma once

#include "autodiff/src/ir/attributes.hpp"

// A corner is (leading coordinates..., row, column).
namespace lacuna::detail {

/// The attributes of spatial_block.
struct BlockBounds {
  Integers corner;
  Integers size;
  Fields fields() { return {{"corner", &corner}, {"size", &size}}; }
};

/// Those of insert_spatial.
struct BlockCorner {
  Integers corner;
  Fields fields() { return {{"corner", &corner}}; }
};

/// Those of fill_spatial_border.
struct ImageBorder {
  Integers image;   // Its leading coordinates.
  Integers border;  // Top, left, bottom and right.
  Fields fields() { return {{"image", &image}, {"border", &border}}; }
};

}  // namespace lacuna::detail
