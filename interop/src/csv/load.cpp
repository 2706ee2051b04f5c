#include <algorithm>
#include <map>

#include "autodiff/src/ops/masks.hpp"
#include "core/src/dispatch.hpp"
#include "interop/src/csv/cells.hpp"
#include "interop/src/csv/survey.hpp"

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
  CategoryWriter(std::int64_t rows, Budget& budget) : codes_(Shape{rows}, budget) {}

  void append_missing() { codes_.append(0, false); }
  void append(std::string_view label) {
    auto known = arrivals_.lower_bound(label);
    if (known == arrivals_.end() || known->first != label)
      known = arrivals_.emplace_hint(known, label, arrivals_.size());
    codes_.append(known->second, true);
  }

  // Renumbers the labels in sorted order, so that codes do not depend on the order of the rows.
  void finish(TextColumn& column) {
    std::vector<std::int64_t> ranks(std::max<std::size_t>(arrivals_.size(), 1));
    for (const auto& [label, arrival] : arrivals_) {
      ranks[arrival] = std::ssize(column.labels);
      column.labels.push_back(label);
    }
    for (std::int64_t& code : codes_.values()) code = ranks[code];
    column.codes = codes_.finish();
  }

 private:
  MaskedWriter<std::int64_t> codes_;
  std::map<std::string, std::int64_t, std::less<>> arrivals_;
};

template <class T> void append_number(MaskedWriter<T>& values, double number) {
  const auto value = static_cast<T>(number);
  if (std::isinf(value) && !std::isinf(number))
    fail("{} is beyond the range of f32; set the option dtype to f64", number);
  values.append(value, !std::isnan(value));
}

template <class T>
Table read_table(const std::filesystem::path& path, const Survey& survey, const CsvOptions& options) {
  Budget budget(options.limits);
  MaskedWriter<T> values(Shape{survey.rows, survey.numeric_columns.size()}, budget);
  std::vector<CategoryWriter> categories;
  if (options.categories) {
    while (categories.size() < survey.text_columns.size()) categories.emplace_back(survey.rows, budget);
  }

  const CellReader reader(options);
  Records record(path, survey.header.dialect, options.limits);
  for (std::int64_t row = 0; row < survey.rows; ++row) {
    do {
      if (!record.next()) fail("the file changed while it was being read");
    } while (!survey.is_row(record));

    for (const std::size_t column : survey.numeric_columns) {
      detail::with_context([&] { return survey.header.place(record.line(), column); },
                           [&] { append_number(values, reader.number(record[column], survey.decimal)); });
    }
    for (std::size_t i = 0; i < categories.size(); ++i) {
      const std::string_view cell = record[survey.text_columns[i]];
      reader.is_missing(cell, survey.decimal) ? categories[i].append_missing() : categories[i].append(cell);
    }
  }

  Table table;
  table.values = values.finish();
  for (const std::size_t column : survey.numeric_columns) table.columns.push_back(survey.header.name(column));
  for (const std::size_t column : survey.text_columns)
    table.text_columns.push_back({survey.header.name(column), {}, {}});
  for (std::size_t i = 0; i < categories.size(); ++i) categories[i].finish(table.text_columns[i]);
  return table;
}

}  // namespace
}  // namespace csv

Table load_csv(const std::filesystem::path& path, const CsvOptions& options) {
  return with_path("loading", path, [&] {
    const csv::Survey survey = csv::survey_file(path, options);
    return detail::dispatch_floating(options.dtype,
                                     [&]<class T>() { return csv::read_table<T>(path, survey, options); });
  });
}

Masked Table::column(std::string_view name) const {
  const auto matches = std::ranges::count(columns, name) + std::ranges::count(text_columns, name, &TextColumn::name);
  if (matches != 1) fail("column: the table has {} columns named {}", matches, quote(name));
  if (const auto numeric = std::ranges::find(columns, name); numeric != columns.end()) {
    return values(Slice{}, numeric - columns.begin());
  }
  const TextColumn& text = *std::ranges::find(text_columns, name, &TextColumn::name);
  if (!detail::raw_values(text.codes).has_value()) {
    fail("column: {} is text; set the option categories to read it as codes", quote(name));
  }
  return text.codes;
}

}  // namespace lacuna::interop
