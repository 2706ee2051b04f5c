#pragma once

#include "core/src/fail.hpp"
#include "lacuna/autodiff/integers.hpp"

namespace lacuna::detail {

struct IntegersAccess {
  /// The numbers, with `any_size` for one that is not known until a Graph runs.
  static const Dims& known(const Integers& list) { return list.known_; }
  /// The recorded i64 list that gives the numbers. It has no value if all are known.
  static const Var& dynamic(const Integers& list) { return list.dynamic_; }
  static Integers with_dynamic(Dims known, Var dynamic) {
    Integers list;
    list.known_ = std::move(known);
    list.dynamic_ = std::move(dynamic);
    return list;
  }

  static bool is_all(const Axes& axes) { return axes.all_; }
  /// The axes as numbers, for a value of `rank` whose axes have `names`, if any.
  static Integers resolve(const Axes& axes, int rank, const std::vector<std::string>* names = nullptr);
};

/// The numbers of an attribute. In a shape rule, one may be `any_size`.
inline const Dims& numbers_in(const Integers& list) { return IntegersAccess::known(list); }

/// The same for an attribute that must be one number, which a file may not have kept to.
inline std::int64_t one_number_in(const Integers& list) {
  if (list.size() != 1) fail("expected one number, not {}", list_text(numbers_in(list)));
  return numbers_in(list)[0];
}

}  // namespace lacuna::detail
