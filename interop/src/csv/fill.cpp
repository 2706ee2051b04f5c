#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/src/dispatch.hpp"
#include "interop/src/csv/cells.hpp"
#include "interop/src/csv/schema.hpp"
#include "interop/src/csv/spelling.hpp"
#include "interop/src/csv/survey.hpp"
#include "interop/src/csv/table.hpp"

namespace lacuna::interop {
namespace csv {
namespace {

// The labels for one column of the file.
struct LabelFill {
  std::size_t column;
  const std::vector<std::string>& labels;
  Entries<std::int64_t> codes;
};

// Columns that share a name are matched in their order.
std::vector<LabelFill> match_labels(const Survey& survey, const std::vector<TextColumn>& columns) {
  std::map<std::string, std::vector<std::size_t>> positions;
  for (const std::size_t column : survey.text_columns) positions[survey.header.name(column)].push_back(column);
  std::map<std::string, std::vector<const TextColumn*>> by_name;
  for (const TextColumn& column : columns) by_name[column.name].push_back(&column);
  std::vector<LabelFill> fills;
  for (const auto& [name, named] : by_name) {
    if (named.size() != positions[name].size())
      fail("the Table has {} text columns named {}, and the file {}", named.size(), quote(name),
           positions[name].size());
    for (std::size_t i = 0; i < named.size(); ++i) {
      if (has_codes(*named[i])) fills.push_back({positions[name][i], named[i]->labels, checked_codes(*named[i])});
    }
  }
  return fills;
}

class Filler {
 public:
  Filler(const Survey& survey, const std::vector<TextColumn>& texts, const CsvOptions& options)
      : survey_(survey), reader_(options), labels_(match_labels(survey, texts)), escapes_(options.escaped_text) {}

  // The record with its gaps filled from one row of values and of codes.
  template <class T> std::string filled(Records& record, std::int64_t row, const T* values) const {
    const Dialect& dialect = survey_.header.dialect;
    std::map<std::size_t, std::string> fills;
    for (std::size_t i = 0; i < survey_.numeric_columns.size(); ++i) {
      const std::size_t column = survey_.numeric_columns[i];
      if (std::isnan(values[i])) continue;
      if (const std::optional<BooleanWords>& booleans = survey_.booleans[i]) {
        if (reader_.is_missing(record[column], survey_.decimal))
          fills.emplace(column, booleans->word(values[i] >= 0.5));
      } else if (std::isnan(reader_.number(record[column], survey_.decimal))) {
        fills.emplace(column, number_cell(number_text(values[i]), survey_.decimal, dialect));
      }
    }
    for (const LabelFill& fill : labels_) {
      if (!fill.codes.valid[row] || !reader_.is_missing_label(record[fill.column], survey_.decimal, dialect.is_arff))
        continue;
      const std::string& label = fill.labels[fill.codes.values[row]];
      fills.emplace(fill.column, text_cell(escapes_ ? escaped(label) : label, dialect));
    }
    return fills.empty() ? std::string(record.raw()) : with_cells(record, fills);
  }

 private:
  // The spaces around a mark such as NA are no part of the gap.
  static std::string in_place_of(std::string_view old, const std::string& cell) {
    const std::size_t begin = old.find_first_not_of(' ');
    if (begin == std::string_view::npos) return cell;
    return std::string(old).replace(begin, old.find_last_not_of(' ') + 1 - begin, cell);
  }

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
      text += fill != fills.end() ? in_place_of(old, fill->second) : old;
      if (fill == fills.end() && dialect.is_aligned && trimmed(old).empty()) text += "NA";
    }
    return text.append(copied, record.raw().data() + record.raw().size());
  }

  const Survey& survey_;
  CellReader reader_;
  std::vector<LabelFill> labels_;
  bool escapes_;
};

void write_filled(const std::filesystem::path& source, const std::filesystem::path& destination, const Survey& survey,
                  const Tensor& values, const std::vector<TextColumn>& texts, const CsvOptions& options) {
  const Shape shape{survey.rows, survey.numeric_columns.size()};
  if (values.shape() != shape) fail("the values are {}, but the table's numeric cells are {}", values.shape(), shape);
  const Tensor packed = values.contiguous();
  const Filler filler(survey, texts, options);
  Records record(source, survey.header.dialect, options.limits);
  Storage storage = record.storage();
  storage.is_compressed = storage.is_compressed && equals_in_any_case(destination.extension().string(), ".gz");
  TextWriter file(destination, storage);
  if (record.has_byte_order_mark()) file.write(byte_order_mark);
  detail::dispatch_floating(packed.dtype(), [&]<class T>() {
    for (std::int64_t row = 0; record.next();) {
      if (row < survey.rows && survey.is_row(record)) {
        file.write(filler.filled(record, row, packed.data<T>() + shape[1] * row));
        ++row;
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
  with_path("saving", destination, [&] { csv::write_filled(source, destination, survey, values, {}, all); });
}

void fill_csv(const std::filesystem::path& source, const std::filesystem::path& destination, const Table& filled,
              const CsvOptions& options) {
  const CsvOptions all = with_path("loading", source, [&] { return csv::with_schema_options(options); });
  const csv::Survey survey = with_path("loading", source, [&] { return csv::survey_file(source, all); });
  with_path("saving", destination, [&] {
    csv::checked_rows(filled);
    const auto name = [&](std::size_t column) { return survey.header.name(column); };
    if (!std::ranges::equal(filled.columns, survey.numeric_columns, {}, {}, name))
      fail("the Table's numeric columns are not the file's; give the options that it was read with");
    csv::write_filled(source, destination, survey, filled.values.fill(NAN).value(), filled.text_columns, all);
  });
}

}  // namespace lacuna::interop
