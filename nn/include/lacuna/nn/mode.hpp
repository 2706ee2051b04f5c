#pragma once

#include <cstdint>
#include <optional>

namespace lacuna::nn {

/// In training, dropout drops and batch norm uses and updates the batch's statistics. In evaluation no cell changes.
enum class Mode : std::uint8_t { evaluation, training };

/// The mode, for a layer that needs one only with some options, such as a dropout above zero. Leaving it out then is an
/// error, so that no model trains in evaluation mode by accident.
using OptionalMode = std::optional<Mode>;

}  // namespace lacuna::nn
