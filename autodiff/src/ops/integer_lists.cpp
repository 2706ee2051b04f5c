#include "autodiff/src/ops/integer_lists.hpp"

#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna::detail {
namespace {

// `dynamic()` is recorded only if some number is not known.
template <class Dynamic> Integers known_or_dynamic(Dims known, const Dynamic& dynamic) {
  if (!has_unknown(known)) return known;
  return IntegersAccess::with_dynamic(std::move(known), dynamic());
}

}  // namespace

Integers joined(const Integers& first, const Integers& second) {
  Dims known = IntegersAccess::known(first);
  known.append(IntegersAccess::known(second));
  return known_or_dynamic(std::move(known), [&] { return concat({to_var(first), to_var(second)}); });
}

Integers picked(const Integers& list, const Dims& positions) {
  Dims known;
  for (const std::int64_t position : positions) known.push_back(IntegersAccess::known(list)[position]);
  return known_or_dynamic(std::move(known), [&] { return take(to_var(list), to_var(positions)); });
}

Integers negated(const Integers& list) {
  Dims known = IntegersAccess::known(list);
  for (std::int64_t& number : known) number = multiply_extents(number, -1);
  return known_or_dynamic(std::move(known), [&] { return neg(to_var(list)); });
}

const Integers& require_one(const Integers& list, std::string_view what) {
  if (list.size() != 1) fail("{} must be one number, not {}", what, list_text(IntegersAccess::known(list)));
  return list;
}

const Integers& require_count(const Integers& list, std::string_view what) {
  const std::int64_t count = IntegersAccess::known(require_one(list, what))[0];
  if (count < 0 && count != any_size) fail("{} is {}, but cannot be negative", what, count);
  return list;
}

}  // namespace lacuna::detail
