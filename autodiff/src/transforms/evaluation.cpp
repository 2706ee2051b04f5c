#include "autodiff/src/transforms/evaluation.hpp"

#include <algorithm>
#include <numbers>

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/control/nesting.hpp"
#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/views.hpp"
#include "autodiff/src/transforms/batcher.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna::detail {
namespace {

// Whether `value` depends on a parameter, or on anything that was tracked before `start` was made.
bool depends_on_outside(const Var& value, const Node& start) {
  return any_on_tape({&value, 1}, [&](const Node& node) { return node.order < start.order || !node.name.empty(); });
}

// A Graph may be run on tracked values, whatever is tracked now, so its ops must let gradients through.
bool may_be_tracked_later() { return is_tracking() && thread_context.recording != nullptr; }

// Unlike `detach`, it leaves no op in a recording.
Var off_the_tape(const Var& x) { return VarAccess::tensor(x); }

// A rule that has no derivative at a point says so by a NaN, which a cotangent could hide if it were zero, symmetric
// or evenly spaced.
Var irregular_like(const Var& x) {
  const Var positions = cast(arange(prod(shape_of(x))), DType::f64);
  return cast(reshape(1 + mod(1e6 * sqrt(positions + std::numbers::phi), 1), sizes_of(x)), x.dtype());
}

// A user's gradient rule may read numbers, and then it cannot be recorded.
class UserRuleWatch {
 public:
  bool saw_one() const { return thread_context.user_rules != before_; }

  // Nothing if the passes must run as they are, for such a rule or for DetectNonFinite to see their rules.
  std::optional<Trace> try_tracing(std::string_view caller, std::span<const Var> examples,
                                   const ListFunction& passes) const {
    if (thread_context.detects_non_finite && thread_context.recording == nullptr) return std::nullopt;
    try {
      return Trace(caller, examples, passes);
    } catch (const Error&) {
      if (saw_one()) return std::nullopt;
      throw;
    }
  }

 private:
  unsigned before_ = thread_context.user_rules;
};

// Joins what `pass` makes of the rows of a boolean identity matrix, a few rows at a time.
VarList in_pieces(std::int64_t size, std::int64_t at_once, const std::function<VarList(const Var&)>& pass) {
  std::vector<std::vector<Var>> pieces;
  const Var positions = arange(size);
  for (std::int64_t first = 0; first < size; first += at_once) {
    const VarList results = pass(positions(Slice{first, first + at_once}, new_axis) == positions);
    pieces.resize(results.size());
    for (int i = 0; i < results.size(); ++i) pieces[i].push_back(results[i]);
  }
  VarList whole;
  for (const std::vector<Var>& parts : pieces) whole.push_back(parts.size() == 1 ? parts[0] : concat(parts));
  return whole;
}

VarList on_unit_vectors(const Trace& trace, std::int64_t size) {
  // Each value of a pass grows with the rows that go together, so they are as many as keep the largest to this size.
  constexpr std::int64_t most_elements = 1 << 21;
  const Variation variation(trace.graph(), {true});
  std::int64_t largest = 1;
  for (std::size_t value = 0; value < variation.varies.size(); ++value) {
    const Shape& shape = trace.graph().values[value].spec.shape;
    if (variation.varies[value] && shape.is_fixed()) largest = std::max(largest, shape.size());
  }
  return in_pieces(size, std::max<std::int64_t>(most_elements / largest, 1), [&](const Var& units) {
    return call_for_rows(trace, {&units, 1}, extent(units, 0));
  });
}

Var as_jacobian(const Var& block, const Var& value, const Var& x) {
  return cast(reshape(block, joined(sizes_of(value), sizes_of(x))), x.dtype());
}

}  // namespace

Evaluation::Evaluation(std::string_view caller, const VarsFunction& function, const std::vector<Var>& arguments)
    : caller_(caller) {
  if (arguments.empty()) fail("{}: needs at least one argument", caller);
  for (const Var& argument : arguments) {
    if (!argument.has_value() || !is_floating(argument.dtype())) {
      fail("{}: only f32 and f64 have derivatives, not {}; cast it, or let the function capture it", caller,
           describe(argument));
    }
    arguments_.push_back(fresh_alias(argument));
  }
  {
    const TrackingScope tracking(true);
    value_ = function(arguments_);
  }
  if (!value_.has_value() || !is_floating(value_.dtype())) {
    fail("{}: the function must give f32 or f64, not {}", caller, describe(value_));
  }
  // If only the aliases are tracked, the results are constants. Else a loop that feeds them back would keep every tape.
  has_tracked_sources_ = is_tracking() && depends_on_outside(value_, *VarAccess::node(arguments_[0]).get());
}

Var Evaluation::value() const {
  if (has_tracked_sources_) return value_;
  return may_be_tracked_later() ? off_the_tape(value_) : detach(value_);
}

Var Evaluation::unit_cotangent() const {
  if (!value_.shape().is_fixed() || value_.size() != 1) {
    fail("{}: the function must give one element, not {}; reduce it with sum or mean", caller_, describe(value_));
  }
  return ones_like(value_);
}

VarList Evaluation::pull_for_caller(std::span<const Var> outputs, std::span<const Var> seeds,
                                    std::span<const Var> targets) const {
  const bool tracked = has_tracked_sources_ || (is_tracking() && std::ranges::any_of(seeds, &Var::is_tracked));
  VarList gradients =
      pull_back(outputs, seeds, targets, {.differentiable = tracked || may_be_tracked_later(), .keep_graph = true});
  if (!tracked) std::ranges::transform(gradients, gradients.begin(), off_the_tape);
  return gradients;
}

