#include "interop/src/import/node.hpp"

#include <bit>
#include "interop/src/import/entries.hpp"
#include "lacuna/core/error.hpp"

namespace lacuna::interop::importing {
namespace {

template <class T> const T& only(const std::vector<T>& values, std::string_view name, std::string_view kind) {
  if (values.size() != 1) fail("the attribute {} must be one {}", name, kind);
  return values[0];
}

int as_axis(std::int64_t number) {
  if (number < -max_rank || number > max_rank) fail("axis {} is out of range for any rank", number);
  return static_cast<int>(number);
}

}  // namespace

Node Node::with_inputs(const std::vector<Var>& inputs) const {
  Node other = *this;
  other.inputs_.clear();
  for (const Var& input : inputs) other.inputs_.push_back({input});
  return other;
}

const Value& Node::value(int input) const {
  if (any_value(input).sequence) fail("input {} must be a tensor, not a sequence", input);
  return inputs_[input];
}

const Value& Node::any_value(int input) const {
  if (input < 0 || !has_input(input)) fail("input {} is missing", std::max(input, 0));
  return inputs_[input];
}

std::vector<Var> Node::inputs() const {
  std::vector<Var> all{value(0).var};
  for (int input = 1; input < input_count(); ++input) all.push_back(value(input).var);
  return all;
}

const Var& Node::floating(int input) const {
  const Var& x = value(input).var;
  if (!is_floating(x.dtype())) refuse(fmt::format("of {}", x.dtype()));
  return x;
}

Var Node::scalar(int input) const {
  const Value& given = value(input);
  return as_scalar(given.is_constant() ? Var(given.known) : given.var);
}

Tensor Node::constant(int input, std::string_view what) const {
  if (!value(input).is_constant()) refuse(fmt::format("with {} that is not a constant", what));
  return value(input).known;
}

Entries Node::all_entries(int input) const {
  const Var& var = value(input).var;
  const Tensor& known = value(input).known;
  const Tensor& gaps = value(input).gaps;
  if (!is_integer(var.dtype())) fail("input {} must hold integers, not {}", input, var.dtype());
  // Ranks depend on such lengths, and every value of a Graph has one rank.
  if (!var.shape().is_fixed()) refuse("with a list of sizes, axes or bounds whose length is not fixed");
  if (var.size() > max_rank) reserve_ops(var.size());
  const auto numbers = known.has_value() ? known.to_vector<std::int64_t>() : std::vector<std::int64_t>();
  const auto is_open = gaps.has_value() ? gaps.to_vector<bool>() : std::vector<bool>(var.size(), !known.has_value());
  const Var dynamic = value(input).is_constant() ? Var() : cast(var.rank() == 1 ? var : flatten(var), DType::i64);
  Entries list;
  for (std::int64_t i = 0; i < var.size(); ++i) list.push_back(is_open[i] ? dynamic(i) : entry(numbers[i]));
  return list;
}

Entries Node::entries(int input) const {
  const Shape& shape = value(input).var.shape();
  if (shape.rank() > 1) fail("input {} must be an integer or a list of them, not {}", input, shape);
  return all_entries(input);
}

std::pair<Entries, Entries> Node::pairs(int input) const {
  const Shape& shape = value(input).var.shape();
  const Entries all = all_entries(input);
  if (shape.rank() != 2 || shape[1] != 2) fail("input {} must be a list of pairs, not {}", input, shape);
  std::pair<Entries, Entries> columns;
  for (std::size_t i = 0; i < all.size(); ++i) (i % 2 == 0 ? columns.first : columns.second).push_back(all[i]);
  return columns;
}

Entries Node::entries(int input, std::string_view attribute) const {
  return has_input(input) ? entries(input) : entries_of(integers(attribute));
}

int Node::axis(int input) const { return as_axis(constant(input, "an axis").item<std::int64_t>()); }

const Attribute& Node::attribute(std::string_view name) const {
  const auto found = record_.attributes.find(name);
  if (found == record_.attributes.end()) fail("the attribute {} is missing", name);
  return found->second;
}

const Subgraph& Node::graph(std::string_view name) const { return only(attribute(name).graphs, name, "graph"); }

Surroundings& Node::surroundings() const {
  if (surroundings_ == nullptr) fail("it cannot be computed while loading");
  has_used_surroundings_ = true;
  return *surroundings_;
}

Rng& Node::generator() const {
  const auto seed = std::bit_cast<std::uint64_t>(real("seed", 0));
  return surroundings().generator(record_, has("seed") ? std::optional(seed) : std::nullopt);
}

std::int64_t Node::integer(std::string_view name, std::optional<std::int64_t> otherwise) const {
  return otherwise && !has(name) ? *otherwise : only(attribute(name).integers, name, "integer");
}

int Node::axis(std::string_view name, std::optional<std::int64_t> otherwise) const {
  return as_axis(integer(name, otherwise));
}

Dims Node::integers(std::string_view name, const Dims& otherwise) const {
  if (!has(name)) return otherwise;
  const Attribute& given = attribute(name);
  if (!given.reals.empty() || !given.texts.empty() || given.tensor.has_value() || given.dtype)
    fail("the attribute {} must be a list of integers", name);
  if (given.integers.size() > max_rank) reserve_ops(std::ssize(given.integers));
  return Dims(std::span(given.integers));
}

double Node::real(std::string_view name, double otherwise) const {
  return has(name) ? only(attribute(name).reals, name, "float") : otherwise;
}

std::string_view Node::text(std::string_view name, std::optional<std::string_view> otherwise) const {
  return otherwise && !has(name) ? *otherwise : std::string_view(only(attribute(name).texts, name, "string"));
}

DType Node::dtype(std::string_view name, std::optional<DType> otherwise) const {
  const std::optional<DType> given = otherwise && !has(name) ? otherwise : attribute(name).dtype;
  if (!given) fail("the attribute {} must be a type", name);
  return *given;
}

void Node::reserve(const Entries& sizes, DType dtype) const {
  // An axis that is empty or open does not spare the work that is done for the others.
  Dims extents;
  for (const Var& size : sizes) extents.push_back(std::max<std::int64_t>(number_in(size).value_or(1), 1));
  budget_.charge_implied(extents, dtype);
  has_reserved_ = true;
}

void Node::refuse(std::string_view what) const { throw UnsupportedError(fmt::format("{} {}", record_.op, what)); }

}  // namespace lacuna::interop::importing
