#include "interop/src/csv/times.hpp"

#include <algorithm>
#include <map>

#include "interop/src/csv/calendar.hpp"
#include "interop/src/csv/time_shapes.hpp"

namespace lacuna::interop::csv {
namespace {

// No time needs more, and it bounds what a column holds in memory.
constexpr std::size_t longest_time = 100;

// The power of ten that makes microseconds of a count.
std::optional<int> unit_scale(std::string_view format) {
  constexpr std::pair<std::string_view, int> units[] = {{"%s", 6}, {"ms", 3}, {"us", 0}, {"ns", -3}};
  for (const auto& [name, scale] : units) {
    if (format == name) return scale;
  }
  return std::nullopt;
}

// Dates without marks, which look like numbers.
struct DigitDate {
  std::size_t digits;
  const char* format;
  // Whether it is taken without being stated. The others are as likely to be seconds, or to be in another order.
  bool is_certain;
};

constexpr DigitDate digit_dates[] = {{8, "%Y%m%d", true},     {12, "%Y%m%d%H%M", true}, {14, "%Y%m%d%H%M%S", true},
                                     {10, "%Y%m%d%H", false}, {8, "%d%m%Y", false},     {8, "%m%d%Y", false},
                                     {6, "%Y%m", false},      {6, "%y%m%d", false}};

// Numbers that mean something else than seconds if all of a column lies in their range.
struct OtherCount {
  std::int64_t least;
  std::int64_t most;
  const char* cause;
};

constexpr OtherCount other_counts[] = {
    {1800, 2200, R"(may be a year or seconds; give the option times the format "%Y" or "%s")"},
    // From 1954 to 2064, counted from 1900.
    {20'000, 60'000,
     R"(may be a spreadsheet's number for a day, or seconds; save the column as dates, or give the option times the format "%s")"}};

// pandas saves whole numbers with a fraction if their column has a gap.
std::string_view without_zero_fraction(std::string_view number) {
  return number.substr(0, number.size() - (number.ends_with(".0") ? 2 : 0));
}

// One order of day and month, for as long as the cells allow it.
struct Reading {
  std::vector<std::int64_t> times;
  bool is_possible = true;
};

}  // namespace

bool counts_units(std::string_view format) { return unit_scale(format).has_value(); }

TimeReader::TimeReader(const Survey& survey, const TimePlace& place, const CellReader& reader, Budget& budget)
    : survey_(survey), place_(place), reader_(reader) {
  budget.charge(Shape{survey.rows}, DType::i64);
  budget.charge(Shape{survey.rows}, DType::boolean);
}

void TimeReader::append(const Records& record) {
  const std::int64_t row = rows_++;
  if (reader_.is_missing(record[place_.column], survey_.decimal)) return;
  if (place_.clock && reader_.is_missing(record[*place_.clock], survey_.decimal)) return;
  const std::size_t begin = texts_.size();
  texts_ += record[place_.column];
  if (place_.clock) texts_.append(" ").append(record[*place_.clock]);
  const Cell& cell = cells_.emplace_back(Cell{row, record.line(), begin, texts_.size() - begin});
  if (cell.size > longest_time) refuse(cell, "is too long to be a time");
}

TimeColumn TimeReader::finish() const {
  const Times times = read();
  Tensor values = Tensor::zeros({rows_}, DType::i64);
  Tensor valid = Tensor::zeros({rows_}, DType::boolean);
  auto* const value_at = values.mutable_ref().data<std::int64_t>();
  bool* const valid_at = valid.mutable_ref().data<bool>();
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    value_at[cells_[i].row] = times[i];
    valid_at[cells_[i].row] = true;
  }
  return {survey_.header.name(place_.column), Masked(values, valid)};
}

void TimeReader::refuse(const Cell& cell, std::string_view cause) const {
  fail("{}: {} {}", survey_.header.place(cell.line, place_.column), quote(text(cell)), cause);
}

TimeReader::Times TimeReader::read() const {
  if (const auto scale = unit_scale(place_.format)) return read_counts(*scale);
  if (!place_.format.empty()) return read_format(place_.format, "correct the format in the option times");
  if (cells_.empty()) return {};
  return !place_.clock && is_number(reader_.form_of(text(cells_[0]))) ? read_numbers() : read_shapes();
}

TimeReader::Times TimeReader::read_format(const std::string& format, std::string_view advice, bool is_number) const {
  TimeParser parser(format);
  Times times;
  for (const Cell& cell : cells_) {
    const std::string_view written = is_number ? without_zero_fraction(text(cell)) : text(cell);
    // A field may lack its leading zero, so a lost digit would go unseen.
    const bool is_cut = is_number && written.size() != format.size() + 2;
    const auto time = is_cut ? std::nullopt : parser.parse(written);
    if (!time) {
      refuse(cell, fmt::format("is not a possible time in the format {}; {}, or list the cell in missing",
                               quote(format), advice));
    }
    times.push_back(*time);
  }
  return times;
}

