#pragma once

#include <optional>
#include <vector>

#include "lacuna/autodiff/masked.hpp"

namespace lacuna::detail {

/// A classifier's predictions and their labels, read into plain memory and checked.
class Pairs {
 public:
  enum class Form : std::uint8_t {
    single,       ///< One prediction for each label.
    multi_class,  ///< A row of scores for each label.
    multi_label,  ///< A row of predictions for each row of labels.
  };

  Pairs(const Masked& predictions, const Masked& labels);

  Form form() const { return form_; }
  std::int64_t rows() const { return rows_; }
  std::int64_t columns() const { return columns_; }

  /// Nothing if it is hidden. Throws for a NaN.
  std::optional<double> prediction(std::int64_t row, std::int64_t column) const;
  /// Nothing if it is hidden. Throws unless it is one of `classes`. Only a multi-label task has labels in columns.
  std::optional<std::int64_t> label(std::int64_t row, std::int64_t column, std::int64_t classes) const;

 private:
  struct Entries {
    explicit Entries(const Masked& x);

    std::vector<double> values;
    std::vector<std::uint8_t> valid;
  };

  Form form_;
  std::int64_t columns_;
  std::int64_t rows_;
  Entries predictions_;
  Entries labels_;
};

/// Throws unless `value` is a whole number below `classes`. `what` is such as "label".
std::int64_t class_number(double value, std::int64_t classes, std::string_view what);

}  // namespace lacuna::detail