void Evaluation::require_like(std::string_view role, const Var& given, const Var& model) const {
  if (given.has_value() && given.dtype() == model.dtype() && shapes_agree(given.shape(), model.shape())) return;
  fail("{}: the {} must be {}, not {}", caller_, role, describe(model), describe(given));
}

void Evaluation::require_directions(std::string_view role, const std::vector<Var>& directions) const {
  if (directions.size() != arguments_.size()) {
    fail("{}: there are {} arguments and {} {}s", caller_, arguments_.size(), directions.size(), role);
  }
  for (std::size_t i = 0; i < directions.size(); ++i) require_like(role, directions[i], arguments_[i]);
}

std::vector<Var> Evaluation::pull(const Var& cotangent) const {
  require_like("cotangent", cotangent, value_);
  const VarList found = pull_for_caller({&value_, 1}, {&cotangent, 1}, arguments_);
  std::vector<Var> gradients(found.begin(), found.end());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].has_value()) gradients[i] = zeros_like(arguments_[i]);
  }
  return gradients;
}

// The gradients are linear in the cotangent, so differentiating them by it, at any point, transposes the Jacobian back.
Var Evaluation::transposed_at(const Var& cotangent, std::span<const Var> tangents) const {
  const Var leaf = track(cotangent);
  const VarList gradients = pull_back({&value_, 1}, {&leaf, 1}, arguments_, {.differentiable = true});
  const VarList rates = pull_for_caller(gradients, tangents, {&leaf, 1});
  return rates[0].has_value() ? rates[0] : zeros_like(value_);
}

// Both passes are only recorded, and a replay leaves out the first, whose results the second does not need.
std::optional<Trace> Evaluation::trace_push(std::span<const Var> examples, const ListFunction& tangents_from) const {
  const UserRuleWatch watch;
  std::optional<Trace> trace = watch.try_tracing(caller_, examples, [&](std::span<const Var> seeds) {
    return VarList{transposed_at(irregular_like(value_), tangents_from(seeds))};
  });
  // Such a rule need not be linear in its upstream gradient, or even differentiable.
  return watch.saw_one() ? std::nullopt : std::move(trace);
}

Var Evaluation::push(const std::vector<Var>& tangents) const {
  require_directions("tangent", tangents);
  const std::optional<Trace> trace = trace_push(tangents, [](std::span<const Var> seeds) { return VarList(seeds); });
  if (!trace) return transposed_at(zeros_like(value_), tangents);
  const TrackingScope tracking(needs_the_tape(*trace));
  const Var rate = (*trace)(tangents)[0];
  return trace->tracks(0) ? rate : off_the_tape(rate);
}

std::optional<std::vector<Var>> Evaluation::jacobians_by_columns(std::int64_t columns) const {
  std::vector<std::int64_t> sizes;
  for (const Var& x : arguments_) sizes.push_back(x.size());
  const Var example = zeros(columns, DType::boolean);
  const std::optional<Trace> trace = trace_push({&example, 1}, [&](std::span<const Var> unit) {
    VarList tangents(split(unit[0], sizes));
    for (int i = 0; i < tangents.size(); ++i)
      tangents[i] = cast(reshape(tangents[i], arguments_[i].shape()), arguments_[i].dtype());
    return tangents;
  });
  if (!trace) return std::nullopt;
  std::vector<Var> blocks = split(with_axis_moved(on_unit_vectors(*trace, columns)[0], 0, value_.rank()), sizes, -1);
  for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i] = as_jacobian(blocks[i], value_, arguments_[i]);
  return blocks;
}

std::vector<Var> Evaluation::jacobians_by_rows() const {
  const std::int64_t rows = value_.size();
  const auto pull_unit = [&](std::span<const Var> unit) {
    return VarList(pull(cast(reshape(unit[0], value_.shape()), value_.dtype())));
  };
  const Var example = zeros(rows, DType::boolean);
  const std::optional<Trace> trace =
      rows > 1 ? UserRuleWatch().try_tracing(caller_, {&example, 1}, pull_unit) : std::nullopt;
  const VarList stacked = trace ? on_unit_vectors(*trace, rows) : in_pieces(rows, 1, [&](const Var& units) {
    VarList gradients = pull_unit({&units, 1});
    for (Var& gradient : gradients) gradient = unsqueeze(gradient, 0);
    return gradients;
  });
  std::vector<Var> blocks(stacked.size());
  for (int i = 0; i < stacked.size(); ++i) blocks[i] = as_jacobian(stacked[i], value_, arguments_[i]);
  return blocks;
}

std::vector<Var> Evaluation::jacobians() const {
  std::int64_t columns = 0;
  for (const Var& x : arguments_) columns = add_extents(columns, extent_product(x.shape(), 0, x.rank()));
  const std::int64_t rows = extent_product(value_.shape(), 0, value_.rank());
  if (rows == 0 || columns == 0) {
    std::vector<Var> blocks;
    for (const Var& x : arguments_) blocks.push_back(zeros(joined(sizes_of(value_), sizes_of(x)), x.dtype()));
    return blocks;
  }
  if (columns != any_size && (rows == any_size || columns < rows)) {
    if (std::optional<std::vector<Var>> blocks = jacobians_by_columns(columns)) return *std::move(blocks);
  }
  if (rows == any_size)
    fail("{}: takes a pass for each element of {}, so it cannot be recorded for any size", caller_, describe(value_));
  return jacobians_by_rows();
}

}  // namespace lacuna::detail