TimeReader::Times TimeReader::read_counts(int scale) const {
  // Units and brackets belong to other columns.
  const CsvOptions no_options;
  const CellReader plain(no_options);
  Times times;
  for (const Cell& cell : cells_) {
    const Form form = plain.form_of(text(cell));
    if (!is_number(form) || form == (survey_.decimal == '.' ? Form::comma : Form::point))
      refuse(cell, "is not a plain number, and the column's times are; list it in the option missing");
    const auto time = scaled_integer(text(cell), survey_.decimal, scale);
    // Milliseconds since 1973 are above this, and seconds will not reach it for three thousand years.
    const bool is_finer = place_.format.empty() && (!time || std::abs(*time) >= 100'000'000'000 * one_second);
    if (is_finer) refuse(cell, R"(is too large to be seconds; give the option times the format "ms", "us" or "ns")");
    if (!time || !is_in_calendar(*time)) refuse(cell, "is outside the years 0 to 9999");
    times.push_back(*time);
  }
  return times;
}

TimeReader::Times TimeReader::read_numbers() const {
  // Few numbers are dates by chance, so a sample can tell, and a mistyped date among real ones is still an error.
  constexpr std::size_t most_sampled = 200;
  const std::size_t stride = cells_.size() / most_sampled + 1;
  for (const DigitDate& date : digit_dates) {
    // From about the year 1000 to 3000, or else from 1900 to 2100.
    const std::int64_t first = (date.is_certain ? -354'285 : -25'567) * one_day;
    const std::int64_t last = (date.is_certain ? 376'200 : 47'482) * one_day;
    TimeParser parser(date.format);
    std::int64_t lead = 0;
    for (std::size_t i = 0; i < cells_.size(); i += stride) {
      const std::string_view number = without_zero_fraction(text(cells_[i]));
      const bool fits = number.size() == date.digits && std::ranges::all_of(number, is_digit);
      const auto time = fits ? parser.parse(number) : std::nullopt;
      lead += time && *time >= first && *time < last ? 1 : -1;
    }
    if (lead < 0) continue;
    if (date.is_certain) return read_format(date.format, R"(give the option times the format "%s" for seconds)", true);
    refuse(cells_[0], fmt::format(R"(may be a date or seconds; give the option times a format, such as {} or "%s")",
                                  quote(date.format)));
  }
  Times times = read_counts(6);
  const auto [least, most] = std::ranges::minmax(times);
  for (const OtherCount& other : other_counts) {
    if (least >= other.least * one_second && most <= other.most * one_second) refuse(cells_[0], other.cause);
  }
  return times;
}

TimeReader::Times TimeReader::read_shapes() const {
  struct Parsers {
    ShapeFormats formats;
    TimeParser day_first;
    TimeParser month_first;
  };
  std::map<std::string, Parsers> by_shape;
  const auto parsers_for = [&](const Cell& cell) -> Parsers& {
    const std::string shape = time_shape(text(cell));
    if (const auto known = by_shape.find(shape); known != by_shape.end()) return known->second;
    const std::optional<ShapeFormats> formats = formats_of_shape(shape);
    if (!formats) {
      refuse(cell,
             "is not a time in ISO 8601 or another form that leaves no doubt; give the option times a format, such as "
             "\"%d/%m/%y %H:%M\", or list the cell in missing");
    }
    if (!by_shape.empty() && by_shape.begin()->second.formats.family != formats->family) {
      refuse(cell, fmt::format("is not written as {} on line {} is; write the column's times in one way",
                               quote(text(cells_[0])), cells_[0].line));
    }
    return by_shape.emplace(shape, Parsers{*formats, TimeParser(formats->day_first), TimeParser(formats->month_first)})
        .first->second;
  };

  Reading day_first;
  Reading month_first{{}, !parsers_for(cells_[0]).formats.family.empty()};
  const Cell* settler = nullptr;
  for (const Cell& cell : cells_) {
    Parsers& parsers = parsers_for(cell);
    const auto extend = [&](Reading& reading, TimeParser& parser) {
      const auto time = reading.is_possible ? parser.parse(text(cell)) : std::nullopt;
      if (time) reading.times.push_back(*time);
      reading.is_possible = time.has_value();
    };
    const bool had_both = day_first.is_possible && month_first.is_possible;
    extend(day_first, parsers.day_first);
    extend(month_first, parsers.month_first);
    if (!day_first.is_possible && !month_first.is_possible) {
      if (settler != nullptr && (parsers.day_first.parse(text(cell)) || parsers.month_first.parse(text(cell)))) {
        refuse(cell, fmt::format("has its day and month in another order than {} on line {}", quote(text(*settler)),
                                 settler->line));
      }
      refuse(cell,
             "is not a possible time, or its zone is neither UTC nor an offset; correct it, or list it in the "
             "option missing");
    }
    if (had_both && day_first.is_possible != month_first.is_possible) settler = &cell;
  }
  if (!day_first.is_possible) return month_first.times;
  if (!month_first.is_possible || day_first.times == month_first.times) return day_first.times;
  const Cell& doubtful =
      cells_[std::ranges::mismatch(day_first.times, month_first.times).in1 - day_first.times.begin()];
  const ShapeFormats& formats = parsers_for(doubtful).formats;
  refuse(doubtful, fmt::format("may have its day or its month first; give the option times the format {} or {}",
                               quote(formats.day_first), quote(formats.month_first)));
}

}  // namespace lacuna::interop::csv
