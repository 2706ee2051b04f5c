#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/src/dispatch.hpp"
#include "interop/src/csv/cells.hpp"
#include "interop/src/csv/survey.hpp"

namespace lacuna::interop {
namespace csv {
namespace {

class Filler {
 public:
  Filler(const Survey& survey, const CsvOptions& options) : survey_(survey), reader_(options) {}

  // The record with its gaps filled from one row of values.
  template <class T> std::string filled(Records& record, const T* values) const {
    std::vector<std::string> cells;
    std::string_view line_end;
    for (std::size_t i = 0; i < survey_.numeric_columns.size(); ++i) {
      const std::size_t column = survey_.numeric_columns[i];
      if (std::isnan(values[i]) || !std::isnan(reader_.number(record[column], survey_.decimal))) continue;
      if (cells.empty()) {
        const std::vector<std::string_view> parts = record.raw_cells();
        cells.assign(parts.begin(), parts.end());
        line_end = {parts.back().end(), record.raw().end()};
      }
      cells.resize(std::max({cells.size(), column + 1, survey_.header.width}));
      cells[column] = spell(fmt::format("{}", values[i]));
    }
    if (cells.empty()) return std::string(record.raw());
    return fmt::format("{}{}", fmt::join(cells, std::string_view(&survey_.header.dialect.separator, 1)), line_end);
  }

 private:
  // A number as this file writes them.
  std::string spell(std::string number) const {
    // 1.125 alone could be taken for a number in the thousands, and 1.1250 cannot.
    if (reader_.form_of(number) == Form::either_point) number += '0';
    std::ranges::replace(number, '.', survey_.decimal);
    return number.find(survey_.header.dialect.separator) == std::string::npos ? number : '"' + number + '"';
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
  detail::AtomicFile file(destination);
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
  const csv::Survey survey = with_path("loading", source, [&] { return csv::survey_file(source, options); });
  with_path("saving", destination, [&] { csv::write_filled(source, destination, survey, values, options); });
}

}  // namespace lacuna::interop
