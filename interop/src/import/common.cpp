#include "interop/src/import/idioms.hpp"
#include "lacuna/autodiff/einsum.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

Var softsign(const Node& node) { return node.floating(0) / (1 + abs(node[0])); }

Var tiled(const Node& node) {
  const Entries repeats = node.entries(1);
  require_length(std::ssize(repeats), node[0].rank(), "the repeats");
  return tile(node[0], list_of(repeats));
}

constexpr Converter common_table[] = {
    {"Abs", unary<Function::abs>, {term}},
    {"Acos", floating_unary<Function::acos>, {term}},
    {"Acosh", floating_unary<Function::acosh>, {term}},
    {"Add", binary<Function::add>, {addend, addend}},
    {"Asin", floating_unary<Function::asin>, {term}},
    {"Asinh", floating_unary<Function::asinh>, {term}},
    {"Atan", floating_unary<Function::atan>, {term}},
    {"Atanh", floating_unary<Function::atanh>, {term}},
    {"Ceil", unary<Function::ceil>, {setting}},
    {"Cos", floating_unary<Function::cos>, {term}},
    {"Cosh", floating_unary<Function::cosh>, {term}},
    {"Div", binary<Function::div>, {term, divisor}},
    {"Einsum",
     [](const Node& node) { return einsum(node.text("equation"), node.inputs()); },
     {weight, more},
     "equation"},
    {"Erf", floating_unary<Function::erf>, {term}},
    {"Exp", floating_unary<Function::exp>, {term}},
    {"Floor", unary<Function::floor>, {setting}},
    {"Greater", binary<Function::greater>, {setting, setting}},
    {"Identity", [](const Node& node) { return node.any_value(0); }, {moved}},
    {"Less", binary<Function::less>, {setting, setting}},
    {"Log", floating_unary<Function::log>, {term}},
    {"Mul", binary<Function::mul>, {factor, factor}},
    {"Neg", unary<Function::neg>, {subtrahend}},
    {"Range", range, {setting, setting, setting}, "stash_type=1"},
    {"Reciprocal", floating_unary<Function::reciprocal>, {term}},
    {"Relu", unary<Function::relu>, {term}},
    {"Round", unary<Function::round>, {setting}},
    {"Sigmoid", floating_unary<Function::sigmoid>, {term}},
    {"Sign", unary<Function::sign>, {setting}},
    {"Sin", floating_unary<Function::sin>, {term}},
    {"Sinh", floating_unary<Function::sinh>, {term}},
    {"Softplus", floating_unary<Function::softplus>, {term}},
    {"Softsign", softsign, {term}},
    {"Sqrt", floating_unary<Function::sqrt>, {radicand}},
    {"StopGradient", [](const Node& node) { return detach(node[0]); }, {setting}},
    {"Sub", binary<Function::sub>, {term, subtrahend}},
    {"Tan", floating_unary<Function::tan>, {term}},
    {"Tanh", floating_unary<Function::tanh>, {term}},
    {"Tile", tiled, {moved, setting}},
};

}  // namespace

Family common_converters() { return common_table; }

}  // namespace lacuna::interop::importing
