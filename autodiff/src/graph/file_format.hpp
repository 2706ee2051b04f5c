#pragma once

#include "core/src/file_kind.hpp"

// docs/reference/file-formats.md describes the file. A change that an older reader would misread needs a new version,
// and the reader must go on reading every earlier one.
namespace lacuna::detail {

inline constexpr FileKind graph_file{"graph", 2};

/// The u8 tensor that holds the structure as JSON.
inline constexpr auto structure_tensor = "__graph__";

}  // namespace lacuna::detail
