#pragma once

#include <functional>

#include "autodiff/src/ir/rewriter.hpp"

// The Rewriters that emit through `apply`, and so compute a graph or add it to a recording.
namespace lacuna::detail {

/// Applies the step's op as it stands. An update takes over its first input if nothing else holds that.
VarList apply_step(Step& step);

/// As `apply_step`, but an op with bodies records them again: for the shapes and the constants that it now has, and
/// without the work that only its unused results need.
VarList reissue_step(Step& step);

/// As if the code that was recorded ran here, but that no cell is assigned.
class Replay : public Rewriter {
 public:
  /// `cells` stand for the graph's cells, by position. If there are none, it reads the cells themselves.
  Replay(const GraphData& graph, std::vector<ValueId> roots, std::span<const Var> cells = {})
      : Rewriter(graph, std::move(roots)), cells_(cells) {}

 protected:
  VarList emit(Step& step) override;
  Var read(int cell) override;
  Var reread(const Var& assigned, const Var& initial) override;

 private:
  std::span<const Var> cells_;
};

/// Whether a replay carries out the ops that have an effect, even where no result needs them.
enum class Effects : std::uint8_t { skip, keep };

/// The `wanted` values of a graph, from an argument for each placeholder.
VarList replay(const GraphData& graph, VarList arguments, std::span<const ValueId> wanted, Effects effects,
               std::span<const Var> cells = {});

/// Computes a body's results, any number of times, on values that have elements.
class Interpreter : public Rewriter {
 public:
  explicit Interpreter(const GraphData& body) : Rewriter(body, body.with_effects(body.results)) {}

  VarList operator()(VarList arguments);

 protected:
  VarList emit(Step& step) override { return apply_step(step); }
};

/// What a pass makes of one step, in the recording that is under way.
using Rewrite = std::function<VarList(Step&)>;

/// A new recording of all that a graph's results, assignments and effects need. It is not to be differentiated.
GraphData rewritten(const GraphData& graph, const Rewrite& rewrite);

}  // namespace lacuna::detail
