#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/src/dispatch.hpp"
#include "interop/src/csv/cells.hpp"
#include "interop/src/csv/schema.hpp"
#include "interop/src/csv/survey.hpp"

namespace lacuna::interop {
namespace csv {
namespace {

class Filler {
 public:
  Filler(const Survey& survey, const CsvOptions& options) : survey_(survey), reader_(options) {}

  // The record with its gaps filled from one row of values.
  template <class T> std::string filled(Records& record, const T* values) const {
    std::map<std::size_t, std::string> fills;
    for (std::size_t i = 0; i < survey_.numeric_columns.size(); ++i) {
      const std::size_t column = survey_.numeric_columns[i];
      if (std::isnan(values[i]) || !std::isnan(reader_.number(record[column], survey_.decimal))) continue;
      fills.emplace(column, spell(fmt::format("{}", values[i])));
    }
    return fills.empty() ? std::string(record.raw()) : with_cells(record, fills);
  }

 private:
  std::string with_cells(Records& record, const std::map<std::size_t, std::string>& fills) const {
    const Dialect& dialect = survey_.header.dialect;
    const std::vector<std::string_view> parts = record.raw_cells();
    const std::size_t width = std::max({parts.size(), fills.rbegin()->first + 1, survey_.header.width});
    std::string text;
    const char* copied = record.raw().data();
    for (std::size_t column = 0; column < width; ++column) {
      const std::string_view old = column < parts.size() ? parts[column] : "";
      if (column < parts.size()) {
        text.append(copied, old.data());
        copied = old.data() + old.size();
      } else {
        text += dialect.separator;
      }
      const auto fill = fills.find(column);
      text += fill != fills.end() ? fill->second : old;
      if (fill == fills.end() && dialect.is_aligned && trimmed(old).empty()) text += "NA";
    }
    return text.append(copied, record.raw().data() + record.raw().size());
  }

  // A number as this file writes them.
  std::string spell(std::string number) const {
    // 1.125 alone could be taken for a number in the thousands, and 1.1250 cannot.
    if (reader_.form_of(number) == Form::either_point) number += '0';
    std::ranges::replace(number, '.', survey_.decimal);
    const Dialect& dialect = survey_.header.dialect;
    return number.find(dialect.separator) == std::string::npos ? number : dialect.quote + number + dialect.quote;
  }

  const Survey& survey_;
  CellReader reader_;
};

void write_filled(const std::filesystem::path& source, const std::filesystem::path& destination, const Survey& survey,
                  const Tensor& values, const CsvOptions& options) {
  const Shape shape{survey.rows, survey.numeric_columns.size()};
  if (values.shape() != shape) fail("the values are {}, but the table's numeric cells are {}", values.shape(), shape);
  const Tensor packed = values.contiguous();
  const Filler filler(survey, options);
  Records record(source, survey.header.dialect, options.limits);
  Storage storage = record.storage();
  storage.is_compressed = storage.is_compressed && equals_in_any_case(destination.extension().string(), ".gz");
  TextWriter file(destination, storage);
  if (record.has_byte_order_mark()) file.write(byte_order_mark);
  detail::dispatch_floating(packed.dtype(), [&]<class T>() {
    for (std::int64_t row = 0; record.next();) {
      if (row < survey.rows && survey.is_row(record)) {
        file.write(filler.filled(record, packed.data<T>() + shape[1] * row++));
      } else {
        file.write(record.raw());
      }
    }
  });
  file.commit();
}

}  // namespace
}  // namespace csv

void fill_csv(const std::filesystem::path& source, const std::filesystem::path& destination, const Tensor& values,
              const CsvOptions& options) {
  const CsvOptions all = with_path("loading", source, [&] { return csv::with_schema_options(options); });
  const csv::Survey survey = with_path("loading", source, [&] { return csv::survey_file(source, all); });
  with_path("saving", destination, [&] { csv::write_filled(source, destination, survey, values, all); });
}

}  // namespace lacuna::interop
