#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lacuna::detail {

/// One character for each axis. A letter stands for itself, and 1, 2, ... for the axes of "...", from the right.
using Labels = std::string;

/// An einsum equation with its ellipses and its output written out.
struct Equation {
  std::vector<Labels> operands;
  Labels output;
};

/// Throws if the text is malformed or does not fit operands of these ranks.
Equation parse_equation(std::string_view text, std::span<const int> ranks);

inline bool contains(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

/// Such as "the label 'i'", for messages.
std::string label_text(char label);

}  // namespace lacuna::detail
