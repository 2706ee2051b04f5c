#include "interop/src/csv/separator.hpp"

#include <algorithm>

namespace lacuna::interop::csv {
namespace {

// How well a dialect suits a file: the records that it cuts to one width, then the share of numbers among their cells.
struct Merit {
  std::size_t records = 0;
  double numbers = 0;

  bool operator==(const Merit&) const = default;
  bool operator>(const Merit& other) const {
    return records != other.records ? records > other.records : numbers > other.numbers;
  }
};

Merit merit(const Sample& sample) {
  const std::size_t width = sample.width();
  if (width <= 1) return {};
  std::size_t records = 0;
  std::size_t numbers = 0;
  for (const Outline& record : sample.records) {
    if (record.cells != width) continue;
    ++records;
    numbers += record.numbers;
  }
  return {records, static_cast<double>(numbers) / static_cast<double>(records * width)};
}

bool is_uniform(const Sample& sample) { return merit(sample).records == sample.records.size(); }

// Whether the rows of the usual width start with names, or have only comments above them.
bool starts_as_table(const Sample& sample) {
  const auto first = std::ranges::find(sample.records, sample.width(), &Outline::cells);
  const auto is_comment = [](const Outline& record) { return record.first_character == '#'; };
  return first != sample.records.end() &&
         (first->numbers == 0 || std::all_of(sample.records.begin(), first, is_comment));
}

bool holds_only_numbers(const Outline& record) { return record.numbers == record.filled; }

bool has_only_numbers_below_first(const Sample& sample) {
  return sample.records.size() > 1 && std::all_of(sample.records.begin() + 1, sample.records.end(), holds_only_numbers);
}

[[noreturn]] void refuse_separators(const Sample& one, const Sample& other) {
  fail("line {}: the cells may be separated by {} or by {}; set the option separator", one.records[0].line,
       quote({&one.dialect.separator, 1}), quote({&other.dialect.separator, 1}));
}

class DialectSearch {
 public:
  DialectSearch(const std::filesystem::path& path, const Dialect& lines, const CsvOptions& options)
      : path_(path), lines_(lines), options_(options) {}

  Sample with(char separator) const { return separator == ' ' ? spaced() : quoted(separator, false); }

  Sample best() const {
    std::vector<Sample> usual{with(','), with(';'), with('\t')};
    std::ranges::stable_sort(usual, std::greater{}, merit);
    // Pipes and spaces also occur within cells, so they have more to show.
    for (const char separator : {'|', ' '}) {
      if (Sample rare = with(separator); displaces(rare, usual[0])) return rare;
    }
    if (merit(usual[0]).records > 0 && merit(usual[0]) == merit(usual[1])) refuse_separators(usual[0], usual[1]);
    return usual[0];
  }

 private:
  static bool displaces(const Sample& rare, const Sample& usual) {
    const Merit own = merit(rare);
    const Merit rival = merit(usual);
    const bool is_spaced = rare.dialect.separator == ' ';
    // Lines of several numbers are no column of text, even under a header that does not match them.
    const bool is_plainly_cut = rival.records == 0 && own.numbers > 0.75 && own.records * 2 > rare.records.size();
    if (!(own > rival) || !(is_plainly_cut || starts_as_table(rare))) return false;
    if (own.numbers == 0 && (is_spaced || !is_uniform(rare))) return false;
    if (is_spaced &&
        std::ranges::count(rare.records, true, &Outline::has_stray_separator) * 2 >= std::ssize(rare.records))
      return false;

    if (rival.records == 0 && has_only_numbers_below_first(usual)) {
      // 1 200 is one number or two.
      if (is_uniform(rare) && has_only_numbers_below_first(rare)) refuse_separators(rare, usual);
      return false;
    }
    if (rival.numbers > 0 && starts_as_table(usual)) {
      // 1,5 2,5 is two numbers, or three cells.
      if (own.numbers == 1 && usual.dialect.separator == ',') refuse_separators(rare, usual);
      return false;
    }
    // A few numbers, such as those in addresses, are no reason to cut text further.
    return own.records > rival.records || !is_spaced || own.numbers >= 0.5;
  }

  // Two spaces together are either alignment or an empty cell, and only the rows' lengths can tell which.
  Sample spaced() const {
    Sample single = quoted(' ', false);
    Sample aligned = quoted(' ', true);
    const bool cut_alike = std::ranges::equal(single.records, aligned.records, {}, &Outline::cells, &Outline::cells);
    if (merit(single).records > merit(aligned).records) return single;
    return options_.separator && (cut_alike || aligned.error) ? single : aligned;
  }

  // An apostrophe may start a cell, as in 'tis, so it is a quote only if that mends rows or the file makes a habit of
  // it.
  Sample quoted(char separator, bool is_aligned) const {
    Dialect dialect = lines_;
    dialect.separator = separator;
    dialect.is_aligned = is_aligned;
    dialect.quote = options_.quote.value_or('"');
    Sample plain = take_sample(path_, dialect, options_);
    const std::int64_t uses = std::ranges::count(plain.records, true, &Outline::opens_single_quote);
    if (options_.quote || uses == 0 || std::ranges::any_of(plain.records, &Outline::opens_double_quote)) return plain;

    dialect.quote = '\'';
    Sample single = take_sample(path_, dialect, options_);
    // Two lone apostrophes would make one cell of the lines between them.
    const bool keeps_lines = std::ranges::equal(single.records, plain.records, {}, &Outline::line, &Outline::line);
    if (single.error || !keeps_lines || merit(single).records < merit(plain).records) return plain;
    const auto first = std::ranges::find(plain.records, plain.width(), &Outline::cells);
    const bool is_habit = schema_rules_out_apostrophes() || uses * 2 >= std::ssize(plain.records) ||
                          (first != plain.records.end() && first->opens_single_quote);
    return is_habit || merit(single).records > merit(plain).records ? single : plain;
  }

  // Left on, the quotes would make a label that the schema lacks.
  bool schema_rules_out_apostrophes() const {
    const auto has_apostrophe = [](const Schema::Text& column) {
      return std::ranges::any_of(column.labels, [](const std::string& label) { return label.starts_with('\''); });
    };
    return options_.like && std::ranges::none_of(options_.like->text_columns(), has_apostrophe);
  }

  const std::filesystem::path& path_;
  Dialect lines_;
  const CsvOptions& options_;
};

}  // namespace

Sample sample_in_best_dialect(const std::filesystem::path& path, const Dialect& lines, std::optional<char> separator,
                              const CsvOptions& options) {
  const DialectSearch search(path, lines, options);
  return separator ? search.with(*separator) : search.best();
}

}  // namespace lacuna::interop::csv
