#include "interop/src/import/entries.hpp"

#include "autodiff/src/engine/apply.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/indexing.hpp"

namespace lacuna::interop::importing {

Var entry(std::int64_t number) { return Tensor::full({}, number, DType::i64); }

Entries entries_of(const Dims& numbers) {
  Entries entries;
  for (const std::int64_t number : numbers) entries.push_back(entry(number));
  return entries;
}

Entries sizes_of(const Var& x) {
  Entries sizes;
  for (int axis = 0; axis < x.rank(); ++axis) sizes.push_back(extent(x, axis));
  return sizes;
}

std::optional<std::int64_t> number_in(const Var& entry) {
  return detail::is_symbolic(entry) ? std::nullopt : std::optional(entry.item<std::int64_t>());
}

Integers list_of(const Entries& entries) { return detail::integers_from(entries); }

Var as_scalar(const Var& x) { return x.rank() == 0 ? x : reshape(x, Dims{}); }

Var pick(const Var& condition, const Var& if_true, const Var& if_false) {
  const std::optional<std::int64_t> known = number_in(condition);
  if (!known) return where(condition, if_true, if_false);
  return *known != 0 ? if_true : if_false;
}

Entries by_axis(const Entries& values, const Entries& axes, int rank, std::int64_t otherwise) {
  require_length(std::ssize(values), std::ssize(axes), "a list with an entry for each listed axis");
  if (std::ssize(axes) > rank) fail("{} axes are too many for rank {}", axes.size(), rank);
  Entries spread(rank, entry(otherwise));
  if (std::ranges::none_of(axes, detail::is_symbolic)) {
    Dims numbers;
    for (const Var& axis : axes) numbers.push_back(axis.item<std::int64_t>());
    detail::resolve_axes(numbers, rank);
    for (int i = 0; i < numbers.size(); ++i) spread[detail::resolve_axis(numbers[i], rank)] = values[i];
    return spread;
  }
  // The flip changes nothing, but has each run refuse an axis that is repeated.
  const Var whole = reshape(flip(full(Dims(rank, 1), otherwise, DType::i64), list_of(axes)), 1);
  const Var list = scatter(broadcast_to(whole, rank), stack(axes), stack(values), 0);
  for (int axis = 0; axis < rank; ++axis) spread[axis] = list(axis);
  return spread;
}

void require_length(std::int64_t length, std::int64_t count, std::string_view what) {
  if (length != count) fail("{} must have {} entries, not {}", what, count, length);
}

}  // namespace lacuna::interop::importing
