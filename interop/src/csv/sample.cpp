#include "interop/src/csv/sample.hpp"

#include <algorithm>
#include <map>

#include "interop/src/csv/cells.hpp"

namespace lacuna::interop::csv {
namespace {

// A sample ends at this many records, or sooner if they are long.
constexpr std::size_t sample_records = 200;
constexpr std::size_t fewest_sample_records = 8;
constexpr std::size_t sample_bytes = 1 << 20;

Outline outline_of(const Records& record, char separator, const CellReader& reader) {
  Outline outline{.line = record.line(), .cells = record.size()};
  outline.first_character = record[0].empty() ? '\0' : record[0][0];
  outline.opens_double_quote =
      record.raw().starts_with('"') || record.raw().find(std::string{separator, '"'}) != std::string_view::npos;
  for (std::size_t column = 0; column < record.size(); ++column) {
    const std::string_view cell = record[column];
    outline.filled += cell.empty() ? 0 : 1;
    outline.numbers += is_number(reader.form_of(cell)) ? 1 : 0;
    outline.opens_single_quote |= cell.starts_with('\'');
    outline.has_stray_separator |= cell.ends_with(',') || cell.ends_with(';') || cell.ends_with('|');
  }
  return outline;
}

}  // namespace

Sample take_sample(const std::filesystem::path& path, const Dialect& dialect, const CsvOptions& options) {
  const CellReader reader(options);
  Sample sample{dialect, {}, nullptr};
  Records record(path, dialect, options.limits);
  try {
    for (std::size_t bytes = 0;
         sample.records.size() < (bytes < sample_bytes ? sample_records : fewest_sample_records) && record.next();) {
      if (record.is_empty()) continue;
      sample.records.push_back(outline_of(record, dialect.separator, reader));
      bytes += record.raw().size();
    }
  } catch (const Error&) {
    sample.error = std::current_exception();
  }
  return sample;
}

std::size_t usual_width(std::span<const Outline> records) {
  std::map<std::size_t, int> counts;
  std::size_t usual = 0;
  for (const Outline& record : records) {
    if (const int count = ++counts[record.cells]; count > counts[usual]) usual = record.cells;
  }
  return usual;
}

std::size_t Sample::width() const {
  return usual_width(
      {std::ranges::find_if(records, [](const Outline& record) { return record.cells > 1; }), records.end()});
}

}  // namespace lacuna::interop::csv
