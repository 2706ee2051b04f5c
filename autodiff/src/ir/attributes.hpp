#pragma once

#include <memory>

#include "core/src/fail.hpp"
#include "lacuna/autodiff/integers.hpp"

namespace lacuna::detail {

struct IntegersAccess {
  /// The numbers, with `any_size` for one that is not known until a Graph runs.
  static const Dims& known(const Integers& list) { return list.known_; }
  /// The recorded i64 list that gives the numbers. It has no value if all are known.
  static const Var& late(const Integers& list) { return list.late_; }
  static Integers with_late(Dims known, Var late);

  static bool is_all(const Axes& axes) { return axes.all_; }
  /// The axes as numbers, for a value of `rank` whose axes have `names`, if any.
  static Integers resolve(const Axes& axes, int rank, const std::vector<std::string>* names = nullptr);
};

/// The numbers as an i64 list, for arithmetic that a Graph must repeat on each run.
Var to_var(const Integers& list);

/// One of the numbers, as an i64 scalar.
Var entry_of(const Integers& list, int position);

/// A list of integer scalars, in which those that are constants stay known.
Integers integers_from(std::span<const Var> scalars);

/// The extents of x, in the form in which ops take a shape. Unlike `x.shape()`, it may hold `any_size`.
Integers sizes_of(const Var& x);

/// The settings of one use of an op. Each is a list of integers, any of which a Graph may find at run time. A real
/// number, such as an epsilon, is an input instead.
class Attributes {
 public:
  Attributes() = default;
  /// One argument for each slot: an integer, a bool, an enum, a Dims or an Integers.
  template <class... Slots>
  requires(sizeof...(Slots) > 0 && (!std::same_as<Slots, Attributes> && ...)) Attributes(const Slots&... slots) {
    (append(slots), ...);
  }

  template <class Slot> void append(const Slot& slot) {
    if constexpr (std::is_enum_v<Slot> || std::same_as<Slot, bool>) {
      slots_.emplace_back(static_cast<std::int64_t>(slot));
    } else {
      slots_.emplace_back(slot);
    }
  }

  int size() const { return slots_.size(); }
  /// A slot as it is, to pass on to another op.
  const Integers& operator[](int slot) const { return slots_[slot]; }
  Integers& operator[](int slot) { return slots_[slot]; }

  // Attributes may come from a file, so these check what they read.

  /// The numbers of a slot. In a shape rule, one may be `any_size`.
  const Dims& list(int slot) const { return IntegersAccess::known(slots_[slot]); }
  std::int64_t integer(int slot) const {
    if (list(slot).size() != 1) fail("expected one number, not {}", list_text(list(slot)));
    return list(slot)[0];
  }
  bool flag(int slot) const { return choice(slot, 1) != 0; }
  DType dtype(int slot) const { return choice(slot, DType::boolean); }
  /// An enum whose values run from 0 to `last`.
  template <class Enum> Enum choice(int slot, Enum last) const {
    const std::int64_t value = integer(slot);
    if (value < 0 || value > static_cast<std::int64_t>(last)) fail("{} is not a value of attribute {}", value, slot);
    return static_cast<Enum>(value);
  }

  /// The user's code behind a custom op. An op that has some cannot be saved.
  std::shared_ptr<const void> closure;

 private:
  SmallVector<Integers, 1> slots_;
};

}  // namespace lacuna::detail
