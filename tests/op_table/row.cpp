#include "tests/op_table/row.hpp"

#include <algorithm>

namespace lacuna::op_table {
namespace {

std::vector<Row>& table() {
  static std::vector<Row> rows;
  return rows;
}

template <class Field> Input changed(Input input, Field Input::*field, const Field& value) {
  input.*field = value;
  return input;
}

}  // namespace

Input Input::plain() const { return changed(*this, &Input::is_maskable, false); }
Input Input::constant() const { return changed(*this, &Input::is_differentiated, false); }
Input Input::free(const Dims& axes) const { return changed(*this, &Input::free_axes, axes); }

Input real(const Shape& shape, double low, double high) { return {.shape = shape, .low = low, .high = high}; }

Input integers(const Shape& shape, std::int64_t low, std::int64_t high, DType dtype) {
  return {.shape = shape, .dtype = dtype, .low = static_cast<double>(low), .high = static_cast<double>(high)};
}

Input booleans(const Shape& shape) { return integers(shape, 0, 1, DType::boolean); }

Input given(const Tensor& elements) {
  return {.shape = elements.shape(), .dtype = elements.dtype(), .elements = elements, .free_axes = {}};
}

Results::Results(const Var& result) : values{Masked(result)} {}
Results::Results(const Masked& result) : values{result} {}
Results::Results(const std::vector<Var>& results) : values(results.begin(), results.end()) {}
Results::Results(std::vector<Masked> results) : values(std::move(results)) {}
Results::Results(std::initializer_list<Results> results) {
  for (const Results& part : results) values.insert(values.end(), part.values.begin(), part.values.end());
}

Forms plain(std::function<Results(const Vars&)> function) { return {std::move(function), nullptr}; }
Forms masked(std::function<Results(const Maskeds&)> function) { return {nullptr, std::move(function)}; }

Rows::Rows(const std::vector<Row>& rows) {
  for (const Row& row : rows) table().insert(std::ranges::upper_bound(table(), row.name, {}, &Row::name), row);
}

const std::vector<Row>& all_rows() { return table(); }

}  // namespace lacuna::op_table
