// Loops and branches under `vmap`.
#include "autodiff/src/ops/control/bodies.hpp"
#include "autodiff/src/ops/views.hpp"
#include "autodiff/src/transforms/batcher.hpp"
#include "autodiff/src/transforms/root.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::detail {
namespace {

class BatchedBodies {
 public:
  BatchedBodies(BatchedCall& call, const BodyVariation& variation) : call_(call), variation_(variation) {
    const int first = call.inputs.size() - variation.placeholders.size();
    for (int i = first; i < call.inputs.size(); ++i) {
      arguments_.push_back(variation.placeholders[i - first] ? call.for_each_row(i) : call.inputs[i]);
    }
  }

  VarList scan(const Scan& scan) const {
    const std::span<const Var> all(arguments_);
    ScanInputs loop{VarList(all.first(scan.states)), VarList(all.subspan(scan.states, scan.sequences)), scan.length,
                    scan.reverse};
    for (int i = 0; i < scan.sequences; ++i) {
      if (variation_.placeholders[scan.states + i]) loop.sequences[i] = transpose(loop.sequences[i], 0, 1);
    }
    VarList results =
        apply_scan(loop, [&](std::span<const Var> parameters) { return run(*scan.body, starting_with(parameters)); });
    for (auto i = static_cast<int>(scan.states); i < variation_.results.size(); ++i) {
      if (variation_.results[i]) results[i] = transpose(results[i], 0, 1);
    }
    return results;
  }

  VarList while_loop(const While& loop) const {
    const std::span<const Var> first = std::span(arguments_).first(loop.body->results.size());
    if (!variation_.placeholders[0]) {
      return apply_while(
          VarList(first), [&](std::span<const Var> states) { return run(*loop.body, starting_with(states)); },
          loop.max_steps);
    }
    // The states are whether any row goes on, the body's own, and each row's count of steps.
    const auto with_counts = [](std::span<const Var> own, const Var& steps) {
      VarList states{any(own[0])};
      states.append(own);
      states.push_back(steps);
      return states;
    };
    const auto step = [&](std::span<const Var> states) {
      const std::span<const Var> own = states.subspan(1, first.size());
      const VarList next = run_on_rows(own[0], *loop.body, starting_with(own));
      return with_counts(chosen(own[0], next, own), states.back() + cast(own[0], DType::i64));
    };
    return VarList(
        std::span<const Var>(apply_while(with_counts(first, zeros(call_.rows, DType::i64)), step, loop.max_steps))
            .subspan(1));
  }

  VarList cond(const Branches& branches) const {
    const Var& predicate = call_.inputs[0];
    if (!call_.varies[0]) {
      return apply_cond(
          predicate, [&] { return run(*branches.if_true, arguments_); },
          [&] { return run(*branches.if_false, arguments_); });
    }
    return chosen(predicate, branch(predicate, *branches.if_true), branch(!predicate, *branches.if_false));
  }

  VarList recompute(const Recompute& call) const {
    return apply_recompute([&] { return run(*call.body, arguments_); });
  }

  // The rows are further systems of equations.
  VarList root(const Root& root) const {
    return {as_root(arguments_[0], [&](const Var& x) { return run(*root.body, starting_with({&x, 1}))[0]; })};
  }

 private:
  VarList starting_with(std::span<const Var> parameters) const {
    return joined_lists(parameters, std::span(arguments_).subspan(parameters.size()));
  }

  VarList run(const GraphData& body, const VarList& arguments) const {
    return replay_for_rows(body, {arguments, variation_.placeholders}, call_.rows, body.results, variation_.results);
  }

  // A body may fail, or make a NaN that a gradient would meet, on a row that was not meant to reach it. So each such
  // row stands in for one that was.
  VarList run_on_rows(const Var& wanted, const GraphData& body, VarList arguments) const {
    const Var numbers = arange(call_.rows);
    const Var sources = where(wanted, numbers, max(where(wanted, numbers, 0)));
    for (int i = 0; i < arguments.size(); ++i) {
      if (variation_.placeholders[i]) arguments[i] = take(arguments[i], sources);
    }
    return run(body, arguments);
  }

  VarList branch(const Var& wanted, const GraphData& body) const {
    const auto unused = [&] {
      VarList results;
      for (int i = 0; i < std::ssize(body.results); ++i) {
        results.push_back(zeros(led_by(call_.rows, result_spec(body, i).shape), result_spec(body, i).dtype));
      }
      return results;
    };
    return apply_cond(
        any(wanted), [&] { return run_on_rows(wanted, body, arguments_); }, unused);
  }

  static VarList chosen(const Var& rows, std::span<const Var> if_true, std::span<const Var> if_false) {
    VarList results;
    for (std::size_t i = 0; i < if_true.size(); ++i) {
      results.push_back(
          where(unsqueeze(rows, behind_rows(axis_range(if_true[i].rank() - 1))), if_true[i], if_false[i]));
    }
    return results;
  }

  const BatchedCall& call_;
  const BodyVariation& variation_;
  VarList arguments_;  // One for each placeholder of the bodies.
};

}  // namespace

VarList batched_bodies(BatchedCall& call, const BodyVariation& variation) {
  const BatchedBodies batched(call, variation);
  if (&call.op == &scan_op) return batched.scan(call.attributes.as<Scan>());
  if (&call.op == &while_op) return batched.while_loop(call.attributes.as<While>());
  if (&call.op == &cond_op) return batched.cond(call.attributes.as<Branches>());
  if (&call.op == &root_op) return batched.root(call.attributes.as<Root>());
  return batched.recompute(call.attributes.as<Recompute>());
}

}  // namespace lacuna::detail
