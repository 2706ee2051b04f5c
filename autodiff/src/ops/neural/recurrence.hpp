#pragma once

#include "autodiff/src/ir/attributes.hpp"

// The attributes of the recurrences, and of their backward ops.
namespace lacuna::detail {

struct GruSettings {
  bool reverse = false;
  bool linear_before_reset = true;
  Fields fields() { return {{"reverse", &reverse}, {"linear_before_reset", &linear_before_reset}}; }
};

struct LstmSettings {
  bool reverse = false;
  Fields fields() { return {{"reverse", &reverse}}; }
};

}  // namespace lacuna::detail
