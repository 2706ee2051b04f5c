#pragma once

#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/nn/imputer.hpp"

namespace lacuna::detail::imputer {

/// A user's rows, checked, with every part present.
struct Given {
  explicit Given(const nn::ImputerRows& rows);

  std::int64_t rows() const { return numbers.shape()[0]; }

  Masked numbers;
  Masked categories;  ///< i64
  Masked times;       ///< f64 [rows]
  Masked groups;      ///< i64 [rows]
  bool has_times;
  bool has_groups;
};

/// Rows as the methods read them: each series together, in order of time.
struct Sheet {
  std::int64_t rows() const { return cells.shape()[0]; }
  Sheet at(const Var& positions) const;

  Masked cells;   ///< [rows, columns]: the finite numbers, and then the categories' codes.
  Var series;     ///< i64 [rows], which differs from one series to the next.
  Var times;      ///< f64 [rows]
  Var intervals;  ///< f64 [rows]: the time since the row before, or 0 at the start of a series.
};

/// The i64 positions of the rows by group and then by time. Ties keep their order.
Var order_in_time(const Given& given);

Sheet sheet_of(const Given& given, const Var& order);

/// Rows from all over the sheet, about that many, in runs of `run`.
Sheet sample_of(const Sheet& sheet, std::int64_t rows, std::int64_t run);

/// One member of each part, end to end.
template <class Part> Var joined(const std::vector<Part>& parts, Var Part::*member) {
  std::vector<Var> members;
  members.reserve(parts.size());
  for (const Part& part : parts) members.push_back(part.*member);
  return concat(members);
}

}  // namespace lacuna::detail::imputer
