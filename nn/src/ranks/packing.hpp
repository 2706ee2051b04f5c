#pragma once

#include <string>
#include <string_view>

#include "lacuna/core/safetensors.hpp"

// Named tensors and their metadata as one message, for another rank of the same program.
namespace lacuna::detail {

std::string pack(const Safetensors& contents);
Safetensors unpack(std::string_view message);

}  // namespace lacuna::detail
