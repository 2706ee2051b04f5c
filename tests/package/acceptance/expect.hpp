#pragma once
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>
#include <limits>
#include <vector>

inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

inline void expect(const lacuna::Var& actual, const std::vector<double>& expected) {
  const std::vector<double> values = actual.value().to_vector<double>();
  REQUIRE(values.size() == expected.size());
  for (std::size_t i = 0; i < values.size(); ++i) CHECK(values[i] == doctest::Approx(expected[i]).epsilon(1e-5));
}
