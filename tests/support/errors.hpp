#pragma once

#include <doctest/doctest.h>

#include "lacuna/core/error.hpp"

/// Checks that the expression throws an Error whose message contains `text`.
#define CHECK_FAILS(text, ...) \
  CHECK_THROWS_WITH_AS(static_cast<void>(__VA_ARGS__), doctest::Contains(text), lacuna::Error)
