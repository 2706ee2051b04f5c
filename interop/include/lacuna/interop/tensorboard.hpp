#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string_view>

namespace lacuna::interop {

/// A log of scalars that `tensorboard --logdir` plots. Copies write to the same log, and threads may share one.
class TensorBoardWriter {
 public:
  /// Starts a new event file in the run's folder, which is made if need be.
  explicit TensorBoardWriter(const std::filesystem::path& folder);

  /// Appends one point to the curve `tag`, a name in UTF-8. TensorBoard can see it as soon as this returns.
  void add_scalar(std::string_view tag, double value, std::int64_t step) const;

  /// The event file.
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::shared_ptr<std::FILE> file_;
};

}  // namespace lacuna::interop
