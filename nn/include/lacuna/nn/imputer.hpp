#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lacuna/autodiff/masked.hpp"

namespace lacuna::detail {
struct ImputerModel;
}

namespace lacuna::nn {

/// A table with gaps. With times or groups its rows are series, and otherwise they are independent.
struct ImputerRows {
  /// f32 or f64 [rows, columns].
  std::optional<MaybeMasked> numbers = std::nullopt;
  /// Integer codes [rows, columns], which count each column's labels from 0.
  std::optional<MaybeMasked> categories = std::nullopt;
  /// [rows], in any order and any one unit. Without them, a group's rows are evenly spaced in their order.
  std::optional<MaybeMasked> times = std::nullopt;
  /// Integers [rows]. Rows of different groups tell nothing of each other. One whose time or group is hidden is alone.
  std::optional<MaybeMasked> groups = std::nullopt;
};

/// Options for `Imputer::fit`.
struct ImputerOptions {
  /// The lengths of cycles such as a day, in the unit of the times. Those that the data cannot show are left out.
  std::vector<double> periods = {};
  /// Steps of training. If absent they follow the table's size, up to about a minute of one core.
  std::optional<std::int64_t> steps = std::nullopt;
  std::uint64_t seed = 0;  ///< Of the weights and of the held-out cells.
  /// Is told the share of the training that is done, about a hundred times.
  std::function<void(double)> on_progress = {};
};

/// The ways in which an Imputer can fill a column.
enum class ImputerMethod : std::uint8_t {
  typical,        ///< The median, or the commonest label.
  interpolation,  ///< Straight lines in time, or the nearest label. For series only.
  regression,     ///< Linear, on the rest of the row, with skewed columns made more nearly normal.
  network,        ///< A neural network, on the rest of the row and on the rows around it.
  blend,          ///< The regression and the network, weighted by how sure each is.
};

/// The enumerator's name.
std::string to_string(ImputerMethod method);

/// How an Imputer did on cells that it held out of its training.
struct ImputerReport {
  /// An error is absent if no cell of that kind was held out.
  struct Errors {
    std::optional<double> numbers;     ///< The mean absolute error, in standard deviations.
    std::optional<double> categories;  ///< The share that were wrong.
  };

  std::int64_t cells = 0;  ///< How many were held out.
  /// Of each method that was tried, on all columns.
  std::vector<std::pair<ImputerMethod, Errors>> tried;
  /// The one that fills each column: the numbers, and then the categories.
  std::vector<ImputerMethod> methods;
  Errors chosen;  ///< Of those.
};

/// Options for calling an Imputer.
struct ImputationOptions {
  /// The share of the true values that the intervals should hold, from 0.01 to 0.99.
  double coverage = 0.9;
};

/// Valid cells are as they were given. A gap stays hidden only in a column that had no values to learn from.
struct Imputation {
  Masked numbers;     ///< [rows, columns]
  Masked categories;  ///< i64 [rows, columns]
  /// The ends of an interval for each number that was filled, and hidden elsewhere. They are hidden too if the table
  /// was too small to hold cells out.
  Masked low;
  Masked high;  ///< As `low`.
};

/// Fills the gaps in tables and series, by whichever method did best on held-out cells. It cannot be changed, copies
/// are cheap, and threads may share one.
class Imputer {
 public:
  /// Learns from the valid, finite cells, but for a few that lie very far from the rest of their column.
  static Imputer fit(const ImputerRows& rows, const ImputerOptions& options = {});
  /// Reads what `save` wrote.
  static Imputer load(const std::filesystem::path& path);

  /// Fills rows that have the columns of those that it was fitted on, and times and groups if those had them.
  Imputation operator()(const ImputerRows& rows, ImputationOptions options = {}) const;

  /// As it was found by `fit`.
  ImputerReport report() const;
  /// Writes one safetensors file, atomically.
  void save(const std::filesystem::path& path) const;

 private:
  explicit Imputer(std::shared_ptr<const detail::ImputerModel> model) : model_(std::move(model)) {}

  std::shared_ptr<const detail::ImputerModel> model_;
};

}  // namespace lacuna::nn
