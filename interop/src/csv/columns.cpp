#include "interop/src/csv/columns.hpp"

#include <deque>
#include <map>

namespace lacuna::interop::csv {
namespace {

class ColumnAssigner {
 public:
  ColumnAssigner(std::span<const Tally> tallies, const CsvOptions& options, Survey& survey)
      : tallies_(tallies), options_(options), survey_(survey) {}

  void run(std::int64_t first_row_line) {
    place_times();
    options_.like ? match_columns(*options_.like) : sort_columns(first_row_line);
    find_booleans();
  }

 private:
  const Header& header() const { return survey_.header; }

  std::size_t place_of_time(const std::string& name) {
    if (name.empty()) fail("the option times has a clock or a format, but no column for it");
    std::vector<std::size_t> positions;
    for (std::size_t column = 0; column < tallies_.size(); ++column) {
      if (header().name(column) == name) positions.push_back(column);
    }
    if (positions.size() != 1)
      fail("the option times lists {}, but the table has {} columns of that name", quote(name), positions.size());
    if (std::ranges::count(options_.text_columns, name) > 0)
      fail("the option times lists {}, and so does text_columns", quote(name));
    survey_.time_parts.insert(positions[0]);
    return positions[0];
  }

  void place_times() {
    for (const TimeColumnOptions& time : options_.times) {
      if (std::ranges::count(options_.times, time.column, &TimeColumnOptions::column) > 1)
        fail("the option times lists {} twice", quote(time.column));
      survey_.time_columns.push_back({place_of_time(time.column), std::nullopt, time.format});
      if (!time.clock.empty()) survey_.time_columns.back().clock = place_of_time(time.clock);
    }
  }

  bool holds_booleans(std::size_t column) const { return options_.booleans && tallies_[column].holds_booleans(); }

  void find_booleans() {
    for (const std::size_t column : survey_.numeric_columns) {
      survey_.booleans.push_back(holds_booleans(column) ? std::optional(tallies_[column].boolean_words())
                                                        : std::nullopt);
    }
  }

  bool holds_text(std::size_t column) {
    if (holds_booleans(column)) return false;
    if (column < header().declared_text.size()) return header().declared_text[column];
    const Tally& tally = tallies_[column];
    if (tally.is_text()) return true;
    if (!tally.mixes_codes()) return false;
    survey_.warnings.push_back(
        {header().name(column), tally.numbers(),
         fmt::format("{}: codes are mixed with {} numbers, so the column is text; list it in the option "
                     "text_columns to confirm that, or the codes in missing",
                     header().place(tally.first_line(Form::word), column), tally.numbers())});
    return true;
  }

  void sort_columns(std::int64_t first_row_line) {
    const std::set<std::string> listed(options_.text_columns.begin(), options_.text_columns.end());
    std::set<std::string> unmatched = listed;
    for (std::size_t column = 0; column < tallies_.size(); ++column) {
      if (survey_.time_parts.contains(column) || (!header().is_named(column) && !tallies_[column].has_data())) continue;
      const std::string name = header().name(column);
      unmatched.erase(name);
      (listed.contains(name) || holds_text(column) ? survey_.text_columns : survey_.numeric_columns).push_back(column);
    }
    if (!unmatched.empty())
      fail("the option text_columns lists {}, but no column has that name", quote(*unmatched.begin()));
    if (survey_.numeric_columns.empty() && survey_.time_parts.empty() && !options_.categories) {
      fail(
          "line {}: no column holds numbers when cells are separated by {}; set the option separator, or categories to "
          "read text",
          first_row_line, quote({&header().dialect.separator, 1}));
    }
  }

  // Columns that share a name are matched in their order.
  void match_columns(const Schema& schema) {
    std::map<std::string, std::deque<std::size_t>> positions;
    for (std::size_t column = 0; column < tallies_.size(); ++column) positions[header().name(column)].push_back(column);
    const auto take = [&](const std::string& name) {
      std::deque<std::size_t>& left = positions[name];
      if (left.empty()) fail("the schema has a column {}, and the table has none to match it", quote(name));
      const std::size_t column = left.front();
      if (survey_.time_parts.contains(column))
        fail("the option times lists {}, but the schema has it as numbers or text", quote(name));
      left.pop_front();
      return column;
    };
    const std::set<std::string> numeric(schema.columns().begin(), schema.columns().end());
    for (const std::string& name : schema.columns()) survey_.numeric_columns.push_back(take(name));
    for (const Schema::Text& column : schema.text_columns()) {
      if (numeric.contains(column.name))
        fail("the schema has both numbers and text named {}; rename one of them", quote(column.name));
      survey_.text_columns.push_back(take(column.name));
    }
    for (const std::string& name : options_.text_columns) {
      if (numeric.contains(name))
        fail("the option text_columns lists {}, but the schema has it as numbers", quote(name));
      const auto has_name = [&](std::size_t column) { return header().name(column) == name; };
      if (std::ranges::any_of(survey_.text_columns, has_name)) continue;
      if (positions[name].empty()) fail("the option text_columns lists {}, but no column has that name", quote(name));
      survey_.text_columns.push_back(take(name));
    }
    refuse_doubtful_matches();
  }

  // A column that the schema leaves out could be the one that was meant, if it has the same name or none has any.
  void refuse_doubtful_matches() const {
    std::set<std::size_t> taken(survey_.numeric_columns.begin(), survey_.numeric_columns.end());
    taken.insert(survey_.text_columns.begin(), survey_.text_columns.end());
    taken.insert(survey_.time_parts.begin(), survey_.time_parts.end());
    std::set<std::string> names;
    for (const std::size_t column : taken) names.insert(header().name(column));
    for (std::size_t column = 0; column < tallies_.size(); ++column) {
      if (taken.contains(column)) continue;
      const std::string name = header().name(column);
      if (names.contains(name))
        fail("the table has {} columns named {}, which is more than the schema has",
             std::ranges::count(header().names, name), quote(name));
      if (header().names.empty() && tallies_[column].has_data())
        fail("{} is not in the schema, and a table without names can be matched only if its columns are the same",
             name);
    }
  }

  std::span<const Tally> tallies_;
  const CsvOptions& options_;
  Survey& survey_;
};

}  // namespace

void assign_columns(std::span<const Tally> tallies, const CsvOptions& options, std::int64_t first_row_line,
                    Survey& survey) {
  ColumnAssigner(tallies, options, survey).run(first_row_line);
}

}  // namespace lacuna::interop::csv
