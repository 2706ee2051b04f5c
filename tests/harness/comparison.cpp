#include "tests/harness/comparison.hpp"

#include <cmath>

#include "core/src/fail.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {
namespace {

using detail::fail;

template <class Compare>
void compare_each(const NamedTensors& actual, const NamedTensors& expected, const Compare& compare) {
  for (const auto& entry : expected) {
    const auto found = actual.find(entry.first);
    if (found == actual.end()) fail("there is no {}", entry.first);
    detail::with_context(entry.first, [&] { compare(found->second, entry.second); });
  }
}

void require_identical(const Tensor& actual, const Tensor& expected) {
  if (!same_bits(actual, expected)) fail("the bits of\n{}\nare not those of\n{}", actual, expected);
}

}  // namespace

void require_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    fail("got {}, not {}", detail::type_text(actual), detail::type_text(expected));
  }
  if (!is_floating(expected.dtype())) return require_identical(actual, expected);

  const std::vector<double> got = actual.to_vector<double>();
  const std::vector<double> wanted = expected.to_vector<double>();
  double scale = 1;
  for (const double value : wanted) {
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  for (std::size_t i = 0; i < got.size(); ++i) {
    const bool is_equal = got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]));
    if (is_equal || std::abs(got[i] - wanted[i]) <= tolerance * scale) continue;
    fail("element {} of {} is {}, not {}", i, detail::type_text(actual), got[i], wanted[i]);
  }
}

void require_close(const NamedTensors& actual, const NamedTensors& expected, double tolerance) {
  compare_each(actual, expected, [&](const Tensor& a, const Tensor& b) { require_close(a, b, tolerance); });
}

void require_same_bits(const NamedTensors& actual, const NamedTensors& expected) {
  compare_each(actual, expected, require_identical);
}

void require_zero_where_hidden(const Tensor& values, const Tensor& valid) {
  const std::vector<double> elements = values.to_vector<double>();
  const std::vector<bool> is_valid = valid.broadcast_to(values.shape()).to_vector<bool>();
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (!is_valid[i] && elements[i] != 0) fail("element {} is hidden, but has {} and not 0", i, elements[i]);
  }
}

}  // namespace lacuna::test
