#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "lacuna/autodiff/operand.hpp"

namespace lacuna {
namespace detail {
struct IntegersAccess;
}

/// Whole numbers that shape an op, such as sizes or bounds: one number, a list, a Shape, an integer Var of rank 0 or
/// 1, or a list that mixes numbers and Vars, as in `{extent(x, 0), -1}`. A Graph reads the Vars again on each run.
class Integers {
 public:
  /// One entry of a mixed list.
  class Entry {
   public:
    /// A number, or an integer Var.
    template <Integer T> Entry(T number) : number_(static_cast<std::int64_t>(number)) {}
    Entry(Var value) : number_(any_size), value_(std::move(value)) {}

   private:
    friend class Integers;
    std::int64_t number_;
    Var value_;
  };

  Integers() = default;
  /// From any of those forms, implicitly.
  template <Integer T> Integers(T number) : Integers(Dims{static_cast<std::int64_t>(number)}) {}
  Integers(std::initializer_list<Entry> entries);
  Integers(Dims numbers);
  Integers(const Shape& shape) : Integers(shape.dims()) {}
  template <Integer T> Integers(const std::vector<T>& numbers) : Integers(widened(numbers)) {}
  template <Plain T> Integers(const T& values) { read(values); }

  /// How many numbers there are.
  int size() const { return known_.size(); }

 private:
  friend struct detail::IntegersAccess;

  template <class T> static Dims widened(const std::vector<T>& numbers) {
    Dims result;
    for (const T number : numbers) result.push_back(static_cast<std::int64_t>(number));
    return result;
  }
  void read(const Var& values);

  Dims known_;   // With `any_size` for a number that only `dynamic_` can give.
  Var dynamic_;  // An i64 list that is being recorded.
};

/// The type of `all_axes`.
struct AllAxes {};

/// Every axis, whatever the rank.
inline constexpr AllAxes all_axes;

/// The axes of a reduction: one, a list, a Var, `all_axes`, or names that `Masked::rename` gave. An empty list
/// reduces nothing, and a repeated axis is an error.
class Axes {
 public:
  /// From any of those forms, implicitly.
  Axes(AllAxes) : all_(true) {}
  template <Integer T> Axes(T axis) : numbers_(axis) {}
  Axes(std::initializer_list<Integers::Entry> axes) : numbers_(axes) {}
  Axes(Dims axes) : numbers_(std::move(axes)) {}
  Axes(Integers axes) : numbers_(std::move(axes)) {}
  template <Integer T> Axes(const std::vector<T>& axes) : numbers_(axes) {}
  template <Plain T> Axes(const T& axes) : numbers_(axes) {}
  Axes(std::initializer_list<std::string> names) : names_(names) {}
  template <std::size_t N> Axes(const char (&name)[N]) : names_{name} {}
  Axes(std::string name) : names_{std::move(name)} {}
  Axes() = default;

 private:
  friend struct detail::IntegersAccess;

  Integers numbers_;
  std::vector<std::string> names_;
  bool all_ = false;
};

}  // namespace lacuna
