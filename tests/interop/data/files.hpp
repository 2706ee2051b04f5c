#pragma once

#include <fstream>
#include <string>
#include <vector>

#include "core/src/files.hpp"
#include "lacuna/autodiff/masked.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {

/// A file with the given bytes, which lasts as long as this does. It converts to its path.
class ScratchFile {
 public:
  explicit ScratchFile(std::string_view contents = "") { std::ofstream(path_, std::ios::binary) << contents; }

  operator const std::filesystem::path&() const { return path_; }
  std::string contents() const { return detail::read_file(path_); }

 private:
  ScratchFolder folder_;
  std::filesystem::path path_ = folder_ / "file";
};

/// The values as they lie in memory, end to end.
template <class... T> std::string bytes_of(T... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

/// Stands for a hidden entry in what `entries` gives.
inline constexpr double gap = -987654;

using Entries = std::vector<double>;

inline Entries entries(const Tensor& x) { return x.to_vector<double>(); }
inline Entries entries(const Masked& x) { return entries(x.fill(static_cast<int>(gap)).value()); }

}  // namespace lacuna::test
