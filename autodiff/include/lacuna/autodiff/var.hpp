#pragma once

#include <string>
#include <utility>

#include "lacuna/core/format.hpp"
#include "lacuna/core/tensor.hpp"

namespace lacuna {
namespace detail {

struct Node;
struct Origin;
struct VarAccess;
void destroy_node(Counted* counted) noexcept;
using NodeHandle = Handle<Node, destroy_node>;
void destroy_origin(Counted* counted) noexcept;
using OriginHandle = Handle<Origin, destroy_origin>;

}  // namespace detail

/// A value in a computation: a Tensor and, if it is tracked, the op that made it. Copies are free.
class Var {
 public:
  /// Holds nothing; any use but assignment and `has_value` throws.
  Var() = default;
  /// A constant.
  Var(Tensor value) : tensor_(std::move(value)) {}

  /// False for `Var()`, which stands for an absent argument such as a bias.
  bool has_value() const { return tensor_.has_value(); }
  /// Whether a gradient can flow through it.
  bool is_tracked() const { return static_cast<bool>(node_); }

  /// The type of its elements.
  DType dtype() const { return tensor_.dtype(); }
  /// Its extents. While recording, one may be `any_size`.
  const Shape& shape() const { return tensor_.shape(); }
  /// The number of axes.
  int rank() const { return tensor_.rank(); }
  /// The number of elements.
  std::int64_t size() const { return tensor_.size(); }

  /// The elements. Throws for a value that is being recorded, which has none yet.
  const Tensor& value() const;
  /// The one element of a Var of size 1.
  template <Element T = double> T item() const { return value().item<T>(); }

  /// A view, indexed as in NumPy: `x(0, Slice{1, -1}, ellipsis, new_axis)`.
  template <std::convertible_to<Index>... Entries> Var operator()(const Entries&... entries) const {
    return slice(std::array<Index, sizeof...(Entries)>{entries...});
  }
  /// As `operator()`, for an index that is built at run time.
  Var slice(std::span<const Index> index) const;

  // Only a named Var can be assigned, so `x(0) = y` does not compile.
  Var(const Var&) = default;
  Var(Var&&) noexcept = default;
  Var& operator=(const Var&) & = default;
  Var& operator=(Var&&) & noexcept = default;

 private:
  friend struct detail::VarAccess;

  Tensor tensor_;
  detail::NodeHandle node_;
  detail::OriginHandle origin_;  // Null unless it was computed from a loss.
  int output_ = 0;
};

/// A new leaf with the floating-point value of `x`, whose gradient can be asked for.
Var track(const Var& x);

/// The value of `x` as a constant, through which no gradient flows.
Var detach(const Var& x);

/// While one is alive, the results of this thread's ops are not tracked.
class NoGrad {
 public:
  /// Turns tracking off. The destructor puts it back as it was.
  NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

 private:
  bool was_tracking_;
};

/// The elements as NumPy prints them; while recording, the dtype and shape.
std::string to_string(const Var& x);

}  // namespace lacuna

template <> struct fmt::formatter<lacuna::Var> : lacuna::detail::ToStringFormatter {};
