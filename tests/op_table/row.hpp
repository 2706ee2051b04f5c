#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lacuna/autodiff/masked.hpp"

// The table that drives the op tests. Each family lists its rows in a file of its own in rows/:
//
//   const Rows rows({
//       {"log", {real({3, 4}, 0.5, 2)}, both([](const auto& x) { return log(x[0]); })},
//       {"linear", {real({3, 4}), real({2, 4}).plain()}, both([](const auto& x) { return linear(x[0], x.plain(1)); })},
//       {"detach", {real({3})}, plain([](const Vars& x) { return detach(x[0]); }), {.derivatives = 0}},
//   });
//
// Every row is checked for its first and second derivatives, f32 against f64, views, empty inputs and hidden entries,
// and as a compiled function and a saved Graph. Whether its values are the right ones is left to other tests.
namespace lacuna::op_table {

/// How one input of a row is made. Draws are seeded by the row's name.
struct Input {
  Shape shape;
  /// Either floating dtype stands for the precision under test.
  DType dtype = DType::f64;
  double low = 0;
  double high = 0;
  /// Used in place of a draw, if it has a value.
  Tensor elements = {};
  bool is_maskable = true;
  bool is_differentiated = true;
  /// The axes that a Graph records as `any_size`. If the first input has any, the first of them is the row's batch: it
  /// is also run empty and longer, together with every other free axis of the same extent.
  Dims free_axes = shape.rank() > 0 ? Dims{0} : Dims{};

  /// Stays a Var in the Masked form, which reads it by `x.plain(i)`.
  Input plain() const;
  /// Is not differentiated.
  Input constant() const;
  Input free(const Dims& axes) const;
  /// Has no free axis.
  Input fixed() const { return free({}); }
};

/// Floating-point values drawn from [low, high].
Input real(const Shape& shape, double low = -2, double high = 2);
/// Whole numbers drawn from [low, high]. Hidden ones are replaced by values far out of range.
Input integers(const Shape& shape, std::int64_t low, std::int64_t high, DType dtype = DType::i64);
Input booleans(const Shape& shape);
/// These elements, and no free axis.
Input given(const Tensor& elements);

/// What a row's function is called with. `X` is Var or Masked.
template <class X> struct Arguments {
  const X& operator[](int input) const { return values[input]; }
  /// An input that was marked `plain`.
  const Var& plain(int input) const { return unmasked[input]; }

  std::vector<X> values;
  std::vector<Var> unmasked;
  /// The floating dtype under test.
  DType precision;
};
using Vars = Arguments<Var>;
using Maskeds = Arguments<Masked>;

/// What a row's function gives: a Var, a Masked, a vector of either, or `Results{a, b}`.
struct Results {
  Results(const Var& result);
  Results(const Masked& result);
  Results(const std::vector<Var>& results);
  Results(std::vector<Masked> results);
  Results(std::initializer_list<Results> results);

  std::vector<Masked> values;
};

/// A function in its two forms, either of which may be absent.
struct Forms {
  std::function<Results(const Vars&)> plain;
  std::function<Results(const Maskeds&)> masked;
};

Forms plain(std::function<Results(const Vars&)> function);
Forms masked(std::function<Results(const Maskeds&)> function);
/// From a generic lambda. With every entry valid, the two forms must agree.
template <class Function> Forms both(const Function& function) { return {function, function}; }

struct RowOptions {
  /// The highest order of derivative that central differences can confirm.
  int derivatives = 2;
  /// An empty batch is an Error.
  bool refuses_empty = false;
  /// It makes a NaN on purpose and drops it, which DetectNonFinite rightly reports.
  bool makes_nan = false;
};

struct Row {
  /// Unique, such as "sum" or "sum, two axes".
  std::string name;
  std::vector<Input> inputs;
  Forms forms;
  RowOptions options = {};
};

/// Adds rows to the table when it is constructed.
struct Rows {
  explicit Rows(const std::vector<Row>& rows);
};

/// The table, ordered by name.
const std::vector<Row>& all_rows();

}  // namespace lacuna::op_table
