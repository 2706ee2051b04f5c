#pragma once

#include <optional>

#include "tests/harness/ways.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {

/// Which form of a row is called, and with what masks.
struct Hiding {
  enum class Along : std::uint8_t { every_axis, leading_axes, last_axis };
  enum class Inputs : std::uint8_t { none, first, last, all };

  std::string_view name;
  /// With `none`, the plain form is called.
  Inputs inputs = Inputs::all;
  /// The share of a mask that is false.
  double share = 0.3;
  /// Along the other axes a mask has extent 1.
  Along varies = Along::every_axis;
};

inline constexpr Hiding plain_form{"plain", Hiding::Inputs::none};
inline constexpr Hiding nothing_hidden{.name = "nothing hidden", .share = 0};
inline constexpr Hiding some_hidden{"some hidden"};

struct Setting {
  Hiding hiding = plain_form;
  DType precision = DType::f64;
  /// In place of the extent that the row gives its batch.
  std::optional<std::int64_t> batch = std::nullopt;
};

/// The extent of a row's batch, if it has one.
std::optional<std::int64_t> batch_of(const Row& row);

/// A row with drawn inputs, as a computation on named values. For each input `xI` and result `yK`:
///
///   feeds    xI, xI_valid, xI_direction, yK_cotangent
///   results  yK (zero-filled), yK_valid
///            xI_gradient  of the sum of each yK times its cotangent
///            xI_second    the gradient of S, the sum of each xI_gradient times its direction
///            yK_tangent   the gradient of S by the cotangent, which is the rate of change of yK along the directions
///
/// Every number is exact in f32, so both precisions see the same ones.
class Trial {
 public:
  Trial(const Row& row, const Setting& setting);

  /// The results up to that order of derivative.
  test::Computation computation(int order) const;
  /// The results up to the highest order that the row has.
  test::Computation computation() const { return computation(row_.options.derivatives < 2 ? 1 : 2); }

  NamedTensors feeds;
  test::FreeAxes free_axes;
  /// The names of the inputs that are differentiated, and of the floating-point results.
  std::vector<std::string> variables;
  std::vector<std::string> weighted_results;

 private:
  void draw_input(int index);
  void draw_mask(int index, const Shape& shape);
  Tensor draw(const std::string& name, const Shape& shape, double low, double high, DType dtype) const;
  NamedVars results_of(const NamedVars& values) const;

  const Row& row_;
  Setting setting_;
};

/// The feeds with `poison` under every mask. An integer dtype saturates, which puts an index far out of range.
NamedTensors poisoned(NamedTensors feeds, double poison);

}  // namespace lacuna::op_table
