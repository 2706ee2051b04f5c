#pragma once

#include <tuple>
#include <vector>

#include "lacuna/autodiff/masked.hpp"

namespace lacuna::detail {

/// How Vars were nested in a compiled function's arguments or results.
struct Nesting {
  Dims counts;  // The length of each vector, and whether each Var has a value.
  SmallVector<std::shared_ptr<const std::vector<std::string>>, 2> axis_names;
};

/// The shape in which the mask of a Masked is laid out.
enum class MaskForm : std::uint8_t { small, whole_if_any, whole };

/// Nested values, laid out flat.
struct NestedValues {
  SmallVector<Var, 8> vars = {};
  Nesting nesting = {};
  MaskForm masks = MaskForm::small;
};

/// A place in a NestedValues, which is taken apart in the order in which it was filled.
struct NestedReader {
  NestedValues& nested;
  int var = 0;
  int count = 0;
  int names = 0;
};

/// How a type passes in and out of a compiled function.
template <class T> struct Nested {
  static_assert(sizeof(T) == 0,
                "compile, loops and branches take and give Var, Masked and Loss, and tuples and vectors of them");
};

template <> struct Nested<Var> {
  static void put(const Var& x, NestedValues& nested);
  static Var take(NestedReader& reader);
};

template <> struct Nested<Masked> {
  static void put(const Masked& x, NestedValues& nested);
  static Masked take(NestedReader& reader);
};

template <class T> struct Nested<std::vector<T>> {
  static void put(const std::vector<T>& items, NestedValues& nested) {
    nested.nesting.counts.push_back(std::ssize(items));
    for (const T& item : items) Nested<T>::put(item, nested);
  }
  static std::vector<T> take(NestedReader& reader) {
    std::vector<T> items;
    for (auto left = reader.nested.nesting.counts[reader.count++]; left > 0; --left) {
      items.push_back(Nested<T>::take(reader));
    }
    return items;
  }
};

template <class Tuple, class... T> struct NestedTuple {
  static void put(const Tuple& items, NestedValues& nested) {
    std::apply([&](const T&... item) { (Nested<T>::put(item, nested), ...); }, items);
  }
  // Braces evaluate from left to right.
  static Tuple take([[maybe_unused]] NestedReader& reader) { return Tuple{Nested<T>::take(reader)...}; }
};

template <class... T> struct Nested<std::tuple<T...>> : NestedTuple<std::tuple<T...>, T...> {};
template <class A, class B> struct Nested<std::pair<A, B>> : NestedTuple<std::pair<A, B>, A, B> {};

}  // namespace lacuna::detail
