#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "core/src/dispatch.hpp"
#include "core/src/warning.hpp"
#include "interop/src/csv/cells.hpp"
#include "interop/src/csv/schema.hpp"
#include "interop/src/csv/survey.hpp"
#include "interop/src/csv/times.hpp"

namespace lacuna::interop {
namespace csv {
namespace {

// A Masked that is written entry by entry, in row-major order.
template <class T> class MaskedWriter {
 public:
  MaskedWriter(const Shape& shape, Budget& budget) {
    budget.charge(shape, dtype_of<T>);
    budget.charge(shape, DType::boolean);
    values_ = Tensor::empty(shape, dtype_of<T>);
    valid_ = Tensor::empty(shape, DType::boolean);
    next_value_ = values_.mutable_ref().data<T>();
    next_valid_ = valid_.mutable_ref().data<bool>();
  }

  void append(T value, bool valid) {
    *next_value_++ = value;
    *next_valid_++ = valid;
  }

  std::span<T> values() { return {values_.mutable_ref().data<T>(), static_cast<std::size_t>(values_.size())}; }
  Masked finish() const { return Masked(values_, valid_); }

 private:
  Tensor values_;
  Tensor valid_;
  T* next_value_;
  bool* next_valid_;
};

class CategoryWriter {
 public:
  // `fixed` is null if the labels are the file's own.
  CategoryWriter(std::int64_t rows, const std::vector<std::string>* fixed, Budget& budget)
      : codes_(Shape{rows}, budget), fixed_(fixed) {}

  void append_missing() { codes_.append(0, false); }
  void append(std::string_view label) {
    if (fixed_ != nullptr) return append_fixed(label);
    auto known = arrivals_.lower_bound(label);
    if (known == arrivals_.end() || known->first != label)
      known = arrivals_.emplace_hint(known, label, arrivals_.size());
    codes_.append(known->second, true);
  }

  // Renumbers the labels in sorted order, so that codes do not depend on the order of the rows.
  void finish(TextColumn& column) {
    if (fixed_ != nullptr) {
      column.labels = *fixed_;
      column.codes = codes_.finish();
      return;
    }
    std::vector<std::int64_t> ranks(std::max<std::size_t>(arrivals_.size(), 1));
    for (const auto& [label, arrival] : arrivals_) {
      ranks[arrival] = std::ssize(column.labels);
      column.labels.push_back(label);
    }
    for (std::int64_t& code : codes_.values()) code = ranks[code];
    column.codes = codes_.finish();
  }

  void warn_of_unseen(const std::string& name, std::vector<CsvWarning>& warnings) const {
    if (unseen_ == 0) return;
    warnings.push_back(
        {name, unseen_,
         fmt::format("column {}: labels that the schema lacks, such as {}, are hidden in {} of its cells", quote(name),
                     quote(first_unseen_), unseen_)});
  }

 private:
  void append_fixed(std::string_view label) {
    const auto known = std::lower_bound(fixed_->begin(), fixed_->end(), label);
    if (known != fixed_->end() && *known == label) return codes_.append(known - fixed_->begin(), true);
    if (unseen_++ == 0) first_unseen_ = label;
    append_missing();
  }

  MaskedWriter<std::int64_t> codes_;
  const std::vector<std::string>* fixed_;
  std::int64_t unseen_ = 0;
  std::string first_unseen_;
  std::map<std::string, std::int64_t, std::less<>> arrivals_;
};

template <class T> void append_number(MaskedWriter<T>& values, double number) {
  const auto value = static_cast<T>(number);
  if (std::isinf(value) && !std::isinf(number))
    fail("{} is beyond the range of f32; set the option dtype to f64", number);
  values.append(value, !std::isnan(value));
}

template <class T> constexpr double all_exact_below = std::uint64_t{1} << std::numeric_limits<T>::digits;

// Counts the whole numbers of a column that the dtype changes. Unlike a rounded fraction, that makes two things one.
struct Rounding {
  std::int64_t cells = 0;
  std::int64_t first_line = 0;
  bool needs_text = false;

  template <class T> void add(double number, std::string_view cell, char decimal, std::int64_t line) {
    // With an exponent, a number does not claim all its digits.
    if (std::isinf(number) || number != std::floor(number) ||
        std::ranges::any_of(cell, [](char c) { return c == 'e' || c == 'E'; }))
      return;
    const bool is_beyond_f64 = std::abs(number) >= all_exact_below<double> && !has_digits(cell, number, decimal);
    if (!is_beyond_f64 && static_cast<T>(number) == number) return;
    needs_text = needs_text || is_beyond_f64;
    if (cells++ == 0) first_line = line;
  }

