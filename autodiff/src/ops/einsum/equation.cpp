#include "autodiff/src/ops/einsum/equation.hpp"

#include <algorithm>

#include "core/src/fail.hpp"

namespace lacuna::detail {
namespace {

constexpr std::string_view dots = "...";
static_assert(max_rank < 'A', "the labels of an ellipsis must not reach the letters");

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// The letters on each side of an ellipsis, if there is one.
struct Term {
  explicit Term(std::string_view text) {
    const std::size_t split = text.find(dots);
    has_ellipsis = split != std::string_view::npos;
    before = text.substr(0, split);
    if (has_ellipsis) after = text.substr(split + dots.size());
    if (!std::ranges::all_of(before + after, is_letter)) fail("{:?} may hold only letters and one \"...\"", text);
  }

  Labels labels(int ellipsis_rank) const {
    Labels all = before;
    for (int label = ellipsis_rank; label > 0; --label) all += static_cast<char>(label);
    return all + after;
  }

  Labels before;
  Labels after;
  bool has_ellipsis;
};

Labels implicit_output(const Labels& used, int ellipsis_rank) {
  Labels output = Term(dots).labels(ellipsis_rank);
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::ranges::count(used, letter) == 1) output += letter;
  }
  return output;
}

// An output with no ellipsis sums over its axes, as in PyTorch.
Labels explicit_output(const Term& term, const Labels& used, int ellipsis_rank) {
  Labels output = term.labels(term.has_ellipsis ? ellipsis_rank : 0);
  for (const char label : output) {
    if (!contains(used, label)) fail("the output has {}, but no operand does", label_text(label));
    if (std::ranges::count(output, label) > 1) fail("the output repeats {}", label_text(label));
  }
  return output;
}

}  // namespace

Equation parse_equation(std::string_view text, std::span<const int> ranks) {
  std::string compact(text);
  std::erase(compact, ' ');
  const std::size_t arrow = compact.find("->");
  std::string_view rest = std::string_view(compact).substr(0, arrow);
  const std::int64_t term_count = std::ranges::count(rest, ',') + 1;
  if (term_count != std::ssize(ranks))
    fail("the equation has {} operands, but {} were given", term_count, ranks.size());

  Equation equation;
  Labels used;
  int ellipsis_rank = 0;
  for (const int rank : ranks) {
    const std::string_view term_text = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(term_text.size() + 1, rest.size()));
    const Term term(term_text);
    const std::int64_t unlabelled = rank - std::ssize(term.before) - std::ssize(term.after);
    if (unlabelled < 0 || (unlabelled > 0 && !term.has_ellipsis)) {
      fail("{:?} does not fit operand {}, which has {} axes", term_text, equation.operands.size(), rank);
    }
    used += equation.operands.emplace_back(term.labels(static_cast<int>(unlabelled)));
    ellipsis_rank = std::max(ellipsis_rank, static_cast<int>(unlabelled));
  }
  equation.output = arrow == std::string::npos ? implicit_output(used, ellipsis_rank)
                                               : explicit_output(Term(compact.substr(arrow + 2)), used, ellipsis_rank);
  return equation;
}

std::string label_text(char label) {
  return is_letter(label) ? fmt::format("the label '{}'", label) : fmt::format("axis {} of \"...\"", -label);
}

}  // namespace lacuna::detail
