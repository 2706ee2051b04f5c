#include "nn/src/evaluating/pairs.hpp"

#include <cmath>

#include "autodiff/src/engine/context.hpp"
#include "core/src/fail.hpp"
#include "nn/src/findings.hpp"

namespace lacuna::detail {
namespace {

// An objective that runs eagerly, as under DetectNonFinite, is known by its Findings.
void require_whole_data() {
  if (thread_context.recording == nullptr && Findings::current() == nullptr) return;
  fail(
      "it is no mean over batches, so it cannot be part of an objective or a compiled function; call it once on "
      "what nn::predict gives for all the data, such as in a listener's on_epoch");
}

Pairs::Form form_of_pairs(const Shape& predictions, const Shape& labels) {
  require_whole_data();
  const auto has_rows_of = [](const Shape& table, const Shape& rows) {
    return table.rank() == rows.rank() + 1 && std::equal(rows.dims().begin(), rows.dims().end(), table.dims().begin());
  };
  if (predictions == labels) {
    return predictions.rank() <= 1 || predictions[-1] == 1 ? Pairs::Form::single : Pairs::Form::multi_label;
  }
  if (has_rows_of(predictions, labels)) return predictions[-1] == 1 ? Pairs::Form::single : Pairs::Form::multi_class;
  if (has_rows_of(labels, predictions) && labels[-1] == 1) return Pairs::Form::single;
  fail("the predictions are {} and the labels {}; give them one shape, or scores [..., classes] for labels [...]",
       predictions, labels);
}

}  // namespace

Pairs::Entries::Entries(const Masked& x)
    : values(x.zero_filled().value().to_vector<double>()), valid(x.valid().value().to_vector<std::uint8_t>()) {}

Pairs::Pairs(const Masked& predictions, const Masked& labels)
    : form_(form_of_pairs(predictions.shape(), labels.shape())),
      columns_(form_ == Form::single ? 1 : predictions.shape()[-1]),
      rows_(columns_ == 0 ? 0 : predictions.size() / columns_),
      predictions_(predictions),
      labels_(labels) {
  if (columns_ == 0) fail("the predictions {} have no classes", predictions.shape());
}

std::optional<double> Pairs::prediction(std::int64_t row, std::int64_t column) const {
  const std::int64_t at = row * columns_ + column;
  if (predictions_.valid[at] == 0) return std::nullopt;
  if (std::isnan(predictions_.values[at])) fail("the prediction for row {} is NaN", row);
  return predictions_.values[at];
}

std::optional<std::int64_t> Pairs::label(std::int64_t row, std::int64_t column, std::int64_t classes) const {
  const std::int64_t at = form_ == Form::multi_label ? row * columns_ + column : row;
  if (labels_.valid[at] == 0) return std::nullopt;
  return class_number(labels_.values[at], classes, "label");
}

std::int64_t class_number(double value, std::int64_t classes, std::string_view what) {
  if (!(value >= 0 && value < static_cast<double>(classes) && value == std::floor(value))) {
    fail("the {} {} is not a class from 0 to {}; hide one that is missing", what, value, classes - 1);
  }
  return static_cast<std::int64_t>(value);
}

}  // namespace lacuna::detail
