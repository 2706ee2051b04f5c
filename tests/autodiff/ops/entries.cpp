#include "tests/autodiff/ops/entries.hpp"

namespace lacuna::test {

bool operator==(const Entries& actual, const Entries& expected) {
  return std::ranges::equal(actual.values, expected.values, [](const Entry& a, const Entry& b) {
    if (!a || !b || std::isinf(*b)) return a == b;
    return std::isnan(*b) ? std::isnan(*a) : std::abs(*a - *b) <= 1e-6 * std::abs(*b);
  });
}

doctest::String toString(const Entries& entries) {
  std::string text;
  for (const Entry& entry : entries.values) text += entry ? fmt::format(" {}", *entry) : " hidden";
  return ("{" + text + " }").c_str();
}

Entries entries(const Masked& x) {
  const std::vector<bool> valid = x.valid().value().to_vector<bool>();
  Entries found{};
  for (const double value : x.zero_filled().value().to_vector<double>()) {
    found.values.push_back(valid[found.values.size()] ? Entry(value) : hidden);
  }
  return found;
}

Entries entries(const Var& x) { return entries(Masked(x)); }

Var list(const std::vector<double>& values, DType dtype) { return grid(values, {values.size()}, dtype); }
Var grid(const std::vector<double>& values, const Shape& shape, DType dtype) { return tensor_of(values, shape, dtype); }

Masked gappy(const Entries& entries) { return gappy(entries, {entries.values.size()}); }

Masked gappy(const Entries& entries, const Shape& shape) {
  std::vector<double> values;
  std::vector<double> valid;
  for (const Entry& entry : entries.values) {
    values.push_back(entry.value_or(nan));
    valid.push_back(entry ? 1 : 0);
  }
  return {grid(values, shape), grid(valid, shape, DType::boolean)};
}

}  // namespace lacuna::test
