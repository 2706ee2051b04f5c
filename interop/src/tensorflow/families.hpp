#pragma once

#include "interop/src/import/converter.hpp"

// Attributes that only repeat the inputs' types or their number, such as T and N, do not reach the converters.
namespace lacuna::interop::importing {

Family tensorflow_arithmetic();
Family tensorflow_indexing();
Family tensorflow_lists();
Family tensorflow_matrices();
Family tensorflow_neural();
Family tensorflow_segments();
Family tensorflow_shapes();
Family tensorflow_spatial();

/// Whether the node's data_format puts the channels last, as the default does.
inline bool has_channels_last(const Node& node) { return node.text("data_format", "NHWC") == "NHWC"; }

}  // namespace lacuna::interop::importing