  static bool has_digits(std::string_view cell, double number, char decimal) {
    if (std::abs(number) >= 0x1p64) return false;
    std::uint64_t written = 0;
    for (const char c : cell.substr(0, cell.find(decimal))) {
      if (is_digit(c)) written = written * 10 + (c - '0');
    }
    return written == static_cast<std::uint64_t>(std::abs(number));
  }

  CsvWarning warning(const Header& header, std::size_t column, DType dtype) const {
    return {header.name(column), cells,
            fmt::format("{}: {} rounds {} of the column's whole numbers; {}", header.place(first_line, column), dtype,
                        cells,
                        needs_text ? "no dtype holds them all, so list it in the option text_columns"
                                   : "set the option dtype to f64, or list it in text_columns")};
  }
};

void report(const std::filesystem::path& path, CsvWarning warning, const CsvOptions& options) {
  warning.message = fmt::format("loading {}: {}", path.string(), warning.message);
  if (options.on_warning) return options.on_warning(warning);
  detail::warn(warning.message);
}

template <class T> Table read_table(const std::filesystem::path& path, Survey& survey, const CsvOptions& options) {
  Budget budget(options.limits);
  MaskedWriter<T> values(Shape{survey.rows, survey.numeric_columns.size()}, budget);
  std::vector<CategoryWriter> categories;
  if (options.categories) {
    for (std::size_t i = 0; i < survey.text_columns.size(); ++i) {
      const bool is_in_schema = options.like && i < options.like->text_columns().size();
      categories.emplace_back(survey.rows, is_in_schema ? &options.like->text_columns()[i].labels : nullptr, budget);
    }
  }

  std::vector<Rounding> roundings(survey.numeric_columns.size());
  const CellReader reader(options);
  std::vector<TimeReader> times;
  times.reserve(survey.time_columns.size());
  for (const TimePlace& place : survey.time_columns) times.emplace_back(survey, place, reader, budget);
  Records record(path, survey.header.dialect, options.limits);
  for (std::int64_t row = 0; row < survey.rows; ++row) {
    do {
      if (!record.next()) fail("the file changed while it was being read");
    } while (!survey.is_row(record));

    std::size_t at = 0;
    const auto append_numbers = [&] {
      for (; at < survey.numeric_columns.size(); ++at) {
        const std::string_view cell = record[survey.numeric_columns[at]];
        if (options.booleans && survey.booleans[at]) {
          const bool is_valid = !reader.is_missing(cell, survey.decimal);
          values.append(is_valid && boolean_value(cell) == true ? 1 : 0, is_valid);
          continue;
        }
        const double number = reader.number(cell, survey.decimal);
        append_number(values, number);
        if (std::abs(number) >= all_exact_below<T>) roundings[at].add<T>(number, cell, survey.decimal, record.line());
      }
    };
    detail::with_context([&] { return survey.header.place(record.line(), survey.numeric_columns[at]); },
                         append_numbers);
    for (std::size_t i = 0; i < categories.size(); ++i) {
      const std::string_view cell = record[survey.text_columns[i]];
      reader.is_missing_label(cell, survey.decimal, survey.header.dialect.is_arff)
          ? categories[i].append_missing()
          : categories[i].append(reader.text(cell));
    }
    for (TimeReader& time : times) time.append(record);
  }

  for (std::size_t i = 0; i < roundings.size(); ++i) {
    if (roundings[i].cells == 0) continue;
    survey.warnings.push_back(roundings[i].warning(survey.header, survey.numeric_columns[i], options.dtype));
  }

  Table table;
  table.values = values.finish();
  for (const std::size_t column : survey.numeric_columns) table.columns.push_back(survey.header.name(column));
  for (const std::size_t column : survey.text_columns)
    table.text_columns.push_back({survey.header.name(column), {}, {}});
  for (std::size_t i = 0; i < categories.size(); ++i) {
    categories[i].finish(table.text_columns[i]);
    categories[i].warn_of_unseen(table.text_columns[i].name, survey.warnings);
  }
  for (const TimeReader& time : times) table.time_columns.push_back(time.finish());
  return table;
}

}  // namespace
}  // namespace csv

Table load_csv(const std::filesystem::path& path, const CsvOptions& options) {
  csv::Survey survey;
  Table table = with_path("loading", path, [&] {
    const CsvOptions all = csv::with_schema_options(options);
    survey = csv::survey_file(path, all);
    return detail::dispatch_floating(all.dtype, [&]<class T>() { return csv::read_table<T>(path, survey, all); });
  });
  for (const CsvWarning& warning : survey.warnings) csv::report(path, warning, options);
  return table;
}

}  // namespace lacuna::interop
