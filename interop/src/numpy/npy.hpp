#pragma once

#include "interop/src/stored.hpp"

// The format of one array, which is a .npy file or a member of a .npz file.
namespace lacuna::interop {

/// The source's capacity is the array's exact size.
Tensor read_npy(const Source& source, Budget& budget);

/// What comes before a tensor's row-major elements.
std::string npy_header(const Tensor& tensor);

}  // namespace lacuna::interop
