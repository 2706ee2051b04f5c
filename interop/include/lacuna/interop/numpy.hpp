#pragma once

#include <filesystem>

#include "lacuna/core/named_tensors.hpp"
#include "lacuna/interop/limits.hpp"

namespace lacuna::interop {

/// Reads an array of booleans, integers or floats in any byte order and layout. A type that Lacuna lacks is widened:
/// float16 to f32; int8, int16 and uint16 to i32; uint32, and uint64 if it fits, to i64.
Tensor load_npy(const std::filesystem::path& path, const Limits& limits = {});

/// Reads the arrays that `numpy.savez` or `numpy.savez_compressed` wrote, each as `load_npy` does.
NamedTensors load_npz(const std::filesystem::path& path, const Limits& limits = {});

/// Writes as `numpy.save` does, atomically.
void save_npy(const std::filesystem::path& path, const Tensor& tensor);

/// Writes as `numpy.savez` does, atomically.
void save_npz(const std::filesystem::path& path, const NamedTensors& tensors);

}  // namespace lacuna::interop
